name: Items to the web shop
source:
  connection: erp
  endpoint: Items
  filter:
    - {field: SalesItem, op: equals, value: tYES}
  change_filter:
    - {field: UpdateDate, op: since_last_run}
  on_exit: deactivate
target: shop
steps:
  - id: article
    path: articles/{{key}}
    mappings:
      - {to: sku, from: ItemCode, key: true}
      - {to: name, from: ItemName, required: business, transform: [trim]}
      - {to: ean, from: BarCode}
      - {to: stock, from: "ItemWarehouseInfoCollection[*].InStock", aggregate: sum}
      - to: active
        transform:
          - cases:
              - {if: [{field: EventType, op: equals, value: Delete}], then: false}
              - {if: [{field: Valid, op: equals, value: tYES}], then: true}
              - {otherwise: false}
      - list: prices
        from: ItemPrices[*]
        filter: [{field: Price, op: greater_than, value: 0}]
        empty: empty_list
        mappings:
          - {to: list, from: PriceList}
          - {to: gross, from: Price, transform: [{multiply: 1.19}, {round: 2}]}
