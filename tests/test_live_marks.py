"""The live tests write to no server that has not been marked as one for tests."""

import pytest

from tests.live.company import Company
from tests.live.servers import MARK, named
from tests.live.shopware import Shop


@pytest.mark.parametrize("copied_mark", [False, True])
def test_a_server_without_a_mark_of_its_own_is_refused(box, copied_mark):
    erp, shop = box.erp, box.shopware
    if copied_mark:
        erp.add("Items", {"ItemCode": MARK, "ItemName": "OTHER_COMPANY"})
        shop.upsert("rule", {"name": MARK, "description": "https://staging.example.com", "priority": 1})
    login = {"company": erp.company, "username": erp.username, "password": erp.password}
    with pytest.raises(pytest.fail.Exception, match="is not marked"):
        Company({"url": erp.url("v2")} | login, "TAG")
    with pytest.raises(pytest.fail.Exception, match="is not marked"):
        Shop({"url": shop.url, "client_id": shop.client_id, "client_secret": shop.client_secret}, "TAG")
    assert erp.writes == shop.writes == []


def test_a_server_that_is_not_named_is_skipped_and_one_that_is_half_named_fails(monkeypatch):
    with pytest.raises(pytest.skip.Exception, match="set WAYBILL_LIVE_OTHER_URL, WAYBILL_LIVE_OTHER_KEY"):
        named("OTHER", "url", "key")
    monkeypatch.setenv("WAYBILL_LIVE_OTHER_URL", "here")
    with pytest.raises(pytest.fail.Exception, match="set WAYBILL_LIVE_OTHER_KEY too"):
        named("OTHER", "url", "key")
