"""Outcomes of writes to Shopware."""

import pytest

from tests.connectors.sending import change, deliver, preview, told
from tests.shopware.routes import by_hand, connect
from waybill.connectors.protocols import Bulk
from waybill.sandbox import Fault

SYNC = Bulk("_action/sync", atomic=True)
LOST = "a" * 32


def upsert(product, stock=5, *, update=True):
    earlier = [{"id": product, "stock": 1}] if update else []
    return change("POST", "product", {"id": product, "stock": stock}, repeatable=True, earlier=earlier)


@pytest.mark.parametrize("bulk", [None, SYNC])
def test_an_upsert_of_a_deleted_product_is_told_from_other_rejections(site, shop, bulk):
    good, bad = by_hand(shop, "A1"), by_hand(shop, "A2")
    changes = [upsert(good), upsert(LOST), upsert(bad, "many"), upsert("b" * 32, update=False)]
    assert told(deliver(site, "web", *changes, bulk=bulk)) == ["applied", "gone", "rejected", "rejected"]
    assert [shop.record("product", one)["stock"] for one in (good, bad)] == [5, 1]


def test_a_patch_and_a_delete_of_a_deleted_product(site):
    patch = change("PATCH", f"product/{LOST}", {"stock": 5})
    assert told(deliver(site, "web", patch, change("DELETE", patch.path))) == ["gone", "applied"]
    assert told([preview(site, "web", patch)]) == ["gone"]


def test_a_rejection_stays_one_if_the_product_cannot_be_read(site, shop):
    shop.faults.append(Fault(method="GET", match=LOST, status=404, body="<h1>Not Found</h1>"))
    assert told(deliver(site, "web", upsert(LOST))) == ["rejected"]


def test_a_preview_and_an_empty_patch_write_nothing(site, shop):
    path = f"product/{by_hand(shop, 'A1')}"
    assert preview(site, "web", change("PATCH", path, {"stock": 5})).answer.record["stock"] == 1
    assert (told(deliver(site, "web", change("PATCH", path, {}, force=True))), shop.writes) == (
        ["applied"],
        [],
    )


@pytest.mark.parametrize("bulk", [None, SYNC])
@pytest.mark.parametrize(
    ("match", "body", "outcome"),
    [
        ("sync", "<html>Back soon</html>", "unknown away"),
        ("entity-schema", "<html>Back soon</html>", "away"),
        ("sync", {"errors": [{"detail": "locked"}]}, "rejected"),
        ("sync", {"data": {"error": ["a"]}, "success": False}, "applied"),
    ],
)
def test_a_200_is_not_enough(site, shop, bulk, match, body, outcome):
    connect(site, retries=0)
    shop.faults.append(Fault(match=match, status=200, body=body, times=None))
    assert told(deliver(site, "web", upsert(LOST, update=False), bulk=bulk)) == [outcome]
