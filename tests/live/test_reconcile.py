"""The starter's first load, reconciled against a real shop."""

from contextlib import closing

from tests.live.company import Company, practice_company
from tests.live.project import LiveStarter
from tests.reconcile.using import fields, found

ROUTES = ("items", "stock", "customers", "orders", "deliveries")


def test_a_first_load_has_no_findings_and_edits_are_exactly_found(shopware, box, tag, tmp_path):
    erp, shop = Company(practice_company(box.erp), tag), shopware
    with closing(erp.http):
        starter = LiveStarter(tmp_path / "sync", erp, shop, tag)
        suffixes = ["O'Neil", "M8#20 Größe", "A+B &C", *map(str, range(27))]
        codes = [erp.add_item(suffix, net=10 + number) for number, suffix in enumerate(suffixes)]
        erp.update("Items", codes[9], BarCode="4006381333931", ItemName=" Spaced  out ")
        charge, partner = erp.add_item("SHIPPING", InventoryItem="tNO"), erp.add_customer("C")
        starter.sync("items")
        shop.pay(order := shop.place_order(erp.email("buyer"), {codes[8]: 3}))
        starter.sync("stock", "customers", "orders")
        (booked,) = erp.documents("Orders")
        parcel = {"NumAtCard": order["orderNumber"], "TrackingNumber": "T-1"}
        erp.add_document("DeliveryNotes", booked["CardCode"], [charge], **parcel)
        starter.sync("deliveries")

    def reconcile(route, **options):
        return starter.workspace.route(route).reconcile(**options)

    for route in ROUTES:
        result = reconcile(route)
        assert (route, result.findings, result.status) == (route, [], "succeeded") and result.checked

    products = shop.products()
    (account,) = shop.search("customer", ["addresses"], email=partner["EmailAddress"])
    price = products[codes[1]]["price"][0]

    def patch(code, **values):
        shop.call("PATCH", f"product/{products[code]['id']}", values)

    patch(codes[0], name="Edited")
    patch(
        codes[1],
        price=[{"currencyId": price["currencyId"], "net": 1, "gross": float(price["gross"]), "linked": True}],
    )
    patch(codes[2], active=False)
    patch(codes[3], stock=77)
    patch(codes[4], keywords="The shop's own", metaTitle="Not mapped")
    shop.call("DELETE", f"product/{products[codes[5]]['id']}")
    shop.call("PATCH", f"customer-address/{account['addresses'][0]['id']}", {"city": "Elsewhere"})
    shop.call("PATCH", f"customer/{account['id']}", {"firstName": "Theirs to change"})

    items = reconcile("items")
    assert found(items) == dict.fromkeys(codes[:3], "differs") | {codes[5]: "missing"}
    assert set(fields(items)) == {(codes[0], "name"), (codes[1], "price[0].net"), (codes[2], "active")}
    assert found(reconcile("stock")) == {codes[3]: "differs", codes[5]: "missing"}
    assert list(fields(reconcile("customers"))) == [(partner["CardCode"], "addresses[0].city")]

    assert [reconcile(route, repair=True).repaired for route in ROUTES[:3]] == [
        4,
        1,
        1,
    ]  # the new product has no stock
    assert [reconcile(route).findings for route in ROUTES] == [[]] * len(ROUTES)
    now = shop.products()
    assert (now[codes[0]]["name"], now[codes[4]]["keywords"]) == (
        products[codes[0]]["name"],
        "The shop's own",
    )
    untouched = codes[6:]
    assert [now[code]["updatedAt"] for code in untouched] == [
        products[code]["updatedAt"] for code in untouched
    ]
