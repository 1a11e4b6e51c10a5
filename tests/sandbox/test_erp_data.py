from datetime import datetime, timedelta, timezone
from decimal import Decimal

import pytest

from tests.sandbox.clients import exact, refusal
from waybill.sandbox import ErpError, Sandbox


def test_the_seed_decides_the_data():
    first, again, other = (Sandbox(items=1200, seed=seed).erp.records("Items") for seed in (1, 1, 2))
    assert first == again != other
    assert len(first) == 1200
    assert all(item["ItemName"] for item in first)
    assert 0 < sum(item["UpdateDate"] is None for item in first) < 300
    assert max(item["UpdateDate"] or "" for item in first) < "2026"


def test_deliveries_point_at_their_order_lines(box):
    for delivery in box.erp.records("DeliveryNotes"):
        lines = delivery["DocumentLines"]
        assert sum(line["LineTotal"] for line in lines) + delivery["VatSum"] == delivery["DocTotal"]
        for line in lines:
            ordered = box.erp.record("Orders", line["BaseEntry"])["DocumentLines"][line["BaseLine"]]
            assert ordered["ItemCode"] == line["ItemCode"]


def test_changes_are_stamped_in_company_time_unless_told_otherwise(box):
    def stamp():
        item = box.erp.record("Items", "A00001")
        return item["UpdateDate"], item["UpdateTime"]

    box.erp.clock = lambda: datetime(2026, 3, 2, 23, 30, tzinfo=timezone(timedelta(hours=-6)))
    box.erp.update("Items", "A00001", {"ItemName": "x"})
    assert stamp() == ("2026-03-02", "23:30:00")
    box.erp.update("Items", "A00001", {"UpdateDate": "2020-01-01", "UpdateTime": "09:00"})
    box.erp.update("Items", "A00001", {"ItemWarehouseInfoCollection": []}, stamp=False)
    assert stamp() == ("2020-01-01", "09:00:00")


def test_records_are_copies_and_numbers_stay_exact(box, v2):
    box.erp.add("Items", {"ItemCode": "N", "ItemPrices": [{"Price": Decimal("1234567890123.123456")}]})
    box.erp.record("Items", "N")["ItemPrices"].clear()
    assert exact(v2.get("Items('N')"))["ItemPrices"][0]["Price"] == Decimal("1234567890123.123456")


def test_the_python_api_refuses_mistakes(box):
    with pytest.raises(ErpError, match="Property 'Name' of 'Item' is invalid"):
        box.erp.update("Items", "A00001", {"Name": "x"})
    with pytest.raises(ErpError, match="does not exist"):
        box.erp.delete("SpecialPrices", ("A00001", "nobody"))
    box.erp.case_sensitive = False
    with pytest.raises(ErpError, match="already exists"):
        box.erp.add("Items", {"ItemCode": "a00001"})


def test_master_data_can_be_created_changed_and_deleted(box, v2):
    location = v2.post("Items", json={"ItemCode": "N/1'", "Frozen": "Y"}).headers["Location"]
    assert location == box.erp.url() + "/Items('N%2F1''')"
    etag = v2.get(location).headers["ETag"]
    change = {"ItemName": "Ladder", "CreateDate": "1999-01-01"}
    assert v2.patch(location, json=change, headers={"If-Match": etag}).status_code == 204
    assert refusal(v2.patch(location, json=change, headers={"If-Match": etag})) == (412, -2039)
    item = box.erp.record("Items", "N/1'")
    assert (item["ItemName"], item["Frozen"], item["DataVersion"]) == ("Ladder", "tYES", 2)
    assert item["CreateDate"] != "1999-01-01"
    assert v2.delete(location).status_code == 204
    assert refusal(v2.delete(location)) == (404, -2028)


def test_a_numeric_key_is_assigned(v2):
    response = v2.post("ItemGroups", json={"GroupName": "Ladders"}, headers={"Prefer": "return-no-content"})
    assert response.status_code == 204
    assert response.headers["Location"].endswith("/ItemGroups(106)")


def test_patch_merges_collections_unless_asked_to_replace(box, v2):
    def prices():
        return [row["Price"] for row in box.erp.record("Items", "A00001")["ItemPrices"]]

    before, change = prices(), {"ItemPrices": [{"PriceList": 2, "Price": 9.99}]}
    v2.patch("Items('A00001')", json=change)
    assert prices() == [before[0], Decimal("9.99"), before[2]]
    v2.patch("Items('A00001')", json=change, headers={"B1S-ReplaceCollectionsOnPatch": "true"})
    assert prices() == [Decimal("9.99")]


def test_an_address_changes_only_when_identified_in_full(box, v2):
    partner, address = (
        "BusinessPartners('C10001')",
        {"AddressName": "Yard", "AddressType": "S", "Street": "New"},
    )
    assert refusal(v2.patch(partner, json={"BPAddresses": [address]})) == (400, -2035)
    v2.patch(partner, json={"BPAddresses": [address | {"BPCode": "C10001", "RowNum": 1}]})
    assert [row["Street"] for row in v2.get(partner).json()["BPAddresses"]][1:] == ["New"]


def test_bad_writes_are_refused(v2):
    for body, code in [
        ({"ItemCode": "A00001"}, -2035),
        ({"ItemName": "x"}, -5002),
        ({"ItemCode": "x" * 51}, -5002),
        ({"ItemCode": "N", "Nope": 1}, -1000),
        ({"ItemCode": "N", "Frozen": False}, -1004),
        ({"ItemCode": "N", "SalesUnitWeight": 1e30}, -1004),
        ({"ItemCode": "N", "ItemPrices": [1]}, -1004),
        ([], -1000),
    ]:
        assert refusal(v2.post("Items", json=body)) == (400, code), body
    assert refusal(v2.delete("Orders(1)")) == (400, -5006)
