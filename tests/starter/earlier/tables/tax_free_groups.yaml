# The billing country of an order without tax: the tax group of its lines in the ERP.
# An order from any other country waits as a case.
entries:
  AT: A6   # within the EU
  CH: A0   # export
