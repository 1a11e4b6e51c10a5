"""Writes a project from a template in the package."""

import os
from datetime import datetime
from pathlib import Path
from secrets import token_hex
from zoneinfo import ZoneInfo

from waybill.config.errors import ConfigError
from waybill.workbench.schema import write_schemas

# Under their own names, the wheel would lack these files.
_DOT_FILES = {"dot-env": ".env", "dot-gitignore": ".gitignore"}
_OWN_SECRET = "<made up by init>"
_FIRST_DAY = "{}}}   # FIRST DAY"
_TEMPLATE_DAY, _TEMPLATE_ZONE = "2026-01-01", "Europe/Berlin"


def start_project(template: str, folder: Path) -> list[str]:
    """Returns the names of the files. Its routes leave alone what happened before today."""
    texts = template_files(Path(__file__).with_name(template))
    if taken := [name for name in (*texts, "schemas") if os.path.lexists(folder / name)]:
        raise ConfigError(f"{folder / taken[0]} exists, and nothing is overwritten; choose another folder")
    today = datetime.now(ZoneInfo(_TEMPLATE_ZONE)).date()
    old, new = _FIRST_DAY.format(_TEMPLATE_DAY), _FIRST_DAY.format(today)
    texts[".env"] = texts[".env"].replace(_OWN_SECRET, token_hex(24))
    write_files(folder, {name: text.replace(old, new) for name, text in texts.items()})
    return [*texts, *write_schemas(folder)]


def template_files(template: Path) -> dict[str, str]:
    """Each file's text, by its path in a project."""
    texts = {}
    for file in template.rglob("*"):
        path = file.relative_to(template)
        is_hidden = any(part.startswith(".") for part in path.parent.parts)
        if not is_hidden and (file.name in _DOT_FILES or file.suffix in (".yaml", ".csv")):
            texts[path.with_name(_DOT_FILES.get(file.name, file.name)).as_posix()] = file.read_text("utf-8")
    return dict(sorted(texts.items()))


def write_files(folder: Path, texts: dict[str, str]) -> None:
    try:
        for name, text in texts.items():
            (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o600 if name == ".env" else 0o666, exist_ok=False)
            path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise ConfigError(f"cannot write to {folder}: {error.strerror}; choose another folder") from None
