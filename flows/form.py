"""Narrows a flow's parameters, and so the form in Prefect's UI, to what fits its route."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, Literal


def offer_only(function: Callable[..., Any], offers: Sequence[str]) -> None:
    """`offers` names parameters and run types. The first run type is the default."""
    signature = inspect.signature(function)
    fields = [field for field in signature.parameters.values() if field.name in offers]
    if run_types := tuple(offer for offer in offers if offer not in signature.parameters):
        choice = Literal[run_types]  # type: ignore[valid-type]
        fields.insert(0, signature.parameters["run"].replace(annotation=choice, default=run_types[0]))
    fields = [field.replace(kind=field.KEYWORD_ONLY) for field in fields]
    function.__signature__ = signature.replace(parameters=fields)  # type: ignore[attr-defined]
    function.__annotations__ = {field.name: field.annotation for field in fields}
