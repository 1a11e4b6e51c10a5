"""Takes personal data out of a record before it is written into the project, which is under version control.

Text is masked unless it is plainly no person's: a date, a code, a product's name, or a value that the
project's own files hold. A mask keeps the value's form, so that most mappings treat it alike.
"""

import re
from collections.abc import Collection, Iterator
from decimal import Decimal
from typing import Any

from waybill.config.findings import Place
from waybill.config.project import Project
from waybill.config.yaml_file import parse_yaml
from waybill.connectors.listings import ORIGIN
from waybill.mapping import Message
from waybill.mapping.values import is_annotation

Names = tuple[str, ...]

# Searched in a field's name, in small letters and with a space between its words.
_PERSONAL = re.compile(
    r"name|mail|phone|fax|mobil|cellular|handy|pager|\btel|street|stra(ss|ß)e|\bhouse|building|address|adress"
    r"|zip|post ?(al|code)|plz|\bcity|\bort\b|town|county|\bblock\b|company|firma|contact|kontakt|partner$"
    r"|iban|\bbic\b|swift|bank|account ?n|credit ?card|card ?n[ou]|(vat|tax|ust) ?(id|n[ro]|num|reg)|steuern"
    r"|birth|geburt|\bdob\b|gender|passport|\bssn\b|social|\bid ?n[ou]|latitude|longitude"
    r"|\b(lat|lon|lng|ip)\b|user|login|passw|secret|token|hash|deep ?link|(access|api) ?key|session|tracking"
    r"|salary|signature|(buyer|customer|owner|author|recipient|person|\bby)$"
)
_NAME_OF_A_THING = re.compile(r"\b(name|label|title|description)$")
_THING = re.compile(
    r"\b(item|product|article|group|warehouse|price ?list|currenc|method|categor|unit|state|countr)"
    r"(s|y|ies)?\b"
)
_PERSON = re.compile(r"customer|buyer|contact|partner|employee|person|address|user|owner|supplier|first|last")
_CLASSIFIES = re.compile(r"\b(type|status|country|currency|group|method|technical name)( (code|id|iso))?$")
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z0-9])|(?<=[A-Z])(?=[A-Z][a-z])|[\W_]+")

_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ][\d:.]+(Z|[+-][\d:]+)?)?|\d\d?:\d\d(:\d\d)?|\d\d?\.\d\d?\.\d{4}")
_GENERATED_ID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)
_CHOICE = re.compile(r"[a-z]+(_?[A-Z][A-Za-z_]*)")  # as the ERP writes them: tYES, bost_Open
_SURELY_A_CHOICE = re.compile(r"tYES|tNO|bo[a-z]*_[A-Z]\w*")  # deVries is none
_CODE = re.compile(r"[A-Z_]{1,4}|(?=.*\d)[\w./#+,-]{1,24}")
_STATE = re.compile(r"[\w.-]{1,40}")
_NAMES_A_STATE = re.compile(
    r"\b(type|status|state|event|operation|kind|code|sku|unit|locale|currency|iso|technical)\b"
)
_EMAIL = re.compile(r"[^\s@]+@[^\s@]+\.\w+")
_ACCOUNT_OR_PHONE = re.compile(
    r"[A-Z]{2}\d{2}[\dA-Z]{11,30}|[A-Z]{2}U?\d{8,12}|\+\d[\d/-]{6,}|0\d+[/-]\d{4,}"
)
_SHORTEST_WORD = 4  # of a personal value, that is looked for in other fields


def values_of(project: Project, route_id: str) -> set[str]:
    """What the route and the tables compare records with. These are in version control already."""
    route = parse_yaml(project.route_files[route_id][1], Place(""), all_text=True)
    tables = [source for table in project.tables.values() for source in table.entries]
    return {*tables, *(text for _, text in _leaves(route and route.document, ()) if isinstance(text, str))}


