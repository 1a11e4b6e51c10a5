"""Transformations that ask something outside the record: a table, another route, the user's function."""

from pkgutil import resolve_name
from typing import Any, cast

from pydantic import Field

from waybill.config.findings import Place
from waybill.config.model import Text
from waybill.mapping.operands import Convert, compile_table
from waybill.mapping.scope import KeyDirection, Scope
from waybill.mapping.transformations.base import Converter, Example
from waybill.mapping.values import KeyAwaited, MappingFailed, Message, describe, exact_copy, nothing, to_text


class ValueTable(Converter):
    """Looks the value up in a value table, as text. A miss fails the row unless the table has a default."""

    name = "table"
    table: Text = Field(alias="table", description="The name of a file in `tables/`, without its ending.")
    examples = [
        Example("{table: groups}", "100", '"tools"'),
        Example("{table: groups}", '"0100"', fails='"0100" is not in the table "groups"'),
    ]

    def compile(self, scope: Scope, place: Place) -> Convert:
        return compile_table(self.table, scope, place)


class _RecordedKey(Converter):
    route: Text

    def compile(self, scope: Scope, place: Place) -> Convert:
        route, direction = self.route, cast(KeyDirection, self.name)
        if route not in scope.routes:
            place.unknown("route", route, scope.routes)

        def convert(value: Any, _: Message) -> str:
            if scope.find_key is None:
                raise MappingFailed(f'the keys that the route "{route}" recorded are known only during a run')
            if (key := scope.find_key(direction, route, to_text(value))) is None:
                raise KeyAwaited(f'the route "{route}" has recorded no key for {describe(value)}')
            return key

        return convert


class TargetKey(_RecordedKey):
    """From a source key to the key in the target system that another route recorded for it."""

    route: Text = Field(alias="target_key", description="The id of the route.")
    examples = [
        Example("{target_key: items}", '"A1"', '"4711"'),
        Example("{target_key: items}", '"B2"', fails='the route "items" has recorded no key for "B2"'),
    ]


class SourceKey(_RecordedKey):
    """From a key in the target system back to the source key that another route recorded it for."""

    route: Text = Field(alias="source_key", description="The id of the route.")
    examples = [Example("{source_key: items}", "4711", '"A1"')]


class Python(Converter):
    """Calls your own function with the value. It returns a JSON value or a date; an exception fails the row.

    It may be called more than once for a record, so it should do nothing but compute.
    """

    function: Text = Field(alias="python", description="`module:function`.")
    examples = [Example('{python: "string:capwords"}', '"hex key set"', '"Hex Key Set"')]

    def compile(self, scope: Scope, place: Place) -> Convert:
        name, scope.reads.user_functions = self.function, True
        if not all(name.partition(":")):
            place.error(f'"{name}" does not name a function', "write module:function")
            return nothing
        try:
            function = (scope.import_function or resolve_name)(name)
        except Exception as error:  # importing runs the user's code
            place.error(f"{name} cannot be imported: {type(error).__name__}: {error}")
            return nothing
        if not callable(function):
            place.error(f"{name} is not a function")

        def call(value: Any, _: Message) -> Any:
            argument = exact_copy(value)  # later rows must not see what it changes
            try:
                result = function(argument)
            except Exception as error:
                raise MappingFailed(f"{name} raised {type(error).__name__}: {str(error)[:200]}") from error
            return exact_copy(result)

        return call
