"""An incident alerts once, and again when it is over. Each channel gets its alerts in order."""

import logging
import time
from collections import Counter
from collections.abc import Container
from contextlib import suppress
from dataclasses import replace

from waybill.config.errors import ConfigError, WaybillError, each_alone
from waybill.config.findings import Finding
from waybill.config.project import Project
from waybill.engine.engine import Engine
from waybill.operations.access import operation
from waybill.operations.channels import PREFECT_EVENTS, Channel, channels, one_line
from waybill.operations.incidents import Survey, look_for_incidents, scope_of
from waybill.state.incidents import Alert, AlertState, ChannelProblem

log = logging.getLogger("waybill")

_MAY_PASS = ("system_away", "runs_failing", "run_overdue", "events_stalled", "alerts_failing")
_CATCH_UP_SECONDS = 3600  # for a route whose connection was held
_MORE_CASES_SECONDS = 600
_LONGEST_MESSAGE = 1000
_KEPT_SECONDS = 7 * 86_400
_KEPT_PER_CHANNEL = 200
_RETRY_SECONDS = (10, 900)


def raise_alerts(engine: Engine) -> list[Alert]:
    """Logs what has begun and what has ended, and queues it for each channel."""
    survey, now, names = look_for_incidents(engine), time.time(), list(channels(engine))
    new_cases, _ = each_alone(engine.active.project.route_files, lambda name: _new_cases(engine, name))
    with engine.store.alerts.changing() as state:
        alerts = [*_ended(state, survey, now), *_begun(engine, state, survey, now)]
        for route_id, (keys, message) in new_cases.items():
            before = state.alerted.get(("open_cases", route_id))
            if keys and not (before and 0 <= now - before.raised_at < _MORE_CASES_SECONDS):
                alerts.append(_alert("open_cases", route_id, message, now))
        if engine.store.copied:  # of all else, the original tells
            alerts = [alert for alert in alerts if alert.kind == "project_copied"]
        for alert in alerts:
            log.log(logging.INFO if alert.is_over else logging.WARNING, "%s", alert.message)
            if alert.is_over:
                del state.alerted[alert[:2]]
            else:
                state.alerted[alert[:2]] = alert
            state.unsent += [(name, alert) for name in names]
        _drop_expired(state, names, now)
    # Only now, so that a crash repeats an alert rather than losing it.
    told = [alert.subject for alert in alerts if alert.kind == "open_cases" and not alert.is_over]
    each_alone(told, lambda name: engine.store.alerted_cases(name).add(new_cases[name][0]))
    return alerts


def send_alerts(engine: Engine) -> None:
    for name, channel in channels(engine).items():
        send_through(engine, name, channel)


def send_through(engine: Engine, name: str, channel: Channel) -> None:
    """With nothing to send it checks the channel, so that a mistake shows before an alert is due."""
    alerts = engine.store.alerts
    with alerts.changing() as state:
        waiting = [entry for entry in state.unsent if entry[0] == name]
        if waiting and 0 < state.retry_at.get(name, 0) - time.time() <= max(_RETRY_SECONDS):
            return
    try:
        channel.check()
        for entry in waiting:
            channel.send(entry[1])
            with alerts.changing() as state, suppress(ValueError):  # it has expired meanwhile
                state.unsent.remove(entry)
    except WaybillError as error:
        _note_problem(engine, name, one_line(str(error)))
    else:
        _note_problem(engine, name, None)


@operation("execution", "full")
def send_test_alert(engine: Engine) -> dict[str, str | None]:
    """By channel: why it did not take the alert, or None."""
    found = {name: channel for name, channel in channels(engine).items() if name != PREFECT_EVENTS}
    if not found:
        raise ConfigError("the active snapshot sends no alerts; add `alerts` to waybill.yaml and activate")
    alert = Alert("test_alert", "", "This is a test. Nothing needs attention.", time.time())
    sent, failures = each_alone(found, lambda name: found[name].send(alert))
    with engine.store.alerts.changing() as state:
        state.retry_at = {name: moment for name, moment in state.retry_at.items() if name not in sent}
    return {name: failures.get(name) for name in found}


