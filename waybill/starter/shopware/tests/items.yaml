# yaml-language-server: $schema=../schemas/test.json
# `waybill test` maps each record with the draft and compares the result. It needs no system.
# Ids are ignored, so that the tests still pass with your shop's.
route: items
cases:
  - name: prices are net and gross, and each tier ends where the next starts
    record: &item
      ItemCode: A1
      ItemName: " Hex key "
      SalesVATGroup: A2
      SalesUnitWeight: 250
      ItemPrices: [{PriceList: 1, Price: 2.50}, {PriceList: 2, Price: 2.00}]
    enrichments:
      WeightUnit: &grams [{UnitWeightinmg: 1000}]
      Volume:
        - SpecialPriceDataAreas:
            - DateFrom: "2020-01-01"
              Dateto: "2020-12-31"
              SpecialPrice: 1.00
              SpecialPriceQuantityAreas: [{RowNumber: 0, Quantity: 5, SpecialPrice: 0.90}]
            - DateFrom: "2021-01-01"
              SpecialPrice: 2.50
              SpecialPriceQuantityAreas:
                - {RowNumber: 0, Quantity: 10, SpecialPrice: 2.00}
                - {RowNumber: 1, Quantity: 100, SpecialPrice: 1.50}
    documents:
      product:
        productNumber: A1
        name: Hex key
        weight: 0.25
        stock: 0
        isCloseout: true
        active: true
        price: [{net: 2.50, gross: 2.98, linked: true}]
        prices:
          - {quantityStart: 1, quantityEnd: 9, price: [{net: 2.50, gross: 2.98, linked: true}]}
          - {quantityStart: 10, quantityEnd: 99, price: [{net: 2.00, gross: 2.38, linked: true}]}
          - {quantityStart: 100, quantityEnd: null, price: [{net: 1.50, gross: 1.79, linked: true}]}
    ignore: &ids
      - product.id
      - product.taxId
      - product.visibilities
      - product.price[*].currencyId
      - product.prices[*].id
      - product.prices[*].ruleId
      - product.prices[*].price[*].currencyId

  - name: a deleted item is switched off
    event_type: Delete
    record: *item
    enrichments: {WeightUnit: *grams}
    documents:
      product:
        productNumber: A1
        name: Hex key
        weight: 0.25
        stock: 0
        isCloseout: true
        active: false
        price: [{net: 2.50, gross: 2.98, linked: true}]
        prices: []
    ignore: *ids

  - name: an item without a price is not for sale
    record: {ItemCode: A1, ItemName: Hex key, SalesVATGroup: A2}
    documents:
      product:
        productNumber: A1
        name: Hex key
        stock: 0
        isCloseout: true
        active: false
        price: [{net: 0, gross: 0, linked: true}]
        prices: []
    ignore: *ids
