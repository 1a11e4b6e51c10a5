"""Turns what a person typed into a condition on the records of a route."""

import re
import unicodedata

from waybill.config.errors import ConfigError

MAX_SEARCH_LENGTH = 200
_MOST_WORDS = 8
# People type a name as they heard it. \pM is an accent that is stored apart from its letter.
_SPELLINGS = {
    "ae": "(?:a\\pM*e|ä|a\\pM)",
    "oe": "(?:o\\pM*e|ö|o\\pM)",
    "ue": "(?:u\\pM*e|ü|u\\pM)",
    "ä": "(?:ä|ae|a\\pM)",
    "ö": "(?:ö|oe|o\\pM)",
    "ü": "(?:ü|ue|u\\pM)",
    "ss": "(?:ss|ß)",
    "ß": "(?:ss|ß)",
}
_PIECES = re.compile("|".join([*_SPELLINGS, "."]))


def patterns(text: str) -> list[str]:
    """One for each word, in any letter case. Folding the stored texts instead takes three times as long."""
    words = unicodedata.normalize("NFC", text.encode(errors="replace").decode()).lower().split()
    if len(text) > MAX_SEARCH_LENGTH or len(words) > _MOST_WORDS:
        raise ConfigError(f"a search takes up to {_MOST_WORDS} words and {MAX_SEARCH_LENGTH} characters")
    return ["(?i)" + "".join(map(_piece, _PIECES.findall(word))) for word in words]


def _piece(text: str) -> str:
    return _SPELLINGS.get(text) or (text if text.isalnum() else f"\\x{{{ord(text):x}}}")


def has_all(column: str, text: str) -> str:
    """SQL. A pattern holds only letters, digits and escapes of ours, so it can stand in the statement."""
    return (
        "(" + (" AND ".join(f"regexp_matches({column}, '{one}')" for one in patterns(text)) or "true") + ")"
    )


def job_matches(text: str) -> str:
    """SQL that holds for the rows of `jobs` whose record has the text in its label, a key or a number."""
    return (
        f"({has_all('label', text)} OR {has_all('record_key', text)} OR record_key IN ({_in_target(text)}))"
    )


def matching_records(text: str) -> str:
    return f"SELECT record_key FROM jobs WHERE {job_matches(text)}"


def body_matches(table: str, text: str) -> str:
    """SQL for a table of messages, whose long bodies are stored in pieces."""
    long = f"SELECT id FROM pieces WHERE owner = '{table}' AND {has_all('text', text)}"
    return f"({has_all('body', text)} OR number IN ({long}))"


def _in_target(text: str) -> str:
    numbered = f"SELECT target_key FROM document_numbers WHERE {has_all('number', text)}"
    return (
        "SELECT record_key FROM transmissions "
        f"WHERE (target_key != record_key AND {has_all('target_key', text)}) OR target_key IN ({numbered})"
    )
