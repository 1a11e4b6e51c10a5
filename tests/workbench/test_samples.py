"""Samples and kept field structures: a misspelt field is found offline, in a fresh clone."""

import json
import re
import shutil
from decimal import Decimal

import pytest

import waybill
from tests.site import shared, when
from waybill import ConfigError
from waybill.workbench.masking import masked_message

PRODUCTS = [
    {"ItemCode": "P1", "ItemName": "Mallet", "status": "live", "owner": {"email": "erika@firma.example"}},
    {"ItemCode": "P2", "ItemName": "Saw", "status": "draft"},
    {"ItemCode": "P3", "ItemName": "File", "status": "live", "rare": {"grit": 80}},
]


def fresh_clone(site):
    clone = site.folder.with_name("clone")
    shutil.rmtree(clone, ignore_errors=True)
    shutil.copytree(site.folder, clone, ignore=shutil.ignore_patterns(".env", ".waybill"))
    return waybill.load(clone)


def replace_in(site, name, old, new):
    text = (site.folder / name).read_text()
    assert old in text
    site.write(name, text.replace(old, new))


def test_a_sample_finds_a_misspelt_source_field_in_a_filter_and_in_a_row(site):
    site.rest_route(PRODUCTS, source={"filter": [when("staus", "not_equals", "draft")]})
    replace_in(site, "routes/items.yaml", '"from": "ItemName"', '"from": "ItemNmae"')
    assert site.workspace.validate() == []
    assert site.json("sample", "items")[1]["file"] == "samples/items.json"
    text = (site.folder / "samples/items.json").read_text()
    assert [one["ItemCode"] for one in json.loads(text)] == ["P1", "P3"]  # between them, every field
    assert "erika" not in text
    fixes = [finding.fix.partition(" (")[0] for finding in fresh_clone(site).validate()]
    assert fixes == ['did you mean "status"?', 'did you mean "ItemName"?']
    assert site.command("sample", "items", "P1", "--unmasked").exit_code == 0  # in spite of those
    assert "erika" in (site.folder / "samples/items.json").read_text()


def test_a_sample_finds_a_misspelt_target_field(site):
    site.shop.put("articles", "A/1", {"sku": "A/1", "name": "Mallet", "netPrice": 1})
    site.route(rows=[{"to": "netprice", "value": 1}])
    assert site.command("sample", "items", "A/1", "--step", "article").exit_code == 0
    (finding,) = fresh_clone(site).validate()
    assert (finding.message, finding.fix) == ('no target field "netprice"', 'did you mean "netPrice"?')
    assert "HTTP 404" in site.command("sample", "items", "B", "--step", "article").stderr


def test_rows_are_suggested_from_the_two_samples(desk):
    route = desk.rows("- {to: sku, from: ItemCode}")
    route.sample(record={"ItemCode": "A1", "NetPrice": 2})
    route.sample(record={"sku": "A1", "net_price": 3}, step="article")
    assert desk.command("suggest", "items").exit_code == 0
    assert route.map().documents == {"article": {"sku": "A1", "net_price": 2}}


def test_kept_field_structures_find_a_misspelt_erp_field_on_either_side(site):
    site.route(rows=[{"to": "ean", "from": "Barcode"}])
    step = {"id": "partner", "path": "BusinessPartners", "mappings": [{"to": "CardNmae", "from": "name"}]}
    site.route("partners", source={"connection": "shop", "key": "id"}, target="erp", steps=[step])
    site.write(
        "tests/items.yaml", {"route": "items", "cases": [{"name": "a", "record": {}, "in_filter": True}]}
    )
    assert fresh_clone(site).validate() == []
    site.command("fields")
    clone = fresh_clone(site)
    assert [one.fix for one in clone.validate()] == ['did you mean "BarCode"?', 'did you mean "CardName"?']
    with pytest.raises(ConfigError, match="BarCode"):
        clone.test()


def test_a_route_that_has_only_its_source_can_be_looked_at(site):
    site.write("routes/items.yaml", "source:\n  connection: erp\n  endpoint: Orders  # open ones\n")
    assert "not known yet" in site.command("preview", "items").stderr
    assert site.workspace.route("items").count() == 60
    skeleton = site.json("preview", "items")[1]["OriginalPayload"]
    assert (skeleton["CardCode"], skeleton["DocumentLines"][0]["Quantity"]) == ("<text>", "<decimal>")
    site.workspace.route("items").sample(1)
    assert '# open ones\n  sample: "samples/items.json"\n' in (site.folder / "routes/items.yaml").read_text()
    route = fresh_clone(site).route("items")
    assert route.preview()["OriginalPayload"]["DocEntry"] == 1
    assert route.preview(structure=True)["OriginalPayload"]["DocEntry"] == "<integer>"


