"""Files that could pass for right while a record is lost, misread or deactivated."""

import os
from decimal import Decimal

import asyncssh
import pytest
from openpyxl import load_workbook

from tests.files.project import ROWS, Folders, price_list, put, read, route, workbook
from tests.files.test_taking import KEPT, deleted, names
from tests.site import counts
from waybill import ConfigError, load
from waybill.config import json_codec
from waybill.connectors.files import names as file_names
from waybill.connectors.files.folder import LocalFolder

COMMA = {"separators": {"decimal": ",", "thousands": "."}}
AS_IT_IS = [{"to": "sku", "from": "Article", "key": True}, {"to": "weight", "from": "Weight"}]


def test_a_number_of_a_workbook_keeps_its_value_beside_one_typed_as_text(tmp_path):
    cells = [["Article", "Weight"], ["A", 1.125], ["B", "2,5"], ["C", "1.500"]]
    documents = read(tmp_path, workbook(cells), "p.xlsx", rows=AS_IT_IS, **COMMA)
    assert [one["weight"] for one in documents] == ["1.125", "2.5", "1500"]


def test_a_column_is_read_alike_on_all_its_pages(tmp_path):
    rows = "".join(f"B{number};7\n" for number in range(2100))
    documents = read(tmp_path, f"Article;Weight\nA;0,5\n{rows}C;1.500\n", rows=AS_IT_IS, **COMMA)
    assert documents[-1]["weight"] == "1500"


def test_a_decimal_comma_without_quotes_is_noticed_before_an_empty_last_column(tmp_path):
    content = "Article,Name,Price,Note\nA,Saw,12,50,\nB,Nail,0,99,\n"
    assert ["the row has 5 cells" in one for one in read(tmp_path, content)] == [True, True]
    whole = read(tmp_path, content, source={"options": {"decimal": "."}})
    assert [one["price"] for one in whole] == [12, 0]


def test_a_second_header_in_another_order_refuses_the_file(tmp_path):
    content = "Article,Name,Price,List\nA,Saw,10,12\nArticle,Name,List,Price\nB,Nail,3,2\n"
    assert "line 3: a second header" in read(tmp_path, content)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.json", '{"warnings": [], "items": [{"ArticleNo": "A1", "Price": 1}]}'),
        ("p.json", '{"article": "A1", "Price": 1, "tags": []}'),
        ("p.xml", '<Items><Item No="A1" Price="1"/></Items>'),
        ("p.xml", '<Item Article="A1" Price="1"/>'),
    ],
)
def test_a_file_whose_records_are_not_recognised_is_not_archived_as_empty(tmp_path, name, content):
    site = Folders(tmp_path, {"endpoint": name, "options": {"archive": "done"}})
    put(site.inbox / name, content)
    assert (site.run().status, names(site.inbox)) == ("failed", [name])


def test_a_repair_deactivates_nothing_while_a_row_cannot_be_read(tmp_path):
    site, whole = Folders(tmp_path, {"on_exit": "deactivate"}, KEPT), price_list(*range(10, 20))
    site.run(whole)
    put(site.inbox / "prices.csv", whole.replace("A12,", "x,A12,"))
    site.route.reconcile(repair=True)
    assert deleted(site) == []
    site.run(whole.replace("A12,Item 12,1.50\n", ""))
    site.route.reconcile(repair=True)
    assert deleted(site) == ["A12"]


def test_the_marker_of_an_earlier_upload_says_nothing_of_this_one(tmp_path, monkeypatch):
    quiet = {"in": {"type": "files", "url": "in", "quiet": 0.2}}
    site = Folders(tmp_path, {"options": {"marker": ".ok"}}, connections=quiet)
    file, entries, looks = site.inbox / "prices.csv", LocalFolder.entries, []
    put(site.inbox / "prices.ok", "")
    file.write_text(price_list(1, price="12").rstrip())
    os.utime(file, (2**32,) * 2)  # so that it is new, however long the run takes to start

    async def going_on(*arguments):
        if len(looks) == 1:
            file.write_text(price_list(1, price="1250"))
        looks.append(arguments)
        return await entries(*arguments)

    monkeypatch.setattr(LocalFolder, "entries", going_on)
    site.run()
    assert site.written() == {}
    site.run()
    assert site.written()["A1"]["price"] == 1250


