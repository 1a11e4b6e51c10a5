"""A PATCH of the Service Layer's collections, and its actions."""

import os
import re
from contextlib import nullcontext, suppress
from itertools import count
from operator import itemgetter
from random import Random

import pytest

from tests.connectors.sending import change, deliver, told
from tests.site import counts, shared
from waybill.config.errors import NeedsReview, RecordConflict
from waybill.connectors.service_layer.metadata import parse_metadata
from waybill.connectors.service_layer.patching import patch_for
from waybill.mapping.transformations.object_types import OBJECT_TYPES
from waybill.sandbox import Fault

BARCODES = [
    {"AbsEntry": 7, "UoMEntry": 1, "Barcode": "111", "FreeText": "theirs"},
    {"AbsEntry": 9, "UoMEntry": 2, "Barcode": "222", "FreeText": None},
]
NAMED = [{name: row[name] for name in ("AbsEntry", "UoMEntry", "Barcode")} for row in BARCODES]


@pytest.fixture(scope="module")
def real():
    return parse_metadata(shared("data/service-layer/metadata-v2.xml").read_bytes())


def patched(name, sent, ours, theirs, **options):
    return patch_for(change("PATCH", "", {name: ours}, earlier=[{name: sent}], **options), {name: theirs})[
        name
    ]


@pytest.mark.parametrize("entity_set", ["Items", "BusinessPartners", "SpecialPrices"])
def test_a_row_can_be_added_to_each_collection_of_a_real_company(real, entity_set):
    collections = {name: one for name, one in real.record_type(entity_set).fields.items() if one.is_list}
    for name, collection in collections.items():
        columns = [
            column for column, one in real.types[collection.type_name].fields.items() if not one.is_list
        ]
        old, new = (dict.fromkeys(columns, value) for value in ("1", "2"))
        *kept, added = patched(name, [old], [old, new], [old])
        assert all(row.items() <= old.items() for row in kept) and added.items() <= new.items() and added, (
            name
        )
    assert collections


def test_a_changed_barcode_takes_the_place_of_the_one_that_we_sent():
    sent, ours = ([{"UoMEntry": 2, "Barcode": code}] for code in ("222", "333"))
    assert patched("ItemBarCodeCollection", sent, ours, BARCODES) == [NAMED[0], NAMED[1] | {"Barcode": "333"}]


def test_a_barcode_is_removed_only_by_a_step_that_replaces_collections():
    sent = [{"UoMEntry": 2, "Barcode": "222"}]
    with pytest.raises(NeedsReview):
        patched("ItemBarCodeCollection", sent, [], BARCODES)
    replacing = {"B1S-ReplaceCollectionsOnPatch": "true"}
    assert patched("ItemBarCodeCollection", sent, [], BARCODES, headers=replacing) == BARCODES[:1]


RED, BLUE = ({"ItemCode": "A", "Quantity": 1, "FreeText": text} for text in ("red", "blue"))


@pytest.mark.parametrize(
    ("sent", "ours", "theirs", "patch"),
    [
        ([RED], [RED | {"Quantity": 5}], [BLUE, RED], [{"LineNum": 0}, {"LineNum": 1, "Quantity": 5}]),
        ([RED, BLUE], [RED | {"Quantity": 5}, BLUE], [BLUE], "removed in the target"),
        ([RED], [RED, BLUE], [RED, BLUE | {"Quantity": 9}], "entered in the target"),
        ([], [RED | {"ItemCode": "a"}], [RED], None),
        ([], [{"ExpenseCode": 1}], [{"ExpenseCode": 2}], [{"LineNum": 0}, {"ExpenseCode": 1}]),
    ],
)
def test_a_line_is_told_from_others_of_its_kind(sent, ours, theirs, patch):
    update = change("PATCH", "", {"Lines": ours}, earlier=[{"Lines": sent}])
    record = {"Lines": [line | {"LineNum": number} for number, line in enumerate(theirs)]}
    with pytest.raises(RecordConflict, match=patch) if isinstance(patch, str) else nullcontext():
        assert patch_for(update, record).get("Lines") == patch