def test_map_takes_the_sample_unless_it_is_given_a_record(desk):
    route = desk.rows("- {to: sku, from: ItemCode}")
    with pytest.raises(ConfigError, match="has no sample"):
        route.map()
    assert desk.command("sample", "items", "--record", "-", typed='{"ItemCode": "A1"}').exit_code == 0
    other = '{"ItemCode": "B2"}'
    results = [
        desk.json("map", "items", *words, typed=typed)
        for words, typed in [([], ""), ([], other), (["--sample"], other)]
    ]
    assert [report["documents"]["article"]["sku"] for _, report in results] == ["A1", "B2", "A1"]
    assert route.map().documents == {"article": {"sku": "A1"}}


@pytest.mark.parametrize("name", ["../outside.json", "waybill.yaml"])
def test_a_sample_replaces_no_other_file(desk, name):
    route = desk.rows(
        "- {to: a, value: 1}", f"source: {{connection: erp, endpoint: Items, sample: {name}}}\n"
    )
    before = desk.files()
    with pytest.raises(ConfigError):
        route.sample(record={"a": 1})
    assert (desk.files(), list(desk.folder.parent.glob("*.json"))) == (before, [])


def test_masking_hides_people_and_keeps_what_a_mapping_works_with():
    personal = {
        "CardName": "Muster & Söhne",
        "CardCode": "MUSTER01",
        "U_Bemerkung": "Bitte Frau Lang anrufen",
        "U_Wer": "lang",
        "contact": "e.muster@firma.example",
        "Phone1": 4930123456,
        "ZipCode": "01067",
        "U_Konto": "DE02120300000000202051",
        "U_Nr": "+4930123456",
        "vatIds": ["DE123456789"],
        "birthday": "1984-05-17",
        "deepLinkCode": "AbC123dEf",
        "shipping": {"name": "Ida", "houseNumber": "12a", "lat": Decimal("52.52")},
        "U_Ort": "Ulm",
    }
    kept = {
        "DocEntry": 17,
        "DocTotal": Decimal("10.50"),
        "DocDate": "2026-03-04T00:00:00Z",
        "Cancelled": "tNO",
        "AddressType": "bo_ShipTo",
        "Country": "DE",
        "status": "open",
        "state": {"technicalName": "in_progress"},
        "billingAddressId": "0190b7c7a1f3709d8f1c2f3e4a5b6c7d",
        "lines": [{"ItemCode": "A00001", "ItemDescription": "Claw hammer", "WarehouseCode": "01"}],
        "shippingMethod": {"name": "Express"},
        "channel": "Web shop",
        "Comments": None,
    }
    masked = masked_message({"OriginalPayload": personal | kept}, "Orders", {"Web shop"})["OriginalPayload"]
    assert {name: masked[name] for name in kept} == kept
    assert [name for name in personal if masked[name] == personal[name]] == []
    assert masked["shipping"] == {"name": "Xxx", "houseNumber": "99x", "lat": Decimal("99.99")}
    assert (masked["CardName"], masked["contact"]) == ("Xxxxxx & Xxxxx", "person1@example.com")


def test_no_buyer_of_a_real_shops_order_is_left_after_masking():
    for line in shared("data/shopware/orders.jsonl").read_text("utf-8").splitlines():
        recorded = json.loads(line, parse_float=Decimal)
        masked = str(masked_message({"OriginalPayload": recorded}, "order"))
        names = (
            "firstName|lastName|email|street|company|phoneNumber|deepLinkCode|customerComment|remoteAddress"
        )
        personal = set(re.findall(rf"'(?:{names})': '([^']{{5,}})'", str(recorded)))
        assert personal
        assert [value for value in personal if f"'{value}'" in masked] == []


@pytest.mark.parametrize(
    ("collection", "record"),
    [
        ("Kundenliste.csv", {"Name": "Erika Muster"}),
        ("packing-list.xlsx", {"Name": "Erika Muster"}),
        ("warehouse/{{key}}.xml", {"Name": "Erika Muster"}),
        ("orders", {"specialist": {"name": "Erika Muster"}, "opportunity": {"name": "Erika Muster"}}),
        ("orders", {"lastName": "deMuster", "username": "erikaMuster", "password": "topMuster"}),
    ],
)
def test_a_person_does_not_pass_for_a_thing_or_a_choice(collection, record):
    assert "Muster" not in str(masked_message({"OriginalPayload": record}, collection))


def test_the_keys_of_a_saved_test_are_masked_like_its_record(desk):
    route = desk.rows(
        """
        - {to: mail, from: CardCode, transform: [{source_key: items}]}
        - {to: id, from: email, transform: [{target_key: items}]}
        """
    )
    keys = {"items": {"erika@firma.example": "C1", "max@firma.example": "C2"}}
    for name, record in enumerate([{"CardCode": "C1"}, {"email": "max@firma.example"}]):
        route.save_test(record, f"case {name}", keys=keys)
    assert "firma" not in (desk.folder / "tests/items.yaml").read_text()
    assert desk.json("test")[1]["passed"] == 2
