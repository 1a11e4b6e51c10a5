"""Builds a PATCH from three versions of a record: ours now, ours as last sent, and the server's.

Only what we changed is sent, so other people's edits stay. Rows are addressed the way the server
needs: a line without LineNum can overwrite another, and an address without RowNum is added again.
"""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from waybill.config import json_codec
from waybill.config.errors import NeedsReview, RecordConflict
from waybill.connectors.protocols import Change

Document = dict[str, Any]


class _Rows(NamedTuple):
    identity: tuple[str, ...]  # tells which of the server's rows one of ours is; nothing: its position
    address: tuple[str, ...]  # tells the server which row is meant
    are_lines: bool = False
    all_listed: bool = True  # with the unchanged ones, in case the server goes by position
    reusable: bool = (
        False  # a new row of ours takes the place of one that has gone, as with a new bank account
    )


def _by(*fields: str) -> _Rows:
    return _Rows(fields, fields)


_KNOWN_ROWS = {
    "BPAddresses": _Rows(
        ("AddressName", "AddressType"), ("BPCode", "AddressName", "AddressType", "RowNum"), all_listed=False
    ),
    "ContactEmployees": _Rows(("Name",), ("InternalCode",), all_listed=False),
    "BPBankAccounts": _Rows(("IBAN", "BankCode", "AccountNo"), ("BPCode", "InternalKey"), reusable=True),
    "BPAccountReceivablePaybleCollection": _by("AccountType"),
    "BPBlockSendingMarketingContents": _by("CommunicationMediaId"),
    "BPBranchAssignment": _by("BPLID"),
    "BPCurrenciesCollection": _by("CurrencyCode"),
    "BPFiscalTaxIDCollection": _by("Address", "AddrType"),
    "BPPaymentDates": _by("PaymentDate"),
    "BPPaymentMethods": _Rows(("PaymentMethodCode",), ("RowNumber", "PaymentMethodCode"), reusable=True),
    "BPWithholdingTaxCollection": _by("WTCode"),
    "ContactEmployeeBlockSendingMarketingContents": _by("CommunicationMediaId"),
    "DiscountGroups": _by("BaseObjectType", "ObjectEntry"),
    "ElectronicProtocols": _by("ProtocolCode"),
    "ItemPrices": _by("PriceList")._replace(all_listed=False),
    "ItemWarehouseInfoCollection": _by("WarehouseCode")._replace(all_listed=False),
    "ItemAttributeGroups": _by(),
    "ItemBarCodeCollection": _Rows(
        ("Barcode", "UoMEntry"), ("AbsEntry", "UoMEntry", "Barcode"), reusable=True
    ),
    "ItemCycleCounts": _by("WarehouseCode"),
    "ItemDepreciationParameters": _by("FiscalYear", "DepreciationArea"),
    "ItemLocalizationInfos": _by(),
    "ItemPeriodControls": _by("FiscalYear", "DepreciationArea", "SubPeriod"),
    "ItemPreferredVendors": _by("BPCode"),
    "ItemUnitOfMeasurementCollection": _by("UoMType", "UoMEntry"),
    "ItemUoMPackageCollection": _by("UoMType", "UoMEntry", "PackageTypeEntry"),
    "UoMPrices": _by("PriceList", "UoMEntry"),
    "SpecialPriceDataAreas": _Rows(("DateFrom",), ("RowNumber",), reusable=True),
    "SpecialPriceQuantityAreas": _Rows(("Quantity", "UoMEntry"), ("RowNumber",), reusable=True),
}
REPLACING = (
    "b1s-replacecollectionsonpatch"  # with this header, the server removes the rows that are not listed
)
_CLOSED = "bost_Close"
_NEVER: Any = object()
_REMOVED = "was removed in the target, and we have changed it"
_LINE_NUMBERS = ("LineNum", "LineNumber", "LineId", "LineID")
_DAY = re.compile(r"(\d{4}-\d\d-\d\d)(T00:00:00Z)?")
_PLACES = range(2, 7)  # the ERP rounds what it is sent to the company's decimal places


def patch_for(change: Change, theirs: Document) -> Document:
    """Raises NeedsReview, or else a RecordConflict with every field in conflict."""
    ours = {
        name: value for name, value in json_codec.decode(change.body).items() if name not in change.key_fields
    }
    merge = _Merge(change)
    patch = merge.fields(ours, change.earlier, theirs, "")
    if merge.undecided:
        raise RecordConflict("; ".join(merge.reasons), merge.conflicts)
    if not change.force:
        return patch
    same = {name: value for name, value in ours.items() if value == theirs.get(name)}
    return {name: value for name, value in same.items() if not isinstance(value, list)} | patch


def closing_apart(patch: Document) -> tuple[Document, Document]:
    """The rest of a patch, and the part that closes lines. The server takes that only alone."""
    lines = patch.get("DocumentLines") or []
    closing = [line["LineNum"] for line in lines if line.get("LineStatus") == _CLOSED and "LineNum" in line]
    if not closing:
        return patch, {}
    others = [
        {
            name: value
            for name, value in line.items()
            if name != "LineStatus" or line.get("LineNum") not in closing
        }
        for line in lines
    ]
    closed = [{"LineNum": number, "LineStatus": _CLOSED} for number in closing]
    return patch | {"DocumentLines": others}, {"DocumentLines": closed}


