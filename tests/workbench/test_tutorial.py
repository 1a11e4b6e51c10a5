"""Follows the tutorial: saves its files, makes its edits, types its commands and compares what they print."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from click.testing import CliRunner

from tests.site import REPOSITORY
from waybill.cli import cli

_PARTS = re.compile(
    r"(?P<verb>[Ss]ave this as|Add this to the end of)\s+`(?P<file>[^`]+)`.*?```\w+\n(?P<text>.*?)```"
    r"|In\s+`(?P<edited>[^`]+)`, replace `(?P<old>[^`]+)` with "
    r"(?:`(?P<new>[^`]+)`|this.*?```text\n(?P<line>.*?)\n```)"
    r"|```console\n(?P<session>.*?)```",
    re.DOTALL,
)


@pytest.fixture
def addresses():
    """Those of `waybill sandbox`, on free ports."""
    ports = [f"--{name}-port=0" for name in ("erp", "shop", "shopware")]
    with subprocess.Popen(
        [sys.executable, "-m", "waybill", "sandbox", *ports], stdout=subprocess.PIPE
    ) as process:
        try:
            yield [re.search(r"http://[\d.:]+", process.stdout.readline().decode())[0] for _ in range(2)]
        finally:
            process.terminate()


def type_in(command, shown):
    result = CliRunner().invoke(cli, shlex.split(command)[1:], catch_exceptions=False)
    pattern = ".*".join(
        r"\s+".join(map(re.escape, part.split())) for line in shown.splitlines() for part in line.split("...")
    )
    assert re.search(pattern, result.stdout, re.DOTALL), f"{command}\n{result.output}"
    assert result.exit_code == (2 if "error:" in shown else 1 if " failed in " in shown else 0), result.output


def test_the_tutorial_works_as_it_is_written(addresses, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, (erp, shop), typed = (REPOSITORY / "docs/tutorial.md").read_text("utf-8"), addresses, 0
    for part in _PARTS.finditer(page):
        if part["file"]:
            Path(part["file"]).parent.mkdir(exist_ok=True)
            with Path(part["file"]).open("a" if part["verb"].startswith("Add") else "x") as file:
                file.write(part["text"])
        elif part["edited"]:
            text = Path(part["edited"]).read_text()
            assert text.count(part["old"]) == 1
            Path(part["edited"]).write_text(text.replace(part["old"], part["new"] or part["line"]))
        for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", part["session"] or "", re.MULTILINE):
            typed += 1
            if command.startswith("cd "):
                monkeypatch.chdir(command[3:])
                text = Path(".env").read_text().replace("http://127.0.0.1:50000", erp)
                Path(".env").write_text(text.replace("http://127.0.0.1:50001", shop))
            else:
                type_in(command, shown)
    assert typed == page.count("\n$ ")

    with httpx.Client(trust_env=False, headers={"Authorization": "Bearer practice-token"}) as client:
        invoices = client.get(f"{shop}/api/invoices").json()["items"]
        login = {"CompanyDB": "SBODEMO", "UserName": "manager", "Password": "practice-password"}
        client.post(f"{erp}/b1s/v2/Login", json=login)
        (order,) = client.get(f"{erp}/b1s/v2/Orders?$filter=NumAtCard eq 'R2001'").json()["value"]
        partners = client.get(f"{erp}/b1s/v2/BusinessPartners?$filter=EmailAddress eq 'buyer@example.com'")
    assert (len(invoices), {one["status"] for one in invoices}) == (27, {"due", "paid"})
    assert order["DocumentLines"][0]["ItemCode"] == "A00001"
    assert len(partners.json()["value"]) == 1
