"""How what a step has written to Shopware is read again."""

from waybill.config.route import Step
from waybill.connectors.protocols import Conventions
from waybill.connectors.read_back import ReadBack

_ROW_KEY = ("id", "currencyId")  # of an association's record, and of a price
# A map by language is taken for the translations, and given back as a list.
_WRITE_ONLY = frozenset({"password", "legacyPassword", "secretAccessKey", "translations"})


def shopware_read_back(step: Step, target: Conventions) -> ReadBack | str:
    if not target.entity:
        return "it calls an action"
    if any(name.lower() == "sw-language-id" for name in step.headers):
        return "it writes in another language than the one that is read"
    return ReadBack(
        "search",
        target.entity,
        ("id",),
        same=lambda ours, theirs: isinstance(ours, str) and ours.strip() == theirs,
        row_key=lambda _: _ROW_KEY,
        is_foreign=lambda _, row: any(name in row for name in _ROW_KEY),  # no write of ours removes it
        write_only=_WRITE_ONLY,
        has_types=True,
    )
