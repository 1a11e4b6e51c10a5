# yaml-language-server: $schema=../schemas/test.json
route: orders
cases:
  - name: a gross order is booked net, with discount and shipping at each tax rate
    record:
      orderNumber: "10001"
      orderDateTime: "2026-03-05T23:30:00.000+00:00"
      taxStatus: gross
      currency: {isoCode: EUR}
      orderCustomer: {email: buyer@example.com}
      billingAddress: {company: Example Workshop Ltd, country: {iso: DE}}
      lineItems:
        - type: product
          quantity: 2
          payload: {productNumber: A1}
          price: {totalPrice: 23.80, calculatedTaxes: [{taxRate: 19, price: 23.80, tax: 3.80}]}
        - type: promotion
          label: Spring sale
          price:
            calculatedTaxes: [{taxRate: 19, price: -1.19, tax: -0.19}, {taxRate: 7, price: -1.07, tax: -0.07}]
      shippingTotal: 5.95
      shippingCosts: {calculatedTaxes: [{taxRate: 19, price: 5.95, tax: 0.95}]}
    responses: {customer: {CardCode: C10001}}
    documents:
      order:
        CardCode: C10001
        NumAtCard: "10001"
        DocumentLines:
          - {ItemCode: A1, Quantity: 2, UnitPrice: 10.00, VatGroup: A2}
          - {ItemCode: DISCOUNT, ItemDescription: Spring sale, Quantity: 1, UnitPrice: -1.00, VatGroup: A2}
          - {ItemCode: DISCOUNT, ItemDescription: Spring sale, Quantity: 1, UnitPrice: -1.00, VatGroup: A1}
          - {ItemCode: SHIPPING, Quantity: 1, UnitPrice: 5.00, VatGroup: A2}
    ignore: &others
      [order.DocDate, order.DocDueDate, order.DocCurrency, order.AddressExtension, "order.DocumentLines[*].DiscountPercent"]

  - name: an order without tax takes its tax group from the country
    record:
      orderNumber: "10002"
      orderDateTime: "2026-03-05T10:00:00.000+00:00"
      taxStatus: tax-free
      currency: {isoCode: EUR}
      orderCustomer: {email: buyer@example.com}
      billingAddress: {company: Example Workshop Ltd, country: {iso: CH}}
      lineItems:
        - {type: product, quantity: 2, payload: {productNumber: A1}, price: {unitPrice: 10.00, calculatedTaxes: []}}
        - {type: promotion, quantity: 1, price: {unitPrice: -2.00, calculatedTaxes: []}}
      shippingTotal: 15.00
      shippingCosts: {calculatedTaxes: []}
    responses: {customer: {CardCode: C10001}}
    documents:
      order:
        CardCode: C10001
        NumAtCard: "10002"
        DocumentLines:
          - {ItemCode: A1, Quantity: 2, UnitPrice: 10.00, VatGroup: A0}
          - {ItemCode: DISCOUNT, Quantity: 1, UnitPrice: -2.00, VatGroup: A0}
          - {ItemCode: SHIPPING, Quantity: 1, UnitPrice: 15.00, VatGroup: A0}
    ignore: *others
