# A partner's group in the ERP: the id of a customer group in the shop, which shows net or gross prices.
entries:
  100: 9ad5a138112ad0770e6eadde8c383198
default: 9ad5a138112ad0770e6eadde8c383198
