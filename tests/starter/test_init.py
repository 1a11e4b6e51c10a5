import pytest

import waybill
from tests.starter.project import init


@pytest.mark.parametrize("template", ["shopware", "rest"])
def test_a_new_project_has_no_finding_and_its_saved_tests_pass(tmp_path, template):
    assert init(tmp_path, "--template", template).exit_code == 0
    workspace = waybill.load(tmp_path)
    assert workspace.validate() == []
    results = workspace.test()
    assert results
    assert [result for result in results if not result.passed] == []
    assert {".env", ".waybill/"} <= set((tmp_path / ".gitignore").read_text().split())
    assert (tmp_path / ".env").stat().st_mode & 0o077 == 0
    for path in [tmp_path / "waybill.yaml", *tmp_path.glob("routes/*"), *tmp_path.glob("tests/*")]:
        assert (path.parent / path.read_text().splitlines()[0].partition("$schema=")[2]).is_file()


def test_each_project_has_a_webhook_secret_of_its_own(tmp_path):
    for name in ("one", "two"):
        init(tmp_path / name)
    assert (tmp_path / "one/.env").read_text() != (tmp_path / "two/.env").read_text()


def test_nothing_is_overwritten_or_half_written(tmp_path):
    (tmp_path / ".gitignore").write_text("mine")
    result = init(tmp_path)
    assert (result.exit_code, ".gitignore exists" in result.stderr) == (2, True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {".gitignore": "mine"}


def test_a_file_is_no_folder(tmp_path):
    (tmp_path / "file").touch()
    result = init(tmp_path / "file")
    assert (result.exit_code, "cannot write to" in result.stderr) == (2, True)
