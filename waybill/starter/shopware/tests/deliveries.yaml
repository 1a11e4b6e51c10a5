# yaml-language-server: $schema=../schemas/test.json
route: deliveries
cases:
  - name: the first parcel ships the order
    record: {DocEntry: 7, NumAtCard: "10001"}
    enrichments:
      Customer: [{EmailAddress: buyer@example.com}]
      Parcels: [{DocEntry: 7, TrackingNumber: T1}, {DocEntry: 8, TrackingNumber: T2}]
    responses: {delivery: {id: d1, stateMachineState: {technicalName: open}}}
    documents:
      tracking: {trackingCodes: [T1, T2]}
      ship: {sendMail: true}

  - name: a second parcel sends no second mail
    record: {DocEntry: 8, NumAtCard: "10001"}
    enrichments:
      Customer: [{EmailAddress: buyer@example.com}]
      Parcels: [{DocEntry: 7, TrackingNumber: T1}, {DocEntry: 8, TrackingNumber: T2}]
    responses: {delivery: {id: d1, stateMachineState: {technicalName: open}}}
    documents:
      tracking: {trackingCodes: [T1, T2]}
      ship: null
