"""A list that is replaced each day, and a folder of files to take once each."""

import pytest

from tests.files.project import ROWS, Folders, price_list, put, workbook
from tests.site import counts, when
from waybill.connectors.files.folder import LocalFolder

KEPT = {"idempotent": True, "mappings": [*ROWS, {"to": "event", "from": "EventType"}]}
ONCE = {"endpoint": "*.csv", "options": {"archive": "done"}}


def deleted(site):
    return sorted(key for key, one in site.written().items() if one["event"] == "Delete")


def names(folder):
    return sorted(file.name.rpartition("_")[2] for file in folder.glob("*.*"))


def test_filter_change_detection_dry_run_cases_and_reconcile_work_as_for_any_source(tmp_path):
    site = Folders(tmp_path, {"filter": [when("Price", "less_than", 100)]}, {"idempotent": True})
    first = price_list(1, 2) + "A3,Dear,100.5\nA4,Broken,1,5\n"
    assert site.run(first, dry_run=True).dry_run.created == 2 and not site.out.exists()
    assert site.route.count() == 3 and site.route.preview("A2")["OriginalPayload"]["Name"] == "Item 2"
    assert counts(site.run()) == {"succeeded": 2, "clarification": 1}
    assert site.cases()["A4"].endswith("(prices.csv, row 5)")

    moved = "Prices\n" + first.replace("Item 2", "New")
    site.route.dismiss("A4")
    assert counts(site.run(moved)) == {"succeeded": 1, "skipped": 2}
    assert counts(site.run(moved.replace("1,5", "1.5"))) == {"succeeded": 1, "skipped": 2}
    assert {key: one["name"] for key, one in site.written().items()} == {
        "A1": "Item 1",
        "A2": "New",
        "A4": "Broken",
    }

    (site.out / "A1.json").unlink()
    (site.out / "A2.json").write_text('{"sku": "A2", "name": "Edited", "price": 1.5}')
    found = site.route.reconcile().findings
    assert sorted((one.key, one.kind) for one in found) == [("A1", "missing"), ("A2", "differs")]
    assert site.route.reconcile(repair=True).status == "succeeded"
    assert [site.written()[key]["name"] for key in ("A1", "A2")] == ["Item 1", "New"]


def test_a_missing_empty_or_cut_list_deletes_nothing(tmp_path):
    site, whole = Folders(tmp_path, {"on_exit": "deactivate"}, KEPT), price_list(*range(10, 40))
    site.run(whole)
    (site.inbox / "prices.csv").unlink()
    assert "there is no file prices.csv" in site.run(cleanup=True).reason
    assert "it is empty" in site.run("", cleanup=True).reason
    assert "seems to be cut" in site.run(whole[:-30], cleanup=True).reason
    assert site.run(price_list(), cleanup=True).status == "cleanup_suspended"
    site.run(price_list(*range(10, 38)))
    for _ in range(2):  # cut at a line's end, which only the earlier list can show
        report = site.run(cleanup=True)
        assert report.status == "cleanup_suspended" and '"A39" was the last record of prices' in report.reason
    garbled = site.run(whole.replace("A20,", "x,A20,"), cleanup=True)
    assert "has a row that cannot be read" in garbled.cleanup.reason
    assert deleted(site) == []

    site.run(price_list(*range(11, 40)), cleanup=True)
    assert deleted(site) == ["A10"]
    site.run(price_list(*range(11, 39)), cleanup=True)
    site.route.release_cleanup()
    site.run(price_list(*range(12, 39)), cleanup=True)
    assert deleted(site) == ["A10", "A11", "A39"]


def test_a_workbook_shows_its_end_but_one_of_several_may_be_missing(tmp_path):
    site = Folders(tmp_path, {"endpoint": "*.xlsx", "on_exit": "deactivate"}, KEPT)
    rows = [line.split(",") for line in price_list(*range(9)).splitlines()]
    put(site.inbox / "a.xlsx", workbook(rows[:9]))
    put(site.inbox / "b.XLSX", workbook([rows[0], rows[9]]))
    put(site.inbox / "~$a.xlsx", "Excel's lock")
    assert counts(site.run()) == {"succeeded": 9}
    put(site.inbox / "a.xlsx", workbook(rows[:8]))
    site.run(cleanup=True)
    (site.inbox / "b.XLSX").unlink()
    assert (site.run(cleanup=True).status, deleted(site)) == ("cleanup_suspended", ["A7"])


