# The same documents as workload.map_item, from the rows of table.py.
name: Benchmark items from a CSV
source:
  connection: folder
  endpoint: items.csv
  key: ItemCode
target: shop
steps:
  - id: article
    path: articles/{{key}}
    bulk: {path: articles/bulk, size: 100}
    mappings:
      - {to: key, from: ItemCode, key: true}
      - {to: sku, from: ItemCode, transform: [upper]}
      - {to: name, from: ItemName}
      - {to: title, transform: [{concat: [{from: ItemCode}, " - ", {from: ForeignName}]}]}
      - {to: active, from: Valid, transform: [to_boolean]}
      - {to: category, from: ItemsGroupCode, transform: [{table: groups}]}
      - {to: ean, from: BarCode}
      - {to: grams, from: SalesUnitWeight, transform: [{multiply: 1000}]}
      - {to: updated, from: UpdateDate, transform: [{format_date: german_date}]}
      - {to: stock, from: InStock, transform: [to_decimal]}
      - {to: price, from: Price1, transform: [to_decimal]}
      - list: prices
        rows:
          - mappings:
              - {to: list, value: 1}
              - {to: net, from: OriginalPayload.Price1, transform: [to_decimal]}
              - {to: currency, from: OriginalPayload.Currency}
          - mappings:
              - {to: list, value: 2}
              - {to: net, from: OriginalPayload.Price2, transform: [to_decimal]}
              - {to: currency, from: OriginalPayload.Currency}
          - mappings:
              - {to: list, value: 3}
              - {to: net, from: OriginalPayload.Price3, transform: [to_decimal]}
              - {to: currency, from: OriginalPayload.Currency}
      - {to: unit, from: SalesUnit, transform: [upper]}
      - {to: maker, from: Manufacturer, transform: [to_integer]}
      - {to: description, from: User_Text}