def test_the_part_of_a_bundle_is_not_taken_for_our_line_of_that_item():
    bundle, part = ({"ItemCode": code, "Quantity": 1} for code in ("SET", "A"))
    theirs = [
        bundle | {"LineNum": 0},
        part | {"LineNum": 1, "TreeType": "iIngredient"},
        part | {"LineNum": 2},
    ]
    assert patched("DocumentLines", [bundle], [bundle, part], theirs[:2])[2:] == [part]
    assert patched("DocumentLines", [bundle, part], [bundle, part | {"Quantity": 3}], theirs) == [
        {"LineNum": 0},
        {"LineNum": 1},
        {"LineNum": 2, "Quantity": 3},
    ]


def test_a_bank_account_is_addressed_by_its_internal_key():
    theirs = [{"BPCode": "P1", "InternalKey": 5, "IBAN": "DE01", "AccountName": "Old", "City": "Theirs"}]
    sent, ours = ([{"IBAN": "DE01", "AccountName": name}] for name in ("Old", "New"))
    assert patched("BPBankAccounts", sent, ours, theirs) == [
        {"BPCode": "P1", "InternalKey": 5, "AccountName": "New"}
    ]


def test_a_special_prices_period_is_known_by_its_first_day(site):
    price = site.erp.records("SpecialPrices")[0]
    key = price["ItemCode"], price["CardCode"]
    sent = [{"DateFrom": "2027-01-01", "SpecialPrice": 5}, {"DateFrom": "2027-02-01", "SpecialPrice": 6}]
    numbered = [row | {"RowNumber": number} for number, row in enumerate(sent)]
    site.erp.update("SpecialPrices", key, {"SpecialPriceDataAreas": numbered})
    ours, path = (
        [sent[1] | {"SpecialPrice": 7}, sent[0]],
        "SpecialPrices(ItemCode='{}',CardCode='{}')".format(*key),
    )
    one = change("PATCH", path, {"SpecialPriceDataAreas": ours}, earlier=[{"SpecialPriceDataAreas": sent}])
    assert told(deliver(site, "erp", one)) == ["applied"]
    held = site.erp.record("SpecialPrices", key)["SpecialPriceDataAreas"]
    assert [(row["DateFrom"], row["SpecialPrice"]) for row in held] == [("2027-01-01", 5), ("2027-02-01", 7)]


@pytest.fixture
def order(site):
    lines = [{"ItemCode": "A00001", "Quantity": 1}, {"ItemCode": "A00002", "Quantity": 2}]
    customer = next(one for one in site.erp.records("BusinessPartners") if one["CardType"] == "cCustomer")
    sent = {"CardCode": customer["CardCode"], "DocDueDate": "2099-01-01", "DocumentLines": lines}
    (reply,) = deliver(site, "erp", change("POST", "Orders", sent))
    return reply.answer.json()["DocEntry"], sent


def test_a_line_is_closed_together_with_other_changes(site, order):
    number, sent = order
    first, second = sent["DocumentLines"]
    ours = sent | {
        "Comments": "Less",
        "DocumentLines": [first | {"LineStatus": "bost_Close"}, second | {"Quantity": 3}],
    }
    assert told(deliver(site, "erp", change("PATCH", f"Orders({number})", ours, earlier=[sent]))) == [
        "applied"
    ]
    held = site.erp.record("Orders", number)
    lines = [(line["LineStatus"], line["Quantity"]) for line in held["DocumentLines"]]
    assert (held["Comments"], lines) == ("Less", [("bost_Close", 1), ("bost_Open", 3)])


