"""Checkouts of many kinds through a real shop's Store API, booked by the starter in the practice ERP."""

from contextlib import closing

import pytest

from tests.live.company import Company, practice_company
from tests.live.project import LiveStarter
from tests.live.shopware import CURRENCY, new_id, price
from tests.site import counts
from tests.starter.test_order_recipes import CANCELLATIONS, INVOICES

FLOWS = ("items", "stock", "customers", "orders", "deliveries")
COUNTRY, COIN = "XA", "XTS"  # codes that ISO keeps for private use and for tests
ADDRESS = {"street": "Yard Lane 2", "zipcode": "12345", "city": "Exampleton"}


class Storefront:
    """The test's sales channel, with a tax-free country, cash rounding, net prices and promotions."""

    def __init__(self, shop):
        self.shop, tag = shop, shop.tag
        self.reduced = shop.add("tax", name=f"{tag} reduced", taxRate=7)
        tax_free = {"enabled": True, "currencyId": CURRENCY, "amount": 0}
        self.abroad = shop.add(
            "country", name=tag, iso=COUNTRY, active=True, shippingAvailable=True, customerTax=tax_free
        )
        cents = {"decimals": 2, "interval": 0.01, "roundForNet": True}
        names = {"name": tag, "shortName": COIN, "symbol": COIN, "isoCode": COIN}
        self.coin = shop.add(
            "currency", **names, factor=1.137, itemRounding=cents, totalRounding=cents | {"interval": 0.05}
        )
        self.trade = shop.add("customer-group", name=tag, displayGross=False)
        self.pick_up = shop.add(
            "shipping-method",
            name=f"{tag} pick-up",
            technicalName=f"{tag}_pick_up",
            active=True,
            deliveryTimeId=shop.search("delivery-time")[0]["id"],
            prices=[{"quantityStart": 1, "calculation": 1, "currencyPrice": price(0)}],
        )
        self.methods = {one["technicalName"]: one["id"] for one in shop.search("payment-method", active=True)}
        offered = {
            "countries": [self.abroad],
            "currencies": [self.coin],
            "shippingMethods": [self.pick_up],
            "paymentMethods": self.methods.values(),
        }
        links = {name: [{"id": one} for one in ids] for name, ids in offered.items()}
        shop.call("PATCH", f"sales-channel/{shop.channel}", links)
        for code, scope, kind, value in [
            ("13", "cart", "percentage", 13),
            ("ALL", "cart", "percentage", 100),
            ("777", "cart", "absolute", 7.77),
            ("FREE", "delivery", "percentage", 100),
            ("HALF", "delivery", "percentage", 50),
        ]:
            shop.add(
                "promotion",
                name=tag + code,
                code=tag + code,
                active=True,
                useCodes=True,
                salesChannels=[{"salesChannelId": shop.channel, "priority": 1}],
                discounts=[{"scope": scope, "type": kind, "value": value, "considerAdvancedRules": False}],
            )

    def call(self, method, path, body):
        return self.shop.call(method, path, body, **self.visit)

    def check_out(self, goods, *codes, method="invoicepayment", ship_to=None, net=False, **context):
        shop = self.shop
        self.visit = {"api": "store-api", "sw-access-key": shop._key}
        person = {
            "salutationId": shop.search("salutation")[0]["id"],
            "firstName": "Test",
            "lastName": "Buyer",
        }
        email, address = (
            f"{shop.tag}.{new_id()[:6]}@example.com".lower(),
            ADDRESS | {"countryId": shop.country},
        )
        account = {
            "guest": True,
            "email": email,
            "storefrontUrl": shop._domain,
            "acceptedDataProtection": True,
        }
        account |= {"billingAddress": address} | (
            {"shippingAddress": person | address | ship_to} if ship_to else {}
        )
        customer = self.call("POST", "account/register", person | account)
        self.visit["sw-context-token"] = shop.last_headers["sw-context-token"]
        if net:
            shop.call("PATCH", f"customer/{customer['id']}", {"groupId": self.trade})
        self.call("PATCH", "context", context | {"paymentMethodId": self.methods[f"payment_{method}"]})
        products = shop.products()
        lines = [
            {"type": "product", "referencedId": products[shop.tag + suffix]["id"], "quantity": quantity}
            for suffix, quantity in goods.items()
        ]
        lines += [{"type": "promotion", "referencedId": shop.tag + code} for code in codes]
        self.call("POST", "checkout/cart/line-item", {"items": lines})
        return shop.order(self.call("POST", "checkout/order", {})["id"])


@pytest.fixture
def storefront(shopware):
    try:
        yield Storefront(shopware)
    finally:
        shopware.clean_up()
        for entity in ("promotion", "country", "currency", "customer-group"):
            for record in shopware.search(entity, how="prefix", name=shopware.tag):
                shopware.call("DELETE", f"{entity}/{record['id']}")