def is_stored_as(ours: Any, theirs: Any) -> bool:
    return _same(ours, theirs, rounded=True)


def row_identity(name: str) -> tuple[str, ...]:
    """Empty for lines, and for rows that go by their position."""
    return _KNOWN_ROWS[name].identity if name in _KNOWN_ROWS else ()


def pair_rows(name: str, ours: list[Any], others: list[Any]) -> dict[int, int]:
    """Lines need not have their numbers here, and unknown rows go by their position."""
    rows = [*others, *ours]
    if not all(isinstance(row, dict) for row in rows):
        return {}
    return _pairs(_kind_of(name, rows) or _by("ItemCode"), ours, others)


class _Merge:
    """`sent` holds the confirmed version first, then any that may have arrived."""

    def __init__(self, change: Change) -> None:
        self._change = change
        self._replacing = any(
            (name.lower(), value.lower()) == (REPLACING, "true") for name, value in change.headers.items()
        )
        self._decided = (change.keep and change.conflicts) or {}
        self.conflicts: Document = {}  # also those that are decided, as the next decision replaces this one
        self.reasons: list[str] = []
        self.undecided = False

    def fields(self, ours: Document, sent: Sequence[Any], theirs: Document, at: str) -> Document:
        patch: Document = {}
        for name, value in ours.items():
            before = [one.get(name, _NEVER) if isinstance(one, dict) else _NEVER for one in sent]
            current, where = theirs.get(name), f"{at}{name}"
            if isinstance(value, list):
                rows = self._rows(name, value, before, current or [], where)
                patch |= {} if rows is None else {name: rows}
            elif isinstance(value, dict):
                inner = self.fields(value, before, current or {}, f"{where}.")
                patch |= {name: inner} if inner else {}
            elif self._is_due(value, before, current, where):
                patch[name] = value
        return patch

    def _is_due(self, value: Any, before: list[Any], current: Any, where: str) -> bool:
        if _same(value, current):
            return False
        if not before or before[0] is _NEVER:
            return True
        before = [one for one in before if one is not _NEVER]
        if all(_same(value, one) for one in before):
            return False  # only they changed it
        if any(is_stored_as(one, current) for one in before):
            return True
        what = f'was changed in the target to "{current}" since we sent "{before[0]}"'
        return self._ours_wins(where, current, f'{what}, and we now have "{value}"')

    def _ours_wins(self, where: str, current: Any, what: str) -> bool:
        """Notes a conflict. A decision holds only for the value that the person saw."""
        self.conflicts[where] = current
        self.reasons.append(f"{where} {what}")
        self.undecided |= self._decided.get(where, _NEVER) != current
        return self._change.keep == "ours"

    def _rows(
        self, name: str, ours: list[Any], sent: list[Any], theirs: list[Any], where: str
    ) -> list[Any] | None:
        """None if nothing is to change."""
        sent = [rows if isinstance(rows, list) else [] for rows in sent]
        if not theirs and not (sent and sent[0]):
            return ours or None
        kind = _kind_of(name, [*theirs, *ours])
        if kind is None:
            return self._unknown_rows(ours, sent, theirs, where)
        earlier = [_pairs(kind, ours, rows) for rows in sent]
        matches = _pairs(kind, ours, theirs)
        gone: dict[int, tuple[int, int]] = {}  # by its place among theirs: a version, and its place in that
        for version, rows in enumerate(sent):
            for place, there in _gone(kind, rows, earlier[version], theirs, matches).items():
                gone.setdefault(there, (version, place))
        for index in range(len(ours)) if kind.reusable else ():
            if gone and index not in matches and index not in earlier[0]:
                matches[index] = min(gone, key=gone.__getitem__)
                version, place = gone.pop(matches[index])
                earlier[version][index] = place
        removed = [
            there
            for there, (version, place) in gone.items()
            if self._may_remove(sent[version][place], theirs[there], where, there)
        ]
        changed, added = {}, []
        for index, row in enumerate(ours):
            before = [
                rows[pairs[index]] if index in pairs else None
                for rows, pairs in zip(sent, earlier, strict=True)
            ]
            is_new, here = not (earlier and index in earlier[0]), f"{where}[{index}]"
            if index in matches:
                changed[matches[index]] = self.fields(row, before, theirs[matches[index]], f"{here}.")
            elif is_new or (row != before[0] and self._ours_wins(here, None, _REMOVED)):
                numbers = kind.address if kind.are_lines else ()
                added.append({field: value for field, value in row.items() if field not in numbers})
        listed = [
            self._named(kind, row) | changed.get(index, {})
            for index, row in enumerate(theirs)
            if index not in removed and (changed.get(index) or kind.all_listed or self._replacing)
        ]
        return listed + added if added or removed or any(changed.values()) else None

    def _unknown_rows(
        self, ours: list[Any], sent: list[Any], theirs: list[Any], where: str
    ) -> list[Any] | None:
        if (sent and all(rows == ours for rows in sent)) or _holds(theirs, ours):
            return None
        if not theirs:
            return ours if self._ours_wins(where, None, _REMOVED) else None
        if self._replacing and sent and _holds(theirs, sent[0]):
            return ours
        raise NeedsReview(
            f"{where} has changed, but its rows cannot be told apart; "
            "change them in the ERP, and the rest is then updated"
        )

    def _may_remove(self, sent: Document, theirs: Document, where: str, index: int) -> bool:
        if not self._replacing:
            raise NeedsReview(
                f"a row has gone from {where}; remove it in the ERP, and the rest is then updated"
            )
        edits = {
            name: theirs.get(name) for name, value in sent.items() if not _holds(theirs.get(name), value)
        }
        what = "was changed in the target, and we no longer have it"
        return not edits or self._ours_wins(f"{where}[{index}]", edits, what)

    def _named(self, kind: _Rows, row: Document) -> Document:
        """A row of theirs that is to stay. Under replacing, only a line is known to keep what is omitted."""
        if self._replacing and not kind.are_lines:
            return dict(row)
        return {field: row[field] for field in kind.address if field in row}


