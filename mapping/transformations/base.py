"""What defines a transformation: options as fields, a description, examples and its function."""

from abc import abstractmethod
from typing import Any, ClassVar, NamedTuple

from pydantic.alias_generators import to_snake

from waybill.config.findings import Place
from waybill.config.model import Model
from waybill.mapping.operands import Convert
from waybill.mapping.scope import Scope
from waybill.mapping.values import Getter


class Example(NamedTuple):
    """Each is shown in the reference and run by the tests. Values are JSON, the entry is YAML."""

    entry: str
    given: str = ""
    gives: str = ""  # "" is an empty result
    fails: str = ""  # the row's error, in place of a result
    matches: str = ""  # a regular expression, for a result that differs every time
    record: str = "{}"


class Transformation(Model):
    """A field whose alias is the transformation's name is its one argument, as in {round: 2}."""

    name: ClassVar[str]  # to_text for the class ToText, unless it says otherwise
    examples: ClassVar[list[Example]]
    differs_every_time: ClassVar[bool] = False

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        cls.name = vars(cls).get("name") or to_snake(cls.__name__)

    @classmethod
    def takes_argument(cls) -> bool:
        return any(field.alias == cls.name for field in cls.model_fields.values())

    @classmethod
    def needs_options(cls) -> bool:
        return any(field.is_required() for field in cls.model_fields.values())


class Generator(Transformation):
    """Produces its own value, so it stands first in a chain."""

    @abstractmethod
    def compile(self, scope: Scope, place: Place) -> Getter: ...


class Converter(Transformation):
    """Turns one value, which is never empty, into another."""

    @abstractmethod
    def compile(self, scope: Scope, place: Place) -> Convert: ...
