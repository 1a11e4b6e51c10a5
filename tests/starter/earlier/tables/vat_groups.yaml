# A tax rate in the shop, with one decimal place: the tax group of an order's line in the ERP.
entries:
  "7.0": A1
  "19.0": A2
