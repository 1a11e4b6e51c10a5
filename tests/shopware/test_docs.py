import re

from tests.shopware.routes import run
from tests.site import REPOSITORY, counts


def test_the_routes_of_the_manual_run(site, shop):
    text = (REPOSITORY / "docs/shopware.md").read_text()
    text = text.replace("YOUR_TAX_ID", shop.ids["tax"]["19"])
    text = text.replace("YOUR_SALES_CHANNEL_ID", shop.ids["sales_channel"]["storefront"])
    blocks = re.findall(r"```yaml\n(name:.*?)```", text, re.DOTALL)
    for route_id, block in zip(("orders", "items", "deliveries"), blocks, strict=True):
        site.write(f"routes/{route_id}.yaml", block)
    assert counts(run(site, "items")) == {"succeeded": 40}

    number = shop.place_order()["orderNumber"]
    assert counts(run(site, "orders")) == {"succeeded": 1}

    site.erp.clear("DeliveryNotes")
    lines = [{"ItemCode": "A00001", "Quantity": 2}]
    site.erp.add(
        "DeliveryNotes",
        {"CardCode": "C10001", "NumAtCard": number, "TrackingNumber": "T1, T2", "DocumentLines": lines},
    )
    assert counts(run(site, "deliveries")) == {"succeeded": 1}
    assert [(one.state, one.tracking_codes) for one in shop.transitions] == [("shipped", ["T1", "T2"])]
