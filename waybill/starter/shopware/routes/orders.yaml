# yaml-language-server: $schema=../schemas/route.json
#
# An order becomes one sales order, whose total is the shop's to the cent.
# If it is changed, cancelled or refunded afterwards, it goes to review.
name: Orders to the ERP
source:
  connection: shop
  endpoint: order
  filter:
    - {field: orderDateTime, op: at_least, value: 2026-01-01}   # FIRST DAY: older orders were entered by hand
    - {field: stateMachineState.technicalName, op: not_equals, value: cancelled}
    - any:   # Not refunded, unless another payment still stands.
        - {field: "transactions[-1].stateMachineState.technicalName", op: none_of, value: [refunded, chargeback]}
        - {field: "transactions[*].stateMachineState.technicalName", op: one_of, value: [paid, authorized]}
  wait_until:
    - any:
        - field: "transactions[*].stateMachineState.technicalName"
          op: one_of
          value: [paid, authorized, refunded_partially]
        - all:   # Paid after delivery. Add the technical names of your own such payment methods.
            - field: "transactions[-1].paymentMethod.technicalName"
              op: one_of
              value: [payment_invoicepayment, payment_cashpayment]
            - {field: "transactions[-1].stateMachineState.technicalName", op: none_of, value: [cancelled, failed]}
  change_filter:
    - any:
        - {field: updatedAt, op: since_last_run}
        - {field: "transactions[*].updatedAt", op: since_last_run}   # a payment does not touch the order
        - {field: "addresses[*].updatedAt", op: since_last_run}
  on_exit: review

# Worked out first. The steps read each as Values.NAME.
values:
  # Your company's settings.
  - {to: local_currency, value: EUR}
  - {to: branch, value: 0}   # with several branches: the number (BPLID) of the shop's

  - {to: currency, from: currency.isoCode, transform: [{table: currencies}]}
  - {to: bill_to, from: billingAddress}
  - {to: ship_to, from: "deliveries[0].shippingOrderAddress", empty: {fallback: {from: billingAddress}}}
  - to: buyer
    transform: [{join: {parts: [{from: Values.bill_to.title}, {from: Values.bill_to.firstName}, {from: Values.bill_to.lastName}]}}]
  - to: recipient
    transform: [{join: {parts: [{from: Values.ship_to.title}, {from: Values.ship_to.firstName}, {from: Values.ship_to.lastName}]}}]

  - list: payments
    from: transactions[*]
    filter: [{field: stateMachineState.technicalName, op: one_of, value: [paid, authorized]}]
    mappings: [{to: $, from: amount.totalPrice}]
  - {to: paid, from: Values.payments, aggregate: sum}

  # A bundle is booked once: as a whole if it is a product with one tax rate, and otherwise as its parts.
  - list: wholes
    from: lineItems[*]
    filter: [{field: type, op: equals, value: product}, {field: "price.calculatedTaxes[1]", op: is_empty}]
    mappings: [{to: $, from: id}]
  - {to: bundles, from: "lineItems[*].parentId"}   # the lines that have parts

  # What the buyer pays for: products, discounts, surcharges and shipping.
  - list: charges
    from: lineItems[*]
    filter:
      - {field: parentId, op: none_of, value: {from: Values.wholes}}
      - any: [{field: id, op: one_of, value: {from: Values.wholes}}, {field: id, op: none_of, value: {from: Values.bundles}}]
      - any: [{field: type, op: equals, value: product}, {field: price.totalPrice, op: not_equals, value: 0}]
    mappings:
      - {to: type, from: type}
      - {to: product, from: payload.productNumber}
      - {to: text, from: label, if: [{field: type, op: not_equals, value: product}]}
      - {to: quantity, from: quantity}
      - {to: price, from: price}
    rows:
      - if: [{field: shippingTotal, op: not_equals, value: 0}]
        mappings: [{to: type, value: shipping}, {to: quantity, value: 1}, {to: price, from: shippingCosts}]

  # The ERP wants net prices, and a line for each tax rate that the shop has spread a charge over.
  - list: shares
    from: Values.charges[*].price.calculatedTaxes[*]
    mappings:
      - {to: charge, from: Parent}
      - {to: rate, from: taxRate, transform: [{round: 1}]}
      - {to: net, from: price}
      - {to: net, from: price, transform: [{subtract: {from: tax}}], if: [{field: $.taxStatus, op: equals, value: gross}]}
  - list: shares
    from: Values.charges[*]
    filter: [{field: price.calculatedTaxes, op: is_empty}]
    mappings: [{to: charge, from: Element}, {to: rate, value: tax-free}, {to: net, from: price.totalPrice}]
  - list: lines
    from: Values.shares[*]
    values:
      - {to: unit_price, from: net, transform: [{divide: {from: charge.quantity}}, {round: 6}]}
    mappings:
      - {to: charge, from: charge}
      - {to: tax, transform: [{join: {parts: [{from: Values.ship_to.country.iso}, {from: rate}]}}]}
      - {to: rate, from: rate}
      - {to: unit_price, from: Values.unit_price}
      - {to: net, from: Values.unit_price, transform: [{multiply: {from: charge.quantity}}, {round: 2}]}

  # The shop rounds the tax of each line, and the ERP that of each rate. One more line makes up the cents.
  - list: taxes
    from: price.calculatedTaxes[*]
    values: [{to: rate, from: taxRate, transform: [{round: 1}]}]
    mappings:
      - to: $
        from: Values.lines[?@.rate==$.Values.rate].net
        aggregate: sum
        transform: [{multiply: {from: taxRate}}, {divide: 100}, {round: 2}]
  - to: rounding
    from: amountTotal
    transform:
      - {subtract: {from: "Values.lines[*].net", aggregate: sum}}
      - {subtract: {from: Values.taxes, aggregate: sum}}
  - {to: difference, from: Values.rounding, transform: [absolute]}
  - to: tolerance
    from: Values.lines
    aggregate: count
    transform: [{multiply: 0.02}, {add: {from: totalRounding.interval}}]
  - list: lines
    rows:
      - if: [{field: Values.rounding, op: not_equals, value: 0}]
        mappings:
          - {to: charge, value: {type: rounding, text: Rounding, quantity: 1}}
          - {to: tax, value: rounding}
          - {to: unit_price, from: Values.rounding}
          - {to: net, from: Values.rounding}

