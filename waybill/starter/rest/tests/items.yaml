# yaml-language-server: $schema=../schemas/test.json
# `waybill test` maps each record with the draft and compares the result. It needs no system.
route: items
cases:
  - name: what is committed cannot be sold
    record:
      ItemCode: A1
      ItemName: Hex key
      ItemPrices: [{PriceList: 1, Price: 2.50}, {PriceList: 2, Price: 2.00}]
      ItemWarehouseInfoCollection: [{InStock: 10, Committed: 3}, {InStock: 5, Committed: 0}]
    documents:
      article: {sku: A1, name: Hex key, netPrice: 2.50, stock: 12, active: true}

  - name: an item without a price is not for sale
    record: {ItemCode: A1, ItemName: Hex key, ItemPrices: [{PriceList: 1, Price: 0}]}
    documents:
      article: {sku: A1, name: Hex key, netPrice: 0, stock: 0, active: false}
