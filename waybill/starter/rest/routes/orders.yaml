# yaml-language-server: $schema=../schemas/route.json
#
# The shop offers each order until it is confirmed. Change the endpoints and each `from` to what yours gives.
name: Orders to the ERP
source:
  connection: shop
  origin: queue
  endpoint: orders/pending
  records: $.items
  message_id: id
  key: number
  label: "{{number}} {{buyer.company}}, {{buyer.email}}"   # what people call the order
  acknowledge:
    endpoint: orders/confirm
    mappings:
      - {to: id, from: id}

target: erp
steps:
  # Every row is create_only, so an order never changes a partner that the ERP has.
  - id: customer
    path: BusinessPartners
    find:
      - {field: EmailAddress, op: equals, value: {from: buyer.email}, ignore_case: true}
      - {field: CardType, op: equals, value: cCustomer}
    mappings:
      - {to: CardCode, transform: [{concat: [WEB, {from: number}]}], create_only: true}   # up to 15 characters
      - {to: CardType, value: cCustomer, create_only: true}
      - {to: CardName, from: buyer.company, create_only: true}
      - {to: EmailAddress, from: buyer.email, create_only: true}

  - id: order
    path: Orders
    # Looks before it creates, and again after a lost answer, so that the order is booked once.
    find:
      - {field: NumAtCard, op: equals, value: {from: number}}
      - {field: CardCode, op: equals, value: {from: Steps.customer.CardCode}}
    mappings:
      - {to: CardCode, from: Steps.customer.CardCode}
      - {to: NumAtCard, from: number}
      - {to: DocDueDate, from: deliverBy}
      - list: DocumentLines
        from: lines[*]
        required: technical
        mappings:
          - {to: ItemCode, from: sku, required: technical}
          - {to: Quantity, from: quantity, required: technical}
          - {to: UnitPrice, from: netPrice, required: technical}
          - {to: DiscountPercent, value: 0}   # or the ERP would add the partner's own

triggers:
  - {type: schedule, cron: "*/5 * * * *"}
  - {type: schedule, cron: "32 5 * * *", run: reconcile}   # only reports
