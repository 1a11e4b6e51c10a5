"""Turns `$metadata`, in the v1 or the v2 dialect, into a field structure."""

from xml.etree.ElementTree import Element, ParseError, fromstring

from waybill.config.structure import FieldInfo, FieldKind, Link, RecordType, Structure

_KINDS: dict[str, FieldKind] = {
    "Edm.String": "text",
    "Edm.Int16": "integer",
    "Edm.Int32": "integer",
    "Edm.Int64": "integer",
    "Edm.Double": "decimal",
    "Edm.Decimal": "decimal",
    "Edm.Boolean": "boolean",
    "Edm.Date": "date",
    "Edm.DateTime": "date",
    "Edm.DateTimeOffset": "date",
    "Edm.Time": "time",
    "Edm.TimeOfDay": "time",
}


def parse_metadata(xml: bytes) -> Structure | None:
    """None if this is not a `$metadata` document."""
    try:
        root = fromstring(xml)
    except ParseError:
        return None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]  # the dialects differ in their namespaces
    sets = {_name(entry): _local(entry.get("EntityType", "")) for entry in root.iter("EntitySet")}
    if not sets:
        return None
    enums = {_name(enum): tuple(map(_name, enum.iter("Member"))) for enum in root.iter("EnumType")}
    declared = {_name(entry): entry for tag in ("EntityType", "ComplexType") for entry in root.iter(tag)}
    associations = {_name(entry): entry for entry in root.iter("Association")}
    # A type that several sets share (Document) does not say which of them a link leads to.
    only_set: dict[str, str | None] = {}
    for name, type_name in sets.items():
        only_set[type_name] = None if type_name in only_set else name

    def record_type(element: Element) -> RecordType:
        base_name = _local(element.get("BaseType", ""))
        base = record_type(declared[base_name]) if base_name in declared else RecordType({})
        fields = {_name(entry): _field(entry, enums, declared) for entry in element.findall("Property")}
        links = {
            _name(entry): link
            for entry in element.findall("NavigationProperty")
            if (link := _link(entry, associations, only_set))
        }
        key = tuple(map(_name, element.findall("Key/PropertyRef")))
        return RecordType(base.fields | fields, key or base.key, base.links | links)

    types = {name: record_type(entry) for name, entry in declared.items()}
    return Structure(sets, types, enums)


def _field(element: Element, enums: dict[str, tuple[str, ...]], declared: dict[str, Element]) -> FieldInfo:
    written = element.get("Type", "")
    is_list, required = written.startswith("Collection("), element.get("Nullable") == "false"
    written = written.removeprefix("Collection(").removesuffix(")")
    name = _local(written)
    if written not in _KINDS and (name in enums or name in declared):
        return FieldInfo("enum" if name in enums else "object", name, is_list, required)
    return FieldInfo(_KINDS.get(written, "other"), "", is_list, required)


def _link(element: Element, associations: dict[str, Element], only_set: dict[str, str | None]) -> Link | None:
    """The link that a navigation property stands for, if it leads to one record through one field."""
    association = associations.get(_local(element.get("Relationship", "")))
    if association is None:
        target = _local(element.get("Type", ""))
        constraints = element.findall("ReferentialConstraint")
        pairs = [(entry.get("Property", ""), entry.get("ReferencedProperty", "")) for entry in constraints]
    else:
        role = element.get("ToRole")
        ends = {end.get("Role"): _local(end.get("Type", "")) for end in association.findall("End")}
        target = ends.get(role, "")
        principals = association.findall("ReferentialConstraint/Principal")
        ours = association.findall("ReferentialConstraint/Dependent/PropertyRef")
        theirs = [entry for principal in principals if principal.get("Role") == role for entry in principal]
        pairs = list(zip(map(_name, ours), map(_name, theirs), strict=False))
    target_set = only_set.get(target)
    return Link(pairs[0][0], target_set, pairs[0][1]) if target_set and len(pairs) == 1 else None


def _name(element: Element) -> str:
    return element.get("Name", "")


def _local(qualified: str) -> str:
    return qualified.rpartition(".")[2]
