import shutil

import pytest

from tests.files.sftp_server import SftpServer


@pytest.fixture(scope="session")
def _sftp(tmp_path_factory):
    with SftpServer(tmp_path_factory.mktemp("sftp")) as server:
        yield server


@pytest.fixture
def sftp(_sftp):
    shutil.rmtree(_sftp.folder)
    _sftp.folder.mkdir()
    _sftp.logins.clear()
    return _sftp
