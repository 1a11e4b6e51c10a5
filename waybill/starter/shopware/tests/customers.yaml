# yaml-language-server: $schema=../schemas/test.json
route: customers
cases:
  - name: a frozen customer's account is switched off, and its only address serves for both uses
    record:
      CardCode: C10001
      CardName: Example Workshop Ltd
      EmailAddress: office@example.com
      FederalTaxID: DE123456789
      GroupCode: 100
      Frozen: tYES
      BilltoDefault: Office
      BPAddresses:
        - {AddressName: Office, AddressType: bo_BillTo, Street: Yard Lane 2, ZipCode: "01067", City: Dresden, Country: DE}
    documents:
      customer:
        customerNumber: C10001
        email: office@example.com
        company: Example Workshop Ltd
        vatIds: [DE123456789]
        groupId: 9ad5a138112ad0770e6eadde8c383198
        active: false
        firstName: "-"
        lastName: Example Workshop Ltd
        guest: false
        accountType: business
        addresses:
          - id: 0e8d6abadddc55d20c2195a2d014282a
            company: Example Workshop Ltd
            firstName: "-"
            lastName: Office
            street: Yard Lane 2
            zipcode: "01067"
            city: Dresden
        defaultBillingAddressId: 0e8d6abadddc55d20c2195a2d014282a
        defaultShippingAddressId: 0e8d6abadddc55d20c2195a2d014282a
    ignore:   # your shop's ids
      - customer.groupId
      - customer.salesChannelId
      - customer.languageId
      - customer.defaultPaymentMethodId
      - customer.addresses[*].countryId
