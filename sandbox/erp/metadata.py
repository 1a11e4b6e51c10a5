"""Writes `$metadata` from the schema, in either dialect."""

from collections.abc import Iterator
from functools import cache
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from waybill.sandbox.erp.dialect import V1, V2, Dialect
from waybill.sandbox.erp.model import Enumeration, ForeignKey, Kind, Navigation, Scalar, Structure
from waybill.sandbox.erp.schema import ADMIN_INFO, ENTITY_SETS, FOREIGN_KEYS, navigations, offered_sets

ADMIN_INFO_FUNCTION = "CompanyService_GetAdminInfo"

_COMMON_TYPES = {Scalar.TEXT: "Edm.String", Scalar.INTEGER: "Edm.Int32", Scalar.AMOUNT: "Edm.Double"}
_EDM_TYPES = {
    V1: {**_COMMON_TYPES, Scalar.DATE: "Edm.DateTime", Scalar.TIME: "Edm.Time"},
    V2: {**_COMMON_TYPES, Scalar.DATE: "Edm.DateTimeOffset", Scalar.TIME: "Edm.TimeOfDay"},
}


@cache
def metadata_document(dialect: Dialect, *, webhooks: bool) -> bytes:
    root, schema = _envelope(dialect)
    entity_sets = offered_sets(webhooks=webhooks)
    entity_types = list(dict.fromkeys(entity_sets.values()))
    for kind in dict.fromkeys(used for top in (*entity_types, ADMIN_INFO) for used in _named_types(top)):
        if isinstance(kind, Enumeration):
            _add_enumeration(schema, kind, dialect)
        else:
            _add_structure(schema, kind, dialect, is_entity=kind in entity_types)
    if dialect is V1:
        _add_v1_container(schema, entity_sets)
    else:
        _add_v2_container(schema, entity_sets)
    indent(root)
    return b'<?xml version="1.0" encoding="UTF-8"?>\n' + tostring(root)


def _envelope(dialect: Dialect) -> tuple[Element, Element]:
    if dialect is V1:
        ado = "http://schemas.microsoft.com/ado"
        edmx = {"Version": "1.0", "xmlns:edmx": f"{ado}/2007/06/edmx"}
        services = {"m:DataServiceVersion": "3.0", "xmlns:m": f"{ado}/2007/08/dataservices/metadata"}
        namespace = f"{ado}/2009/11/edm"
    else:
        edmx = {"Version": "4.0", "xmlns:edmx": "http://docs.oasis-open.org/odata/ns/edmx"}
        services = {}
        namespace = "http://docs.oasis-open.org/odata/ns/edm"
    root = Element("edmx:Edmx", edmx)
    data_services = SubElement(root, "edmx:DataServices", services)
    return root, SubElement(data_services, "Schema", Namespace="SAPB1", xmlns=namespace)


def _named_types(kind: Kind) -> Iterator[Enumeration | Structure]:
    if isinstance(kind, Structure):
        for member in kind.properties.values():
            yield from _named_types(member)
    if not isinstance(kind, Scalar):
        yield kind


def _type_name(kind: Kind, dialect: Dialect) -> str:
    if isinstance(kind, Scalar):
        return _EDM_TYPES[dialect][kind]
    is_collection = isinstance(kind, Structure) and not kind.single
    return f"Collection(SAPB1.{kind.name})" if is_collection else f"SAPB1.{kind.name}"


def _entity_type(entity_set: str) -> str:
    return f"SAPB1.{ENTITY_SETS[entity_set].name}"


def _add_enumeration(schema: Element, enumeration: Enumeration, dialect: Dialect) -> None:
    element = SubElement(schema, "EnumType", Name=enumeration.name)
    for number, (name, stored) in enumerate(enumeration.letters.items()):
        member = SubElement(element, "Member", Name=name)
        if dialect is V2:
            member.set("Value", stored if stored.isdecimal() else str(number))
    if dialect is V2:
        element.attrib.update(IsFlags="false", UnderlyingType="Edm.Int32")