def masked_message(message: Message, collection: str, keep: Collection[str] = ()) -> Message:
    """`collection` is where the record comes from, which tells a product's `name` from a customer's."""
    names = [name for name in collection.partition("?")[0].split("/") if not re.fullmatch(r"({{.*}})?", name)]
    last = names[-1] if names else ""  # a folder above it says nothing of its records
    parts = {last if part == "OriginalPayload" else part: value for part, value in message.items()}
    masked = _Masker(parts, keep).mask(parts, ())
    return dict(zip(message, masked.values(), strict=True))


class _Masker:
    def __init__(self, whole: Any, keep: Collection[str]) -> None:
        self._keep = keep
        self._addresses: dict[str, str] = {}
        self._personal_words = {
            word
            for trail, value in _leaves(whole, ())
            if isinstance(value, str) and self._is_personal(trail, value) and "name" in _words(trail[-1])
            for word in re.findall(rf"[^\W\d_]{{{_SHORTEST_WORD},}}", value.casefold())
        }

    def mask(self, value: Any, names: Names) -> Any:
        if isinstance(value, dict):
            return {
                self._address(name) if _EMAIL.fullmatch(name) else name: self.mask(inner, (*names, name))
                for name, inner in value.items()
                if not (is_annotation(name) or name == ORIGIN)  # these tell where it came from
            }
        if isinstance(value, list):
            return [self.mask(inner, names) for inner in value]
        if isinstance(value, str):
            return self._text(value, names)
        if type(value) in (int, Decimal) and abs(value) >= 10 and _identifies(names):
            return type(value)(re.sub(r"\d", "9", f"{Decimal(value):f}"))
        return value

    def _text(self, text: str, names: Names) -> str:
        if _EMAIL.fullmatch(text.strip()):
            return self._address(text)
        if not self._is_personal(names, text) and self._is_harmless(names, text.strip()):
            return text
        if _DATE.fullmatch(text):
            return re.sub(r"^\d{4}-\d\d-\d\d", "1970-01-01", re.sub(r"^[\d.]{8,10}$", "01.01.1970", text))
        return "".join("9" if one.isdigit() else _letter(one) if one.isalpha() else one for one in text)

    def _is_personal(self, names: Names, text: str) -> bool:
        name = _words(names[-1])
        if text in self._keep or _SURELY_A_CHOICE.fullmatch(text) or not _PERSONAL.search(name):
            return False
        is_reference = _GENERATED_ID.fullmatch(text) and name.endswith(" id")
        return not (is_reference or _CLASSIFIES.search(name) or _names_a_thing(names))

    def _is_harmless(self, names: Names, text: str) -> bool:
        if text in self._keep or any(form.fullmatch(text) for form in (_DATE, _GENERATED_ID, _CHOICE)):
            return True
        if _ACCOUNT_OR_PHONE.fullmatch(text) or "@" in text:
            return False
        if any(word in text.casefold() for word in self._personal_words):
            return False
        is_state = _NAMES_A_STATE.search(_words(names[-1])) and _STATE.fullmatch(text)
        return bool(is_state or _CODE.fullmatch(text) or _names_a_thing(names))

    def _address(self, text: str) -> str:
        return self._addresses.setdefault(text.casefold(), f"person{len(self._addresses) + 1}@example.com")


def _letter(character: str) -> str:
    return "X" if character.isupper() else "x"


def _words(name: str) -> str:
    return _WORD_BREAK.sub(" ", name).strip().lower()


def _identifies(names: Names) -> bool:
    """Of a number. One that refers to another record, such as UserSign or ContactPersonCode, does not."""
    name = _words(names[-1])
    refers = name.endswith((" id", " code", " sign")) and not re.search("zip|post|tax|vat|bank", name)
    return bool(_PERSONAL.search(name)) and not refers


def _names_a_thing(names: Names) -> bool:
    """As ItemName does, and `name` in a product."""
    name = _words(names[-1])
    context = " ".join(map(_words, names[-2:])) if name.removeprefix("foreign ").isalpha() else name
    return bool(_NAME_OF_A_THING.search(name) and _THING.search(context) and not _PERSON.search(context))


def _leaves(value: Any, names: Names) -> Iterator[tuple[Names, Any]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _leaves(inner, (*names, name))
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(inner, names)
    else:
        yield names, value
