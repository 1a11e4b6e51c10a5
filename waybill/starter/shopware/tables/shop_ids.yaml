# Ids in the shop. The administration shows a record's id at the end of its page's address.
entries:
  sales_channel: ef6999bbd1d9e3f9d99f7c157efa01f1
  price_rule: ea1da9267173048cba46389780b7c3d8   # who gets the tier prices, such as "Always valid"
  currency: b7d2554b0ce847cd82f3ac9bd1c0dfca     # the default currency has this id in every shop
  language: 2fbb5fe2e29a4d70aa5854ce7ce3e20b     # and so has the system language
