# yaml-language-server: $schema=../schemas/route.json
#
# Gives each of the ERP's customers an account. They set a password with the shop's "forgot password".
name: Customers to the shop
source:
  connection: erp
  endpoint: BusinessPartners
  filter:
    - {field: CardType, op: equals, value: cCustomer}
    # These came from the shop with an order. Sent back, they would overwrite accounts and give guests one.
    - {field: CardCode, op: not_starts_with, value: WEB}
    # An account needs both.
    - {field: EmailAddress, op: is_not_empty}
    - {field: BilltoDefault, op: is_not_empty}
  change_filter:
    - {field: UpdateDate, op: since_last_run}
  on_exit: deactivate

target: shop
steps:
  - id: customer
    path: customer
    headers: {sw-skip-trigger-flow: "1"}   # no mails from the shop's flows
    find:
      - {field: email, op: equals, value: {from: EmailAddress}, ignore_case: true}
      - {field: guest, op: equals, value: false}
    mappings:
      - {to: customerNumber, from: CardCode}
      - {to: email, from: EmailAddress}
      - {to: company, from: CardName, required: business}
      - {list: vatIds, text: {from: FederalTaxID, separator: ","}}
      - {to: groupId, from: GroupCode, transform: [{table: customer_groups}]}
      - to: active
        transform:
          - cases:
              - {if: [{field: EventType, op: equals, value: Delete}], then: false}
              - {if: [{field: ValidFrom, op: greater_than, value: {today: true}}], then: false}
              - {if: [{field: ValidTo, op: less_than, value: {today: true}}], then: false}
              - {if: [{field: FrozenFrom, op: greater_than, value: {today: true}}], then: true}
              - {if: [{field: FrozenTo, op: less_than, value: {today: true}}], then: true}
              - {if: [{field: Frozen, op: equals, value: tYES}], then: false}
              - {otherwise: true}

      # The shop insists on a person. From then on, these are the customer's to change.
      - {to: firstName, from: "ContactEmployees[0].FirstName", empty: {fallback: "-"}, create_only: true}
      - {to: lastName, from: "ContactEmployees[0].LastName", empty: {fallback: {from: CardName}}, create_only: true}
      - {to: guest, value: false, create_only: true}
      - {to: accountType, value: business, create_only: true}
      - {to: salesChannelId, value: sales_channel, transform: [{table: shop_ids}], create_only: true}
      - {to: languageId, value: language, transform: [{table: shop_ids}], create_only: true}
      # Shopware 6.6 also needs this row:
      # - {to: defaultPaymentMethodId, value: THE_ID, create_only: true}

      # Addresses that the customer adds in the shop are left alone.
      - list: addresses
        from: BPAddresses[*]
        mappings:
          - to: id
            transform: [{stable_id: [{from: OriginalPayload.CardCode}, {from: AddressType}, {from: AddressName}]}]
          - {to: company, from: OriginalPayload.CardName}
          - {to: firstName, value: "-"}
          - {to: lastName, from: AddressName}
          - {to: street, from: Street, required: business}
          - {to: zipcode, from: ZipCode}
          - {to: city, from: City, required: business}
          - {to: countryId, from: Country, required: business, transform: [{table: countries}]}
      - {to: defaultBillingAddressId, transform: [{stable_id: [{from: CardCode}, bo_BillTo, {from: BilltoDefault}]}]}
      - {to: defaultShippingAddressId, transform: [{stable_id: [{from: CardCode}, bo_BillTo, {from: BilltoDefault}]}]}
      - to: defaultShippingAddressId
        if: [{field: ShipToDefault, op: is_not_empty}]
        transform: [{stable_id: [{from: CardCode}, bo_ShipTo, {from: ShipToDefault}]}]

triggers:
  - {type: event, operations: [created, changed]}
  - {type: schedule, cron: "20 * * * *", run: incremental}
  - {type: schedule, cron: "50 3 * * *", run: full, cleanup: true}
  - {type: schedule, cron: "10 5 * * *", run: reconcile}   # only reports
