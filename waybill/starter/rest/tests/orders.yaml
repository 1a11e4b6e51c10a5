# yaml-language-server: $schema=../schemas/test.json
route: orders
cases:
  - name: the order goes to the partner that was found, at the shop's price
    record:
      number: R1001
      deliverBy: "2026-03-09"
      buyer: {company: Example Workshop Ltd, email: buyer@example.com}
      lines: [{sku: A1, quantity: 4, netPrice: 12.50}]
    responses: {customer: {CardCode: C10001}}
    documents:
      order:
        CardCode: C10001
        NumAtCard: R1001
        DocDueDate: "2026-03-09"
        DocumentLines: [{ItemCode: A1, Quantity: 4, UnitPrice: 12.50, DiscountPercent: 0}]
