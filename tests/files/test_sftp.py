"""Logins, the host's key, and connections that are lost."""

import pytest

from tests.files.project import Folders, price_list, put
from tests.files.sftp_server import PASSWORD
from tests.site import counts


def problems(site):
    return [problem for check in site.workspace.check("out") for problem in check.problems]


def test_no_password_goes_to_a_host_whose_key_is_not_trusted(tmp_path, sftp):
    site = Folders(
        tmp_path, connections={"out": sftp.connection(fingerprint=sftp.user_key.get_fingerprint())}
    )
    shown = sftp.host_keys[0].get_fingerprint()
    assert shown in site.run(price_list(1)).reason and shown in problems(site)[0].message
    assert (sftp.logins, list(sftp.folder.iterdir())) == ([], [])


def test_a_key_from_the_environment_and_either_way_to_trust_a_host(tmp_path, sftp, monkeypatch):
    monkeypatch.setenv("SFTP_KEY", key := sftp.user_key.export_private_key("pkcs8-pem", "phrase").decode())
    monkeypatch.setenv("PHRASE", "phrase")
    put(tmp_path / "id", key)
    put(tmp_path / "hosts", f"[127.0.0.1]:{sftp.port} {sftp.host_keys[0].export_public_key().decode()}")
    login = {"password": None, "passphrase": "${PHRASE}"}
    connections = {
        "in": sftp.connection(private_key="id", fingerprint=[], known_hosts="hosts", **login),
        "out": sftp.connection(
            private_key="${SFTP_KEY}", fingerprint=sftp.host_keys[1].get_fingerprint(), **login
        ),
    }
    site = Folders(tmp_path, {"endpoint": "in/*.csv", "options": {"archive": "done"}}, None, connections)
    put(sftp.folder / "in/größe.csv", price_list(1, 2))
    assert counts(site.run()) == {"succeeded": 2} and sftp.logins == []
    held = sorted(file.name.rpartition("_")[2] for file in sftp.folder.rglob("*.*"))
    assert held == ["A1.json", "A2.json", "größe.csv"] and not list((sftp.folder / "in").iterdir())


def test_a_refused_password_is_tried_once(tmp_path, sftp):
    site = Folders(tmp_path, connections={"out": sftp.connection(password=PASSWORD + "!")})
    assert "refused the login" in site.run(price_list(*range(9))).reason
    assert "is blocked" in site.run().reason and len(sftp.logins) == 1


@pytest.mark.parametrize("path", ["{{key}}.csv", "all-*.csv"])
@pytest.mark.parametrize("moment", ["before_rename", "after_rename"])
def test_a_lost_answer_is_settled_though_the_partner_has_collected_the_file(tmp_path, sftp, moment, path):
    site, collected = Folders(tmp_path, None, {"path": path}, {"out": sftp.connection(concurrency=1)}), []
    setattr(sftp, moment, True)
    for status in ("failed", "succeeded" if "key" in path or "before" in moment else "skipped"):
        assert site.run(price_list(1, 2)).status == status
        for file in sftp.folder.glob("*.csv"):
            collected += [line[:2] for line in file.read_text().splitlines()[1:]]
            file.unlink()
    assert (sorted(collected), site.cases(), list(sftp.folder.iterdir())) == (["A1", "A2"], {}, [])
