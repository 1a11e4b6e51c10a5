# yaml-language-server: $schema=../schemas/route.json
#
# The first parcel of a shop order marks it as shipped, and the shop mails the customer once.
# Later parcels only add their tracking codes.
name: Deliveries to the shop
source:
  connection: erp
  endpoint: DeliveryNotes
  filter:
    - {field: DocDate, op: at_least, value: 2026-01-01}   # FIRST DAY: no mails about old parcels
    - {field: NumAtCard, op: is_not_empty}
    - {field: TrackingNumber, op: is_not_empty}   # waits for the code, so that the mail has it
    - {field: CancelStatus, op: equals, value: csNo}
  change_filter:
    - {field: UpdateDate, op: since_last_run}
  on_exit: review   # the shop still shows a parcel that was cancelled, or has lost its code

additional_data:
  - name: Customer
    object: BusinessPartners
    fields: [EmailAddress]
    where:
      - {field: CardCode, op: equals, value: {from: CardCode}}
      - {field: EmailAddress, op: is_not_empty}
  # The shop replaces its list of codes whole, so each write names all parcels of the order.
  - name: Parcels
    object: DeliveryNotes
    fields: [DocEntry, TrackingNumber]
    where:
      - {field: NumAtCard, op: equals, value: {from: NumAtCard}}
      - {field: CardCode, op: equals, value: {from: CardCode}}
      - {field: TrackingNumber, op: is_not_empty}
      - {field: CancelStatus, op: equals, value: csNo}
  - name: OtherBuyers
    object: Orders
    fields: [DocEntry]
    where:
      - {field: NumAtCard, op: equals, value: {from: NumAtCard}}
      - {field: CardCode, op: not_equals, value: {from: CardCode}}

target: shop
steps:
  # Finds nothing for an order that did not come from the shop, even if it bears the same number.
  - id: delivery
    mode: read
    if: [{field: Enrichments.Customer, op: is_not_empty}]
    path: order-delivery
    find:
      - {field: order.orderNumber, op: equals, value: {from: NumAtCard}}
      - field: order.orderCustomer.email
        op: equals
        value: {from: "Enrichments.Customer[0].EmailAddress"}
        ignore_case: true
      # A discount on shipping is a delivery of its own, with negative costs.
      - {field: shippingCosts.totalPrice, op: at_least, value: 0}

  # If the shop's order of that number is booked for nobody else, an email address may have changed.
  - id: same_number
    mode: read
    if:
      - {field: EventType, op: equals, value: Create}   # not reported yet
      - {field: Steps.delivery.id, op: is_empty}
      - {field: Enrichments.OtherBuyers, op: is_empty}
    path: order
    find: [{field: orderNumber, op: equals, value: {from: NumAtCard}}]

  - id: tracking
    if: [{any: [{field: Steps.delivery.id, op: is_not_empty}, {field: Steps.same_number.id, op: is_not_empty}]}]
    path: order-delivery/{{Steps.delivery.id}}
    review:
      - if: [{field: Steps.delivery.id, op: is_empty}]
        reason: >-
          the shop's order {{NumAtCard}} has another email address than the partner {{CardCode}};
          if it is the same order, make the two agree, and otherwise dismiss this case
    mappings:
      - {to: trackingCodes, from: "Enrichments.Parcels[*].TrackingNumber"}

  - id: ship
    if:
      - {field: Steps.delivery.stateMachineState.technicalName, op: one_of, value: [open, shipped_partially]}
      - {field: DocEntry, op: equals, value: {from: "Enrichments.Parcels[0].DocEntry"}}
    path: _action/order_delivery/{{Steps.delivery.id}}/state/ship
    mappings:
      - {to: sendMail, value: true}   # false, if the ERP or the carrier tells the customer

triggers:
  - {type: event, operations: [created, changed]}
  - {type: schedule, cron: "*/15 * * * *", run: incremental}
  - {type: schedule, cron: "50 5 * * *", run: reconcile}   # only reports
