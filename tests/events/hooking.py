"""Projects that listen to events, and the sending of hooks."""

import base64
import hmac
from contextlib import contextmanager
from itertools import count

from tests.service.serving import serving
from tests.site import wait_until
from waybill.config import json_codec
from waybill.operations.events import event_overview

SECRET = "practice-hook-secret"
SIGNED = {"webhook_secret": "${HOOK_SECRET}"}
ON_CHANGE = {"type": "event", "operations": ["created", "changed"]}
_ids = count(1)


@contextmanager
def listening(site, *routes):
    with serving(site, env={"HOOK_SECRET": SECRET}) as served:
        for route in routes:
            assert site.command("resume", route).exit_code == 0
        yield served
    assert "Traceback" not in served.log.read_text()


def event(key, name="Items", operation="changed", **more):
    return {"id": f"event-{next(_ids)}", "object": name, "operation": operation, "key": key} | more


def signature(message, algorithm="sha256", secret=SECRET):
    return base64.b64encode(hmac.digest(secret.encode(), message, algorithm)).decode()


def send(served, content, connection="erp"):
    answer = served.post(f"/hooks/{connection}", SECRET, content=json_codec.encode(content))
    assert answer.status_code == 200, answer.text
    return answer.json()


def overview(site):
    return site.workspace.access.call(event_overview)


def waiting(site, route="items"):
    return next(one for one in overview(site).routes if one.route == route)


def until_delivered(site, seconds=30):
    wait_until(lambda: not any(route.waiting for route in overview(site).routes), seconds)


def rename(site, code, name):
    site.erp.update("Items", code, {"ItemName": name})


def name_in_shop(site, code):
    return site.articles().get(code, {}).get("name")
