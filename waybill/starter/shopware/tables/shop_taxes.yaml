# An item's tax group in the ERP: the id of the tax in the shop.
entries:
  A1: 712dd379a0e1263205379e2c314a23f5   # 7 %
  A2: e640384f5ac2f45e9a617ffddb077981   # 19 %
