"""The findings on event triggers, and the SQL for the ERP's database."""

import re

import pytest

from tests.connectors.sending import using
from tests.events.hooking import ON_CHANGE, SIGNED
from tests.site import when
from waybill.config.project import Project
from waybill.planning.validation import Validation

LINES = {"object": "DeliveryNotes", "fetch_key": "DocumentLines[*].ItemCode"}
PROCEDURE = {"type": "event", "procedure": "ITEM_EVENTS"}
OUTBOX = {"outbox": True}
QUEUE = {"origin": "queue", "message_id": "ItemCode", "key": "ItemCode"}


def findings(site):
    return [
        f"{one['severity']}: {one['path']}: {one['message']}" for one in site.json("validate")[1]["findings"]
    ]


@pytest.mark.parametrize(
    ("erp", "source", "trigger", "expected"),
    [
        (SIGNED, {}, {"type": "event"}, 'error: triggers[0]: "operations" is missing'),
        (SIGNED, {}, ON_CHANGE | {"object": "Orders"}, 'error: triggers[0]: "fetch_key" is missing'),
        (SIGNED, {}, ON_CHANGE | {"if": [when("Valid", "is_empty")]}, "error: triggers[0].if: without"),
        (SIGNED, {}, ON_CHANGE | LINES | {"object": "Items"}, "error: triggers[0].fetch_key: the event is"),
        (SIGNED, {}, PROCEDURE, "error: triggers[0].procedure: a procedure reports through"),
        (OUTBOX, {}, PROCEDURE | ON_CHANGE, "error: triggers[0].operations: the procedure decides"),
        (OUTBOX, {}, PROCEDURE | {"procedure": "A\nGO"}, "error: triggers[0].procedure: not a procedure's"),
        (SIGNED, QUEUE, {"type": "event", "object": "Items"}, "error: triggers[0].object: a queue route"),
        (
            OUTBOX,
            {"filter": [when("Valid", "is_empty")]},
            PROCEDURE,
            "warning: triggers[0]: the source's data",
        ),
        (SIGNED, {"endpoint": "Cockpits"}, ON_CHANGE, "warning: triggers[0]: Cockpits is not known to"),
        ({}, {}, ON_CHANGE, "warning: triggers[0]: no event can reach"),
        (OUTBOX | {"webhook_url": "https://a.example"}, {}, ON_CHANGE, "error: connections.erp.webhook_url"),
    ],
)
def test_a_trigger_that_cannot_work_is_named(site, erp, source, trigger, expected):
    site.settings(erp=erp)
    site.route(source=source, triggers=[trigger])
    (found,) = findings(site)
    assert found.startswith(expected)


def test_the_other_objects_fields_are_checked_against_the_field_structure(site):
    site.settings(erp=OUTBOX)
    site.command("fields")
    triggers = [
        ON_CHANGE | LINES,
        ON_CHANGE | LINES | {"fetch_key": "DocumentLines[*].ItemKode"},
        ON_CHANGE | LINES | {"if": [when("CardKode", "equals", "C1")]},
        ON_CHANGE | LINES | {"fetch_key": ["CardCode", "DocEntry"]},
    ]
    site.route(triggers=triggers)
    assert [found.split(": ")[1] for found in findings(site)] == [
        "triggers[1].fetch_key",
        "triggers[2].if[0].field",
        "triggers[3].fetch_key",
    ]


def sql(site, database, *arguments):
    code, printed = site.json("events", "sql", *arguments, "--database", database)
    assert code == 0, printed
    assert "has not run on a real database" in printed["sql"]
    return printed["sql"]


@pytest.mark.parametrize(
    ("database", "condition", "call"),
    [
        ("hana", "IF :object_type IN ('15') AND :transaction_type IN ('A') THEN", 'CALL "ITEM_EVENTS"(:obj'),
        (
            "sqlserver",
            "IF @object_type IN (N'15') AND @transaction_type IN (N'A') BEGIN",
            "EXEC [ITEM_EVENTS] @",
        ),
    ],
)
def test_the_sql_covers_the_active_routes(site, database, condition, call):
    site.settings(erp=OUTBOX)
    site.route(triggers=[ON_CHANGE, {"type": "event", "operations": "created"} | LINES, PROCEDURE])
    site.workspace.activate()
    notification = sql(site, database, "notification")
    assert (condition in notification, call in notification, notification.count("INSERT")) == (True, True, 2)
    assert re.search(r"N?'items'\);", sql(site, database, "skeleton", "items"))
    on_memo = sql(site, database, "field-change", "items", "--column", "UserText")
    assert (
        "AITM" in on_memo,
        re.search(r"UserText. =", on_memo),
        "NVARCHAR(" in on_memo.partition("COUNT")[2],
    ) == (True, None, True)
    assert sql(site, database, "table").count("POST UserFieldsMD") == 5
    for wrong in (["skeleton"], ["field-change", "items"], ["notification", "--connection", "shop"]):
        assert site.command("events", "sql", *wrong, "--database", database).exit_code == 2


@pytest.mark.parametrize(
    ("database", "quoted"), [("hana", r'"(?:[^"]|"")*"'), ("sqlserver", r"\[(?:[^\]]|\]\])*\]")]
)
def test_a_users_text_stays_text_in_sql(site, database, quoted):
    odd = "x'\"]; MARKER --"
    site.settings(erp=OUTBOX)
    site.route(triggers=[PROCEDURE | {"procedure": odd}, ON_CHANGE | {"object": "U_x", "fetch_key": "Code"}])
    site.route("other", source={"endpoint": odd, "key": "Code"}, triggers=[ON_CHANGE])
    site.workspace.activate()
    for arguments in (["notification"], ["field-change", "items", "--column", odd]):
        text = sql(site, database, *arguments)
        assert "MARKER" in text
        assert "MARKER" not in re.sub(rf"(?m)^ *--.*|{quoted}|'(?:[^']|'')*'", "", text)


def test_another_objects_record_is_read_by_its_key(site):
    site.route(triggers=[ON_CHANGE | LINES])
    site.workspace.fields()
    (plan,) = Validation(Project.read(site.folder)).plans["items"].events
    note = site.erp.records("DeliveryNotes")[0]
    site.erp.requests.clear()
    using(site, "erp", lambda connector: plan.resolve(connector, [str(note["DocEntry"])]))
    assert all("DocEntry%20eq" in one.target for one in site.erp.requests if "DeliveryNotes" in one.target)
    assert any("DeliveryNotes" in one.target for one in site.erp.requests)
