"""Items from the ERP, as articles of a REST shop."""

import os
from decimal import Decimal

import pytest

from tests.reconcile.using import all_writes, edit, fields, found, reconcile
from tests.site import ROWS, Site, when
from waybill.sandbox import Fault, Sandbox

ACTIVE = {"cases": [{"if": [when("EventType", "equals", "Delete")], "then": False}, {"otherwise": True}]}
MORE = [
    {"to": "price", "value": Decimal("2.50")},
    {"to": "at", "value": "2026-03-01T12:00:00Z"},
    {"list": "tags", "text": {"from": "ItemName", "separator": " "}},
    {"to": "stock", "value": 0, "create_only": True},
    {"to": "active", "transform": [ACTIVE]},
]
LEAVES = {"filter": [when("SalesItem", "equals", "tYES")], "on_exit": "deactivate"}
LISTED = {"read_back": {"list": "articles"}}


def catalogue(site, step=None, **source):
    site.settings(shop={"paging": {"type": "next_link", "path": "$.next"}})
    site.route(source=LEAVES | source, rows=MORE, step=step)
    assert site.run(full=True).status == "succeeded"
    return [code for code in site.articles() if code.startswith("A0")]


@pytest.mark.parametrize("step", [None, LISTED], ids=["one by one", "listed"])
def test_planted_drift_is_found_and_nothing_else_and_only_that_is_repaired(tmp_path, step):
    size = 10_000 if os.environ.get("WAYBILL_FULL_FAULT_TEST") else 100
    with Sandbox(items=size) as box:
        site = Site(box, tmp_path)
        site.shop.page_size = size // 4
        codes, each = iter(catalogue(site, step)), size // 50
        articles, planted = site.articles(), {}

        def plant(kind, change):
            for code in [next(codes) for _ in range(each)]:
                change(code)
                planted.update({code: kind} if kind else {})

        def put(**changes):
            return lambda code: site.shop.put("articles", code, articles[code] | changes)

        plant("missing", lambda code: site.shop.delete("articles", code))
        plant("differs", put(name="Edited in the shop"))
        plant("differs", put(price=Decimal("2.51")))
        plant("differs", put(tags=["one too many"]))
        plant("differs", lambda code: site.erp.update("Items", code, {"ItemName": "New"}, stamp=False))
        plant("orphaned", lambda code: site.erp.delete("Items", code))
        plant("orphaned", lambda code: site.erp.update("Items", code, {"SalesItem": "tNO"}))
        plant(None, put(price=Decimal("2.5"), at="2026-03-01T13:00:00.000+01:00", stock=7, colour="red"))
        plant(None, lambda code: put(tags=articles[code]["tags"][::-1])(code))
        site.shop.put("articles", "THEIRS", {"sku": "THEIRS", "name": "Not from the ERP"})
        site.erp.add("Items", {"ItemCode": "NEW", "ItemName": "Not sent yet", "SalesItem": "tYES"})
        planted["NEW"] = "never_sent"

        result = reconcile(site)
        assert found(result) == planted and len(result.findings) == len(planted)
        assert (result.checked, all_writes(site)) == (len(articles) - 2 * each + 1, [])
        edited = next(code for code, kind in planted.items() if kind == "differs")
        assert fields(result)[edited, "name"] == (articles[edited]["name"], "Edited in the shop")

        repaired = reconcile(site, repair=True)
        assert (repaired.status, found(repaired, "repaired")) == ("succeeded", planted)
        assert site.written() == sorted(planted) and not site.erp.writes
        now = site.articles()
        assert now[edited] == articles[edited]
        assert all(now[code]["active"] == (kind != "orphaned") for code, kind in planted.items())
        assert reconcile(site).findings == []
        assert site.run(full=True, cleanup=True).status == "skipped" and not site.workspace.cases()


def test_a_deactivated_record_that_is_switched_on_again_gets_its_delete_again(site):
    gone, back = catalogue(site)[:2]
    item = site.erp.record("Items", back)
    for code in (gone, back):
        site.erp.delete("Items", code)
    site.run(cleanup=True)
    edit(site, gone, name="Not ours any more")
    assert reconcile(site).findings == []

    edit(site, gone, active=True)
    site.erp.add("Items", item)
    assert found(reconcile(site, repair=True), "repaired") == {gone: "orphaned", back: "differs"}
    assert [site.articles()[code]["active"] for code in (gone, back)] == [False, True]


def test_many_deletions_wait_for_a_person(site):
    for code in catalogue(site)[:15]:
        site.erp.delete("Items", code)

    result = reconcile(site, repair=True)

    assert (result.remaining, site.written()) == ({"orphaned": 15}, [])
    assert site.workspace.status().routes[0].suspended_cleanup["dropped"] == 15
    site.workspace.route("items").release_cleanup()
    assert not site.workspace.status().incidents and reconcile(site).findings == []


