# What an order holds besides products: the item that the ERP books it on.
# Each is a sales item that is no inventory item. A line that an editor has typed in is called custom.
entries:
  shipping: SHIPPING
  promotion: DISCOUNT
  credit: DISCOUNT
  rounding: DISCOUNT