def test_a_marker_counts_in_any_letter_case(tmp_path):
    site = Folders(tmp_path, {"endpoint": "*.csv", "options": {"archive": "done", "marker": ".ok"}})
    put(site.inbox / "A.CSV", price_list(1))
    put(site.inbox / "A.OK", "")
    site.run()
    assert (list(site.written()), names(site.inbox)) == (["A1"], [])


def test_files_of_one_tick_of_the_clock_do_not_replace_each_other(tmp_path, monkeypatch):
    class Coarse(file_names.datetime):
        @classmethod
        def now(cls, zone):
            return cls(2026, 3, 4, tzinfo=zone)

    monkeypatch.setattr(file_names, "datetime", Coarse)
    site = Folders(tmp_path, None, {"path": "p-*.csv", "idempotent": True})
    for number in (1, 2):
        site.run(price_list(number))
    assert [file.read_text().splitlines()[1][:2] for file in sorted(site.out.iterdir())] == ["A1", "A2"]


@pytest.fixture
def cut_off(sftp, monkeypatch):
    """Makes a run whose connection is cut at one of its renames, on a server that cannot replace a file."""
    rename, cuts = asyncssh.SFTPClient.rename, []

    async def unsupported(*_):
        raise asyncssh.SFTPOpUnsupported("no")

    async def counted(*arguments):
        if cuts and (moment := cuts.pop()):
            setattr(sftp, moment, True)
        await rename(*arguments)

    def run(site, content, moment, renames):
        cuts.extend([moment, *[None] * renames])
        site.run(content)
        assert not cuts

    monkeypatch.setattr(asyncssh.SFTPClient, "posix_rename", unsupported)
    monkeypatch.setattr(asyncssh.SFTPClient, "rename", counted)
    return run


@pytest.mark.parametrize(
    ("moment", "renames"), [("before_rename", 0), ("before_rename", 1), ("after_rename", 1)]
)
def test_a_kept_list_outlives_a_cut_on_a_server_that_cannot_replace(tmp_path, sftp, cut_off, moment, renames):
    site = Folders(tmp_path, None, {"path": "p.csv", "idempotent": True}, {"out": sftp.connection()})
    site.run(price_list(1, 2))
    cut_off(site, price_list(1, 2, 3), moment, renames)
    site.run()
    rows = (sftp.folder / "p.csv").read_text().splitlines()[1:]
    assert ([row[:2] for row in rows], os.listdir(sftp.folder)) == (["A1", "A2", "A3"], ["p.csv"])  # noqa: PTH208


def test_a_file_that_a_cut_has_left_aside_was_not_collected(tmp_path, sftp, cut_off):
    site, file = Folders(tmp_path, connections={"out": sftp.connection(settle=0)}), sftp.folder / "A1.json"
    site.run(price_list(1))
    cut_off(site, price_list(1, price="2"), "before_rename", 1)
    assert not file.exists()
    site.run()
    assert (list(sftp.folder.iterdir()), site.cases()) == ([file], {})
    assert json_codec.decode(file.read_bytes())["price"] == 2

    # These two cuts leave an old version behind, which says nothing of the file that the partner takes.
    cut_off(site, price_list(1, price="3"), "after_rename", 1)
    cut_off(site, None, "before_rename", 0)
    file.unlink()
    site.run()
    assert (file.exists(), "has been collected" in site.cases()["A1"]) == (False, True)


def test_a_list_that_is_gone_is_not_made_anew_from_an_old_version(tmp_path, sftp, cut_off):
    site = Folders(tmp_path, None, {"path": "p.csv", "idempotent": True}, {"out": sftp.connection(settle=0)})
    site.run(price_list(1))
    cut_off(site, price_list(1, 2), "after_rename", 1)
    (sftp.folder / "p.csv").unlink()
    assert ("p.csv is gone" in (site.run().reason or ""), (sftp.folder / "p.csv").exists()) == (True, False)


