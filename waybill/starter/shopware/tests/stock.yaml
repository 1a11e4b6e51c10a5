# yaml-language-server: $schema=../schemas/test.json
route: stock
cases:
  - name: what is committed cannot be sold, nor can half a unit
    record:
      ItemCode: A1
      ItemWarehouseInfoCollection: [{InStock: 10, Committed: 3}, {InStock: 5.5, Committed: 0}]
    keys: {items: {A1: its id}}   # as items.yaml would have recorded it
    documents:
      stock: {id: its id, stock: 12}

  - name: stock is never negative
    record: {ItemCode: A1, ItemWarehouseInfoCollection: [{InStock: 1, Committed: 4}]}
    keys: {items: {A1: its id}}
    documents:
      stock: {id: its id, stock: 0}
