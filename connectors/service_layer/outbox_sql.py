"""SQL for the ERP's database, HANA or SQL Server. A user's text is quoted, and stays out of comments."""

from collections.abc import Collection, Mapping, Sequence

from waybill.config import json_codec
from waybill.config.errors import ConfigError
from waybill.mapping.transformations.object_types import OBJECT_TYPES

TABLE = "WAYBILL_EVENTS"
_UNTRIED = "-- Made by Waybill. It has not run on a real database: try it in a test company first."
_COLUMNS = {"Object": 50, "Operation": 1, "KeyNames": 254, "KeyValues": 254, "Route": 100}
_HANA_TEXT = 5000  # the longest NVARCHAR; a text that fills it counts as changed
_LETTERS = {"created": ["A"], "changed": ["U", "C", "L"]}
_PARAMETERS = {
    "object_type": "NVARCHAR(30)",
    "transaction_type": "NCHAR(1)",
    "num_of_cols_in_key": "INT",
    "list_of_key_cols_tab_del": "NVARCHAR(255)",
    "list_of_cols_val_tab_del": "NVARCHAR(255)",
}
_DOCUMENT_TABLES = {
    "Quotations": "OQUT",
    "Orders": "ORDR",
    "DeliveryNotes": "ODLN",
    "Returns": "ORDN",
    "Invoices": "OINV",
    "CreditNotes": "ORIN",
    "PurchaseOrders": "OPOR",
    "PurchaseDeliveryNotes": "OPDN",
    "PurchaseInvoices": "OPCH",
}
_HISTORIES = {  # an object's table, that of its changes, and its key
    "Items": ("OITM", "AITM", "ItemCode"),
    "BusinessPartners": ("OCRD", "ACRD", "CardCode"),
    **{name: (table, "ADOC", "DocEntry") for name, table in _DOCUMENT_TABLES.items()},
}