target: erp
steps:
  # Every row is create_only, so an order never changes a partner that the ERP has.
  - id: customer
    path: BusinessPartners
    in_order: true   # so a partner is named after its first order
    find:
      - {field: EmailAddress, op: equals, value: {from: orderCustomer.email}, ignore_case: true}
      - {field: CardType, op: equals, value: cCustomer}
    mappings:
      # By the WEB, customers.yaml knows not to send it back.
      - {to: CardCode, transform: [{concat: [WEB, {from: orderNumber}]}], create_only: true}
      - {to: CardType, value: cCustomer, create_only: true}
      - {to: CardName, from: Values.bill_to.company, empty: {fallback: {from: Values.buyer}}, create_only: true}
      - {to: EmailAddress, from: orderCustomer.email, create_only: true}
      - {to: Phone1, from: Values.bill_to.phoneNumber, create_only: true}
      - {to: FederalTaxID, from: "orderCustomer.vatIds[0]", create_only: true}
      - to: Currency
        value: "##"   # all currencies
        if: [{field: Values.currency, op: not_equals, value: {from: Values.local_currency}}]
        create_only: true
      - list: BPBranchAssignment
        if: [{field: Values.branch, op: greater_than, value: 0}]
        rows: [{mappings: [{to: BPLID, from: Values.branch}]}]
        create_only: true
      - list: BPAddresses
        create_only: true
        rows:
          - mappings:
              - {to: AddressName, value: Billing}
              - {to: AddressType, value: bo_BillTo}
              - {to: Street, from: Values.bill_to.street}
              - {to: ZipCode, from: Values.bill_to.zipcode}
              - {to: City, from: Values.bill_to.city}
              - {to: Country, from: Values.bill_to.country.iso}
          - mappings:
              - {to: AddressName, value: Shipping}
              - {to: AddressType, value: bo_ShipTo}
              - {to: AddressName2, from: Values.ship_to.company}
              - {to: AddressName3, from: Values.recipient}
              - {to: Street, from: Values.ship_to.street}
              - {to: ZipCode, from: Values.ship_to.zipcode}
              - {to: City, from: Values.ship_to.city}
              - {to: Country, from: Values.ship_to.country.iso}

  - id: order
    path: Orders
    in_order: true
    # Looks before it creates, and again after a lost answer. The partner is part of it, because another
    # customer's own order number may be the same.
    find:
      - {field: NumAtCard, op: equals, value: {from: orderNumber}}
      - {field: CardCode, op: equals, value: {from: Steps.customer.CardCode}}
    review:
      - if: [{field: Values.difference, op: greater_than, value: {from: Values.tolerance}}]
        reason: "the lines miss the order's total of {{amountTotal}} by {{Values.difference}}; enter it by hand"
      - if: [{field: "Values.charges[?@.type=='product'].price.calculatedTaxes[1].price", op: is_not_empty}]
        reason: a product has several tax rates, and no parts to book them on; enter the order by hand
      - if: [{field: "transactions[?@.stateMachineState.technicalName=='refunded_partially'].id", op: is_not_empty}]
        reason: a part of the payment was refunded; settle that in the ERP by hand
      - if:
          - {field: Values.payments, op: is_not_empty}
          - {field: Values.paid, op: not_equals, value: {from: amountTotal}}
          - {field: "tags[?@.name=='settled'].name", op: is_empty}
        reason: >-
          the payment is over {{Values.paid}}, but the order's total is {{amountTotal}};
          once that is settled with the buyer, give the order the tag "settled" in the shop
    verify:
      - {field: Cancelled, op: equals, value: tNO}
      - any:
          - {field: DocTotal, op: equals, value: {from: amountTotal}}
          - all:   # in a foreign currency; otherwise this total is always 0
              - {field: DocTotalFc, op: equals, value: {from: amountTotal}}
              - {field: DocTotalFc, op: not_equals, value: 0}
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
      - {to: DiscountPercent, value: 0}   # or the ERP would take off the partner's own
      - {to: FederalTaxID, from: "orderCustomer.vatIds[0]"}
      - {to: BPL_IDAssignedToInvoice, from: Values.branch, if: [{field: Values.branch, op: greater_than, value: 0}]}
      - {to: Comments, from: customerComment, transform: [{substring: {length: 254}}]}

      - list: DocumentLines
        from: Values.lines[*]
        mappings:
          - to: ItemCode
            required: technical
            transform:
              - cases:
                  - {if: [{field: charge.type, op: equals, value: product}], then: {from: charge.product}}
                  - {otherwise: {from: charge.type, table: charges}}
          - {to: ItemDescription, from: charge.text, transform: [{substring: {length: 100}}]}
          - {to: Quantity, from: charge.quantity}
          - {to: UnitPrice, from: unit_price}
          - {to: Currency, from: Values.currency}
          - {to: DiscountPercent, value: 0}
          # A company may keep fewer decimal places of a price, so the line's total is given too.
          - {to: LineTotal, from: net, if: [{field: Values.currency, op: equals, value: {from: Values.local_currency}}]}
          - {to: RowTotalFC, from: net, if: [{field: Values.currency, op: not_equals, value: {from: Values.local_currency}}]}
          - {to: VatGroup, from: tax, transform: [{table: vat_groups}]}   # NO VAT GROUPS in your company: write to TaxCode

      # The addresses of this order alone. Empty parts are sent too, or the partner's would stay.
      - {to: AddressExtension.ShipToAddress2, from: Values.ship_to.company, empty: {fallback: ""}}
      - {to: AddressExtension.ShipToAddress3, from: Values.recipient}
      - to: AddressExtension.ShipToBuilding
        transform: [{join: {parts: [{from: Values.ship_to.department}, {from: Values.ship_to.additionalAddressLine1}], with: ", "}}]
        empty: {fallback: ""}
      - {to: AddressExtension.ShipToBlock, from: Values.ship_to.additionalAddressLine2, empty: {fallback: ""}}
      - {to: AddressExtension.ShipToStreet, from: Values.ship_to.street}
      - {to: AddressExtension.ShipToStreetNo, value: "", empty: {fallback: ""}}
      - {to: AddressExtension.ShipToZipCode, from: Values.ship_to.zipcode, empty: {fallback: ""}}
      - {to: AddressExtension.ShipToCity, from: Values.ship_to.city}
      - {to: AddressExtension.ShipToCounty, from: Values.ship_to.countryState.name, empty: {fallback: ""}}
      - {to: AddressExtension.ShipToState, value: "", empty: {fallback: ""}}
      - {to: AddressExtension.ShipToCountry, from: Values.ship_to.country.iso}

      - {to: AddressExtension.BillToAddress2, from: Values.bill_to.company, empty: {fallback: ""}}
      - {to: AddressExtension.BillToAddress3, from: Values.buyer}
      - to: AddressExtension.BillToBuilding
        transform: [{join: {parts: [{from: Values.bill_to.department}, {from: Values.bill_to.additionalAddressLine1}], with: ", "}}]
        empty: {fallback: ""}
      - {to: AddressExtension.BillToBlock, from: Values.bill_to.additionalAddressLine2, empty: {fallback: ""}}
      - {to: AddressExtension.BillToStreet, from: Values.bill_to.street}
      - {to: AddressExtension.BillToStreetNo, value: "", empty: {fallback: ""}}
      - {to: AddressExtension.BillToZipCode, from: Values.bill_to.zipcode, empty: {fallback: ""}}
      - {to: AddressExtension.BillToCity, from: Values.bill_to.city}
      - {to: AddressExtension.BillToCounty, from: Values.bill_to.countryState.name, empty: {fallback: ""}}
      - {to: AddressExtension.BillToState, value: "", empty: {fallback: ""}}
      - {to: AddressExtension.BillToCountry, from: Values.bill_to.country.iso}

triggers:
  - {type: schedule, cron: "*/5 * * * *", run: incremental}
  - {type: schedule, weekly: [sun], at: "04:10", run: full}   # notices orders that were deleted
  - {type: schedule, cron: "32 5 * * *", run: reconcile}   # only reports
