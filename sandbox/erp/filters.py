"""Parses `$filter`: the part of OData that the Service Layer takes, and no more.

either     = both {"or" both}
both       = term {"and" term}
term       = "not" term | "(" either ")" | function | comparison
function   = name "(" operand "," operand ")"
comparison = operand operator operand
"""

import operator
import re
from decimal import Decimal
from typing import Any

from waybill.sandbox.erp import conditions
from waybill.sandbox.erp.conditions import Column, Condition
from waybill.sandbox.erp.errors import bad_query
from waybill.sandbox.erp.model import Scalar, Structure
from waybill.sandbox.erp.values import stored_value

_TOKEN = re.compile(r"(?:datetime|time)?'(?:[^']|'')*'|-?\d+(?:\.\d+)?|[^\W\d]\w*|[(),]|(\S)")
_OPERATORS = {name: getattr(operator, name) for name in ("eq", "ne", "gt", "ge", "lt", "le")}
_MIRRORED = {"gt": "lt", "ge": "le", "lt": "gt", "le": "ge"}
_PATTERNS = {"startswith": "{}%", "endswith": "%{}", "contains": "%{}%", "substringof": "%{}%"}
_NUMERIC = {Scalar.INTEGER, Scalar.AMOUNT}

Operand = Column | str | Decimal | None


def parse_filter(text: str, structure: Structure, case_sensitive: bool) -> Condition:
    try:
        return _Parser(text, structure, case_sensitive).parse()
    except RecursionError:
        raise bad_query("The filter condition is nested too deeply") from None


def unquoted(literal: str) -> str:
    return literal[literal.index("'") + 1 : -1].replace("''", "'")


class _Parser:
    def __init__(self, text: str, structure: Structure, case_sensitive: bool) -> None:
        tokens = list(_TOKEN.finditer(text))
        if any(token[1] for token in tokens):  # paths, lambdas, arithmetic, and + for a space
            raise bad_query("Invalid symbol in the filter condition")
        self._tokens = [token[0] for token in tokens]
        self._position = 0
        self._structure = structure
        self._case_sensitive = case_sensitive

    def parse(self) -> Condition:
        condition = self._either()
        if self._peek():
            raise bad_query(f"Unexpected '{self._peek()}' in the filter condition")
        return condition

    def _peek(self, ahead: int = 0) -> str:
        position = self._position + ahead
        return self._tokens[position] if position < len(self._tokens) else ""

    def _take(self) -> str:
        token = self._peek()
        if not token:
            raise bad_query("The filter condition is incomplete")
        self._position += 1
        return token

    def _accept(self, token: str) -> bool:
        found = self._peek() == token
        self._position += found
        return found

    def _expect(self, token: str) -> None:
        if not self._accept(token):
            raise bad_query(f"Expected '{token}' in the filter condition")

    def _either(self) -> Condition:
        parts = [self._both()]
        while self._accept("or"):
            parts.append(self._both())
        return conditions.any_of(parts)

    def _both(self) -> Condition:
        parts = [self._term()]
        while self._accept("and"):
            parts.append(self._term())
        return conditions.all_of(parts)

    def _term(self) -> Condition:
        if self._accept("not"):
            if self._peek(1) in _OPERATORS:  # `not` binds tighter than a comparison
                raise bad_query("A comparison after 'not' needs parentheses")
            return conditions.negated(self._term())
        if self._accept("("):
            condition = self._either()
            self._expect(")")
            return condition
        return self._function() if self._peek() in _PATTERNS else self._comparison()

    def _function(self) -> Condition:
        name = self._take()
        self._expect("(")
        first = self._operand()
        self._expect(",")
        second = self._operand()
        self._expect(")")
        column, text = (second, first) if name == "substringof" else (first, second)
        if not (isinstance(column, Column) and column.kind is Scalar.TEXT and isinstance(text, str)):
            raise bad_query(f"Invalid arguments of function '{name}'")
        return conditions.like(column, _PATTERNS[name].format(text))

    def _comparison(self) -> Condition:
        left, name = self._operand(), self._take()
        if name not in _OPERATORS:
            raise bad_query(f"Operator '{name}' is not supported")
        right = self._operand()
        if not isinstance(left, Column):
            left, name, right = right, _MIRRORED.get(name, name), left
        if not isinstance(left, Column):
            raise bad_query("A comparison needs a property")
        if isinstance(right, Column):
            return _compare_columns(left, name, right)
        return _compare_with_literal(left, name, right)

    def _operand(self) -> Operand:
        token = self._take()
        if token.endswith("'"):
            return unquoted(token)
        if token[0] == "-" or token[0].isdecimal():
            return Decimal(token)
        if token == "null":
            return None
        if token in ("true", "false"):
            raise bad_query(f"No property can be compared with {token}; use 'tYES' or 'tNO'")
        if self._peek() == "(":
            raise bad_query(f"Function '{token}' is not supported")
        return Column(self._structure, token, self._case_sensitive)


def _compare_columns(left: Column, name: str, right: Column) -> Condition:
    if left.kind is not right.kind and not {left.kind, right.kind} <= _NUMERIC:
        raise bad_query(f"'{left.name}' cannot be compared with '{right.name}'")
    return Condition(conditions.compared(left.read, _OPERATORS[name], right.read))


def _compare_with_literal(column: Column, name: str, literal: str | Decimal | None) -> Condition:
    if literal is None and name in ("eq", "ne"):
        return Condition(lambda record: (record[column.name] is None) == (name == "eq"))
    value = _typed(column, literal)
    if name == "eq":
        return conditions.equal_to(column, value)
    bound = column.comparable(value)
    at_least = {column.name: bound} if name in ("gt", "ge") and bound is not None else {}
    return Condition(conditions.compared(column.read, _OPERATORS[name], lambda record: bound), at_least)


def _typed(column: Column, literal: str | Decimal | None) -> Any:
    if isinstance(literal, Decimal) and column.kind in _NUMERIC:
        return literal
    try:
        return stored_value(column.kind, literal)
    except ValueError as error:
        raise bad_query(f"Invalid value for property '{column.name}': {error}") from error
