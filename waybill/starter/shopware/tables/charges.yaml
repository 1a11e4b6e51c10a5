# What an order holds besides products: the item that the ERP books it on.
# Each is a sales item that is no inventory item.
entries:
  shipping: SHIPPING
  promotion: DISCOUNT
  credit: DISCOUNT
