# yaml-language-server: $schema=../schemas/route.json
#
# The shop gets what can still be sold: stock less what is committed to orders.
# It also changes its own figure. A checkout lowers it, which is not undone: once the order is imported,
# the ERP commits the quantity and both agree again. A cancellation raises it, which is put right.
name: Stock to the shop
source:
  connection: erp
  endpoint: Items
  # Keep this filter and that of items.yaml alike.
  filter:
    - {field: SalesItem, op: equals, value: tYES}
    - {field: InventoryItem, op: equals, value: tYES}
  # No change filter: a stock movement does not move the item's UpdateDate.

target: shop
steps:
  - id: shown
    mode: read
    path: product
    find:
      - {field: productNumber, op: equals, value: {from: ItemCode}, ignore_case: true}

  - id: stock
    path: product/{{key}}   # never creates a product
    bulk: {path: _action/sync, size: 100}
    values:
      # All warehouses. For one alone, write [?@.WarehouseCode=='01'] in place of both [*].
      - to: sellable
        from: ItemWarehouseInfoCollection[*].InStock
        aggregate: sum
        transform:
          - {subtract: {from: "ItemWarehouseInfoCollection[*].Committed", aggregate: sum}}
          - {clamp: {min: 0}}
          - {round_down: 0}   # the shop sells whole units
    # A figure is sent when it changes in the ERP, and when the shop offers more than there is.
    resend_if:
      - {field: Steps.shown.stock, op: greater_than, value: {from: Values.sellable}}
    mappings:
      # An item that items.yaml has not sent yet waits for a later run.
      - {to: id, key: true, from: ItemCode, transform: [{target_key: items}]}
      - {to: stock, from: Values.sellable}

triggers:
  - {type: schedule, cron: "5-59/10 * * * *", run: full}
  # Each night the shop's figure is set to the ERP's, also where an unpaid order has lowered it.
  - {type: schedule, cron: "28 3 * * *", run: reconcile, repair: true}
