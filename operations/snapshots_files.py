"""A configuration as files that may be shown: no secret is in them."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import yaml

from waybill.config import json_codec
from waybill.config.errors import ConfigError
from waybill.config.findings import Place
from waybill.config.project import SETTINGS_FILE
from waybill.config.secrets import REFERENCE, is_secret_header
from waybill.config.systems import without_secret_segments
from waybill.config.yaml_file import parse_yaml

_HIDDEN = "<hidden>"


class _Dumper(yaml.CSafeDumper):
    pass


_Dumper.add_representer(
    Decimal, lambda dumper, number: dumper.represent_scalar("tag:yaml.org,2002:float", f"{number:f}")
)


def files_of(content: str) -> dict[str, Any]:
    """By file name: a route's text, or the data of the settings or of a table."""
    data = json_codec.decode(content)
    tables = {f"tables/{name}.yaml": table for name, table in data["tables"].items()}
    return {SETTINGS_FILE: data["settings"], **dict(data["routes"].values()), **tables}


def shown(name: str, file: Any) -> str:
    if isinstance(file, str):
        return _without_secret_headers(name, file)
    data = _without_secret_urls(file) if name == SETTINGS_FILE else file
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=10_000)


def _without_secret_urls(settings: dict[str, Any]) -> dict[str, Any]:
    """A snapshot holds none of a connection's other secrets."""
    connections = {
        name: one if REFERENCE.search(one["url"]) else one | {"url": without_secret_segments(one["url"])}
        for name, one in settings.get("connections", {}).items()
    }
    return settings | {"connections": connections}


def _without_secret_headers(name: str, text: str) -> str:
    place = Place(name)
    if not (parsed := parse_yaml(text, place, all_text=True)):
        raise ConfigError("the draft has mistakes", place.findings)
    for secret in sorted(set(_secret_header_values(parsed.document)), key=len, reverse=True):
        # A value that is written with escapes or over several lines cannot be cut out.
        text = text.replace(secret, _HIDDEN) if secret in text else f"# {_HIDDEN}: a header holds a secret\n"
    return text


def _secret_header_values(data: Any) -> Iterator[str]:
    if isinstance(data, dict) and isinstance(headers := data.get("headers"), dict):
        for name, value in headers.items():
            if is_secret_header(name) and isinstance(value, str) and value and "{{" not in value:
                yield value
    for part in data.values() if isinstance(data, dict) else data if isinstance(data, list) else ():
        yield from _secret_header_values(part)
