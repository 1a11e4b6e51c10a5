"""Scheduled backups are checked, and only old ones that the schedule made are removed."""

import shutil
import zipfile
from types import SimpleNamespace

from tests.operating.watching import check, damage, later, watch
from waybill.operations.scheduled_backups import back_up_if_due
from waybill.state.store import Store


def backups(site, *hours, folder=".waybill/backups"):
    with site.workspace.access.held("backups") as engine:
        for hour in hours:
            with later(hour):
                back_up_if_due(engine)
    return sorted((site.folder / folder).glob("*"))


def test_by_default_one_a_day(site):
    site.workspace.activate()
    assert [len(backups(site, hours)) for hours in (0, 1.1, 20, 25.2)] == [0, 1, 1, 2]
    site.settings(backups={"every_hours": None})
    site.workspace.activate()
    assert len(backups(site, 100)) == 2


def test_only_its_own_old_files_go_and_three_stay_whatever_their_age(site):
    site.settings(backups={"folder": "safe", "keep_days": 2})
    site.write("safe/waybill-20200101-000000-000.zip", "somebody else's")
    site.workspace.activate()
    site.workspace.backup(site.folder / "safe")
    *others, replaced, expired, third = backups(site, 2, 27, 52, folder="safe")
    replaced.write_text("another file under its name")
    left = backups(site, 1000, 1025, folder="safe")
    assert (left[:4], len(left), expired.exists()) == ([*others, replaced, third], 6, False)


def test_a_folder_that_is_away_is_an_alert_until_a_backup_works(site):
    site.settings(backups={"folder": "share"})
    site.workspace.activate()
    assert backups(site, 2, folder="share") == []
    assert "share does not exist" in watch(site)["backup_failed"]
    (site.folder / "share").mkdir()
    assert len(backups(site, 3.1, folder="share")) == 1
    assert (list(watch(site)), backups(site)) == (["backup_failed over"], [])


def test_it_leaves_the_last_room_to_the_runs(site, monkeypatch):
    site.workspace.activate()
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=50_000_000))
    assert (backups(site, 2), "50 MB are free" in watch(site)["backup_failed"]) == ([], True)


def test_a_copy_that_cannot_be_opened_is_not_kept(site, monkeypatch):
    def copy_badly(store, folder):
        result = copy_into(store, folder)
        (folder / "routes/items.duckdb").write_bytes(b"no database" * 1000)
        return result

    site.run()
    copy_into = Store.copy_into
    monkeypatch.setattr(Store, "copy_into", copy_badly)
    assert (backups(site, 2), check(site)) == ([], [("backup_failed", "")])


def test_the_last_copy_of_a_damaged_route_stays_and_the_others_are_still_saved(site):
    site.settings(backups={"keep_days": 1})
    site.route("bad", step={"path": "bad/{{key}}"})
    site.run("bad")
    site.run()
    (whole,) = backups(site, 2)
    damage(site, "routes/bad.duckdb")
    first, newest = backups(site, 1000, 1002)
    assert (first, check(site)) == (whole, [("route_damaged", "bad"), ("backup_failed", "")])
    with zipfile.ZipFile(newest) as archive:
        assert (newest.stem.endswith("incomplete"), "routes/bad.duckdb" in archive.namelist()) == (
            True,
            False,
        )
    site.workspace.restore(newest, force=True)
    report = site.workspace.status()
    assert [one.subject for one in report.incidents if one.kind == "paused_automatically"] == ["bad", "items"]
    routes = {one.route: one for one in report.routes}
    assert (routes["items"].transmitted, bool(routes["bad"].restored_from)) == (40, True)