def channel_warnings(engine: Engine, project: Project) -> list[Finding]:
    """For an activation. They refuse nothing, since a block can be made only once the service runs."""
    found, place = channels(engine), replace(project.settings_place.at("alerts"), findings=[])
    with engine.store.alerts.changing() as state:
        _forget_problems_but_of(state, found)
    for name, reason in each_alone(found, lambda name: found[name].check())[1].items():
        place.warn(f"alerts cannot be sent through {name} just now", reason)
    return place.findings


def _begun(engine: Engine, state: AlertState, survey: Survey, now: float) -> list[Alert]:
    patience = 60 * engine.active.project.settings.alerts.patience_minutes
    state.due_at = {
        one.name: now + _CATCH_UP_SECONDS for one in survey.set_aside if one.kind in _MAY_PASS
    } | {
        one.name: state.due_at.get(one.name, (one.since or now) + patience)
        for one in survey.incidents
        if one.kind in _MAY_PASS
    }
    return [
        _alert(one.kind, one.subject, one.message, now)
        for one in survey.incidents
        if one.kind != "open_cases"
        and (
            one.name not in state.alerted or state.alerted[one.name].raised_at < (one.renewed_at or 0) <= now
        )
        and state.due_at.get(one.name, now) <= now
    ]


def _ended(state: AlertState, survey: Survey, now: float) -> list[Alert]:
    """Nothing is known to be over on a route that cannot be read."""
    going_on = {one.name for one in [*survey.incidents, *survey.set_aside]}
    return [
        _alert(kind, subject, f"Resolved. The alert said: {alert.message or subject}", now)._replace(
            is_over=True
        )
        for (kind, subject), alert in state.alerted.items()
        if (kind, subject) not in going_on
        and not (scope_of(kind) == "route" and ("route_damaged", subject) in going_on)
    ]


def _new_cases(engine: Engine, route_id: str) -> tuple[list[str], str]:
    """Their records, and what to say of them."""
    if not (keys := engine.store.alerted_cases(route_id).others()):
        return [], ""
    shown = engine.store.history(route_id).cases(1, keys[:1])
    labels = engine.store.route(route_id, create=False).labels.of(keys[:1])
    first = "".join(f" {labels.get(keys[0], keys[0])}: {case.reason}." for case in shown)
    count = f"{len(keys):,} new case{'s' * (len(keys) > 1)}"
    return keys, f'"{route_id}" has {count}.{first} See `waybill cases list {route_id}`.'


def _alert(kind: str, subject: str, message: str, now: float) -> Alert:
    shown = one_line(message[:_LONGEST_MESSAGE]) + "…" * (len(message) > _LONGEST_MESSAGE)
    return Alert(kind, subject, shown, now)


def _drop_expired(state: AlertState, names: list[str], now: float) -> None:
    """A channel's newest stays, since only sending it can show that the channel works again."""
    counts, kept = Counter[str](), []
    for name, alert in reversed(state.unsent):
        counts[name] += 1
        is_recent = counts[name] <= _KEPT_PER_CHANNEL and now - alert.raised_at < _KEPT_SECONDS
        if name in names and (is_recent or counts[name] == 1):
            kept.append((name, alert))
    state.unsent = kept[::-1]
    _forget_problems_but_of(state, names)


def _forget_problems_but_of(state: AlertState, names: Container[str]) -> None:
    state.problems = {name: problem for name, problem in state.problems.items() if name in names}


def _note_problem(engine: Engine, name: str, reason: str | None) -> None:
    now, (least, most) = time.time(), _RETRY_SECONDS
    with engine.store.alerts.changing() as state:
        before = state.problems.pop(name, None)
        state.retry_at.pop(name, None)
        if reason:
            problem = state.problems[name] = ChannelProblem(reason, before.since if before else now)
            # Ever more rarely, because a mail server locks an account that keeps failing to log in.
            state.retry_at[name] = now + min(max((now - problem.since) / 4, least), most)
            if not before or before.reason != reason:
                log.warning("Alerts cannot be sent through %s: %s", name, reason)
