name: Orders from the web shop
source:
  connection: shop
  origin: queue
  endpoint: orders/pending
  records: $.items
  message_id: id
  key: number
  label: "{{number}} {{buyer.company}}"
  acknowledge:
    endpoint: orders/confirm
    mappings:
      - {to: id, from: id}
target: erp
steps:
  - id: customer
    path: BusinessPartners
    find:
      - {field: EmailAddress, op: equals, value: {from: buyer.email}}
    mappings:
      - {to: Series, value: 1, create_only: true}
      - {to: CardName, from: buyer.company, create_only: true}
      - {to: EmailAddress, from: buyer.email}
  - id: order
    path: Orders
    # After a lost answer, this tells whether the order has arrived.
    find:
      - {field: NumAtCard, op: equals, value: {from: number}}
    mappings:
      - {to: CardCode, from: Steps.customer.CardCode}
      - {to: NumAtCard, from: number}
      - {to: DocDueDate, from: deliverBy}
      - list: DocumentLines
        from: lines[*]
        required: technical
        mappings:
          - {to: ItemCode, from: sku, required: technical}
          - {to: Quantity, from: quantity}
