name: Items and their stock
source: {connection: erp, endpoint: Items, key: ItemCode}
target: shop
steps:
  - id: article
    path: articles
    key: {source: response, path: $.id}
    sample_response: {id: 4711}
    mappings:
      - {to: sku, from: ItemCode, required: technical}
      - {to: name, from: ItemName, required: business, transform: [trim]}
      - {to: slug, from: ItemName, transform: [{python: "slugs:slug"}]}
      - {to: category, from: ItemsGroupCode, transform: [{table: groups}]}
      - list: prices
        from: ItemPrices[*]
        filter: [{field: Price, op: greater_than, value: 0}]
        mappings:
          - {to: gross, from: Price, transform: [{multiply: 1.19}, {round: 2}]}
  - id: stock
    path: stock/{{Steps.article.id}}
    method: PUT
    if: [{field: EventType, op: not_equals, value: Delete}]
    mappings:
      - {to: article, from: Steps.article.id}
      - {to: quantity, from: "ItemWarehouseInfoCollection[*].InStock", aggregate: sum}
