"""Which row of a collection is which: ours now, ours as sent, and the server's."""

from collections import defaultdict
from decimal import Decimal
from itertools import product
from typing import Any, NamedTuple

from waybill.connectors.service_layer.values import DAY, holds

Row = dict[str, Any]
Pairs = dict[int, int]  # for each of our rows, its place among the others


class Rows(NamedTuple):
    identity: tuple[str, ...]  # tells which of the server's rows one of ours is; nothing: its position
    address: tuple[str, ...]  # tells the server which row is meant
    are_lines: bool = False
    all_listed: bool = True  # with the unchanged ones, in case the server goes by position
    reusable: bool = (
        False  # a new row of ours takes the place of one that has gone, as with a new bank account
    )


def _by(*fields: str) -> Rows:
    return Rows(fields, fields)


_KNOWN_ROWS = {
    "BPAddresses": Rows(
        ("AddressName", "AddressType"), ("BPCode", "AddressName", "AddressType", "RowNum"), all_listed=False
    ),
    "ContactEmployees": Rows(("Name",), ("InternalCode",), all_listed=False),
    "BPBankAccounts": Rows(("IBAN", "BankCode", "AccountNo"), ("BPCode", "InternalKey"), reusable=True),
    "BPAccountReceivablePaybleCollection": _by("AccountType"),
    "BPBlockSendingMarketingContents": _by("CommunicationMediaId"),
    "BPBranchAssignment": _by("BPLID"),
    "BPCurrenciesCollection": _by("CurrencyCode"),
    "BPFiscalTaxIDCollection": _by("Address", "AddrType"),
    "BPPaymentDates": _by("PaymentDate"),
    "BPPaymentMethods": Rows(("PaymentMethodCode",), ("RowNumber", "PaymentMethodCode"), reusable=True),
    "BPWithholdingTaxCollection": _by("WTCode"),
    "ContactEmployeeBlockSendingMarketingContents": _by("CommunicationMediaId"),
    "DiscountGroups": _by("BaseObjectType", "ObjectEntry"),
    "ElectronicProtocols": _by("ProtocolCode"),
    "ItemPrices": _by("PriceList")._replace(all_listed=False),
    "ItemWarehouseInfoCollection": _by("WarehouseCode")._replace(all_listed=False),
    "ItemAttributeGroups": _by(),
    "ItemBarCodeCollection": Rows(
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
    "SpecialPriceDataAreas": Rows(("DateFrom",), ("RowNumber",), reusable=True),
    "SpecialPriceQuantityAreas": Rows(("Quantity", "UoMEntry"), ("RowNumber",), reusable=True),
}
_LINE_NUMBERS = ("LineNum", "LineNumber", "LineId", "LineID")
_LINE_CODES = ("ItemCode", "ExpenseCode")
_UNNUMBERED = Rows(_LINE_CODES, (), are_lines=True)
_MOST_COMPARISONS = 2500  # past that, the lines of one item go by their order


def row_identity(name: str) -> tuple[str, ...]:
    """Empty for lines, and for rows that go by their position."""
    return _KNOWN_ROWS[name].identity if name in _KNOWN_ROWS else ()


def is_bundle_part(line: Row) -> bool:
    """The ERP adds the parts of a sales bundle as lines."""
    return line.get("TreeType") == "iIngredient"


def kind_of(name: str, rows: list[Any]) -> Rows | None:
    if not all(isinstance(row, dict) for row in rows):
        return None
    if name in _KNOWN_ROWS:
        return _KNOWN_ROWS[name]
    number = next((field for field in _LINE_NUMBERS if rows and field in rows[0]), None)
    return Rows((number, *_LINE_CODES), (number,), are_lines=True) if number else None


def identity_of(kind: Rows, row: Row) -> tuple[str, ...]:
    fields = tuple(field for field in kind.identity if row.get(field) is not None)
    return fields[:1] if kind.are_lines else fields


def pair_rows(name: str, ours: list[Any], sent: list[Any]) -> Pairs:
    """Lines need not have their numbers here, and unknown rows are taken for lines."""
    rows = [*sent, *ours]
    if not all(isinstance(row, dict) for row in rows):
        return {}
    return with_sent(kind_of(name, rows) or _UNNUMBERED, ours, sent)


def with_sent(kind: Rows, ours: list[Row], sent: list[Row]) -> Pairs:
    """The lines of one item keep their order, unless there are more or fewer of them now."""
    return _pairs(kind, ours, sent, keep_order=True)


def with_theirs(
    kind: Rows, ours: list[Row], sent: list[list[Row]], earlier: list[Pairs], theirs: list[Row]
) -> Pairs:
    """Lines go by the version that the server's are most like. After a lost answer, it may be ours now."""
    if not (sent and kind.are_lines):
        return _stored(kind, ours, theirs)
    versions = zip([*sent, ours], [*earlier, {index: index for index in range(len(ours))}], strict=True)
    _, own, stored = max(
        ((rows, own, _stored(kind, rows, theirs)) for rows, own in versions),
        key=lambda one: _held(kind, one[0], theirs, one[2]) + len(one[2]) - len(one[0]),
    )
    pairs = {index: stored[place] for index, place in own.items() if place in stored}
    return pairs | _among(kind, ours, sorted(range(len(ours)) - pairs.keys()), theirs, _left(theirs, stored))


def gone_from(kind: Rows, sent: list[Row], still_ours: Pairs, theirs: list[Row], matches: Pairs) -> Pairs:
    """For each row that we sent and no longer have, its place among theirs, if it is still there."""
    return _among(kind, sent, _left(sent, still_ours), theirs, _left(theirs, matches))


def _left(rows: list[Row], pairs: Pairs) -> list[int]:
    return sorted(set(range(len(rows))) - set(pairs.values()))


def _among(kind: Rows, ours: list[Row], indexes: list[int], theirs: list[Row], places: list[int]) -> Pairs:
    pairs = _stored(kind, [ours[index] for index in indexes], [theirs[place] for place in places])
    return {indexes[index]: places[place] for index, place in pairs.items()}


def _stored(kind: Rows, ours: list[Row], theirs: list[Row]) -> Pairs:
    """The ERP numbers lines by itself, so our numbers count only if each leads to a line of its item."""
    pairs = _pairs(kind, ours, theirs)
    codes = [identity_of(_UNNUMBERED, row) for row in ours]
    if not (kind.are_lines and all(codes) and any(kind.address[0] in row for row in ours)):
        return pairs
    by_code = _pairs(_UNNUMBERED, [_without_number(kind, row) for row in ours], theirs)
    is_reordered = len(theirs) == _held(kind, ours, theirs, by_code) > _held(kind, ours, theirs, pairs)
    numbers_count = not is_reordered and all(
        index in pairs and _name(kind, fields, theirs[pairs[index]]) == _name(kind, fields, ours[index])
        for index, fields in enumerate(codes)
    )
    return pairs if numbers_count else by_code


def _held(kind: Rows, ours: list[Row], theirs: list[Row], pairs: Pairs) -> int:
    return sum(holds(theirs[place], _without_number(kind, ours[index])) for index, place in pairs.items())


def _without_number(kind: Rows, line: Row) -> Row:
    return {name: value for name, value in line.items() if name not in kind.address}


def _pairs(kind: Rows, ours: list[Row], others: list[Row], *, keep_order: bool = False) -> Pairs:
    """By their identity. Lines that share one go to those that they are most like."""
    wanted: defaultdict[tuple[str, ...], list[int]] = defaultdict(list)
    for index, row in enumerate(ours):
        wanted[identity_of(kind, row)].append(index)
    pairs: Pairs = {}
    for fields, indexes in wanted.items():
        groups: defaultdict[tuple[object, ...], tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for index in indexes:
            groups[_name(kind, fields, ours[index])][0].append(index)
        for place in _left(others, pairs):
            groups[_name(kind, fields, others[place])][1].append(place)
        for own, places in groups.values():
            in_order = not kind.are_lines or (keep_order and len(own) == len(places))
            if in_order or not 1 < len(own) * len(places) <= _MOST_COMPARISONS:
                pairs.update(zip(own, places, strict=False))
                continue
            taken = set()
            for *_, index, place in sorted(
                (-_likeness(ours[index], others[place]), abs(one - other), index, place)
                for (one, index), (other, place) in product(enumerate(own), enumerate(places))
            ):
                if index not in pairs and place not in taken:
                    pairs[index] = place
                    taken.add(place)
    return pairs


def _likeness(row: Row, other: Row) -> int:
    return sum(value is not None and holds(other.get(name), value) for name, value in row.items())


def _name(kind: Rows, fields: tuple[str, ...], row: Row) -> tuple[object, ...]:
    values = [_spelt(row.get(field)) for field in fields]
    if kind.are_lines:  # the ERP may take an item's code in any letter case, and stores its own
        return is_bundle_part(row), *(value.strip().casefold() for value in values)
    return tuple(values)


def _spelt(value: Any) -> str:
    """One spelling for a day or a number that tells rows apart."""
    if isinstance(value, Decimal):
        return f"{value.normalize():f}"
    return day[1] if (day := DAY.fullmatch(text := str(value))) else text
