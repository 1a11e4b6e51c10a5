"""The service's periodic work, a pass at a time, and a real mail server for its alerts."""

import socket
import time
from email import message_from_bytes, policy
from unittest.mock import patch

from aiosmtpd.controller import Controller

from waybill.operations.alerts import raise_alerts, send_alerts


def later(hours):
    real = time.time
    return patch("time.time", lambda: real() + hours * 3600)


def watch(site, *, hours_later=0):
    """Each call opens the state anew, as after a restart."""
    with later(hours_later), site.workspace.access.held("alerts") as engine:
        raised = raise_alerts(engine)
        assert raise_alerts(engine) == []
        send_alerts(engine)
    return {alert.kind + " over" * alert.is_over: alert.message for alert in raised}


def check(site, *route, hours_later=0):
    with later(hours_later):
        code, report = site.json("status", *route, "--check")
    assert code == bool(report["incidents"])
    return [(one["kind"], one["subject"]) for one in report["incidents"]]


def damage(site, name):
    with (site.folder / ".waybill" / name).open("r+b") as file:
        file.truncate(100_000)


class MailServer:
    def __init__(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.mails, self.recipients, self._controller = [], [], None
        self.settings = {
            "host": "127.0.0.1",
            "port": self.port,
            "security": "none",
            "from": "waybill@example.com",
            "to": "it@example.com",
        }

    def start(self, **options):
        self._controller = Controller(self, "127.0.0.1", self.port, server_hostname="localhost", **options)
        self._controller.start()

    def stop(self):
        if self._controller:
            self._controller.stop()
            self._controller = None

    def subjects(self):
        return [mail["Subject"] for mail in self.mails]

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        if "gone@example.com" in envelope.rcpt_tos:
            return "550 no such user"
        self.mails.append(message_from_bytes(envelope.content, policy=policy.default))
        self.recipients += envelope.rcpt_tos
        return "250 OK"