def _add_structure(schema: Element, structure: Structure, dialect: Dialect, *, is_entity: bool) -> None:
    element = SubElement(schema, "EntityType" if is_entity else "ComplexType", Name=structure.name)
    if structure is not ADMIN_INFO:
        element.set("OpenType", "true")
    if is_entity:
        key = SubElement(element, "Key")
        key.extend([Element("PropertyRef", Name=name) for name in structure.key])
    for name, kind in structure.properties.items():
        wire_name = dialect.wire_name(structure, name)
        member = SubElement(element, "Property", Name=wire_name, Type=_type_name(kind, dialect))
        if is_entity and name in structure.key:
            member.set("Nullable", "false")
        if name == "DataVersion" and dialect is V1:
            member.set("ConcurrencyMode", "Fixed")
    describe = _v1_navigation if dialect is V1 else _v2_navigation
    element.extend([describe(name, navigation) for name, navigation in navigations(structure).items()])


def _role(entity_set: str) -> str:
    """Sets of one type share their associations, so an end is named after the type."""
    return ENTITY_SETS[entity_set].name.removesuffix("s") + "s"


def _association(link: ForeignKey) -> str:
    return f"FK_{_role(link.source)}_{_role(link.target)}"


def _v1_navigation(name: str, navigation: Navigation) -> Element:
    link = navigation.foreign_key
    return Element(
        "NavigationProperty",
        FromRole=_role(link.target if navigation.many else link.source),
        Name=name,
        Relationship=f"SAPB1.{_association(link)}",
        ToRole=_role(navigation.target),
    )


def _v2_navigation(name: str, navigation: Navigation) -> Element:
    link, target = navigation.foreign_key, _entity_type(navigation.target)
    if navigation.many:
        return Element("NavigationProperty", Name=name, Partner=link.name, Type=f"Collection({target})")
    element = Element("NavigationProperty", Name=name, Partner=link.source, Type=target)
    SubElement(
        element,
        "ReferentialConstraint",
        Property=link.property,
        ReferencedProperty=navigation.target_property,
    )
    return element


def _add_v1_container(schema: Element, entity_sets: dict[str, Structure]) -> None:
    for name, link in {_association(link): link for link in FOREIGN_KEYS}.items():
        association = SubElement(schema, "Association", Name=name)
        for end, multiplicity in ((link.source, "*"), (link.target, "0..1")):
            SubElement(association, "End", Multiplicity=multiplicity, Role=_role(end), Type=_entity_type(end))
        constraint = SubElement(association, "ReferentialConstraint")
        principal = SubElement(constraint, "Principal", Role=_role(link.target))
        SubElement(principal, "PropertyRef", Name=ENTITY_SETS[link.target].key[0])
        dependent = SubElement(constraint, "Dependent", Role=_role(link.source))
        SubElement(dependent, "PropertyRef", Name=link.property)

    container = SubElement(schema, "EntityContainer", Name="ServiceLayer")
    for name in entity_sets:
        SubElement(container, "EntitySet", EntityType=_entity_type(name), Name=name)
    function = {"Name": ADMIN_INFO_FUNCTION, "ReturnType": "SAPB1.AdminInfo", "m:HttpMethod": "POST"}
    SubElement(container, "FunctionImport", function)
    for link in FOREIGN_KEYS:
        names = {"Association": f"SAPB1.{_association(link)}", "Name": f"FK_{link.source}_{link.target}"}
        ends = [Element("End", EntitySet=end, Role=_role(end)) for end in (link.source, link.target)]
        SubElement(container, "AssociationSet", names).extend(ends)


def _add_v2_container(schema: Element, entity_sets: dict[str, Structure]) -> None:
    SubElement(SubElement(schema, "Function", Name=ADMIN_INFO_FUNCTION), "ReturnType", Type="SAPB1.AdminInfo")
    container = SubElement(schema, "EntityContainer", Name="ServiceLayer")
    for name, structure in entity_sets.items():
        entity_set = SubElement(container, "EntitySet", EntityType=_entity_type(name), Name=name)
        if "DataVersion" in structure.properties:
            annotation = SubElement(entity_set, "Annotation", Term="Org.OData.Core.V1.OptimisticConcurrency")
            SubElement(SubElement(annotation, "Collection"), "PropertyPath").text = "DataVersion"
        for path, navigation in navigations(structure).items():
            SubElement(entity_set, "NavigationPropertyBinding", Path=path, Target=navigation.target)
    SubElement(container, "FunctionImport", Function=f"SAPB1.{ADMIN_INFO_FUNCTION}", Name=ADMIN_INFO_FUNCTION)
