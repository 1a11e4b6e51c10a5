"""The files connector passes the conformance suite, on a folder and over SFTP."""

import socket

import pytest

from waybill.conformance import Conformance, Subject


def subject(connection, extension, **others):
    rows = [{"to": "sku", "from": "name", "key": True}, {"to": "name", "from": "text"}]
    return Subject(
        connection,
        {"endpoint": f"*.{extension}", "key": "sku"},
        {"path": "{{key}}." + extension, "mappings": rows},
        "sku",
        "name",
        refused_text={"xml": "a bell \x07", "xlsx": "x" * 40_000}.get(extension),
        **others,
    )


class TestFolder(Conformance):
    @pytest.fixture(params=["csv", "xlsx", "xml", "json", "jsonl"])
    def subject(self, request, tmp_path):
        (tmp_path / "box").mkdir()
        connection = {"type": "files", "url": "box", "quiet": 0}
        yield subject(connection, request.param, root=tmp_path, unreachable={"url": str(tmp_path / "none")})
        assert list((tmp_path / "box").iterdir()) == []


class TestSftp(Conformance):
    @pytest.fixture
    def subject(self, sftp):
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            away = {"url": f"sftp://127.0.0.1:{closed.getsockname()[1]}/"}
            yield subject(sftp.connection(), "xml", unreachable=away, wrong_login={"password": "wrong"})
        assert list(sftp.folder.iterdir()) == []