class OutboxSql:
    def __init__(self, database: str) -> None:
        self._hana = database == "hana"

    def table(self) -> str:
        """Business One must register a user table itself, so only the check is SQL."""
        table = {
            "TableName": TABLE,
            "TableDescription": "Waybill events",
            "TableType": "bott_NoObjectAutoIncrement",
        }
        fields = [
            {
                "TableName": f"@{TABLE}",
                "Name": name,
                "Description": name,
                "Type": "db_Alpha",
                "EditSize": size,
            }
            for name, size in _COLUMNS.items()
        ]
        requests = [("UserTablesMD", table), *(("UserFieldsMD", field) for field in fields)]
        return _lines(
            _UNTRIED,
            "-- Create the user table under Tools > Customization Tools, or with the requests below.",
            "-- A table made with CREATE TABLE stays unknown to Business One.",
            *(f"--   POST {path} {json_codec.encode(body).decode()}" for path, body in requests),
            "-- Restart the Service Layer afterwards. This query must then work:",
            f"SELECT {self._name('Code')}, {self._columns()} FROM {self._name('@' + TABLE)};",
        )

    def notification(self, topics: Mapping[str, Collection[str]], procedures: Sequence[str]) -> str:
        lines = [_UNTRIED, "-- Put this into SBO_SP_PostTransactionNotice, before its closing SELECT."]
        for name, operations in sorted(topics.items()):
            letters = [letter for operation in sorted(operations) for letter in _LETTERS[operation]]
            lines += self._if(self._concerns(name, letters), self._insert(self._text(name), "NULL"))
        if procedures:
            lines.append("-- Each procedure must exist first; `waybill events sql check` looks for them.")
        arguments = ", ".join(map(self._variable, _PARAMETERS))
        for name in map(self._name, procedures):
            lines.append(f"CALL {name}({arguments});" if self._hana else f"EXEC {name} {arguments};")
        return _lines(*lines)

    def check(self, procedures: Sequence[str]) -> str:
        """The Service Layer does not show procedures, so only a query can tell."""
        if self._hana:
            catalogue = "SYS.PROCEDURES WHERE SCHEMA_NAME = CURRENT_SCHEMA AND PROCEDURE_NAME ="
        else:
            catalogue = "sys.procedures WHERE name ="
        note = self._text("The company's database has no stored procedure of this name.")
        queries = [
            f"SELECT {name} AS missing, {note} AS note{' FROM DUMMY' * self._hana}\n"
            f"    WHERE NOT EXISTS (SELECT 1 FROM {catalogue} {name})"
            for name in map(self._text, procedures)
        ]
        how = "-- Run this in the company's database. It gives a row for each procedure that is missing."
        return _lines(_UNTRIED, how, "\nUNION ALL\n".join(queries) + ";")

    def skeleton(self, procedure: str, route_id: str, name: str) -> str:
        condition = self._concerns(name, ["A", "U"])
        return self._procedure(procedure, [], self._if(condition, self._report(route_id)))

    def field_change(self, procedure: str, route_id: str, name: str, columns: Sequence[str]) -> str:
        if name not in _HISTORIES:
            raise ConfigError(
                f"no change history is known for {name}; there is one for {', '.join(_HISTORIES)}"
            )
        table, log, key = map(self._name, _HISTORIES[name])
        value, instance = self._variable("list_of_cols_val_tab_del"), self._name("LogInstanc")
        logged = f"{key} = {value}"
        if name in _DOCUMENT_TABLES:  # all kinds of document share one history
            logged += f" AND {self._name('ObjType')} = {self._variable('object_type')}"
        same = [
            f"        AND ({self._same(column)} OR (n.{column} IS NULL AND o.{column} IS NULL))"
            for column in map(self._name, columns)
        ]
        count = [
            "-- The newest entry of the history is this change, so the one before it holds the old values.",
            "SELECT COUNT(*) INTO unchanged" if self._hana else "SELECT @unchanged = COUNT(*)",
            f"    FROM {table} n, (SELECT * FROM {log} WHERE {logged}) o",
            f"    WHERE n.{key} = {value}",
            f"        AND o.{instance} = (SELECT MAX({instance}) - 1 FROM {log} WHERE {logged})",
            *same[:-1],
            same[-1] + ";",
        ]
        changed = self._if(f"{self._variable('unchanged')} = 0", self._report(route_id))
        declaration = f"DECLARE {'' if self._hana else '@'}unchanged INT;"
        body = self._if(self._concerns(name, ["A", "U"]), count + changed)
        return self._procedure(procedure, [declaration], body)

    def _same(self, column: str) -> str:
        """As text, because neither database compares a memo column with `=`."""
        if not self._hana:  # the usual collations would ignore a change of case
            new, old = (f"CAST({row}.{column} AS NVARCHAR(MAX))" for row in "no")
            return f"{new} = {old} COLLATE Latin1_General_BIN2"
        new, old = (f"TO_NVARCHAR(SUBSTRING({row}.{column}, 1, {_HANA_TEXT}))" for row in "no")
        return f"({new} = {old} AND LENGTH(n.{column}) < {_HANA_TEXT})"

    def _procedure(self, name: str, declarations: list[str], body: list[str]) -> str:
        prefix = "IN " if self._hana else "@"
        parameters = ",\n".join(f"    {prefix}{one} {kind}" for one, kind in _PARAMETERS.items())
        return _lines(
            _UNTRIED,
            f"CREATE PROCEDURE {self._name(name)} (\n{parameters}\n)",
            "LANGUAGE SQLSCRIPT AS" if self._hana else "AS",
            "BEGIN",
            *_indented([*(declarations if self._hana else ["SET NOCOUNT ON;", *declarations]), *body]),
            "END;",
        )

    def _report(self, route_id: str) -> list[str]:
        return [
            "-- The key is that of the record to send: its columns and their values, each tab-separated.",
            *self._insert(self._variable("object_type"), self._text(route_id)),
        ]

    def _insert(self, name: str, route: str) -> list[str]:
        given = ["transaction_type", "list_of_key_cols_tab_del", "list_of_cols_val_tab_del"]
        columns, values = self._columns(), ", ".join([name, *map(self._variable, given), route])
        if self._hana:  # SQL Server numbers the row itself
            columns, values = f'"Code", {columns}', f'"@{TABLE}_S".NEXTVAL, {values}'
        return [f"INSERT INTO {self._name('@' + TABLE)} ({columns})", f"    VALUES ({values});"]

    def _concerns(self, name: str, letters: Sequence[str]) -> str:
        kinds = [self._text(str(OBJECT_TYPES.get(name, name)))]  # a user-defined object goes by its code
        if name.startswith("U_"):  # a user table: -3, a tab, and its name
            joined = " || " if self._hana else " + "
            kinds = [
                joined.join([self._text("-3"), "CHAR(9)", self._text(mark + name[2:])]) for mark in ("", "@")
            ]
        return (
            f"{self._variable('object_type')} IN ({', '.join(kinds)}) "
            f"AND {self._variable('transaction_type')} IN ({', '.join(map(self._text, letters))})"
        )

    def _if(self, condition: str, body: list[str]) -> list[str]:
        opening, closing = ("THEN", "END IF;") if self._hana else ("BEGIN", "END;")
        return [f"IF {condition} {opening}", *_indented(body), closing]

    def _columns(self) -> str:
        return ", ".join(self._name(f"U_{name}") for name in _COLUMNS)

    def _variable(self, name: str) -> str:
        return f"{':' if self._hana else '@'}{name}"

    def _name(self, name: str) -> str:
        name = _on_one_line(name)
        return '"' + name.replace('"', '""') + '"' if self._hana else "[" + name.replace("]", "]]") + "]"

    def _text(self, text: str) -> str:
        return ("'" if self._hana else "N'") + _on_one_line(text).replace("'", "''") + "'"


def _on_one_line(text: str) -> str:
    """SQL Server's tools end a batch at a line that says GO, even inside quotes."""
    if not (text and text.isprintable()):
        raise ConfigError(f"{text!r} cannot be a name in SQL")
    return text


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def _lines(*lines: str) -> str:
    return "\n".join(lines)
