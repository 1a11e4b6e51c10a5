"""Looks at a source without sending anything: its field structure, a route's matches, one message."""

from dataclasses import dataclass
from typing import Any

import msgspec

from waybill.config.errors import RecordNotFound, RunAborted
from waybill.config.structure import FieldInfo, Structure
from waybill.connectors.protocols import Connector
from waybill.connectors.service_layer.odata import single_fetch_path
from waybill.mapping import MappingFailed, Message
from waybill.planning.by_key import read_by_key
from waybill.planning.source_plan import SourcePlan
from waybill.tasks.job import new_message


@dataclass(frozen=True)
class Preview:
    message: Message
    notes: list[str]


async def count_matches(plan: SourcePlan, source: Connector, _erp: Connector) -> int:
    """Counted as a run would, since the server alone would be wrong about case, nulls and links."""
    count = 0
    async for page in source.scan(plan.query(for_filter_only=True)):
        count += sum(verdict is not False for verdict in await plan.filter.verdicts(source, page.records))
    return count


async def preview(plan: SourcePlan, source: Connector, erp: Connector, key: str) -> Preview:
    """The message with all of the record's fields, also those that the route does not read yet."""
    results: dict[str, Any] = {}
    async for found in read_by_key(plan, source, plan.query(all_fields=True), [key]):
        results |= found
    record = results[key]
    if isinstance(record, Exception):
        what = "there is no record" if isinstance(record, RecordNotFound) else "cannot read the record"
        raise RunAborted(f'{what} "{key}" in {plan.endpoint}: {record}')
    return await preview_record(plan, source, erp, record)


async def preview_record(plan: SourcePlan, source: Connector, erp: Connector, record: Any) -> Preview:
    message, notes = new_message(record), []
    (verdict,) = await plan.filter.verdicts(source, [record])
    if verdict is not True:
        notes.append(
            f"the filter cannot be evaluated: {verdict}" if verdict else "it lies outside the data filter"
        )
    for enrichment in plan.enrichments:
        (outcome,) = await enrichment.add_to(erp, [message])
        if outcome:
            failed = isinstance(outcome, MappingFailed)
            notes.append(f"additional data {enrichment.name}: {outcome}" if failed else str(outcome))
    return Preview(message, notes)


def describe_set(structure: Structure, name: str) -> dict[str, Any]:
    record_type = structure.types[structure.sets[name]]

    def described(fields: dict[str, FieldInfo], depth: int) -> dict[str, Any]:
        return {
            name: {"type": field.kind, "list": field.is_list}
            | ({"values": structure.enums[field.type_name]} if field.kind == "enum" else {})
            | (
                {"fields": described(structure.types[field.type_name].fields, depth + 1)}
                if field.kind == "object" and depth < 3
                else {}
            )
            for name, field in fields.items()
        }

    return {
        "key": record_type.key,
        "fetch_one": single_fetch_path(name, record_type),
        "fields": described(record_type.fields, 0),
        "links": {name: msgspec.structs.asdict(link) for name, link in record_type.links.items()},
    }
