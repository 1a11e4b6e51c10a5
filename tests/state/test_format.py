import duckdb
import pytest

from tests.site import counts
from waybill.state import database
from waybill.state.ledger import Ledger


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

    monkeypatch.setattr(Ledger, "commit", full_disk)
    with pytest.raises(OSError, match="No space"):
        site.run()
    assert site.shop.writes == []
    monkeypatch.undo()
    assert counts(site.run()) == {"succeeded": 40}


def test_duckdb_downloads_no_extensions(tmp_path):
    opened = database.Engine(tmp_path).open(None, "route")
    assert opened.value("SELECT current_setting('autoinstall_known_extensions')") is False


@pytest.mark.parametrize("count", [0, 1, 4, 5])
def test_a_delete_takes_whole_keys_only_be_they_few_or_many(tmp_path, count):
    opened = database.Engine(tmp_path).open(None, "route")
    rows = {(f"part {part}", f"value {value}") for part in range(6) for value in range(6)}
    keys = [(f"part {number}", f"value {number}") for number in range(count)]
    opened.append("binding", list(rows))
    opened.delete("binding", ["part", "value"], keys)
    assert set(opened.run("SELECT * FROM binding")) == rows - set(keys)
