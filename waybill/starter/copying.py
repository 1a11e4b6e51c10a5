"""Writes a project from a template in the package."""

from collections.abc import Iterator
from datetime import datetime
from importlib.resources import files
from importlib.resources.abc import Traversable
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
    texts = template_files(files("waybill.starter") / template)
    if taken := [name for name in (*texts, "schemas") if _is_there(folder / name)]:
        raise ConfigError(f"{folder / taken[0]} exists, and nothing is overwritten; choose another folder")
    today = datetime.now(ZoneInfo(_TEMPLATE_ZONE)).date()
    old, new = _FIRST_DAY.format(_TEMPLATE_DAY), _FIRST_DAY.format(today)
    texts[".env"] = texts[".env"].replace(_OWN_SECRET, token_hex(24))
    write_files(folder, {name: text.replace(old, new) for name, text in texts.items()})
    return [*texts, *write_schemas(folder)]


def template_files(template: Traversable) -> dict[str, str]:
    """Each file's text, by its path in a project."""
    return dict(sorted(_walk(template, "")))


def write_files(folder: Path, texts: dict[str, str]) -> None:
    try:
        for name, text in texts.items():
            (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o600 if name == ".env" else 0o666, exist_ok=False)
            path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise ConfigError(f"cannot write to {folder}: {error.strerror}; choose another folder") from None


def _is_there(path: Path) -> bool:
    try:
        path.lstat()
    except OSError:  # whatever else is wrong with it shows when it is written
        return False
    return True


def _walk(folder: Traversable, prefix: str) -> Iterator[tuple[str, str]]:
    for entry in folder.iterdir():
        if entry.is_dir() and not entry.name.startswith("."):
            yield from _walk(entry, f"{prefix}{entry.name}/")
        elif entry.name in _DOT_FILES or entry.name.endswith((".yaml", ".csv")):
            yield prefix + _DOT_FILES.get(entry.name, entry.name), entry.read_text(encoding="utf-8")
