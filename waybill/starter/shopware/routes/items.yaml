# yaml-language-server: $schema=../schemas/route.json
#
# The ERP owns number, name, barcode, weight, prices and tax. Descriptions, pictures, categories,
# list prices and prices in other currencies stay the shop's.
# Prices come from price list 1. For another list, change the three lines marked PRICE LIST.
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
  - name: List
    object: PriceLists
    fields: [IsGrossPrice, Active, ValidFrom, ValidTo]
    where:
      - {field: PriceListNo, op: equals, value: 1}   # PRICE LIST
  # Period and volume discounts are special prices whose partner is a star and the list's number.
  - name: Volume
    object: SpecialPrices
    fields: [SpecialPriceDataAreas]
    where:
      - {field: ItemCode, op: equals, value: {from: ItemCode}}
      - {field: CardCode, op: equals, value: "*1"}   # PRICE LIST
      - {field: Valid, op: not_equals, value: tNO}
      - any: [{field: ValidFrom, op: is_empty}, {field: ValidFrom, op: at_most, value: {today: true}}]
      - any: [{field: ValidTo, op: is_empty}, {field: ValidTo, op: at_least, value: {today: true}}]
  - name: WeightUnit
    object: WeightMeasures
    fields: [UnitWeightinmg]
    where:
      - {field: UnitCode, op: equals, value: {from: SalesWeightUnit}}

