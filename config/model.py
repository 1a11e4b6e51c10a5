"""The base of every configuration model, and the step from YAML data to a model or to findings."""

from decimal import Decimal
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import ErrorDetails

from waybill.config.findings import Located, Place, closest, suggestion, walk

M = TypeVar("M", bound="Model")

_MAX_REPAIRS = 200
_EXPECTED = {
    "model_type": "expected a block of `name: value` lines",
    "model_attributes_type": "expected a block of `name: value` lines",
    "dict_type": "expected a block of `name: value` lines",
    "list_type": "expected a list; start each entry with a dash",
    "string_type": "expected text; put quotes around it",
    "string_too_short": "must not be empty",
    "too_short": "needs at least one entry",
}


def _as_text(value: Any) -> Any:
    """Lossless, because YAML gives a number only where it prints back the same."""
    if isinstance(value, Decimal):
        return f"{value:f}"
    return str(value) if type(value) is int else value


def as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


AnyText = Annotated[str, BeforeValidator(_as_text)]
Text = Annotated[str, StringConstraints(min_length=1), BeforeValidator(_as_text)]


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _note_options(cls, data: Any, info: ValidationInfo) -> Any:
        if info.context is not None:
            info.context[id(data)] = [field.alias or name for name, field in cls.model_fields.items()]
        return data


def parse_model(model: type[M], data: Any, place: Place) -> M | None:
    """Validate `data`, which stands at `place`, and report every mistake.

    Wrong parts are cut out of the document and the rest is returned, so that later checks still
    see it and the user gets all findings at once. Such a model is good for checking only.
    """
    for _ in range(_MAX_REPAIRS):
        options: dict[int, list[str]] = {}
        try:
            return model.model_validate(data, context=options)
        except ValidationError as error:
            problems = error.errors(include_url=False)
        # Misspelt names first: once renamed they are no longer "missing" as well.
        if unknown := [problem for problem in problems if problem["type"] == "extra_forbidden"]:
            repaired = [_rename_or_drop(problem, options, place) for problem in unknown]
        else:
            for problem in problems:
                place.at(*problem["loc"]).error(*_describe(problem))
            repaired = [_prune(problem, place) for problem in _last_first(problems, place)]
        if not all(repaired):
            break
    return None


def _rename_or_drop(problem: ErrorDetails, options: dict[int, list[str]], place: Place) -> bool:
    here, name = place.at(*problem["loc"]), str(problem["loc"][-1])
    block = walk(place.document, here.trail[:-1]).value
    known = options.get(id(block), [])
    fix = suggestion(name, known)
    if "transform" in known and not closest(name, known, likeness=0.7):  # `table` is no misspelt `value`
        fix = f"a row takes {', '.join(known)}. A transformation is written as `transform: [{{{name}: ...}}]`"
        known = []
    here.error(f'no option "{name}"', fix)
    if not isinstance(block, Located):
        return False
    entries: Any = block
    value, origin = entries.pop(name), entries.origins.pop(name)
    if meant := closest(name, set(known) - set(entries)):
        entries[meant], entries.origins[meant] = value, origin
    return True


def _last_first(problems: list[ErrorDetails], place: Place) -> list[ErrorDetails]:
    """One problem for each spot, ordered so that cutting one out does not move the next."""
    by_spot = {}
    for problem in problems:
        found = walk(place.document, place.trail + problem["loc"])
        by_spot[tuple((key, "") if isinstance(key, int) else (-1, key) for _, key in found.entries)] = problem
    return [by_spot[spot] for spot in sorted(by_spot, reverse=True)]


def _prune(problem: ErrorDetails, place: Place) -> bool:
    entries = walk(place.document, place.trail + problem["loc"]).entries
    if len(entries) <= len(walk(place.document, place.trail).entries):
        return False
    container, key = entries[-1]
    del container[key], container.origins[key]
    for ancestor, _ in entries:
        ancestor.pruned = True
    return True


def _describe(problem: ErrorDetails) -> tuple[str, str]:
    """A message and a fix. Only the value of a choice is quoted: any other might be a secret."""
    kind, context = problem["type"], problem.get("ctx", {})
    if kind == "missing":
        return f'"{problem["loc"][-1]}" is missing', "add it"
    if kind == "union_tag_not_found":
        return f"{context['discriminator']} is missing".replace("'", '"'), "add it"
    if kind in ("literal_error", "union_tag_invalid"):
        given = str(context.get("tag", problem["input"]))
        listed = context.get("expected") or context["expected_tags"]
        return f'"{given}" is not a choice here', suggestion(given, listed.split("'")[1::2])
    message = _EXPECTED.get(kind) or str(context.get("error") or problem["msg"])
    text, _, fix = message.replace("Input should be", "expected").partition("; ")
    return text, fix
