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
    """One for each word, to be used in any letter case. Folding the stored texts is much slower."""
    words = unicodedata.normalize("NFC", text.encode(errors="replace").decode()).lower().split()
    if len(text) > MAX_SEARCH_LENGTH or len(words) > _MOST_WORDS:
        raise ConfigError(f"a search takes up to {_MOST_WORDS} words and {MAX_SEARCH_LENGTH} characters")
    return ["".join(map(_piece, _PIECES.findall(word))) for word in words]


def _piece(text: str) -> str:
    return _SPELLINGS.get(text) or (text if text.isalnum() else f"\\x{{{ord(text):x}}}")


def has_all(column: str, text: str) -> str:
    """SQL. A pattern holds only letters, digits and escapes of ours, so it can stand in the statement."""
    tests = [  # digits have no case, and are found several times as fast without a pattern
        f"contains({column}, '{word}')" if word.isdecimal() else f"regexp_matches({column}, '(?i){word}')"
        for word in patterns(text)
    ]
    return f"({' AND '.join(sorted(tests)) or 'true'})"


def job_matches(text: str) -> str:
    """SQL for the rows of `jobs` that have the text in their label or their key."""
    return f"({has_all('label', text)} OR {has_all('record_key', text)})"


def transmission_matches(text: str) -> str:
    """SQL for the rows of `transmissions` that have it in their key or number in the target."""
    numbered = f"SELECT target_key FROM document_numbers WHERE {has_all('number', text)}"
    return f"({has_all('target_key', text)} OR target_key IN ({numbered}))"


def matching_records(text: str) -> str:
    return (
        f"SELECT record_key FROM jobs WHERE {job_matches(text)} "
        f"UNION ALL SELECT record_key FROM transmissions WHERE {transmission_matches(text)}"
    )


def body_matches(table: str, text: str) -> str:
    """SQL for a table of messages, whose long bodies are stored in pieces."""
    long = f"SELECT id FROM pieces WHERE owner = '{table}' AND {has_all('text', text)}"
    return f"({has_all('body', text)} OR number IN ({long}))"
