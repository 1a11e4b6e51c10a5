import subprocess
import sys
import sysconfig

from tests.site import REPOSITORY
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
