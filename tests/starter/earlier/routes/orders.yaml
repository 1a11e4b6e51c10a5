# yaml-language-server: $schema=../schemas/route.json
#
# A paid order becomes one sales order, at the shop's prices. If it changes afterwards, it goes to review.
name: Paid orders to the ERP
source:
  connection: shop
  endpoint: order
  filter:
    - {field: orderDateTime, op: at_least, value: 2026-01-01}   # FIRST DAY: older orders were entered by hand
    - {field: transactions.stateMachineState.technicalName, op: equals, value: paid}
    - {field: stateMachineState.technicalName, op: not_equals, value: cancelled}
  change_filter:
    - any:
        - {field: updatedAt, op: since_last_run}
        - {field: "transactions[*].updatedAt", op: since_last_run}   # a payment does not touch the order

target: erp
steps:
  # Every row is create_only, so an order never changes a partner that the ERP has.
  - id: customer
    path: BusinessPartners
    find:
      - {field: EmailAddress, op: equals, value: {from: orderCustomer.email}, ignore_case: true}
      - {field: CardType, op: equals, value: cCustomer}
    mappings:
      # Named after its first order. By the WEB, customers.yaml knows not to send it back.
      - {to: CardCode, transform: [{concat: [WEB, {from: orderNumber}]}], create_only: true}
      - {to: CardType, value: cCustomer, create_only: true}
      - to: CardName
        if: [{field: billingAddress.company, op: is_empty}]
        transform: [{concat: [{from: billingAddress.firstName}, " ", {from: billingAddress.lastName}]}]
        create_only: true
      - to: CardName
        if: [{field: billingAddress.company, op: is_not_empty}]
        from: billingAddress.company
        create_only: true
      - {to: EmailAddress, from: orderCustomer.email, create_only: true}
      - {to: Phone1, from: billingAddress.phoneNumber, create_only: true}
      - {to: FederalTaxID, from: "orderCustomer.vatIds[0]", create_only: true}
      - list: BPAddresses
        create_only: true
        rows:
          - mappings:
              - {to: AddressName, value: Billing}
              - {to: AddressType, value: bo_BillTo}
              - {to: Street, from: billingAddress.street}
              - {to: ZipCode, from: billingAddress.zipcode}
              - {to: City, from: billingAddress.city}
              - {to: Country, from: billingAddress.country.iso}
          - if: [{field: "deliveries[0].shippingOrderAddress.street", op: is_not_empty}]
            mappings:
              - {to: AddressName, value: Shipping}
              - {to: AddressType, value: bo_ShipTo}
              - {to: Street, from: "deliveries[0].shippingOrderAddress.street"}
              - {to: ZipCode, from: "deliveries[0].shippingOrderAddress.zipcode"}
              - {to: City, from: "deliveries[0].shippingOrderAddress.city"}
              - {to: Country, from: "deliveries[0].shippingOrderAddress.country.iso"}

  - id: order
    path: Orders
    # Looks before it creates, and again after a lost answer. The partner is part of it, because another
    # customer's own order number may be the same.
    find:
      - {field: NumAtCard, op: equals, value: {from: orderNumber}}
      - {field: CardCode, op: equals, value: {from: Steps.customer.CardCode}}
    mappings:
      - {to: CardCode, from: Steps.customer.CardCode}
      - {to: NumAtCard, from: orderNumber}
      - {to: DocDate, from: orderDateTime, transform: [{format_date: iso_date}]}
      - to: DocDueDate
        transform:
          - cases:
              - if: [{field: "deliveries[0].shippingDateLatest", op: is_not_empty}]
                then: {from: "deliveries[0].shippingDateLatest"}
              - {otherwise: {from: orderDateTime}}
          - {format_date: iso_date}
      - {to: DocCurrency, from: currency.isoCode, transform: [{table: currencies}]}
      - {to: Comments, from: customerComment, transform: [{substring: {length: 254}}]}

      # The addresses of this order alone.
      - {to: AddressExtension.BillToStreet, from: billingAddress.street}
      - {to: AddressExtension.BillToZipCode, from: billingAddress.zipcode}
      - {to: AddressExtension.BillToCity, from: billingAddress.city}
      - {to: AddressExtension.BillToCountry, from: billingAddress.country.iso}
      - {to: AddressExtension.ShipToStreet, from: "deliveries[0].shippingOrderAddress.street"}
      - {to: AddressExtension.ShipToZipCode, from: "deliveries[0].shippingOrderAddress.zipcode"}
      - {to: AddressExtension.ShipToCity, from: "deliveries[0].shippingOrderAddress.city"}
      - {to: AddressExtension.ShipToCountry, from: "deliveries[0].shippingOrderAddress.country.iso"}

      # Products, and whatever is free of tax. The ERP wants net prices; a gross order's include the tax.
      - list: DocumentLines
        from: lineItems[*]
        filter:
          - any: [{field: type, op: equals, value: product}, {field: price.calculatedTaxes, op: is_empty}]
        mappings:
          - to: ItemCode
            required: technical
            transform:
              - cases:
                  - {if: [{field: type, op: equals, value: product}], then: {from: payload.productNumber}}
                  - {otherwise: {from: type, table: charges}}
          - {to: Quantity, from: quantity}
          - to: UnitPrice
            if: &net [{field: OriginalPayload.taxStatus, op: not_equals, value: gross}]
            from: price.unitPrice
          - to: UnitPrice
            if: &gross [{field: OriginalPayload.taxStatus, op: equals, value: gross}]
            from: price.totalPrice
            transform:
              - {subtract: {from: "price.calculatedTaxes[*].tax", aggregate: sum}}
              - {divide: {from: quantity}}
              - {round: 6}
          - &no_discount {to: DiscountPercent, value: 0}   # or the ERP would add the partner's own
          - to: VatGroup
            from: price.calculatedTaxes[0].taxRate
            transform: &vat_group [{round: 1}, {table: vat_groups}]
            empty: {fallback: &tax_free {from: OriginalPayload.billingAddress.country.iso, table: tax_free_groups}}

      # Discounts and surcharges: a line for each tax rate that the shop has spread them over.
      - list: DocumentLines
        from: lineItems[*].price.calculatedTaxes[*]
        filter: [{field: Parent.type, op: not_equals, value: product}]
        mappings:
          - {to: ItemCode, from: Parent.type, transform: [{table: charges}]}
          - {to: ItemDescription, from: Parent.label, transform: [{substring: {length: 100}}]}
          - &once {to: Quantity, value: 1}
          - &net_share {to: UnitPrice, if: *net, from: price}
          - &gross_share {to: UnitPrice, if: *gross, from: price, transform: [{subtract: {from: tax}}]}
          - *no_discount
          - &vat_of_share {to: VatGroup, from: taxRate, transform: *vat_group}

      # Shipping, likewise.
      - list: DocumentLines
        if: [{field: shippingTotal, op: greater_than, value: 0}]
        from: shippingCosts.calculatedTaxes[*]
        mappings:
          - &shipping {to: ItemCode, value: shipping, transform: [{table: charges}]}
          - *once
          - *net_share
          - *gross_share
          - *no_discount
          - *vat_of_share
        rows:
          - if: [{field: shippingCosts.calculatedTaxes, op: is_empty}]
            mappings:
              - *shipping
              - *once
              - {to: UnitPrice, from: shippingTotal}
              - *no_discount
              - {to: VatGroup, transform: [{concat: [*tax_free]}]}

triggers:
  - {type: schedule, cron: "*/5 * * * *", run: incremental}
