"""What the connector assumes of a Service Layer. Each failure names one assumption that does not hold."""

from datetime import date, timedelta

import pytest

from tests.live.company import address_of

NAMES = ("BPCode", "AddressName", "AddressType", "RowNum")


def refusal(answer):
    return answer.status_code, int(answer.json()["error"]["code"])


def codes(company, condition, headers=None):
    found = company.search("Items", f"startswith(ItemCode,'{company.tag}') and ({condition})", headers)
    return sorted(item["ItemCode"].removeprefix(company.tag) for item in found)


@pytest.fixture
def order(company):
    items = [company.add_item(suffix) for suffix in "AB"]
    return company.add_document("Orders", company.add_customer("C")["CardCode"], items)


def test_a_session_that_is_not_known_is_a_401_with_code_301(company):
    assert refusal(company.http.get("Items?$top=1", headers={"Cookie": "B1SESSION=unknown"})) == (401, 301)


def test_a_record_that_is_gone_is_a_404_with_code_minus_2028(company, tag):
    assert refusal(company.http.get(address_of("Items", tag))) == (404, -2028)


def test_a_key_that_is_taken_is_a_400(company, tag):
    assert company.http.post("Items", json={"ItemCode": company.add_item("A")}).status_code == 400


@pytest.mark.parametrize("suffix", ["O'Neil", "M8#20", "50%", "A+B &C", "Größe"])
def test_a_key_is_read_with_doubled_apostrophes_and_percent_encoding(company, suffix):
    code = company.add_item(suffix)
    assert company.record("Items", code)["ItemCode"] == code


def test_a_key_with_a_slash_is_found_by_a_filter(company):
    assert codes(company, f"ItemCode eq '{company.add_item('A/B')}'") == ["A/B"]


def test_pages_have_the_size_asked_for_and_can_go_on_after_a_key(company, tag):
    made = [company.add_item(suffix) for suffix in "CAB"]
    query = f"Items?$select=ItemCode&$orderby=ItemCode&$filter=startswith(ItemCode,'{tag}')"
    page = company.call("GET", query, headers={"Prefer": "odata.maxpagesize=2"})
    assert [item["ItemCode"] for item in page["value"]] == sorted(made)[:2]
    assert any(name.endswith("odata.nextLink") for name in page)
    assert codes(company, f"ItemCode gt '{tag}B'") == ["C"]


def test_a_negation_keeps_empty_values_if_it_asks_for_them(company):
    company.add_item("A", ForeignName="x")
    company.add_item("B", ForeignName="y")
    company.add_item("C")
    assert codes(company, "ForeignName ne 'x' or ForeignName eq null") == ["B", "C"]


def test_a_header_makes_a_filter_ignore_letter_case(company):
    company.add_item("A", ForeignName="Erika.Muster")
    assert codes(company, "ForeignName eq 'erika.muster'", {"B1S-CaseInsensitive": "true"}) == ["A"]


def test_a_new_record_and_a_changed_one_are_found_by_their_days(company):
    code = company.add_item("A")
    today = date.fromisoformat(company.record("Items", code)["CreateDate"][:10])
    assert codes(company, f"UpdateDate ge '{today}' or CreateDate ge '{today}'") == ["A"]
    company.update("Items", code, ItemName="Changed")
    assert codes(company, f"UpdateDate ge '{today}'") == ["A"]
    assert codes(company, f"UpdateDate ge '{today + timedelta(days=2)}'") == []


def test_a_day_comes_back_as_it_was_sent_whatever_its_z_says(order):
    assert order["DocDueDate"] in ("2099-12-31", "2099-12-31T00:00:00Z")


def test_a_stale_etag_is_a_412_with_code_minus_2039(company):
    address = address_of("Items", code := company.add_item("A"))
    seen = {"If-Match": company.http.get(address).headers["ETag"]}
    company.call("PATCH", address, {"ItemName": "First"}, seen)
    assert refusal(company.http.patch(address, json={"ItemName": "Second"}, headers=seen)) == (412, -2039)
    assert company.record("Items", code)["ItemName"] == "First"


def test_a_patch_changes_a_line_by_its_number_and_adds_one_if_all_are_listed(company, order):
    first, second = ({"LineNum": line["LineNum"]} for line in order["DocumentLines"])
    company.update("Orders", order["DocEntry"], DocumentLines=[second | {"Quantity": 2}])
    third = {"ItemCode": company.add_item("C"), "Quantity": 3, "UnitPrice": 10}
    company.update("Orders", order["DocEntry"], DocumentLines=[first, second, third])
    lines = company.record("Orders", order["DocEntry"])["DocumentLines"]
    assert [(line["ItemCode"][-1], line["Quantity"]) for line in lines] == [("A", 1), ("B", 2), ("C", 3)]


def test_a_patch_closes_one_line(company, order):
    closed = {"LineNum": order["DocumentLines"][1]["LineNum"], "LineStatus": "bost_Close"}
    company.update("Orders", order["DocEntry"], DocumentLines=[closed])
    lines = company.record("Orders", order["DocEntry"])["DocumentLines"]
    assert [line["LineStatus"] for line in lines] == ["bost_Open", "bost_Close"]


def test_a_header_makes_a_patch_remove_the_lines_that_it_does_not_list(company, order):
    kept = {"DocumentLines": [{"LineNum": order["DocumentLines"][1]["LineNum"]}]}
    company.call("PATCH", f"Orders({order['DocEntry']})", kept, {"B1S-ReplaceCollectionsOnPatch": "true"})
    (line,) = company.record("Orders", order["DocEntry"])["DocumentLines"]
    assert (line["ItemCode"][-1], line["Quantity"], line["UnitPrice"]) == ("B", 1, 10)


def test_a_patch_changes_an_address_that_it_names_by_four_fields(company):
    partner = company.add_customer("C")
    address = {name: partner["BPAddresses"][0][name] for name in NAMES}
    company.update("BusinessPartners", partner["CardCode"], BPAddresses=[address | {"Street": "New 5"}])
    (stored,) = company.record("BusinessPartners", partner["CardCode"])["BPAddresses"]
    assert (stored["Street"], stored["City"]) == ("New 5", "Exampleton")


def test_a_cancelled_order_stays_and_says_so(company, order):
    company.call("POST", f"Orders({order['DocEntry']})/Cancel")
    stored = company.record("Orders", order["DocEntry"])
    assert (stored["Cancelled"], stored["DocumentStatus"]) == ("tYES", "bost_Close")
