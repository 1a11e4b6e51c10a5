import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

from tests.site import REPOSITORY
from waybill.cli.demo import next_steps
from waybill.cli.getting_started import sandbox
from waybill.sandbox import Sandbox
from waybill.starter.copying import template_files


def test_the_demo_runs_from_a_wheel_beside_a_users_own_modules(tmp_path):
    source, installed, folder = tmp_path / "source", tmp_path / "installed", tmp_path / "mine"
    listed = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listed, cwd=REPOSITORY, text=True).split("\0"):
        if (REPOSITORY / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            (source / name).write_bytes((REPOSITORY / name).read_bytes())
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", installed, source], check=True)
    for template in ("shopware", "rest"):
        starter = f"waybill/starter/{template}"
        assert template_files(installed / starter) == template_files(REPOSITORY / starter)
    for assets in ("waybill/console/templates", "waybill/console/static"):
        assert template_files(installed / assets) == template_files(REPOSITORY / assets)
    folder.mkdir()
    for name in ("tasks.py", "config.py"):
        (folder / name).write_text("raise SystemExit('imported by mistake')")

    # -S leaves out the editable install, which would fill any gap in the wheel.
    result = subprocess.run(
        [sys.executable, "-S", "-m", "waybill", "demo"],
        cwd=folder,
        env={"PYTHONPATH": f"{installed}:{sysconfig.get_path('purelib')}", "HOME": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert "The shop received 1,200 writes." in result.stdout
    assert "The shop received 0 writes." in result.stdout
    assert "The shop received 3 writes: A00102, A00103, A00104" in result.stdout
    assert "incremental run 3 succeeded" in result.stdout
    assert "The shop received 2 writes: A00105, A00106" in result.stdout
    assert "The ERP holds order WEB-1001 1 time." in result.stdout
    assert "The ERP holds order WEB-1002 1 time." in result.stdout
    assert "What to try next" in result.stdout


def test_the_suggested_sandbox_needs_no_path_and_leaves_the_starters_ports_free(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with Sandbox(items=0) as box:
        (line,) = (step for step in next_steps(tmp_path, box, "A1", serve=False) if "--erp-port" in step)
        erp, shop = box.erp.url("v2"), box.shop.url
    program, _, *arguments = shlex.split(line)
    ports = sandbox.make_context("sandbox", arguments).params
    assert Path(program) == Path(sys.executable).with_name("waybill")
    assert f":{ports['erp_port']}/" in erp
    assert f":{ports['shop_port']}/" in shop
    assert ports["shopware_port"] == 0
