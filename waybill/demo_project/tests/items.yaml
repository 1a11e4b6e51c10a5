# `waybill test` maps each record with the draft and compares the result. It needs no system.
route: items
cases:
  - name: stock is summed and prices are gross
    record:
      ItemCode: A100
      ItemName: " Hex key "
      Valid: tYES
      ItemWarehouseInfoCollection: [{InStock: 4}, {InStock: 6}]
      ItemPrices: [{PriceList: 1, Price: 2.50}, {PriceList: 2, Price: 0}]
    documents:
      article: {sku: A100, name: Hex key, stock: 10, active: true, prices: [{list: 1, gross: 2.98}]}

  - name: a deleted item is switched off
    event_type: Delete
    record: {ItemCode: A100, ItemName: Hex key, Valid: tYES}
    documents:
      article: {sku: A100, name: Hex key, stock: 0, active: false, prices: []}

  - name: an item without a name is held back
    record: {ItemCode: A100, Valid: tYES}
    errors:
      - {target: name, message: missing}
