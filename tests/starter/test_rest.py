from decimal import Decimal


def test_items_go_out_orders_come_in_and_a_second_pass_writes_nothing(rest_starter):
    starter = rest_starter
    starter.sync("items", "orders", full=False)

    item = starter.erp.record("Items", "A00001")
    assert len(starter.articles()) == 12
    assert starter.articles()["A00001"] == {
        "sku": "A00001",
        "name": item["ItemName"],
        "netPrice": item["ItemPrices"][0]["Price"],
        "stock": sum(row["InStock"] - row["Committed"] for row in item["ItemWarehouseInfoCollection"]),
        "active": True,
    }
    booked = starter.booked("R1001") + starter.booked("R1002")
    assert [order["CardCode"] for order in booked] == ["C10001", "WEBR1002"]
    assert {order["DocTotal"] for order in booked} == {Decimal("59.50")}
    assert starter.shop.pending("orders") == []

    assert starter.sync("items", "orders", full=False) == []