def test_what_went_into_the_folders_of_test_is_not_restored_as_sent_in_live(tmp_path):
    site = Folders(tmp_path, environment="Test")
    site.run(price_list(1))
    site.workspace.add_environment("live")
    with pytest.raises(ConfigError, match="belongs there"):
        load(tmp_path, "live").restore(site.workspace.backup().path)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.csv", "Article;Price\nA;1.250\nB;2,5\n"),
        ("p.xml", "<All><One><Article>A</Article><Lines><Price>1250</Price></Lines></One></All>"),
    ],
)
def test_a_file_is_typed_by_the_routes_that_it_is_dispatched_to(tmp_path, name, content):
    site = Folders(tmp_path)
    lines = {"list": "lines", "from": "Lines[*]", "mappings": [ROWS[2]]}
    fed = route(None, {"mappings": [ROWS[0], lines], "idempotent": True})
    fed["source"] = {"connection": "in", "origin": "dispatch", "key": "Article"}
    source = route({"endpoint": name, "options": {"lines": "Lines"} if ";" in content else {}})["source"]
    put(tmp_path / "routes/prices.yaml", json_codec.pretty(fed))
    sorting = {"source": source, "dispatch": {"rules": [{"to": "prices"}]}}
    put(tmp_path / "routes/sort.yaml", json_codec.pretty(sorting))
    site.workspace.activate()
    put(site.inbox / name, content)
    site.workspace.route("sort").run()
    assert site.written()["A"]["lines"] == [{"price": 1250}]
    put(site.inbox / name, "\n" + content)  # which moves each row, and changes none
    assert site.workspace.route("sort").run().status == "skipped"


@pytest.mark.parametrize("way_on", ["force", "repair"])
def test_a_kept_list_that_is_gone_is_not_written_with_the_changed_rows_alone(tmp_path, way_on):
    site = Folders(tmp_path, None, {"path": "p.csv", "idempotent": True})
    site.run(price_list(1, 2))
    (file := site.out / "p.csv").unlink()
    for content in (None, price_list(1, 2, 3)):
        assert "p.csv is gone" in site.run(content).reason
    assert not file.exists()
    site.run(force=True) if way_on == "force" else site.route.reconcile(repair=True)
    assert sorted(row[:2] for row in file.read_text().splitlines()[1:]) == ["A1", "A2", "A3"]
    assert site.run().status == "skipped"


def test_a_lost_list_that_another_route_has_written_anew_still_lacks_its_rows(tmp_path):
    step = {"path": "p.csv", "idempotent": True}
    site, file = Folders(tmp_path, None, step), tmp_path / "out/p.csv"
    put(tmp_path / "routes/more.yaml", json_codec.pretty(route({"endpoint": "more.csv"}, step)))
    put(site.inbox / "more.csv", price_list(8, 9))
    site.workspace.activate()
    more = site.workspace.route("more")
    site.run(price_list(1))
    more.run()
    file.unlink()
    site.run(force=True)
    assert (more.run().status, "A8" in file.read_text()) == ("failed", False)
    more.run(force=True)
    assert all(key in file.read_text() for key in ("A1", "A8", "A9"))
    assert (site.run().status, more.run().status) == ("skipped", "skipped")


def test_a_row_of_a_workbook_is_replaced_although_its_key_has_lost_a_zero(tmp_path):
    rows = [ROWS[0] | {"transform": ["to_decimal"]}, ROWS[1]]
    site = Folders(tmp_path, None, {"path": "p.xlsx", "idempotent": True, "mappings": rows})
    for name in ("old", "new"):
        site.run(f"Article,Name\n1.10,{name}\n100.0,{name}\n")
    assert list(load_workbook(site.out / "p.xlsx").active.values)[1:] == [(1.1, "new"), (100, "new")]


def test_a_partner_may_collect_a_list_that_is_not_read_back(tmp_path):
    site = Folders(tmp_path, None, {"path": "p.csv", "idempotent": True, "read_back": False})
    site.run(price_list(1, 2))
    (site.out / "p.csv").unlink()
    site.run(price_list(1, 2, 3))
    assert [row[:2] for row in (site.out / "p.csv").read_text().splitlines()[1:]] == ["A3"]


def test_a_row_whose_key_was_emptied_is_not_deactivated(tmp_path):
    site, whole = Folders(tmp_path, {"on_exit": "deactivate"}, KEPT), price_list(*range(10, 20))
    site.run(whole)
    site.run(whole.replace("A12,", ","), cleanup=True)
    site.route.reconcile(repair=True)
    assert not deleted(site)


