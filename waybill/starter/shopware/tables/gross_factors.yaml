# An item's tax group in the ERP: what turns its net price into the gross price.
entries:
  A1: 1.07
  A2: 1.19
