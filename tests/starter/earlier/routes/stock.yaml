# yaml-language-server: $schema=../schemas/route.json
#
# The shop gets what can still be sold: stock less what is committed to orders.
# It also lowers its own figure at each checkout. That is not undone, because a figure is sent only when
# it changes in the ERP. Once the order is imported, the ERP commits the quantity and both agree again.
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
  - id: stock
    path: product/{{key}}   # never creates a product
    mappings:
      # An item that items.yaml has not sent yet waits for a later run.
      - {to: id, key: true, from: ItemCode, transform: [{target_key: items}]}
      # All warehouses. For one alone, write [?@.WarehouseCode=='01'] in place of both [*].
      - to: stock
        from: ItemWarehouseInfoCollection[*].InStock
        aggregate: sum
        transform:
          - {subtract: {from: "ItemWarehouseInfoCollection[*].Committed", aggregate: sum}}
          - {clamp: {min: 0}}
          - {python: "math:floor"}   # the shop sells whole units

triggers:
  - {type: schedule, cron: "5-59/10 * * * *", run: full}
