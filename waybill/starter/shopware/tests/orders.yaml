# yaml-language-server: $schema=../schemas/test.json
route: orders
cases:
  - name: a gross order is booked net, with its discount at each tax rate and a cent that makes up the total
    record:
      orderNumber: "10001"
      orderDateTime: "2026-03-05T23:30:00.000+00:00"
      taxStatus: gross
      currency: {isoCode: EUR}
      orderCustomer: {email: buyer@example.com}
      billingAddress: {company: Example Workshop Ltd, country: {iso: DE}}
      lineItems:
        - id: line1
          type: product
          quantity: 2
          payload: {productNumber: A1}
          price: {totalPrice: 23.84, calculatedTaxes: [{taxRate: 19, price: 23.84, tax: 3.81}]}
        - id: line2
          type: product
          quantity: 1
          payload: {productNumber: B1}
          price: {totalPrice: 10.70, calculatedTaxes: [{taxRate: 7, price: 10.70, tax: 0.70}]}
        - id: line3
          type: promotion
          label: Spring sale
          quantity: 1
          price:
            totalPrice: -2.26
            calculatedTaxes: [{taxRate: 19, price: -1.19, tax: -0.19}, {taxRate: 7, price: -1.07, tax: -0.07}]
      shippingTotal: 4.80
      shippingCosts: {totalPrice: 4.80, calculatedTaxes: [{taxRate: 19, price: 4.80, tax: 0.77}]}
      amountTotal: 37.08
      price: {calculatedTaxes: [{taxRate: 19}, {taxRate: 7}]}
      totalRounding: {interval: 0.01}
    responses: {customer: {CardCode: C10001}}
    documents:
      order:
        CardCode: C10001
        NumAtCard: "10001"
        DocDate: "2026-03-06"
        DocDueDate: "2026-03-06"
        DocCurrency: EUR
        DiscountPercent: 0
        DocumentLines:
          - {ItemCode: A1, Quantity: 2, UnitPrice: 10.015, LineTotal: 20.03, VatGroup: A2}
          - {ItemCode: B1, Quantity: 1, UnitPrice: 10.00, LineTotal: 10.00, VatGroup: A1}
          - {ItemCode: DISCOUNT, ItemDescription: Spring sale, Quantity: 1, UnitPrice: -1.00, LineTotal: -1.00, VatGroup: A2}
          - {ItemCode: DISCOUNT, ItemDescription: Spring sale, Quantity: 1, UnitPrice: -1.00, LineTotal: -1.00, VatGroup: A1}
          - {ItemCode: SHIPPING, Quantity: 1, UnitPrice: 4.03, LineTotal: 4.03, VatGroup: A2}
          - {ItemCode: DISCOUNT, ItemDescription: Rounding, Quantity: 1, UnitPrice: 0.01, LineTotal: 0.01, VatGroup: A0}
    ignore: [order.AddressExtension, "order.DocumentLines[*].DiscountPercent", "order.DocumentLines[*].Currency"]

  - name: an order without tax takes its tax group from where the goods go, and a bundle is booked once
    record:
      orderNumber: "10002"
      orderDateTime: "2026-03-05T10:00:00.000+00:00"
      taxStatus: tax-free
      currency: {isoCode: EUR}
      orderCustomer: {email: buyer@example.com}
      billingAddress: {company: Example Workshop Ltd, country: {iso: AT}}
      deliveries: [{shippingOrderAddress: {country: {iso: CH}}, shippingDateLatest: "2026-03-09T00:00:00.000+00:00"}]
      lineItems:
        - {id: set, type: product, quantity: 2, payload: {productNumber: SET}, price: {totalPrice: 20.00}}
        - {id: part, parentId: set, type: product, quantity: 4, payload: {productNumber: A1}, price: {totalPrice: 20.00}}
      shippingTotal: 15.00
      shippingCosts: {totalPrice: 15.00}
      amountTotal: 35.00
      totalRounding: {interval: 0.01}
    responses: {customer: {CardCode: C10001}}
    documents:
      order:
        CardCode: C10001
        NumAtCard: "10002"
        DocDate: "2026-03-05"
        DocDueDate: "2026-03-09"
        DocCurrency: EUR
        DiscountPercent: 0
        DocumentLines:
          - {ItemCode: SET, Quantity: 2, UnitPrice: 10.00, LineTotal: 20.00, VatGroup: A0}
          - {ItemCode: SHIPPING, Quantity: 1, UnitPrice: 15.00, LineTotal: 15.00, VatGroup: A0}
    ignore: [order.AddressExtension, "order.DocumentLines[*].DiscountPercent", "order.DocumentLines[*].Currency"]