def test_a_patch_whose_closing_part_fails_is_not_reported_as_unsent(site, order):
    number, sent = order
    first, second = sent["DocumentLines"]
    ours = sent | {"DocumentLines": [first | {"LineStatus": "bost_Close"}, second | {"Quantity": 3}]}
    refusal = {"error": {"code": -10, "message": "no"}}
    site.erp.faults.append(Fault(method="PATCH", skip=1, status=400, body=refusal))
    replies = deliver(site, "erp", change("PATCH", f"Orders({number})", ours, earlier=[sent]))
    assert site.erp.record("Orders", number)["DocumentLines"][1]["Quantity"] == 3
    assert told(replies) == ["unknown"]


@pytest.mark.parametrize(("action", "cancelled"), [("Cancel", "tYES"), ("Close", "tNO")])
def test_a_step_cancels_or_closes_a_document_once_and_another_deletes_an_item(site, order, action, cancelled):
    steps = [
        {"id": "finish", "path": f"Orders({{{{number}}}})/{action}"},
        {"id": "remove", "path": "Items('{{ItemCode}}')", "method": "DELETE"},
    ]
    site.rest_route([{"ItemCode": "A00009", "number": order[0]}], target="erp", steps=steps)
    assert [counts(site.run()) for _ in range(2)] == [{"succeeded": 1}, {"skipped": 1}]
    held = site.erp.record("Orders", order[0])
    assert (held["DocumentStatus"], held["Cancelled"], "A00009" in site.codes()) == (
        "bost_Close",
        cancelled,
        False,
    )


def test_the_object_types_are_those_of_a_real_company(real):
    text = shared("data/service-layer/metadata-v2.xml").read_text()
    enumeration = re.search(r'Name="BoObjectTypes".*?</EnumType>', text, re.DOTALL)[0]
    numbers = {name: int(number) for name, number in re.findall(r'Name="o(\w+)" Value="(\d+)"', enumeration)}
    assert {
        name: OBJECT_TYPES.get(name) for name in numbers if name in real.sets and name != "Contacts"
    }.items() <= numbers.items()
    more = [OBJECT_TYPES[name] for name in ("BinLocations", "BlanketAgreements", "Projects", "ProfitCenters")]
    assert more == [10000206, 1250000025, 63, 61]
    assert len(set(OBJECT_TYPES.values())) == len(OBJECT_TYPES)


def replaced(theirs, update, numbers):
    stored = {line["LineNum"]: line for line in theirs}
    return [
        stored[line["LineNum"]] | line if "LineNum" in line else line | {"LineNum": next(numbers)}
        for line in patch_for(update, {"DocumentLines": theirs}).get("DocumentLines", theirs)
    ]


@pytest.mark.parametrize("first_number", [None, 0, 1])
def test_any_series_of_lines_is_stored_as_it_is_also_after_a_lost_answer(first_number):
    random, fields = Random(1), ("ItemCode", "Quantity", "FreeText")
    values, headers = itemgetter(*fields), {"B1S-ReplaceCollectionsOnPatch": "true"}
    for _ in range(1500 if os.environ.get("WAYBILL_FULL_FAULT_TEST") else 60):
        sent, theirs, numbers = [], [], count(4)
        for _ in range(4):
            ours = [
                dict(zip(fields, map(random.choice, ("ABC", (1, 2), "xy")), strict=True))
                | ({} if first_number is None else {"LineNum": first_number + at})
                for at in range(random.randint(1, 4))
            ]
            if not sent:
                sent, theirs = ours, [line | {"LineNum": at} for at, line in enumerate(ours)]
                continue
            earlier = [{"DocumentLines": sent}]
            update = change("PATCH", "", {"DocumentLines": ours}, earlier=earlier, headers=headers)
            sent, theirs = ours, replaced(theirs, update, numbers)
            assert sorted(map(values, theirs)) == sorted(map(values, ours))
            with suppress(RecordConflict):
                assert sorted(map(values, replaced(theirs, update, numbers))) == sorted(map(values, ours))