target: shop
steps:
  - id: product
    path: product
    bulk: {path: _action/sync, size: 100}
    # A product that the shop has already keeps its id, and with it its pictures and reviews.
    find:
      - {field: productNumber, op: equals, value: {from: ItemCode}}

    values:
      - {to: listed, from: "ItemPrices[?@.PriceList==1]"}   # PRICE LIST
      - {to: price, from: Values.listed.Price, empty: {fallback: 0}}
      - {to: currency, value: EUR}   # CURRENCY: the shop's default one, as the ERP spells it
      - {to: weight, from: SalesUnitWeight, if: [{field: SalesUnitWeight, op: greater_than, value: 0}]}
      - to: tax_group
        from: SalesVATGroup
        # empty: {fallback: A2}   # TAX GROUP of the items that have none

      # The list holds net or gross prices. The shop wants both, and derives neither.
      - {to: tax_factor, from: Values.tax_group, transform: [{table: gross_factors}, to_decimal]}
      - {to: tax_to_add, from: Values.tax_factor}
      - {to: tax_included, value: 1}
      - {to: tax_to_add, value: 1, if: [{field: "Enrichments.List[0].IsGrossPrice", op: equals, value: tYES}]}
      - {to: tax_included, from: Values.tax_factor, if: [{field: "Enrichments.List[0].IsGrossPrice", op: equals, value: tYES}]}

      # Today's discount period gives the tiers: its own price from 1, and then one for each of its quantities.
      - list: period
        from: Enrichments.Volume[*].SpecialPriceDataAreas[*]
        filter:
          - {field: DateFrom, op: at_most, value: {today: true}}
          - any: [{field: Dateto, op: is_empty}, {field: Dateto, op: at_least, value: {today: true}}]
      - list: tiers
        from: Values.period[*]
        filter: [{field: "SpecialPriceQuantityAreas[?@.Quantity<=1]", op: is_empty}]
        mappings:
          - {to: start, value: 1}
          - {to: amount, from: SpecialPrice}
      - list: tiers
        from: Values.period[*].SpecialPriceQuantityAreas[*]
        mappings:
          - {to: start, from: Quantity, transform: [{round_up: 0}]}
          - {to: amount, from: SpecialPrice}

    # What the shop would sell wrongly is not sent.
    review:
      - if: [{field: Values.tax_group, op: is_empty}]
        reason: the item has no tax group; give it one, or fill in the line marked TAX GROUP in routes/items.yaml
      - if:
          - {field: Values.price, op: greater_than, value: 0}
          - {field: Values.listed.Currency, op: is_not_empty}
          - {field: Values.listed.Currency, op: not_equals, value: {from: Values.currency}}
        reason: its price is in {{Values.listed.Currency}}, and the line marked CURRENCY in routes/items.yaml says {{Values.currency}}
      - if: [{field: "Values.period[?@.PriceCurrency!='' && @.PriceCurrency!=$.Values.currency]", op: is_not_empty}]
        reason: its period or volume discount is not in {{Values.currency}}
      - if: [{field: "Values.tiers[?@.amount<=0]", op: is_not_empty}]
        reason: a period or volume discount has no price, so the shop would give the item away
      - if:
          - any:
              - {field: "Enrichments.List[0].Active", op: equals, value: tNO}
              - {field: "Enrichments.List[0].ValidFrom", op: greater_than, value: {today: true}}
              - {field: "Enrichments.List[0].ValidTo", op: less_than, value: {today: true}}
        reason: the price list is not valid today; extend it, or change the lines marked PRICE LIST in routes/items.yaml
      - if: [{field: Values.weight, op: is_not_empty}, {field: Enrichments.WeightUnit, op: is_empty}]
        reason: its sales weight has no unit; enter the weight again in the item's sales data
      - if: [{field: SalesItemsPerUnit, op: greater_than, value: 0}, {field: SalesItemsPerUnit, op: not_equals, value: 1}]
        reason: >-
          the ERP books {{SalesItemsPerUnit}} for each one that is ordered, but its price and stock are for one;
          follow the recipe "Items sold in boxes", or leave the item out of the filter

    mappings:
      - {to: id, key: true, transform: [{stable_id: [item, {from: ItemCode}]}]}   # of a new product
      - {to: productNumber, from: ItemCode}
      - {to: name, from: ItemName, required: business, transform: [trim]}
      - {to: ean, from: BarCode}
      - to: weight   # in kilograms
        from: Values.weight
        transform: [{multiply: {from: "Enrichments.WeightUnit[0].UnitWeightinmg"}}, {divide: 1000000}, {round: 3}]
      - {to: taxId, from: Values.tax_group, transform: [{table: shop_taxes}]}
      - {to: stock, value: 0, create_only: true}           # stock.yaml takes over from here
      - {to: isCloseout, value: true, create_only: true}   # false: a new product also sells when it is out of stock

      # Never deleted, because the shop's orders point to it. The first case that holds decides.
      - to: active
        transform:
          - cases:
              - {if: [{field: EventType, op: equals, value: Delete}], then: false}
              - {if: [{field: Values.price, op: at_most, value: 0}], then: false}   # it would sell for nothing
              - {if: [{field: ValidFrom, op: greater_than, value: {today: true}}], then: false}
              - {if: [{field: ValidTo, op: less_than, value: {today: true}}], then: false}
              - {if: [{field: FrozenFrom, op: greater_than, value: {today: true}}], then: true}
              - {if: [{field: FrozenTo, op: less_than, value: {today: true}}], then: true}
              - {if: [{field: Frozen, op: equals, value: tYES}], then: false}
              - {otherwise: true}

      - list: price
        rows:
          - mappings:
              - {to: currencyId, value: currency, transform: [{table: shop_ids}]}
              - {to: net, from: Values.price, transform: [{divide: {from: Values.tax_included}}, {round: 6}]}
              - {to: gross, from: Values.price, transform: [{multiply: {from: Values.tax_to_add}}, {round: 2}]}
              - {to: linked, value: true}

      - list: prices
        from: Values.tiers[*]
        empty: empty_list    # removes the tiers that were sent before
        other_rows: review   # an adopted product's own tiers would override these prices; or remove, or keep
        mappings:
          - {to: id, transform: [{stable_id: [tier, {from: OriginalPayload.ItemCode}, {from: start}]}]}
          - {to: ruleId, value: price_rule, transform: [{table: shop_ids}]}
          - {to: quantityStart, from: start}
          - to: quantityEnd   # one below the next tier
            from: "Values.tiers[?@.start>$.Element.start].start"
            aggregate: min
            transform: [{subtract: 1}]
            empty: write_null
          - list: price
            rows:
              - mappings:
                  - {to: currencyId, value: currency, transform: [{table: shop_ids}]}
                  - {to: net, from: amount, transform: [{divide: {from: Values.tax_included}}, {round: 6}]}
                  - {to: gross, from: amount, transform: [{multiply: {from: Values.tax_to_add}}, {round: 2}]}
                  - {to: linked, value: true}

      - list: visibilities
        create_only: true
        rows:
          - mappings:
              - {to: id, transform: [{stable_id: [visibility, {from: ItemCode}]}]}
              - {to: salesChannelId, value: sales_channel, transform: [{table: shop_ids}]}
              - {to: visibility, value: 30}   # in listings and in the search

triggers:
  - {type: event, operations: [created, changed]}
  - {type: schedule, cron: "*/10 * * * *", run: incremental}
  # Only a full run sees a deletion, a date that has passed, and a price that did not move the item's UpdateDate.
  - {type: schedule, cron: "35 */2 * * *", run: full, cleanup: true}
  # Each night, what somebody has changed or deleted in the shop is put right.
  - {type: schedule, cron: "5 3 * * *", run: reconcile, repair: true}
