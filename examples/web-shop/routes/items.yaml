name: Items to the web shop
source:
  connection: erp
  endpoint: Items
  filter: [{field: SalesItem, op: equals, value: tYES}]
target: shop
steps:
  - id: article
    path: articles/{{key}}
    mappings:
      - {to: sku, from: ItemCode, key: true}
      - {to: name, from: ItemName, required: business, transform: [trim]}
      - {to: slug, from: ItemName, transform: [{python: "slugs:slug"}]}
      - {to: category, from: ItemsGroupCode, transform: [{table: groups}]}
      - {to: stock, from: "ItemWarehouseInfoCollection[*].InStock", aggregate: sum}
      - list: prices
        from: ItemPrices[*]
        filter: [{field: Price, op: greater_than, value: 0}]
        mappings:
          - {to: list, from: PriceList}
          - {to: gross, from: Price, transform: [{multiply: 1.19}, {round: 2}]}