@pytest.mark.parametrize(
    ("step", "side", "fault"),
    [
        (None, "erp", Fault(status=400, match="Items", skip=1, times=None)),
        (LISTED, "shop", Fault(status=400, match="cursor", times=None)),
        (None, "shop", Fault(status=404, method="GET", times=None)),
        (None, "shop", Fault(status=404, method="GET", body='{"message": "not found"}', times=None)),
    ],
    ids=["source", "list", "a proxy's 404", "404 to everything"],
)
def test_an_incomplete_read_proves_nothing(site, step, side, fault):
    site.erp.max_page_size = site.shop.page_size = 10
    catalogue(site, step)
    getattr(site, side).faults.append(fault)

    result = reconcile(site, repair=True)

    assert result.needs_attention and set(found(result).values()) <= {"not_checked"}
    assert not all_writes(site) and not site.workspace.status().routes[0].open_cases
    assert site.command("status", "--check").exit_code == 1


def test_a_record_that_changes_meanwhile_is_read_again(site):
    code = catalogue(site)[0]

    def change_both():
        site.erp.update("Items", code, {"ItemName": "Both"})
        edit(site, code, name="Both", tags=["Both"])

    site.shop.faults.append(Fault(call=change_both, method="GET"))
    assert reconcile(site).findings == []
    assert sum(request.target.endswith(code) for request in site.shop.requests) == 2


def test_what_cannot_be_read_back_is_never_right(site):
    note = {"id": "note", "path": "notes", "mappings": [{"to": "about", "from": "ItemCode"}]}
    site.route(steps=[{"id": "article", "path": "articles/{{key}}", "mappings": ROWS}, note])
    site.route("notes", steps=[note])
    site.run(), site.run("notes")

    assert list(reconcile(site).not_checked) == ["note"]
    assert "not checked: note" in site.command("reconcile", "items").stdout
    exit_code, result = site.json("reconcile", "notes")
    assert (exit_code, result["checked"], result["status"]) == (1, 0, "failed")


def test_a_record_that_only_a_post_could_bring_back_becomes_a_case(site):
    rows = [{"to": "sku", "from": "ItemCode"}, ROWS[1]]
    site.route(step={"path": "articles", "key": {"source": "response", "path": "$.id"}, "mappings": rows})
    site.run()
    number, article = next(iter(site.articles().items()))
    site.shop.delete("articles", number)

    assert found(reconcile(site, repair=True)) == {article["sku"]: "missing"} and not all_writes(site)
    site.run(full=True)
    (case,) = site.workspace.cases()
    assert "does not have it" in case.reason and not all_writes(site)

    site.workspace.route("items").resolve(case.key, how="not_there")
    assert len(site.articles()) == 40 and reconcile(site).findings == []


def test_a_list_shows_duplicates(site):
    code = catalogue(site, LISTED)[0]
    site.shop.put("articles", "copy", site.articles()[code] | {"id": 77})

    (finding,) = reconcile(site, repair=True).findings

    assert (finding.kind, finding.key) == ("duplicate", code) and '"77"' in finding.reason
    assert [case.key for case in site.workspace.cases()] == [code] and not all_writes(site)
    site.shop.delete("articles", "copy")
    assert reconcile(site, repair=True).findings == site.workspace.cases() == all_writes(site) == []


def test_a_period_bounds_the_reads(site):
    old, new = catalogue(site)[:2]
    site.erp.update("Items", new, {"ForeignName": "Touched today"})
    for code in (old, new):
        edit(site, code, name="Edited")

    result = reconcile(site, since=site.erp.clock().date())

    assert (result.checked, found(result)) == (1, {new: "differs"})
    assert len(site.shop.requests) == 2
    assert site.command("reconcile", "items", "--since", "1.3.2026").exit_code == 2


def test_an_answer_that_wraps_the_record_is_named_and_not_repaired(site):
    site.run()
    for code, article in site.articles().items():
        site.shop.put("articles", code, {"data": article})
    result = reconcile(site, repair=True)
    assert result.remaining == {"not_checked": 40} and "record: $.data" in result.findings[0].reason
    assert not all_writes(site)

    site.route(step={"read_back": {"record": "$.data"}})
    site.workspace.activate()
    assert reconcile(site).findings == []


def test_a_refused_repair_stays_a_finding(site):
    code = catalogue(site)[0]
    edit(site, code, name="Edited")
    site.shop.reject = lambda *_: "locked"

    result = reconcile(site, repair=True)

    assert (found(result), result.repaired) == ({code: "differs"}, 0)
    assert "locked" in site.workspace.cases()[0].reason
