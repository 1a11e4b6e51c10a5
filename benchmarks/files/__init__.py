"""A large CSV into the shop, beside dlt."""