@pytest.mark.parametrize("extension", ["csv", "xlsx", "xml", "json"])
def test_a_change_replaces_only_the_records_own_file(tmp_path, extension):
    step, rows = {"path": "{{Name}}." + extension}, "Article,Name,Price\nA1,x,{}\n"
    site, file = Folders(tmp_path, step=step), tmp_path / f"out/x.{extension}"
    site.run(rows.format(1))
    step["mappings"] = [*ROWS, {"to": "unit", "value": "piece"}]
    put(tmp_path / "routes/prices.yaml", json_codec.pretty(route(step=step)))
    site.workspace.activate()
    assert counts(site.run(rows.format(2))) == {"succeeded": 1}
    file.unlink()
    site.run(rows.format(2) + "A2,x,9\n")
    of_the_second = file.read_bytes()
    site.run(rows.format(3) + "A2,x,9\n")
    assert file.read_bytes() == of_the_second
    assert "no longer the file" in site.cases()["A1"]


@pytest.mark.parametrize(("extension", "key"), [("csv", Decimal("1.5")), ("xml", " a ")])
def test_a_kept_list_knows_a_key_as_it_was_written(tmp_path, extension, key):
    rows = [{"to": "code", "from": "Code", "key": True}, ROWS[1]]
    step = {"path": f"p.{extension}", "idempotent": True, "options": {"decimal": ","}, "mappings": rows}
    site = Folders(tmp_path, {"endpoint": "p.json"}, step)
    for name in ("earlier", "later"):
        put(site.inbox / "p.json", json_codec.encode([{"Article": "A", "Code": key, "Name": name}]))
        site.run()
    text = (site.out / f"p.{extension}").read_text()
    assert "later" in text and "earlier" not in text


@pytest.mark.parametrize(
    "url",
    ["ftp://127.0.0.1/x", "127.0.0.1:1/x", "sftp://me:hunter2@127.0.0.1:1/x", "D:\\x", "\\\\server\\x"],
)
def test_a_servers_address_from_a_variable_makes_no_folder_and_shows_no_login(tmp_path, monkeypatch, url):
    monkeypatch.setenv("PARTNER", "out")
    out = {"type": "files", "url": "${PARTNER}", "username": "me", "password": "${PARTNER}", "retries": 0}
    site = Folders(tmp_path, connections={"out": out})
    monkeypatch.setenv("PARTNER", url)
    with pytest.raises(ConfigError, match=r"connections\.out\.url") as refused:
        site.run(price_list(1))
    assert not list(tmp_path.rglob("A1.json"))
    monkeypatch.setenv("PARTNER", "out")
    site.run()
    monkeypatch.setenv("PARTNER", url)
    with pytest.raises(ConfigError, match="its target was out") as asked:
        site.workspace.activate()
    assert "hunter2" not in f"{refused.value} {asked.value}"


def test_a_kept_list_never_mixes_two_ways_of_writing(tmp_path):
    step = {"path": "p.csv", "idempotent": True, "options": {"separator": ";"}}
    site = Folders(tmp_path, step=step)
    site.run(price_list(1, price="1.250"))
    step["options"]["decimal"] = ","
    put(tmp_path / "routes/prices.yaml", json_codec.pretty(route(step=step)))
    site.workspace.activate()
    site.run(price_list(1, 2, price="1.250"))
    assert (site.out / "p.csv").read_text().splitlines()[1:] == ["A1;Item 1;1,250", "A2;Item 2;1,250"]


def test_a_kept_list_that_is_gone_is_not_rebuilt_from_the_files_that_happen_to_wait(tmp_path):
    site = Folders(tmp_path, {"options": {"archive": "done"}}, {"path": "p.csv", "idempotent": True})
    site.run(price_list(1))
    (site.out / "p.csv").unlink()
    assert "reconcile --repair" in site.run(price_list(2), force=True).reason
    assert not (site.out / "p.csv").exists()
    site.route.reconcile(repair=True)
    site.run()
    assert sorted((site.out / "p.csv").read_text().splitlines()[:0:-1]) == [
        "A1,Item 1,1.50",
        "A2,Item 2,1.50",
    ]