def _holds(theirs: Any, ours: Any) -> bool:
    """Whether they have all of our values, row by row."""
    if isinstance(ours, list):
        return isinstance(theirs, list) and len(theirs) == len(ours) and all(map(_holds, theirs, ours))
    if isinstance(ours, dict):
        return isinstance(theirs, dict) and all(_holds(theirs.get(name), ours[name]) for name in ours)
    return is_stored_as(ours, theirs)


def _gone(
    kind: _Rows, sent: list[Any], still_ours: dict[int, int], theirs: list[Any], matches: dict[int, int]
) -> dict[int, int]:
    """For each row that we sent and no longer have, its place among theirs, if it is still there."""
    dropped = sorted(set(range(len(sent))) - set(still_ours.values()))
    free = sorted(set(range(len(theirs))) - set(matches.values()))
    pairs = _pairs(kind, [sent[index] for index in dropped], [theirs[index] for index in free])
    return {dropped[ours]: free[other] for ours, other in pairs.items()}


def _kind_of(name: str, rows: list[Any]) -> _Rows | None:
    if not all(isinstance(row, dict) for row in rows):
        return None
    if name in _KNOWN_ROWS:
        return _KNOWN_ROWS[name]
    number = next((field for field in _LINE_NUMBERS if rows and field in rows[0]), None)
    return _Rows((number, "ItemCode"), (number,), are_lines=True) if number else None


def _pairs(kind: _Rows, ours: list[Any], others: list[Any]) -> dict[int, int]:
    """For each of our rows, the first free one of the others with the same identity."""
    free: dict[tuple[str, ...], dict[tuple[str, ...], list[int]]] = {}
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for index, row in enumerate(ours):
        fields = tuple(field for field in kind.identity if row.get(field) is not None)
        fields = fields[:1] if kind.are_lines else fields
        if fields not in free:
            free[fields] = {}
            for number in reversed(range(len(others))):
                free[fields].setdefault(
                    tuple(_spelt(others[number].get(field)) for field in fields), []
                ).append(number)
        candidates = free[fields].get(tuple(_spelt(row[field]) for field in fields), [])
        while candidates and candidates[-1] in taken:
            candidates.pop()
        if candidates:
            pairs[index] = candidates.pop()
            taken.add(pairs[index])
    return pairs


def _spelt(value: Any) -> str:
    """One spelling for a day or a number that tells rows apart."""
    if isinstance(value, Decimal):
        return f"{value.normalize():f}"
    return day[1] if (day := _DAY.fullmatch(text := str(value))) else text


def _same(ours: Any, theirs: Any, *, rounded: bool = False) -> bool:
    if isinstance(ours, str) and isinstance(theirs, str) and (day := _DAY.fullmatch(theirs)):
        return ours.partition("T")[0] == day[1]  # a date field keeps no time
    ours, theirs = _plain(ours), _plain(theirs)
    if isinstance(ours, Decimal) and isinstance(theirs, Decimal):
        return ours == theirs or (rounded and abs(ours - theirs) <= _rounding_error(theirs))
    return str(ours) == str(theirs)


def _rounding_error(stored: Decimal) -> Decimal:
    """A value that shows three places was not rounded to two."""
    places = next((one for one in _PLACES if stored.scaleb(one) == int(stored.scaleb(one))), _PLACES[-1])
    return Decimal("0.5").scaleb(-places)


def _plain(value: Any) -> Any:
    """Without the differences that the server's own spelling makes."""
    if isinstance(value, bool):
        return "tYES" if value else "tNO"
    if isinstance(value, int):
        return Decimal(value)
    if isinstance(value, str):
        return value.strip()
    return "" if value is None else value
