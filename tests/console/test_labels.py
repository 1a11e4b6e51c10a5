"""Labels, search, causes and a run's reason, as the commands and the Python API give them."""

import unicodedata

import pytest

from tests.delivery.orders import import_orders, order_step, place
from tests.site import counts
from waybill.config.errors import ConfigError
from waybill.operations.causes import group
from waybill.operations.records import find_records
from waybill.state.history import OpenRecord


def found(site, text):
    return sorted({job.key for job in site.workspace.history(search=text)})


def test_a_record_is_found_by_any_part_of_its_label_in_any_case_and_spelling(site):
    site.erp.update("Items", "A00007", {"ItemName": "Große Müller's 50% (Öl)"})
    site.erp.update("Items", "A00008", {"ItemName": unicodedata.normalize("NFD", "Bäcker\nzwei")})
    site.run()
    for text in ["MÜLLER", "mueller", "GROSSE", "öl) müll", "a00007", "r's 50%"]:
        assert found(site, text) == ["A00007"], text
    assert (found(site, "BÄCKER ZWEI"), found(site, "A0000."), found(site, "' OR ''='")) == (
        ["A00008"],
        [],
        [],
    )
    (job,) = site.json("history", "--search", "müller")[1]["jobs"]
    assert job["label"] == "A00007 Große Müller's 50% (Öl)"
    with pytest.raises(ConfigError, match="a search takes up to"):
        found(site, "x" * 201)


def test_an_order_is_found_by_the_number_that_the_erp_gave_it_until_its_label_is_erased(site):
    import_orders(site, order_step())
    place(site, 1)
    site.run("orders")
    (order,) = [one for one in site.erp.records("Orders") if one["NumAtCard"] == "W1"]
    (job,) = site.workspace.history(search=str(order["DocNum"]))
    assert (job.key, job.document_number) == ("W1", str(order["DocNum"]))

    site.erp.update("Items", "A00007", {"ForeignName": "Quixby"})
    site.route(source={"label": "{{ForeignName}}"})
    site.run()
    assert found(site, "quixby") == ["A00007"]
    site.workspace.erase("A00007")
    site.route(source={"label": "{{ForeignName}}, {{key}}"})
    site.run()
    assert "Quixby" not in site.stored_text()


def test_a_new_label_reaches_unchanged_records_without_sending_them_or_ending_a_dismissal(site):
    site.shop.reject = lambda _, article: "no" if article["sku"] == "A00002" else None
    for code in ("A00001", "A00002"):
        site.erp.update("Items", code, {"ForeignName": f"Zange {code[-1]}", "BarCode": None})
    site.run()
    site.workspace.route("items").dismiss("A00002")
    site.route(source={"label": "{{ForeignName}} ({{BarCode}})"})
    assert (counts(site.run()), site.shop.writes) == ({"skipped": 40}, [])
    assert site.workspace.history(search="zange 1")[0].label == "Zange 1"


@pytest.mark.parametrize("label", ["{{ItemName}", "fixed", "{{Steps.article.id}}", "{{EventType}}"])
def test_a_label_that_cannot_work_is_a_finding(site, label):
    site.route(source={"label": label})
    result = site.command("validate")
    assert (result.exit_code, "source.label" in result.output) == (2, True)


def test_a_run_in_which_nothing_due_arrived_has_failed_and_says_why(site):
    assert site.run().reason is None
    site.shop.reject = lambda _, article: "no such name" if article["name"] == "Bad" else None
    site.erp.update("Items", "A00001", {"ItemName": "Bad"})
    report = site.run()
    assert (report.status, report.problems[0].label) == ("failed", "A00001 Bad")
    assert report.reason.startswith("1 record did not get through: HTTP") and "no such name" in report.reason
    (first,) = site.workspace.cases()
    site.erp.update("Items", "A00002", {"ItemName": "Good"})
    report = site.run()
    assert (report.status, "no such name" in report.reason) == ("partially_succeeded", True)
    (case,) = site.workspace.cases(search="BAD")
    assert case.since == first.finished_at < case.finished_at


def test_one_command_clears_one_cause(site):
    site.write("tables/names.yaml", {"entries": {"Known": "k"}})
    site.route(rows=[{"to": "kind", "from": "ForeignName", "transform": [{"table": "names"}]}])
    for number, code in enumerate(site.codes()):
        site.erp.update("Items", code, {"ForeignName": "Odd" if number < 15 else "Known"})
    site.shop.reject = lambda _, article: f"{article['sku']} has no price"
    site.run()
    rejected, missing = site.workspace.causes()
    assert (missing.count, missing.reason) == (15, 'kind: "Odd" is not in the table "names"')
    assert (rejected.count, "… has no price" in rejected.reason) == (25, True)
    assert missing.id in site.command("cases", "causes").output
    assert site.json("cases", "dismiss", "items", "--cause", missing.id)[1] == {"dismissed": 15}
    assert site.workspace.causes() == [rejected]
    assert site.command("cases", "dismiss", "items", "--cause", missing.id).exit_code == 2


@pytest.mark.parametrize(
    ("reasons", "causes"),
    [
        (
            [
                "HTTP 400, code -10: Item 'A1' is inactive in 01",
                "HTTP 400, code -10: Item 'B' is inactive in 01",
            ],
            ["HTTP 400, code -10: Item '…' is inactive in 01"],
        ),
        (["HTTP 400, code -10: no", "HTTP 400, code -5002: no", "HTTP 500, code -10: no"], None),
        (
            [
                'c: "AT" is not in the table "t"',
                'c: "CH" is not in the table "t"',
                'c: 7 is not in the table "t"',
            ],
            None,
        ),
        (['HTTP 422: {"error": "no price"}', 'HTTP 422: {"error": "no name"}'], None),
        (["Phone1: too long", "Phone2: too long"], None),
        (["L[0].Code: missing; L[2].Code: missing", "L[1].Code: missing"], ["L[*].Code: missing"]),
        (["a@b.de is taken", "c.d@e.de is taken"], ["… is taken"]),
    ],
)
def test_cases_share_a_cause_if_they_differ_only_in_their_records_values(reasons, causes):
    cases = [OpenRecord(f"K{n}", "clarification", "step", text, n) for n, text in enumerate(reasons)]
    assert [cause.reason for cause, _ in group("route", cases)] == (causes or reasons)


def test_searching_the_recent_jobs_first_finds_the_same_records(site, monkeypatch):
    site.run()
    site.workspace.route("items").transfer("A00003")

    def pages():
        asked = [("a0000", 4, 0), ("a0000", 4, 4), ("a0000", 4, 8), ("a00001", 4, 0)]
        found = (site.workspace.access.call(find_records, *one) for one in asked)
        return [([record.key for record in one.records], one.more) for one in found]

    at_once = pages()
    assert sorted(key for keys, _ in at_once[:3] for key in keys) == [f"A0000{n}" for n in range(1, 10)]
    assert (at_once[0][0][0], [more for _, more in at_once]) == ("A00003", [True, True, False, False])
    monkeypatch.setattr("waybill.state.labels._RECENT_JOBS", (3, 10, None))
    assert pages() == at_once
