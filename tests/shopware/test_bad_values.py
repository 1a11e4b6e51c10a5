"""The shop answers 500 to values that its database refuses."""

import json

import pytest

from tests.connectors.sending import change, deliver, told
from tests.shopware.routes import BULK, FIND_PRODUCT, PRODUCT, PRODUCT_ID, by_hand, connect, export, item, run
from tests.site import counts, shared
from waybill.sandbox import Fault
from waybill.sandbox.shopware.seed import IDS

WRONG = "e" * 32
OWN_TAX = [{"to": "taxId", "from": "tax"} if row.get("to") == "taxId" else row for row in PRODUCT]
CHANNEL = {"salesChannelId": IDS["sales_channel"]["storefront"], "visibility": 30}
WAYS = {"find": (OWN_TAX, FIND_PRODUCT), "post": (OWN_TAX, {}), "upsert": ([PRODUCT_ID, *OWN_TAX], {})}
WAYS["bulk"] = (WAYS["upsert"][0], BULK)


def failing(detail):
    return {"errors": [{"code": "1452", "status": "500", "title": "Internal Server Error", "detail": detail}]}


def missing(table, column, entity):
    return failing(
        f"SQLSTATE[23000]: 1452 a foreign key constraint fails (`shop`.`{table}`, "
        f"CONSTRAINT `fk` FOREIGN KEY (`{column}`) REFERENCES `{entity}` (`id`))"
    )


@pytest.mark.parametrize("way", WAYS)
def test_a_wrong_tax_id_is_a_rejection_that_names_the_field_and_is_sent_once(site, shop, way):
    mappings, step = WAYS[way]
    export(site, [item("A1", tax=WRONG), item("A2", tax=IDS["tax"]["19"])], mappings, **step)
    assert counts(run(site)) == {"succeeded": 1, "clarification": 1}
    (case,) = site.workspace.cases()
    assert case.reason.startswith(f'taxId: the shop has no tax with the id "{WRONG}"')
    assert "SQLSTATE[23000]" in case.reason
    assert len(shop.writes) == (3 if way == "bulk" else 2)

    site.shop.put("products", "A1", item("A1", tax=IDS["tax"]["7"]))
    run(site)
    assert (len(shop.records("product")), site.workspace.cases()) == (2, [])


def test_a_bulk_in_which_all_rows_have_the_wrong_id_is_not_halved(site, shop):
    export(site, [item(f"A{number}", tax=WRONG) for number in range(30)], *WAYS["bulk"][:1], **BULK)
    assert (counts(run(site)), len(shop.writes)) == ({"clarification": 30}, 1)


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({"manufacturerId": WRONG}, "manufacturerId: the shop has no product_manufacturer with the id"),
        (
            {"visibilities": [CHANNEL | {"salesChannelId": WRONG}]},
            "visibilities.salesChannelId: the shop has no",
        ),
        (
            {"visibilities": [CHANNEL, CHANNEL]},
            "visibilities.salesChannelId: the shop has a record with this",
        ),
        ({"stock": 10**12}, "stock: the shop cannot store this value"),
        ({"releaseDate": "soon"}, "releaseDate: this is not a date"),
    ],
)
def test_other_values_that_only_the_database_refuses(site, shop, values, reason):
    (reply,) = deliver(site, "web", change("PATCH", f"product/{by_hand(shop, 'A1')}", values))
    assert (told([reply]), reply.outcome.reason[: len(reason)]) == (["rejected"], reason)


def test_the_recorded_refusal_and_a_many_to_many_list_by_the_recorded_schema(site, shop):
    exchanges = map(json.loads, shared("data/shopware/exchanges.jsonl").read_text().splitlines())
    (recorded,) = [one["body"] for one in exchanges if one["status"] == 500]
    shop.faults += [
        Fault(match="entity-schema", status=200, body=shared("data/shopware/entity-schema.json").read_text()),
        Fault(method="POST", match="/product$", status=500, body=recorded),
        Fault(
            method="POST",
            match="/product$",
            status=500,
            body=missing("product_category", "category_id", "category"),
        ),
    ]
    product = change("POST", "product", {"taxId": WRONG, "categories": [{"id": WRONG}]})
    replies = deliver(site, "web", product, product)
    assert told(replies) == ["rejected"] * 2
    assert [reply.outcome.reason.partition(":")[0] for reply in replies] == ["taxId", "categories.id"]


@pytest.mark.parametrize(
    "body",
    [
        missing("plugin_log", "tax_id", "tax"),
        failing("SQLSTATE[23000]: 1062 Duplicate entry 'a' for key 'uniq.log.name'"),
        failing("SQLSTATE[40001]: Serialization failure: 1213 Deadlock found"),
    ],
)
@pytest.mark.parametrize("step", [{}, FIND_PRODUCT])
def test_a_failure_about_nothing_that_was_sent_proves_nothing_and_its_case_keeps_the_words(
    site, shop, body, step
):
    connect(site, settle=0)
    export(site, [item()], PRODUCT, **step)
    shop.faults.append(Fault(method="POST", match="/api/product$", status=500, body=body, times=None))
    for _ in range(2):
        assert counts(run(site, full=True)) == {"clarification": 1}
        (case,) = site.workspace.cases()
        assert ("not confirmed" if step else "unknown whether") in case.reason
        assert case.reason.count(body["errors"][0]["detail"]) == 1
