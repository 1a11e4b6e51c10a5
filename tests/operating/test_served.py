"""The operating commands beside a running service."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.operating.generated import DAY, store_run
from tests.service.serving import serving
from tests.site import counts, wait_until
from waybill import ConfigError


def test_status_backup_rollback_and_retention_during_a_run(large_site, tmp_path):
    site, file = large_site, tmp_path / "state.zip"
    site.route("old")
    site.workspace.activate()
    with site.workspace.access.held("history") as engine:
        for days in (200, 1):
            store_run(engine.store.route("old"), ["K"], time.time() - days * DAY)
    site.shop.delay = 0.2
    with serving(site) as service, ThreadPoolExecutor() as threads:
        wait_until(lambda: len(site.workspace.history("old")) == 1)
        run = threads.submit(site.workspace.route("items").run)
        wait_until(lambda: site.workspace.status("items").routes[0].transmitted)
        (running,) = site.workspace.status("items").routes[0].running
        assert (running.elapsed_seconds > 0, running.progress.found > 0) == (True, True)
        assert "Running: full run, for" in site.command("status", "items").output
        site.workspace.backup(file)
        site.shop.delay = 0
        assert counts(run.result()) == {"succeeded": 1500}

        site.route("other")
        assert [change.file for change in site.workspace.diff().files] == ["routes/other.yaml"]
        site.workspace.activate()
        assert (site.workspace.rollback().snapshot, len(site.workspace.snapshots())) == (1, 2)
        with pytest.raises(ConfigError, match="stop the service"):
            site.workspace.restore(file, force=True)
        assert service.post("/api/backup", service.token, json={"to": str(tmp_path)}).status_code == 400
        assert service.post("/api/restore", service.token).status_code == 404

    shutil.rmtree(site.folder / ".waybill")
    site.workspace.restore(file)
    (status,) = site.workspace.status("items").routes
    assert (0 < status.transmitted < 1500, status.recent_runs[0].status) == (True, "failed")
    assert counts(site.run()) == {"succeeded": 1500}
