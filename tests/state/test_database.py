import subprocess
import sys

import pytest

from waybill.state.database import DuckDB, Packed


@pytest.fixture
def db(tmp_path):
    instance = DuckDB(tmp_path / "scratch")
    database = instance.open(tmp_path / "state.duckdb", "project")
    database.run("CREATE TABLE notes (text VARCHAR)")
    yield database
    database.close()
    instance.close()


def noted(db, text="a"):
    return db.select("notes", ["text"], Packed([(text,)]))


@pytest.mark.parametrize("sql", ["select ';'", "WITH one AS (SELECT ';') FROM one", "-- why\nSELECT ';'"])
def test_a_query_gives_its_rows_however_it_is_written(db, sql):
    assert db.run(sql) == [(";",)]


@pytest.mark.parametrize(
    "sql", ["INSERT INTO NOTES VALUES ('a')", "SELECT 1; INSERT INTO notes VALUES ('a')"]
)
def test_a_table_that_was_empty_shows_what_any_statement_adds(db, sql):
    assert (noted(db), db.remembered("FROM notes")) == ([], [])
    db.run(sql)
    assert noted(db) == db.remembered("FROM notes") == [("a",)]


@pytest.mark.parametrize(
    ("kind", "usual", "other"),
    [
        ("VARCHAR", "a", "b"),
        ("VARCHAR", "", None),
        ("VARCHAR", None, "b"),
        ("BIGINT", 2**40, None),
        ("BIGINT", None, 0),
        ("DOUBLE", 1.5, 2.5),
        ("BOOLEAN", False, True),
    ],
)
def test_a_long_column_is_stored_as_it_is_whether_or_not_it_holds_one_value(db, kind, usual, other):
    db.run(f"CREATE TABLE pairs (same {kind}, mixed {kind})")
    rows = [(usual, other if number == 300 else usual) for number in range(600)]
    db.append("pairs", rows)
    assert db.run("FROM pairs") == rows


def test_an_inner_transaction_is_committed_or_rolled_back_with_the_outer(db):
    with pytest.raises(ZeroDivisionError), db.transaction():
        with db.transaction():
            db.append("notes", [("a",)])
        raise ZeroDivisionError
    with db.transaction(), db.transaction():
        db.append("notes", [("b",)])
    assert db.run("FROM notes") == [("b",)]


FULL_DISK = """
import resource, sys
from pathlib import Path
from waybill.config.errors import RunAborted
from waybill.state.database import DuckDB

db = DuckDB(Path("scratch")).open(Path("state.duckdb"), "project")
db.run("CREATE TABLE notes (text VARCHAR)")
for limit, text in [(1, "lost"), (-1, "kept")]:
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, -1))
    try:
        with db.transaction():
            db.append("notes", [(text,)])
    except RunAborted:
        print("refused")
print(db.run("FROM notes"))
"""

FAILED_CHECKPOINT = """
import os, resource
from pathlib import Path
from waybill.config.errors import RunAborted
from waybill.state.database import DuckDB

db = DuckDB(Path("scratch")).open(Path("state.duckdb"), "project")
db.run("CREATE TABLE notes (text VARCHAR); CREATE TEMPORARY TABLE seen AS SELECT 'seen'")
db.append("notes", [(os.urandom(50_000).hex(),) for _ in range(20)])
resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, -1))
try:
    db.run("CHECKPOINT")
except RunAborted:
    db.try_writing()
    print(db.value("SELECT count(*) FROM notes"), bool(db.write_failure))
resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
db.append("notes", [("more",)])
db.try_writing()
print(db.value("SELECT count(*) FROM notes"), bool(db.write_failure), db.value("FROM seen"))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_after_a_failed_checkpoint_the_file_is_read_at_once_and_written_when_there_is_room(tmp_path):
    script = [sys.executable, "-c", FAILED_CHECKPOINT]
    result = subprocess.run(script, cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout.split() == ["20", "True", "21", "False", "seen"], result.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_commit_that_meets_a_full_disk_stores_nothing_and_the_next_one_works(tmp_path):
    result = subprocess.run([sys.executable, "-c", FULL_DISK], cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout.split() == ["refused", "[('kept',)]"], result.stderr
