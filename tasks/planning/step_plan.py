"""A step, compiled: its document, how it creates and updates, and where its key comes from."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from waybill.config.findings import Place
from waybill.config.mappings import Row
from waybill.config.route import KeyFromHeader, KeyFromMapping, KeyFromResponse, Step
from waybill.config.secrets import is_secret_header
from waybill.connectors.protocols import Answer
from waybill.mapping import (
    Reads,
    Scope,
    compile_conditions,
    compile_document,
    compile_plain_path,
    create_only_targets,
)
from waybill.tasks.planning.templates import KEY, HeaderTemplate, PathTemplate


class Call(NamedTuple):
    method: str
    path: PathTemplate
    repeatable: bool


class StepPlan:
    def __init__(
        self, step: Step, scope: Scope, place: Place, *, primary: bool, response_needed: bool
    ) -> None:
        self.id = step.id
        self.scope = scope
        self.sample_response = step.sample_response
        self.primary = primary
        self.response_needed = response_needed
        self.document = compile_document(step.mappings, scope, place.at("mappings"))
        self.create_only = create_only_targets(step.mappings)
        self.applies = compile_conditions(step.when, scope, place.at("if")) if step.when else None
        self.asks_event_type = _reads_event_type(step, scope)
        self.headers = {
            name: HeaderTemplate(text, scope, place.at("headers", name))
            for name, text in step.headers.items()
        }
        self.key_row = next((row for row in step.mappings if isinstance(row, Row) and row.key), None)
        self.key_in_answer = _key_reader(step, place.at("key"))

        path = PathTemplate(step.path, scope, place.at("path"))
        self.create = _call(step, step.method or ("PUT" if KEY in path.names else "POST"), path)
        self.update = self._update(step, scope, place.at("update"))
        patches = self.update is not None and self.update.method == "PATCH"
        self.builds_on_earlier = response_needed or patches or bool(self.create_only)
        self.bulk_size = step.bulk.size if step.bulk else 1
        self.bulk_path = PathTemplate(step.bulk.path, scope, place.at("bulk", "path")) if step.bulk else None
        self._check(step, place)

    def _update(self, step: Step, scope: Scope, place: Place) -> Call | None:
        """How a record that the target has is written again; None if it cannot be."""
        if not step.update and not (self.key_in_answer and self.create.method == "POST"):
            return self.create if self.create.repeatable else None
        method, text = (step.update.method, step.update.path) if step.update else (None, None)
        if text is None and KEY in self.create.path.names:
            text = step.path
        elif text is None:
            collection, mark, query = step.path.partition("?")
            text = collection.rstrip("/") + "/{{key}}" + mark + query
        return _call(step, method or "PUT", PathTemplate(text, scope, place.at("path")))

    def _check(self, step: Step, place: Place) -> None:
        if isinstance(step.key, KeyFromMapping) and not self.key_row:
            place.at("mappings").error("no row supplies the key", "mark one with `key: true`")
        elif step.key and not isinstance(step.key, KeyFromMapping) and self.key_row:
            place.at("key").error("a row is marked as the key, but the key's source is another", "remove one")
        elif KEY in self.create.path.names and not self.key_row and not place.at("mappings").pruned:
            place.at("path").error("{{key}} needs a row that supplies the key", "mark one with `key: true`")
        elif self.update and KEY in self.update.path.names and not (self.key_row or self.key_in_answer):
            place.at("update").error("an update needs the record's key", "give the step a `key`")
        if self.create.method == "GET":
            place.at("method").error("a step that writes cannot use GET")
        if self.create.method in ("PUT", "DELETE") and not self.create.path.names and not step.bulk:
            place.at("path").error("every record would go to the same address", "end the path with /{{key}}")
        if self.bulk_path and (self.bulk_path.names or any(header.names for header in self.headers.values())):
            place.at("bulk").error("a bulk request serves many records", "remove its placeholders")
        for name, header in self.headers.items():
            if is_secret_header(name) and not header.names:
                fix = "move it to the connection's headers, with a ${NAME} reference"
                place.at("headers", name).error("a route file is stored, so it must hold no secret", fix)


def _call(step: Step, method: str, path: PathTemplate) -> Call:
    return Call(method, path, repeatable=method != "POST" or step.idempotent)


def _reads_event_type(step: Step, scope: Scope) -> bool:
    probe = replace(scope, reads=Reads())
    compile_conditions(step.when, probe, Place(""))
    return probe.reads.event_type


def _key_reader(step: Step, place: Place) -> Callable[[Answer], Any] | None:
    source = step.key
    if isinstance(source, KeyFromResponse):
        find = compile_plain_path(source.path, place.at("path"))
        return lambda answer: find(answer.json())
    if not isinstance(source, KeyFromHeader):
        return None
    name = source.name
    if source.use == "complete":
        return lambda answer: answer.headers.get(name)
    return lambda answer: unquote(urlsplit(answer.headers.get(name, "")).path.rstrip("/").rpartition("/")[2])
