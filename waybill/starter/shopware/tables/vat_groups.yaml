# Where the goods go and the tax rate that the shop has charged: the tax group of the order's line in the ERP.
# Any other order waits as a case that names the entry to add.
entries:
  DE 19.0: A2
  DE 7.0: A1
  # Our own rates, charged to a buyer abroad.
  AT 19.0: A2
  AT 7.0: A1
  CH 19.0: A2
  CH 7.0: A1
  AT tax-free: A6   # to a business within the EU
  CH tax-free: A0   # export
  rounding: A0      # a group at 0 % for the cent that makes up a total; best one for amounts outside the scope of VAT
