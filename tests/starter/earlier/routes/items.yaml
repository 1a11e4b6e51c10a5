# yaml-language-server: $schema=../schemas/route.json
#
# The ERP owns number, name, prices and tax. Descriptions, pictures and categories stay the shop's.
# Prices are the net prices of price list 1. For another list, change the lines marked PRICE LIST.
name: Items to the shop
source:
  connection: erp
  endpoint: Items
  # Keep this filter and that of stock.yaml alike.
  filter:
    - {field: SalesItem, op: equals, value: tYES}
    - {field: InventoryItem, op: equals, value: tYES}   # not the items for shipping and discounts
    # - {field: Properties1, op: equals, value: tYES}   # only items with this property ticked
  change_filter:
    - {field: UpdateDate, op: since_last_run}
  on_exit: deactivate

additional_data:
  # Period and volume discounts are special prices whose partner is a star and the list's number.
  - name: Volume
    object: SpecialPrices
    fields: [SpecialPriceDataAreas]
    where:
      - {field: ItemCode, op: equals, value: {from: ItemCode}}
      - {field: CardCode, op: equals, value: "*1"}   # PRICE LIST

target: shop
steps:
  - id: product
    path: product
    # A product that the shop has already keeps its id, and with it its pictures and reviews.
    find:
      - {field: productNumber, op: equals, value: {from: ItemCode}}
    mappings:
      - {to: productNumber, from: ItemCode}
      - {to: name, from: ItemName, required: business, transform: [trim]}
      - {to: ean, from: BarCode}
      - {to: weight, from: SalesUnitWeight}   # the shop counts in kilograms
      - {to: taxId, from: SalesVATGroup, required: business, transform: [{table: shop_taxes}]}
      - {to: stock, value: 0, create_only: true}   # stock.yaml takes over from here

      # Never deleted, because the shop's orders point to it. Without a price it would sell for nothing.
      - to: active
        transform:
          - cases:
              - {if: [{field: EventType, op: equals, value: Delete}], then: false}
              - {if: [{field: Frozen, op: equals, value: tYES}], then: false}
              - if: [{field: &list_price "ItemPrices[?@.PriceList==1].Price", op: greater_than, value: 0}]   # PRICE LIST
                then: true
              - {otherwise: false}

      # The shop wants net and gross, and derives neither.
      - list: price
        rows:
          - mappings:
              - &currency {to: currencyId, value: currency, transform: [{table: shop_ids}]}
              - {to: net, from: *list_price, empty: {fallback: 0}}
              - to: gross
                from: *list_price
                transform: &add_vat
                  - {multiply: {from: OriginalPayload.SalesVATGroup, table: gross_factors}}
                  - {round: 2}
                empty: {fallback: 0}
              - {to: linked, value: true}

      # Tier prices. The first tier is the price of today's period, up to its lowest quantity.
      - list: prices
        from: Enrichments.Volume[*].SpecialPriceDataAreas[*]
        filter:
          - {field: DateFrom, op: at_most, value: {today: true}}
          - any: [{field: Dateto, op: is_empty}, {field: Dateto, op: at_least, value: {today: true}}]
          - {field: "SpecialPriceQuantityAreas[?@.Quantity<=1]", op: is_empty}
        empty: empty_list   # removes the tiers that were sent before
        mappings:
          - {to: id, transform: [{stable_id: [first tier, {from: OriginalPayload.ItemCode}]}]}
          - &rule {to: ruleId, value: price_rule, transform: [{table: shop_ids}]}
          - {to: quantityStart, value: 1}
          - to: quantityEnd
            from: SpecialPriceQuantityAreas[*].Quantity
            transform: &below_the_lowest [{python: "builtins:min"}, {subtract: 1}, to_integer]
            empty: write_null
          - &tier_price
            list: price
            rows:
              - mappings:
                  - *currency
                  - {to: net, from: SpecialPrice}
                  - {to: gross, from: SpecialPrice, transform: *add_vat}
                  - {to: linked, value: true}

      # Then one tier for each of its quantities, up to the next.
      - list: prices
        from: Enrichments.Volume[*].SpecialPriceDataAreas[*].SpecialPriceQuantityAreas[*]
        filter:
          - {field: Parent.DateFrom, op: at_most, value: {today: true}}
          - any: [{field: Parent.Dateto, op: is_empty}, {field: Parent.Dateto, op: at_least, value: {today: true}}]
        empty: empty_list
        mappings:
          - {to: id, transform: [{stable_id: [tier, {from: OriginalPayload.ItemCode}, {from: RowNumber}]}]}
          - *rule
          - {to: quantityStart, from: Quantity, transform: [to_integer]}
          - to: quantityEnd
            from: "Parent.SpecialPriceQuantityAreas[?@.Quantity>$.Element.Quantity]..Quantity"
            transform: *below_the_lowest
            empty: write_null
          - *tier_price

      - list: visibilities
        create_only: true
        rows:
          - mappings:
              - {to: salesChannelId, value: sales_channel, transform: [{table: shop_ids}]}
              - {to: visibility, value: 30}   # in listings and in the search

triggers:
  - {type: event, operations: [created, changed]}
  - {type: schedule, cron: "*/10 * * * *", run: incremental}
  # A new price need not move an item's UpdateDate, and a deletion leaves no trace: only a full run sees them.
  - {type: schedule, cron: "35 */2 * * *", run: full, cleanup: true}
