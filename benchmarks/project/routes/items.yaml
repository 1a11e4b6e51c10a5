# The same documents as workload.map_item. waybill_run.py adds `bulk` and the cleanup where they are needed.
name: Benchmark items
source:
  connection: erp
  endpoint: Items
  key: ItemCode  # the benchmark's server has no $metadata to derive it from
target: shop
steps:
  - id: article
    path: articles/{{key}}
    mappings:
      - {to: key, from: ItemCode, key: true}
      - {to: sku, from: ItemCode, transform: [upper]}
      - {to: name, from: ItemName, transform: [trim]}
      - {to: title, transform: [{concat: [{from: ItemCode}, " - ", {from: ForeignName}]}]}
      - {to: active, from: Valid, transform: [to_boolean]}
      - {to: category, from: ItemsGroupCode, transform: [{table: groups}]}
      - {to: ean, from: BarCode}
      - {to: grams, from: SalesUnitWeight, transform: [{multiply: 1000}]}
      - {to: updated, from: UpdateDate, transform: [{format_date: german_date}]}
      - {to: stock, from: "ItemWarehouseInfoCollection[*].InStock", aggregate: sum}
      - {to: price, from: "ItemPrices[?@.PriceList==1].Price"}
      - list: prices
        from: ItemPrices[*]
        filter: [{field: PriceList, op: at_most, value: 3}]
        mappings:
          - {to: list, from: PriceList}
          - {to: net, from: Price}
          - {to: currency, from: Currency}
      - {to: unit, from: SalesUnit, transform: [upper]}
      - {to: maker, from: Manufacturer}
      - {to: description, from: User_Text, transform: [trim]}
