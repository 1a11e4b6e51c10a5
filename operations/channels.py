"""The ways on which alerts reach people, and how an alert is worded on each."""

import re
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import NamedTuple
from zoneinfo import ZoneInfo

from waybill.config.environments import environment_name, project_folder, project_name
from waybill.config.errors import WaybillError
from waybill.config.secrets import Secrets
from waybill.config.settings import Email
from waybill.engine.engine import Engine
from waybill.operations.incidents import scope_of
from waybill.state.incidents import Alert

PREFECT_EVENTS = "Prefect's events"

# What a chat service could take for a mention, a link, a template or formatting.
_MARKUP = re.compile(r"[<>@*~|#&\\\[\]]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|\{(?=\{)")
_TO_FULL_WIDTH = 0xFEE0


class Channel(NamedTuple):
    check: Callable[[], object]  # raises what can be known without sending anything
    send: Callable[[Alert], object]
    through_prefect: bool = False


def channels(engine: Engine) -> dict[str, Channel]:
    """By a name that holds no secret. Each recipient is one, so that a wrong address delays no other."""
    settings, found = engine.active.project.settings.alerts, {}
    if email := settings.email:
        for recipient in email.to:
            send = partial(_send_mail, engine, email, recipient)
            found[f"e-mail to {recipient}"] = Channel(partial(_filled_in, engine, email), send)
    for url in settings.chat:
        found[f"chat {url[2:-1]}"] = Channel(
            partial(_check_chat, engine, url), partial(_send_chat, engine, url)
        )
    for block in settings.notify:
        check = partial(_ask_prefect, engine, "check_block", block)
        found[f"the block {block}"] = Channel(check, partial(_notify, engine, block), True)
    if engine.ask_prefect:
        found[PREFECT_EVENTS] = Channel(lambda: None, partial(_emit, engine), True)
    return found


def _title(engine: Engine, alert: Alert) -> str:
    environment = environment_name(engine.root) or engine.active.project.settings.environment
    project = " ".join(filter(None, [project_folder(engine.root).name, environment]))
    what = _event_name(alert.kind).replace("_", " ") + f" ({alert.subject})" * bool(alert.subject)
    return one_line(f"Waybill: {'resolved: ' * alert.is_over}{what}, {project}")


def _text(engine: Engine, alert: Alert) -> str:
    """With its time, since it may have waited for its channel."""
    moment = datetime.fromtimestamp(alert.raised_at, ZoneInfo(engine.active.project.settings.timezone))
    return f"{alert.message}\n\n{moment:%Y-%m-%d %H:%M %Z}"


def one_line(text: str) -> str:
    """Without control characters, and without those that turn the direction of writing."""
    return " ".join("".join(char if char.isprintable() else " " for char in text).split())


def _without_markup(text: str) -> str:
    """Each service has its own escapes, or none. A full-width sign reads alike and is no markup."""
    return _MARKUP.sub(lambda match: chr(ord(match[0]) + _TO_FULL_WIDTH), text.replace("`", "'"))


def _secret(engine: Engine, text: str, *trail: str) -> str:
    return Secrets(engine.root, engine.more_secrets).text(text, ("alerts", *trail))


def _filled_in(engine: Engine, email: Email) -> Email:
    given = {name: text for name in ("host", "username", "password") if (text := getattr(email, name))}
    return email.model_copy(
        update={name: _secret(engine, text, "email", name) for name, text in given.items()}
    )


def _send_mail(engine: Engine, email: Email, recipient: str, alert: Alert) -> None:
    from waybill.connectors.mail import send_mail  # slow to import, as are the chat services

    send_mail(_filled_in(engine, email), engine.root, recipient, _title(engine, alert), _text(engine, alert))


def _check_chat(engine: Engine, url: str) -> None:
    from waybill.connectors.chat import chat_service

    chat_service(_secret(engine, url, "chat"))


def _send_chat(engine: Engine, url: str, alert: Alert) -> None:
    from waybill.connectors.chat import send_chat

    send_chat(_secret(engine, url, "chat"), *_for_chat(engine, alert), is_over=alert.is_over)


def _notify(engine: Engine, block: str, alert: Alert) -> None:
    _ask_prefect(engine, "notify", block, *_for_chat(engine, alert))


def _for_chat(engine: Engine, alert: Alert) -> tuple[str, str]:
    return _without_markup(_title(engine, alert)), _without_markup(_text(engine, alert))


def _emit(engine: Engine, alert: Alert) -> None:
    name = _event_name(alert.kind)
    payload = {"message": alert.message, "incident": name}
    subject = alert.subject or project_name(engine.root)
    _ask_prefect(
        engine, "emit", "resolved" if alert.is_over else name, scope_of(alert.kind), subject, payload
    )


def _event_name(kind: str) -> str:
    return "new_case" if kind == "open_cases" else kind


def _ask_prefect(engine: Engine, method: str, *arguments: object) -> None:
    if engine.ask_prefect is None:
        raise WaybillError("a block needs `waybill serve` running, with Prefect")
    engine.ask_prefect(method, *arguments)
