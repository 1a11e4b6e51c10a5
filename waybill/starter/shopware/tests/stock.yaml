# yaml-language-server: $schema=../schemas/test.json
route: stock
cases:
  - name: what is committed cannot be sold, nor can half a unit
    record:
      ItemCode: A1
      ItemWarehouseInfoCollection: [{InStock: 10, Committed: 3}, {InStock: 5.5, Committed: 0}]
    documents:
      stock: {stock: 12}
    errors: &no_recorded_keys [{target: id}]   # only a run knows the product's id

  - name: stock is never negative
    record: {ItemCode: A1, ItemWarehouseInfoCollection: [{InStock: 1, Committed: 4}]}
    documents:
      stock: {stock: 0}
    errors: *no_recorded_keys
