"""What a run leaves to read in Prefect's UI."""

import re
import string

from prefect.artifacts import create_markdown_artifact

from waybill.engine.reports import RunReport, composition, in_words

_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}]")


def publish_summary(report: RunReport) -> None:
    create_markdown_artifact(summary(report), description="Summary")


def summary(report: RunReport) -> str:
    return "\n\n".join(map(_part, report.parts))


def _part(report: RunReport) -> str:
    lines = [
        f"### {in_words(report.own_status).capitalize()}",
        f"{report.type.capitalize()} run {report.id} of {_plain(report.route)}, snapshot {report.snapshot}, "
        f"{report.seconds or 0:.1f} s: {composition(report.jobs)}.",
        *map(_plain, [report.reason, *report.notes]),
    ]
    if report.problems:
        rows = [
            f"| {_plain(job.key)} | {job.status} | {_plain(job.step)} | {_plain(job.reason)} |"
            for job in report.problems
        ]
        lines.append("\n".join(["| Record | Outcome | Step | Reason |", "|---|---|---|---|", *rows]))
    return "\n\n".join(filter(None, lines))


def _plain(text: str | None) -> str:
    """Keys and reasons come from other systems, and must not turn into links, images or markup."""
    return _PUNCTUATION.sub(lambda match: f"&#{ord(match[0])};", " ".join((text or "").split()))
