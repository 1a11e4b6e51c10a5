"""`waybill serve` as a real process."""

import json
import os
import signal
import subprocess
from contextlib import contextmanager, suppress

import httpx
import psutil

from tests.site import wait_until


class Served:
    def __init__(self, site, *arguments, env=None, prefect=False):
        self.site, self._env = site, env
        self._arguments = arguments if prefect else (*arguments, "--no-prefect")
        self.log = site.folder.parent / "serve.log"
        self.port = 0

    def start(self):
        """On the same port as before, if it ran before."""
        note = self.site.folder / ".waybill/service.json"
        note.unlink(missing_ok=True)
        with self.log.open("a") as log:
            self.process = self.site.spawn(
                *("serve", "--port", str(self.port), *self._arguments),
                env=os.environ | (self._env or {}),
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        wait_until(lambda: self.process.poll() is not None or (note.exists() and note.read_text()), 120)
        assert self.process.poll() is None, self.log.read_text()
        address = json.loads(note.read_text())
        self.url, self.token = address["url"], address["token"]
        self.port = httpx.URL(self.url).port
        return self

    def post(self, path, token=None, **options):
        headers = ({"authorization": f"Bearer {token}"} if token else {}) | options.pop("headers", {})
        return httpx.post(self.url + path, headers=headers, trust_env=False, timeout=60, **options)

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def kill(self):
        """kill -9 of the service and of all in its process group."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(40)
        finally:
            self.kill()


@contextmanager
def serving(site, *arguments, env=None, prefect=False):
    site.workspace.activate()
    served = Served(site, *arguments, env=env, prefect=prefect).start()
    try:
        yield served
    finally:
        served.stop()
