from decimal import Decimal
from urllib.parse import quote

import pytest

from tests.sandbox.clients import column, exact, query, refusal

AWKWARD_CODES = ["A/B", "M8#20", "50%", "A+B &C", "O'Neil", "Größe", "0042"]
VERSION_1 = 'W/"356A192B7913B04C54574D18C28D46E6395428AB"'
VERSION_3 = 'W/"77DE68DAECD823BABBB58EDB1C8E14D7106E83BB"'


def test_a_full_last_page_links_to_an_empty_one(box, v2):
    links, codes = ["Items?%24select=ItemCode"], []
    while links[-1]:
        response = v2.get(links[-1])
        codes += column(response)
        links.append(response.json().get("@odata.nextLink"))
    assert links[1:] == ["Items?%24select=ItemCode&$skip=20", "Items?%24select=ItemCode&$skip=40", None]
    assert codes != sorted(codes)
    assert sorted(codes) == [item["ItemCode"] for item in box.erp.records("Items")]


def test_top_is_a_total_across_pages(v1):
    assert v1.get("Items?$top=25").json()["odata.nextLink"] == "Items?$top=5&$skip=20"
    assert len(column(v1.get("Items?$top=5&$skip=20"))) == 5
    assert "odata.nextLink" not in v1.get("Items?$top=20").json()
    assert column(v1.get("Items?$top=0")) == []


def test_page_size_follows_the_headers_up_to_the_cap(box, v2):
    response = v2.get("Items", headers={"Prefer": "odata.maxpagesize=30"})
    assert (len(column(response)), response.headers["Preference-Applied"]) == (30, "odata.maxpagesize=30")
    assert len(column(v2.get("Items", headers={"B1S-PageSize": "0"}))) == 40
    box.erp.max_page_size = 7
    for size in (0, 30):
        assert len(column(v2.get("Items", headers={"Prefer": f"odata.maxpagesize={size}"}))) == 7


def test_counts(v1, v2):
    assert v2.get(query("Items/$count", filter="startswith(ItemCode,'A0000')")).text == "9"
    assert v1.get("Items?$inlinecount=allpages&$top=1").json()["odata.count"] == "40"
    assert v2.get("Items?$count=true&$top=1").json()["@odata.count"] == 40
    assert (
        refusal(v1.get("Items?$count=true")) == refusal(v2.get("Items?$inlinecount=allpages")) == (400, 201)
    )


def test_order_follows_the_case_switch_and_later_changes(box, v2):
    box.erp.clear("Items")
    for code, name in [("a", "x"), ("B", None), ("c", "x")]:
        box.erp.add("Items", {"ItemCode": code, "ForeignName": name})
    assert column(v2.get("Items?$orderby=ItemCode")) == ["B", "a", "c"]
    assert column(v2.get(query("Items", orderby="ForeignName,ItemCode desc"))) == ["B", "c", "a"]
    box.erp.update("Items", "B", {"ForeignName": "y"})
    assert column(v2.get(query("Items", orderby="ForeignName,ItemCode desc"))) == ["c", "a", "B"]
    assert v2.get("Items('b')").status_code == 404
    box.erp.case_sensitive = False
    assert column(v2.get("Items?$orderby=ItemCode")) == ["a", "B", "c"]
    assert v2.get("Items('b')").json()["ItemCode"] == "B"


@pytest.mark.parametrize("case_sensitive", [True, False])
def test_paging_by_a_composite_key_gives_every_row_once(box, v2, case_sensitive):
    box.erp.case_sensitive = case_sensitive
    seen = [("", "")]
    while True:
        item, card = (part.replace("'", "''") for part in seen[-1])
        after = f"ItemCode gt '{item}' or (ItemCode eq '{item}' and CardCode gt '{card}')"
        page = v2.get(query("SpecialPrices", filter=after, orderby="ItemCode,CardCode")).json()["value"]
        if not page:
            break
        seen += [(row["ItemCode"], row["CardCode"]) for row in page]
    assert seen[1:] == [(row["ItemCode"], row["CardCode"]) for row in box.erp.records("SpecialPrices")]
    assert len(seen[1:]) == 45


