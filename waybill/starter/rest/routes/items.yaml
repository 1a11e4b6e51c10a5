# yaml-language-server: $schema=../schemas/route.json
#
# Change the path and each `to` to what your shop expects. `waybill suggest` adds rows from a sample of its JSON.
name: Items to the shop
source:
  connection: erp
  endpoint: Items
  filter:
    - {field: SalesItem, op: equals, value: tYES}
    - {field: InventoryItem, op: equals, value: tYES}
  # No change filter: stock and prices change without moving an item's UpdateDate. Only changes are sent.
  on_exit: deactivate

target: shop
steps:
  - id: article
    path: articles/{{key}}   # PUT, which is safe to repeat
    mappings:
      - {to: sku, from: ItemCode, key: true}
      - {to: name, from: ItemName, required: business, transform: [trim]}
      - {to: netPrice, from: "ItemPrices[?@.PriceList==1].Price"}
      # What can still be sold: stock less what is committed to orders.
      - to: stock
        from: ItemWarehouseInfoCollection[*].InStock
        aggregate: sum
        transform:
          - {subtract: {from: "ItemWarehouseInfoCollection[*].Committed", aggregate: sum}}
          - {clamp: {min: 0}}
      - to: active
        transform:
          - cases:
              - {if: [{field: EventType, op: equals, value: Delete}], then: false}
              - {if: [{field: Frozen, op: equals, value: tYES}], then: false}
              - {if: [{field: "ItemPrices[?@.PriceList==1].Price", op: greater_than, value: 0}], then: true}
              - {otherwise: false}

triggers:
  - {type: schedule, cron: "*/15 * * * *", run: full}
  - {type: schedule, cron: "50 3 * * *", run: full, cleanup: true}
  # Each night, what somebody has changed or deleted in the shop is put right.
  - {type: schedule, cron: "20 4 * * *", run: reconcile, repair: true}
