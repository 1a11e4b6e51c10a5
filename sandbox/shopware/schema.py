"""The answer of `_info/entity-schema.json`."""

from waybill.sandbox.shopware.entities import ENTITIES
from waybill.sandbox.shopware.model import Association, Entity, Field
from waybill.sandbox.wire import Record

_TYPES = {"list": "json_list", "object": "json_object", "price": "json_object"}
# Despite its name, this flag lists who may read.
_READERS = {"read_protected": [["Shopware\\Core\\Framework\\Api\\Context\\AdminApiSource"]]}


def entity_schema() -> Record:
    return {name: _entity(ENTITIES[name]) for name in sorted(ENTITIES)}


def _entity(entity: Entity) -> Record:
    properties = {name: _field(field) for name, field in entity.fields.items()}
    properties |= {name: _association(each) for name, each in entity.associations.items()}
    if entity.pair:
        del properties["id"]
    if entity.translated:
        flags = _READERS | {"computed": True, "runtime": True}
        properties["translated"] = {"type": "json_object", "properties": [], "flags": flags}
    return {
        "entity": entity.name,
        "properties": properties,
        "write-protected": False,
        "read-protected": False,
    }


def _field(field: Field) -> Record:
    flags = {
        "primary_key": field.name in ("id", "versionId"),
        "required": field.required,
        "write_protected": field.protected and [["system"]],
        "inherited": field.inherited,
        "allow_html": field.html,
        "translatable": field.translated,
    }
    described: Record = {"type": _TYPES.get(field.kind, field.kind)}
    if described["type"] == "json_object":
        # PHP writes an empty map as a list.
        described["properties"] = {key.name: _field(key) for key in field.keys} or []
    return described | {"flags": _READERS | {name: value for name, value in flags.items() if value}}


def _association(association: Association) -> Record:
    described: Record = {
        "type": "association",
        "relation": association.relation,
        "entity": association.entity,
        "flags": _READERS,
        "localField": association.local_field,
        "referenceField": association.reference_field,
    }
    if mapping := association.mapping:
        described |= {"mapping": mapping.name, "local": mapping.pair[0], "reference": mapping.pair[1]}
    elif association.local_field == "id":
        on_delete = ENTITIES[association.entity].fields[association.reference_field].on_delete
        flag = "set_null_on_delete" if on_delete == "set_null" else f"{on_delete}_delete"
        described["flags"] = _READERS | {flag: True}
    return described | ({"primary": "id"} if association.to_many else {})