def test_checkouts_of_many_kinds_are_booked_at_their_totals(storefront, box, tmp_path, tag):
    shop, erp, buy = storefront.shop, Company(practice_company(box.erp), tag), storefront.check_out
    starter = LiveStarter(tmp_path / "sync", erp, shop, tag)
    starter.edit("routes/orders.yaml", f"[WEB, {tag}]", f"[{tag}, {{from: orderNumber}}]")
    starter.edit("routes/customers.yaml", "not_starts_with, value: WEB", f"equals, value: {tag}C")
    starter.table("shop_taxes", {"A2": shop.tax, "A1": storefront.reduced})
    starter.table("gross_factors", {"A2": "1.19", "A1": "1.07"})
    starter.table(
        "vat_groups", {"DE 19.0": "A2", "DE 7.0": "A1", f"{COUNTRY} tax-free": "A0", "rounding": "A0"}
    )
    starter.table("currencies", {"EUR": "EUR", COIN: COIN})
    starter.table("charges", dict.fromkeys(("shipping", "promotion", "rounding"), f"{tag}SHIPPING"))
    with closing(erp.http):
        for suffix, net, group in (
            ("A", 13.37, "A2"),
            ("B", 4.63, "A1"),
            ("C", 0.07, "A2"),
            ("D", 219.99, "A1"),
        ):
            code = erp.add_item(suffix, net=net, SalesVATGroup=group)
            box.erp.update(
                "Items", code, {"ItemWarehouseInfoCollection": [{"WarehouseCode": "01", "InStock": 9000}]}
            )
        erp.add_item("SHIPPING", InventoryItem="tNO")
        erp.add_customer("C")
    starter.sync("items", "stock", "customers")

    site = {"company": "Site Ltd", "department": "Stores", "additionalAddressLine1": "Gate 4"}
    orders = [
        buy({"A": 7, "B": 11, "C": 97}, "13", "FREE"),
        buy({"A": 3, "D": 2}, "777", "HALF", ship_to=site, method="cashpayment"),
        buy({"A": 9, "B": 13, "C": 33}, "13", "777", net=True),
        buy({"A": 1, "B": 1}, "ALL", "FREE"),
        buy({"B": 5}, "FREE", shippingMethodId=storefront.pick_up),
        buy({"A": 2, "B": 3}, "777", "HALF", ship_to={"countryId": storefront.abroad}),
        buy({"A": 4, "D": 1, "C": 19}, "13", currencyId=storefront.coin),
        buy({"A": 5, "B": 7}, net=True, currencyId=storefront.coin),
        changed_method := buy({"D": 3}, method="prepayment"),
    ]
    new_method = {
        "orderId": changed_method["id"],
        "paymentMethodId": storefront.methods["payment_invoicepayment"],
    }
    storefront.call("POST", "order/payment", new_method)
    prepaid = buy({"A": 1}, method="prepayment")
    assert [len(order["deliveries"]) for order in orders[:2]] == [2, 2]
    assert [order["taxStatus"] for order in orders[1:6:2]] == ["gross", "gross", "tax-free"]
    assert (orders[2]["taxStatus"], orders[3]["amountTotal"]) == ("net", 0)
    assert orders[6]["amountTotal"] != orders[6]["price"]["rawTotal"]

    assert (starter.sync("orders"), starter.workspace.status("orders").routes[0].awaited) == (len(orders), 1)
    shop.pay(prepaid)
    assert starter.sync("orders") == 1
    booked = [order for order in box.erp.records("Orders") if tag in order["CardCode"]]
    assert [(order["NumAtCard"], order["DocTotalFc"] or order["DocTotal"]) for order in booked] == [
        (order["orderNumber"], order["amountTotal"]) for order in [*orders, prepaid]
    ]
    address = booked[1]["AddressExtension"]
    assert (address["ShipToAddress2"], address["ShipToBuilding"]) == ("Site Ltd", "Stores, Gate 4")
    assert {line["VatGroup"] for line in booked[5]["DocumentLines"]} == {"A0"}

    for order in booked[:5]:
        parcel = {name: order[name] for name in ("CardCode", "NumAtCard")}
        box.erp.add("DeliveryNotes", parcel | {"TrackingNumber": "T-1"})
    assert starter.sync("deliveries") == 5
    for order in orders[:5]:
        deliveries = shop.search("order-delivery", ["stateMachineState"], orderId=order["id"])
        shipped = [one for one in deliveries if one["stateMachineState"]["technicalName"] == "shipped"]
        assert [one["trackingCodes"] for one in shipped] == [["T-1"]]
    starter.sync(*FLOWS, full=True)
    assert starter.sync(*FLOWS, full=True) == 0

    starter.write("routes/invoices.yaml", INVOICES)
    paid = {name: booked[0][name] for name in ("CardCode", "NumAtCard")} | {
        "PaidToDate": booked[0]["DocTotal"]
    }
    number = box.erp.add("Invoices", paid)["DocNum"]
    assert (starter.sync("invoices"), starter.sync("invoices", "orders", full=True)) == (1, 0)
    (payment,) = shop.search("order-transaction", ["stateMachineState", "order"], orderId=orders[0]["id"])
    assert payment["stateMachineState"]["technicalName"] == "paid"
    assert payment["order"]["customFields"] == {"erp_invoices": str(number)}

    shop.call("POST", f"_action/order/{orders[7]['id']}/state/cancel", {"sendMail": False})
    shop.call(
        "POST",
        f"_action/order_transaction/{prepaid['transactions'][0]['id']}/state/refund",
        {"sendMail": False},
    )
    shop.call("PATCH", f"order-address/{orders[6]['billingAddressId']}", {"street": "New Street 5"})
    assert counts(starter.run("orders"))["review"] == 3
    assert {case.key for case in starter.workspace.cases()} == {
        orders[6]["id"],
        orders[7]["id"],
        prepaid["id"],
    }
    starter.write("routes/cancellations.yaml", CANCELLATIONS)
    assert starter.sync("cancellations") == 1
    assert box.erp.record("Orders", booked[7]["DocEntry"])["Cancelled"] == "tYES"