def test_of_dated_lists_only_the_newest_counts(tmp_path):
    site = Folders(tmp_path, {"endpoint": "prices-*.csv", "options": {"only_newest": True}})
    assert "there is no file" in site.run().reason
    put(site.inbox / "prices-31.12.csv", price_list(1, 2))
    put(site.inbox / "prices-01.01.csv", price_list(2, 3))
    site.run()
    assert sorted(site.written()) == ["A2", "A3"]


def test_each_file_is_taken_once_and_a_bad_one_stops_no_other(tmp_path):
    site = Folders(tmp_path, ONCE, {"idempotent": True})
    put(site.inbox / "b.csv", price_list(1, 2) + "A3,Broken,?\n,No key,1\n")
    put(site.inbox / "bad.csv", "Nothing,like,it\n")
    put(site.inbox / "a.csv", price_list(2, price="9.99"))
    put(site.inbox / "c.csv.part", price_list(7))
    site.run(dry_run=True)
    assert len(names(site.inbox)) == 4
    report = site.run()
    assert report.status == "failed" and 'bad.csv, line 1: there is no column "Article"' in report.reason
    assert {key: str(one["price"]) for key, one in site.written().items()} == {"A1": "1.50", "A2": "9.99"}
    assert (names(site.inbox), names(site.inbox / "done")) == (["bad.csv", "c.csv.part"], ["a.csv", "b.csv"])

    (site.inbox / "bad.csv").unlink()
    site.run()
    assert sorted(reason[-14:] for reason in site.cases().values()) == ["(b.csv, row 4)", "(b.csv, row 5)"]
    (site.out / "A2.json").unlink()
    site.route.transfer("A2")
    assert str(site.written()["A2"]["price"]) == "9.99"
    put(site.inbox / "b.csv", price_list(3))
    site.run()
    assert "A3" in site.written() and "A3" not in site.cases() and len(names(site.inbox / "done")) == 3
    assert site.route.reconcile().checked >= 3


def test_a_file_stays_while_one_of_its_records_waits(tmp_path):
    away = {"out": {"type": "files", "url": str(tmp_path / "out")}}
    rows = [*ROWS, {"to": "of", "from": "Of", "transform": [{"target_key": "prices"}]}]
    site = Folders(tmp_path, ONCE, {"idempotent": True, "mappings": rows}, away)
    header = "Article,Name,Price,Of\n"
    put(site.inbox / "0.csv", header + "A0,a,1,\n")
    put(site.inbox / "1.csv", header + "A1,old,1,\nA2,part,1,A9\n")
    put(site.inbox / "2.csv", header + "A1,new,1,\n")
    assert "its folder is missing" in site.run().reason and len(names(site.inbox)) == 3
    site.out.mkdir()
    site.run()
    assert names(site.inbox) == ["1.csv", "2.csv"]
    put(site.inbox / "3.csv", header + "A9,whole,1,\n")
    site.run()
    assert (names(site.inbox), site.written()["A1"]["name"], site.written()["A2"]["of"]) == ([], "new", "A9")


def test_a_file_that_is_replaced_during_the_run_is_not_archived(tmp_path, monkeypatch):
    site, write = Folders(tmp_path, ONCE), LocalFolder.write

    async def replacing(*arguments):
        put(site.inbox / "prices.csv", price_list(2))
        await write(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(LocalFolder, "write", replacing)
        site.run(price_list(1))
    site.run()
    assert (sorted(site.written()), names(site.inbox)) == (["A1", "A2"], [])


@pytest.mark.parametrize("source", [ONCE, {}], ids=["folder", "list"])
def test_a_file_that_is_still_being_uploaded_is_not_read(tmp_path, monkeypatch, source):
    site = Folders(tmp_path, source, connections={"in": {"type": "files", "url": "in", "quiet": 0.3}})
    file, entries = site.inbox / "prices.csv", LocalFolder.entries
    file.write_text(price_list(1))

    async def growing(*arguments):
        with file.open("a") as upload:
            upload.write("A2,Item 2,1.50\n")
        return await entries(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(LocalFolder, "entries", growing)
        report = site.run()
    assert site.written() == {} and file.exists()
    assert report.status == "skipped" if source else "it is still being written" in report.reason
    assert counts(site.run()) == {"succeeded": 2}


def test_a_marker_says_that_a_file_is_whole(tmp_path):
    site = Folders(tmp_path, {"endpoint": "*.csv", "options": {"archive": "done", "marker": ".ok"}})
    for name, content in {"a.csv": price_list(1), "b.csv": price_list(2), "a.ok": ""}.items():
        put(site.inbox / name, content)
    site.run()
    assert (list(site.written()), names(site.inbox)) == (["A1"], ["b.csv"])
