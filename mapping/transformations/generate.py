"""Transformations that produce their own value."""

import hashlib
import json
import uuid
from dataclasses import replace
from datetime import UTC
from typing import Annotated, Any

from pydantic import Discriminator, Field, Tag

from waybill.config.conditions import Conditions, Operand, Reference
from waybill.config.findings import Place
from waybill.config.model import Model, Text
from waybill.mapping.conditions import compile_conditions
from waybill.mapping.operands import as_elements, compile_operand
from waybill.mapping.scope import Scope
from waybill.mapping.transformations.base import Example, Generator
from waybill.mapping.transformations.object_types import OBJECT_TYPES
from waybill.mapping.values import Getter, MappingFailed, Message, as_text, nothing, to_text


class UtcNow(Generator):
    """The current time in UTC, to the second. It never counts as a change."""

    differs_every_time = True
    examples = [Example("utc_now", gives='"2026-03-05T23:30:00Z"')]

    def compile(self, scope: Scope, place: Place) -> Getter:
        return lambda _: scope.now().astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class NewGuid(Generator):
    """A random GUID. It never counts as a change, and as a record's key it is generated once."""

    differs_every_time = True
    examples = [Example("new_guid", matches="[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")]

    def compile(self, scope: Scope, place: Place) -> Getter:
        return lambda _: str(uuid.uuid4())


class Environment(Generator):
    """The `environment` of waybill.yaml: Test, Live or Development. The row fails while that is unset."""

    examples = [Example("environment", gives='"Test"')]

    def compile(self, scope: Scope, place: Place) -> Getter:
        if environment := scope.settings.environment:
            return lambda _: environment
        problem, fix = "the environment is not set", "set `environment` in waybill.yaml"
        place.warn(f"{problem}, so this row fails", fix)

        def fail(_: Message) -> None:
            raise MappingFailed(f"{problem}; {fix}")

        return fail


class ObjectType(Generator):
    """The number by which SAP Business One knows an object, as in `BaseType`. It needs no connection."""

    entity_set: Text = Field(alias="object_type", description="The object's name in the Service Layer.")
    examples = [Example("{object_type: Orders}", gives="17"), Example("{object_type: Items}", gives="4")]

    def compile(self, scope: Scope, place: Place) -> Getter:
        if (code := OBJECT_TYPES.get(self.entity_set)) is None:
            place.unknown("object", self.entity_set, OBJECT_TYPES)
        return lambda _: code


def _parts(parts: list[Any], scope: Scope, place: Place) -> list[Getter]:
    scope = replace(scope, wants_number=False)
    return [compile_operand(part, scope, place.at(index)) for index, part in enumerate(parts)]


class Concat(Generator):
    """Joins fields and fixed text. An empty part adds nothing, and true or false fails the row."""

    parts: list[Operand] = Field(alias="concat", min_length=1, description="A list of operands.")
    examples = [
        Example(
            '{concat: [{from: Code}, "-", {from: Size}]}',
            record='{"Code": "A1", "Size": 42}',
            gives='"A1-42"',
        ),
        Example("{concat: [{from: Code}, {from: Size}]}", record='{"Code": "A1"}', gives='"A1"'),
    ]

    def compile(self, scope: Scope, place: Place) -> Getter:
        parts = _parts(self.parts, scope, place)

        def concat(message: Message) -> str:
            text = ""
            for part in parts:
                value = part(message)
                text += value if type(value) is str else as_text(value)
            return text

        return concat


class Join(Generator):
    """Joins the parts that are not empty, with a separator. A list gives a part for each element."""

    parts: list[Operand] = Field(min_length=1, description="A list of operands.")
    separator: str = Field(" ", alias="with", description="One space, unless it is given.")
    examples = [
        Example(
            "{join: {parts: [{from: Title}, {from: First}, {from: Last}]}}",
            record='{"First": "Test", "Last": "Buyer"}',
            gives='"Test Buyer"',
        ),
        Example(
            '{join: {parts: [{from: Floors}, rear], with: ", "}}',
            record='{"Floors": [2, 3]}',
            gives='"2, 3, rear"',
        ),
    ]

    def compile(self, scope: Scope, place: Place) -> Getter:
        parts, separator = _parts(self.parts, scope, place.at("parts")), self.separator
        return lambda message: separator.join(
            filter(None, (as_text(value) for part in parts for value in as_elements(part(message))))
        )


class Case(Model):
    when: Conditions = Field(alias="if", min_length=1)
    then: Operand


class Otherwise(Model):
    otherwise: Operand


def _case_kind(value: Any) -> str:
    return "<case>" if isinstance(value, dict) and ("if" in value or "then" in value) else "<otherwise>"


AnyCase = Annotated[
    Annotated[Case, Tag("<case>")] | Annotated[Otherwise, Tag("<otherwise>")], Discriminator(_case_kind)
]

_SIZE_CASES = "{cases: [{if: [{field: Kg, op: at_least, value: 30}], then: freight}, {otherwise: parcel}]}"


class Cases(Generator):
    """The value of the first case whose conditions hold. With no match and no `otherwise` it is empty."""

    cases: list[AnyCase] = Field(
        alias="cases",
        min_length=1,
        description="A list of `{if: CONDITIONS, then: OPERAND}`; the last may be `{otherwise: OPERAND}`.",
    )
    examples = [
        Example(_SIZE_CASES, record='{"Kg": 31.5}', gives='"freight"'),
        Example(_SIZE_CASES, record='{"Kg": 2}', gives='"parcel"'),
    ]

    def compile(self, scope: Scope, place: Place) -> Getter:
        branches = []
        otherwise: Getter = nothing
        for index, case in enumerate(self.cases):
            here = place.at(index)
            if isinstance(case, Case):
                holds = compile_conditions(case.when, scope, here.at("if"))
                branches.append((holds, compile_operand(case.then, scope, here.at("then"))))
            else:
                otherwise = compile_operand(case.otherwise, scope, here.at("otherwise"))
                if index < len(self.cases) - 1:
                    here.error("`otherwise` is not the last case", "move it to the end")

        def first_match(message: Message) -> Any:
            for holds, result in branches:
                if holds(message):
                    return result(message)
            return otherwise(message)

        return first_match


class StableId(Generator):
    """32 hexadecimal digits that are the same for the same parts, as Shopware wants its ids.

    The result is empty when every field among the parts is, so that such records share no id.
    """

    parts: list[Operand] = Field(alias="stable_id", min_length=1, description="A list of operands.")
    examples = [
        Example(
            "{stable_id: [item, {from: Code}]}",
            record='{"Code": "A1"}',
            gives='"4f61be05e6cf02abf73ddd24be142dd4"',
        ),
        Example("{stable_id: [item, {from: Code}]}", record='{"Code": null}'),
    ]

    def compile(self, scope: Scope, place: Place) -> Getter:
        parts = _parts(self.parts, scope, place)
        fields = [index for index, part in enumerate(self.parts) if isinstance(part, Reference)]

        def stable_id(message: Message) -> str | None:
            texts = [to_text(part(message)) for part in parts]
            if fields and not any(texts[index] for index in fields):
                return None
            # Target systems store the result: this recipe can never change.
            return hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:32]

        return stable_id
