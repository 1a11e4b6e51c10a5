import duckdb
import pytest

from tests.site import counts
from waybill.state import database
from waybill.state.database import Packed
from waybill.state.route_state import RouteState


def route_file(site):
    return site.folder / ".waybill/routes/items.duckdb"


def add_migration(monkeypatch, script):
    shipped = database.migrations
    monkeypatch.setattr(database, "migrations", lambda kind: shipped(kind) + [script] * (kind == "route"))


def test_a_migration_runs_once_and_keeps_the_state(site, monkeypatch):
    site.run()
    add_migration(monkeypatch, "CREATE TABLE notes (text VARCHAR)")
    assert counts(site.run()) == counts(site.run()) == {"skipped": 40}


def test_a_failed_migration_leaves_the_file_as_it_was(site, monkeypatch):
    site.run()
    add_migration(monkeypatch, "DELETE FROM transmissions; SELECT * FROM no_such_table")
    with pytest.raises(duckdb.CatalogException):
        site.run()
    monkeypatch.undo()
    assert counts(site.run()) == {"skipped": 40}


def test_a_file_from_a_newer_release_is_refused(site):
    site.run()
    with duckdb.connect(route_file(site)) as newer:
        newer.execute("INSERT INTO migrations VALUES (99, 0)")
    result = site.command("run", "items")
    assert (result.exit_code, "format version 99" in result.stderr) == (2, True)


def test_a_damaged_file_is_named_and_nothing_is_sent(site):
    site.run()
    route_file(site).write_bytes(b"not a database" * 1000)
    site.shop.requests.clear()
    result = site.command("run", "items")
    assert (result.exit_code, "items.duckdb cannot be used" in result.stderr) == (1, True)
    assert site.shop.requests == []


def test_nothing_is_sent_that_could_not_be_stored_first(site, monkeypatch):
    def full_disk(self, changes):
        raise OSError("No space left on device")

    monkeypatch.setattr(RouteState, "commit", full_disk)
    with pytest.raises(OSError, match="No space"):
        site.run()
    assert site.shop.writes == []
    monkeypatch.undo()
    assert counts(site.run()) == {"succeeded": 40}


def test_duckdb_downloads_no_extensions(tmp_path):
    opened = database.DuckDB(tmp_path).open(None, "route")
    assert opened.value("SELECT current_setting('autoinstall_known_extensions')") is False


@pytest.mark.parametrize("count", [0, 1, 4, 5])
def test_a_delete_takes_whole_keys_only_be_they_few_or_many(tmp_path, count):
    opened = database.DuckDB(tmp_path).open(None, "route")
    rows = {(f"part {part}", f"value {value}") for part in range(6) for value in range(6)}
    keys = [(f"part {number}", f"value {number}") for number in range(count)]
    opened.append("binding", list(rows))
    opened.delete("binding", ["part", "value"], Packed(keys))
    assert set(opened.run("SELECT * FROM binding")) == rows - set(keys)


def test_rows_come_back_as_they_went_in(tmp_path):
    opened = database.DuckDB(tmp_path).open(tmp_path / "route.duckdb", "route")
    texts = ["", "Größe 🔧", "a\0b", "x" * 100_000]
    rows = [(2**62 + n, n or 0.5, n or None, text, None, None) for n, text in enumerate(texts)][::-1]
    opened.append("answers", rows)
    opened.append("answers", [(*row[:3], row[3].encode(), None, None) for row in rows])
    opened.run("CHECKPOINT")
    assert opened.run("SELECT * FROM answers") == rows * 2


def test_rows_can_be_stored_after_the_first_ones_were_rolled_back(tmp_path):
    opened = database.DuckDB(tmp_path).open(tmp_path / "route.duckdb", "route")
    opened.close()
    opened = database.DuckDB(tmp_path).open(tmp_path / "route.duckdb", "route")
    with pytest.raises(duckdb.ConstraintException), opened.transaction():
        opened.append("binding", [("lost", "row")])
        opened.append("binding", [("no value", None)])
    opened.append("binding", [("kept", "row")])
    assert opened.run("SELECT * FROM binding") == [("kept", "row")]


@pytest.mark.parametrize(
    ("step", "digest"),
    [
        ({}, "d34c0b5788356238f0d9c10b91bfccff"),
        (
            {
                "path": "articles/{{ItemCode}}",
                "method": "PUT",
                "headers": {"X-Event": "{{EventType}}", "X-Fixed": "1"},
            },
            "8513cf5348618253511713ef082dc6d2",
        ),
    ],
)
def test_a_record_has_the_hash_that_earlier_releases_stored(site, step, digest):
    site.rest_route([{"ItemCode": "P1", "ItemName": "Größe"}], step=step)
    site.run()
    with duckdb.connect(route_file(site), read_only=True) as stored:
        assert stored.execute("SELECT hash FROM transmissions").fetchall() == [(digest,)]


@pytest.mark.parametrize("way", ["append", "statement", "rollback"])
def test_a_table_that_was_seen_empty_is_read_again_once_it_has_rows(tmp_path, way):
    opened = database.DuckDB(tmp_path).open(None, "route")

    def found():
        return opened.select("binding", ["part"], Packed([("key",)]))

    if way == "rollback":
        opened.append("binding", [("key", "ItemCode")])
        with pytest.raises(ZeroDivisionError), opened.transaction():
            opened.run("DELETE FROM binding")
            _ = 1 / len(found())
    else:
        assert found() == []
    if way == "append":
        opened.append("binding", [("key", "ItemCode")])
    elif way == "statement":
        opened.run("INSERT INTO binding VALUES ('key', 'ItemCode')")
    assert found() == [("key", "ItemCode")]
