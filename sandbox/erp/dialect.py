"""How v1 (OData 3) and v2 (OData 4) write the same thing."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from waybill.sandbox.erp.errors import ErpError
from waybill.sandbox.erp.model import Scalar, Structure
from waybill.sandbox.wire import Record, Reply, json_reply

Renderer = Callable[[Record], Record]


@dataclass(frozen=True)
class Dialect:
    version: str
    annotation_prefix: str
    context: str
    inline_count: tuple[str, str, str]  # the option, its value for on, its value for off
    admin_info_method: str
    content_type: str

    def reply(self, status: int, content: Record) -> Reply:
        reply = json_reply(status, content, self.content_type)
        return reply.with_header("OData-Version", "4.0") if self is V2 else reply

    def refusal(self, error: ErpError) -> Reply:
        details: Record
        if self is V1:
            details = {"code": error.code, "message": {"lang": "en-us", "value": str(error)}}
        else:
            details = {
                "code": str(error.code),
                "details": [{"code": "", "message": ""}],
                "message": str(error),
            }
        return self.reply(error.status, {"error": details})

    def wire_name(self, structure: Structure, name: str) -> str:
        # OData 4 tooling cannot have a member named like its type.
        return f"{name}Property" if self is V2 and name == structure.name else name

    def renderer(self, structure: Structure, selected: Collection[str] | None = None) -> Renderer:
        """A function from a stored record to its form on the wire."""
        kinds = {n: kind for n, kind in structure.properties.items() if selected is None or n in selected}
        if self is V1:
            return lambda record: {name: record[name] for name in kinds}
        names = [(name, self.wire_name(structure, name)) for name in kinds]
        dates = [name for name, kind in kinds.items() if kind is Scalar.DATE]
        parts = [(n, self.renderer(kind)) for n, kind in kinds.items() if isinstance(kind, Structure)]

        def render(record: Record) -> Record:
            rendered = {wire_name: record[name] for name, wire_name in names}
            for name in dates:
                if record[name] is not None:
                    rendered[name] += "T00:00:00Z"  # the Z is as false as the real server's
            for name, render_part in parts:
                part = record[name]
                rendered[name] = list(map(render_part, part)) if isinstance(part, list) else render_part(part)
            return rendered

        return render


V1 = Dialect(
    version="v1",
    annotation_prefix="odata.",
    context="odata.metadata",
    inline_count=("$inlinecount", "allpages", "none"),
    admin_info_method="POST",
    content_type="application/json;odata=minimalmetadata;charset=utf-8",
)
V2 = Dialect(
    version="v2",
    annotation_prefix="@odata.",
    context="@odata.context",
    inline_count=("$count", "true", "false"),
    admin_info_method="GET",
    content_type="application/json;odata.metadata=minimal;charset=utf-8",
)
DIALECTS = {"v1": V1, "v2": V2}