def test_awkward_codes_work_in_keys_and_filters(v2):
    for code in AWKWARD_CODES:
        literal = "'" + code.replace("'", "''") + "'"
        assert v2.get(f"Items({quote(literal, safe='')})").json()["ItemCode"] == code
        assert column(v2.get(query("Items", filter=f"ItemCode eq {literal}"))) == [code]


def test_keys_are_quoted_by_type(box, v2):
    box.erp.add("SpecialPrices", {"ItemCode": "X,Y=1", "CardCode": "C1", "Price": 2.5})
    assert exact(v2.get("SpecialPrices(CardCode='C1',ItemCode='X,Y=1')"))["Price"] == Decimal("2.5")
    assert v2.get("Orders(22)").json()["DocNum"] == v2.get("Orders(DocEntry=22)").json()["DocNum"] == 10022
    assert refusal(v2.get("Items('nothing')")) == (404, -2028)
    for path in [
        "Items(0042)",
        "Orders('22')",
        "Orders(DocNum=10022)",
        "SpecialPrices('A00001')",
        "Items('A/B')",
    ]:
        assert v2.get(path).status_code == 400, path


def test_the_web_server_in_front_refuses_in_html(box, v2):
    box.erp.allow_encoded_slashes = False
    too_long = query("Items", filter=" or ".join(["ItemCode eq 'A00001'"] * 400))
    for path, status in [("Items('A%2FB')", 404), (too_long, 414), ("Items('50%')", 400)]:
        response = v2.get(path)
        assert (response.status_code, response.text[:6]) == (status, "<html>")
    assert column(v2.get(query("Items", filter="ItemCode eq 'A/B'"))) == ["A/B"]


def test_the_versions_differ_in_dates_and_batch_numbers(box, v1, v2):
    line = {"BatchNumbers": [{"BatchNumber": "B7", "ExpiryDate": "2027-03-01"}]}
    entry = box.erp.add("DeliveryNotes", {"DocDate": "2026-08-12", "DocumentLines": [line]})["DocEntry"]
    for http, name, time in [(v1, "BatchNumber", ""), (v2, "BatchNumberProperty", "T00:00:00Z")]:
        delivery = http.get(f"DeliveryNotes({entry})").json()
        batch = delivery["DocumentLines"][0]["BatchNumbers"][0]
        assert (delivery["DocDate"], batch["ExpiryDate"]) == ("2026-08-12" + time, "2027-03-01" + time)
        assert batch[name] == "B7"


def test_select_gives_whole_collections_and_a_wrong_etag(box, v2):
    box.erp.update("Items", "A00001", {"DataVersion": 3})
    whole, selected = v2.get("Items('A00001')"), v2.get("Items('A00001')?$select=ItemPrices")
    assert whole.headers["ETag"] == whole.json()["@odata.etag"] == VERSION_3
    assert "ETag" not in selected.headers
    assert selected.json() == {
        "@odata.context": box.erp.url() + "/$metadata#Items/$entity",
        "@odata.etag": VERSION_1,
        "ItemPrices": whole.json()["ItemPrices"],
    }


def test_expand_follows_navigation_properties(box, v2):
    box.erp.add("ItemGroups", {"Number": 200, "GroupName": "Ladders"})
    box.erp.update("Items", "A00001", {"ItemsGroupCode": 200, "Mainsupplier": None})
    item = v2.get("Items('A00001')?$expand=ItemGroups($select=Number,GroupName),BusinessPartner").json()
    assert (item["ItemGroups"], item["BusinessPartner"]) == ({"Number": 200, "GroupName": "Ladders"}, None)
    assert v2.get("ItemGroups(200)?$expand=Items($select=ItemCode)").json()["Items"] == [
        {"ItemCode": "A00001"}
    ]
    assert "ItemGroups" not in v2.get("Items('A00001')?$expand=ItemGroups&$select=ItemCode").json()


def test_unsupported_options_are_refused(v2):
    for options in [
        "$expand=DocumentLines",
        "$select=docentry",
        "$select=DocumentLines/ItemCode",
        "$orderby=tolower(CardName)",
        "$orderby=DocumentLines",
        "$top=-1",
        "$top=1&$top=2",
        "$search=x",
        "$filter=DocEntry+eq+1",
    ]:
        assert refusal(v2.get(f"Orders?{options}")) == (400, 201), options
