# A currency in the shop: its code in the ERP. An order in any other waits as a case.
entries:
  EUR: EUR
