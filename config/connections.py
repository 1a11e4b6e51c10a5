"""Connections. Their text may hold `${NAME}` references, which are filled in only to connect."""

from collections.abc import Iterator
from functools import cache
from operator import not_
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

from pydantic import BaseModel, Field, PlainValidator, SerializeAsAny, ValidationInfo
from pydantic.fields import FieldInfo
from pydantic_core import PydanticKnownError

from waybill.config.findings import Mistake
from waybill.config.model import AnyText, Model, Text
from waybill.config.registry import kind_names, registered

Secret = Annotated[Text, Field(repr=False)]
OptionalSecret = Annotated[Text | None, Field(repr=False)]


class BasicAuth(Model):
    type: Literal["basic"]
    username: Text
    password: Secret


class BearerAuth(Model):
    type: Literal["bearer"]
    token: Secret


class ApiKeyAuth(Model):
    type: Literal["api_key"]
    key: Secret
    name: Text = "X-API-Key"
    location: Literal["header", "query"] = Field("header", alias="in")


class OAuth2(Model):
    """The client credentials grant."""

    type: Literal["oauth2"]
    token_url: Text
    client_id: Text
    client_secret: Secret
    scope: Text | None = None
    send_as: Literal["body", "basic"] = "body"


Auth = Annotated[BasicAuth | BearerAuth | ApiKeyAuth | OAuth2, Field(discriminator="type")]


class Connection(Model):
    """What a connection of any kind has. Each kind adds its `type`, as a Literal, and its own options."""

    url: Text
    concurrency: int = Field(4, ge=1, le=256)
    rate_limit: float | None = Field(None, gt=0)  # requests a second
    timeout: float = Field(60, gt=0, le=3600)
    settle: float | None = Field(None, ge=0, le=3600)  # how late a write may still commit; None: the timeout
    retries: int = Field(3, ge=0, le=20)

    if TYPE_CHECKING:
        type: str


class HttpConnection(Connection):
    ca_file: Text | None = None
    headers: dict[str, AnyText] = Field({}, repr=False)
    webhook_secret: OptionalSecret = None
    signature_header: Text | None = Field(None, exclude_if=lambda name: name is None)
    # Left out while unset, because a blocked connection is known by a stored digest of its settings.
    proxy: Text | None = Field(None, repr=False, exclude_if=not_)
    server_name: Text | None = Field(None, exclude_if=not_)  # to check the certificate against
    fingerprint: Text | None = Field(None, exclude_if=not_)  # the certificate's SHA-256


def _of_its_kind(data: Any, info: ValidationInfo) -> Any:
    """Fails like a tagged union, whose members would all have to be imported."""
    if not isinstance(data, dict):
        raise PydanticKnownError("dict_type")
    context = {"discriminator": "'type'"}
    if "type" not in data:
        raise PydanticKnownError("union_tag_not_found", context)
    try:
        model = registered(name := str(data["type"])).settings
    except LookupError:
        choices = {"tag": name, "expected_tags": ", ".join(map(repr, kind_names()))}
        raise PydanticKnownError("union_tag_invalid", context | choices) from None
    except Mistake as mistake:
        raise ValueError(f"{mistake}; {mistake.fix}") from None
    return model.model_validate(data, context=info.context)


AnyConnection = SerializeAsAny[Annotated[Connection, PlainValidator(_of_its_kind)]]


@cache
def secret_names(kind: str) -> frozenset[str]:
    """The options that a kind declares as `Secret`, at any depth."""
    return frozenset(_secrets_below(registered(kind).settings, set()))


def _secrets_below(annotation: Any, seen: set[type]) -> Iterator[str]:
    for part in _parts(annotation):
        if not isinstance(part, type) or not issubclass(part, BaseModel) or part in seen:
            continue
        seen.add(part)  # a model may hold itself, as a group of conditions does
        for name, field in part.model_fields.items():
            if any(isinstance(one, FieldInfo) and not one.repr for one in (field, *_parts(field.annotation))):
                yield from {name, field.alias or name}
            yield from _secrets_below(field.annotation, seen)


def _parts(annotation: Any) -> list[Any]:
    return [annotation, *(part for inner in get_args(annotation) for part in _parts(inner))]
