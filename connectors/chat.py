"""Sends a message to a chat service, through Apprise. Its URL is a secret."""

import logging
import re

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType

from waybill.config.errors import WaybillError

_STATUS = re.compile(r"\berror=([1-5][0-9]{2})\b")


def _only_the_status(record: logging.LogRecord) -> bool:
    """Apprise quotes URLs and answers in its log, and nothing tells which parts of them are secret."""
    if status := _STATUS.search(record.getMessage()):
        record.msg, record.args, record.exc_info = "the service answered with HTTP %s", (status[1],), None
    return bool(status)


logging.getLogger("apprise").addFilter(_only_the_status)
logging.getLogger("apprise").propagate = False


def chat_service(url: str) -> Apprise:
    service = Apprise(asset=AppriseAsset(app_id="Waybill", image_url_mask="", image_url_logo=""))
    if not service.add([url]):
        raise WaybillError("its value is not a URL that Apprise can use")
    return service


def send_chat(url: str, title: str, text: str, *, is_over: bool) -> None:
    kind = NotifyType.SUCCESS if is_over else NotifyType.FAILURE
    result = chat_service(url).notify(text, title, kind, body_format=NotifyFormat.TEXT)
    if not result:
        raise WaybillError(next((entry.message for entry in result.logs()), "the service did not take it"))
