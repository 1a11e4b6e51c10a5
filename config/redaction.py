"""Hides secrets in what a server says, however it has escaped them."""

import html
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

_SHORTEST_IN_A_WORD = 8  # a shorter secret is hidden as a whole word only, or it would riddle every message
_MOST_LAYERS = 3  # as when a URL is quoted in JSON, and that in a page
_BYTES = "(?i:{0}[c-f][0-9a-f](?:{0}[89ab][0-9a-f]){{1,3}}|{0}[0-9a-f]{{2}})"  # of one letter, in UTF-8
_ESCAPED_LETTER_OR_DIGIT = [
    re.compile(r"\\(?:u00|x)(?:3\d|[46][1-9a-fA-F]|[57][\daA])"),
    re.compile(r"%(?:25)*(?:3\d|[46][1-9a-fA-F]|[57][\daA])"),
    re.compile(r"#(?:0*(?:4[89]|[5-9]\d|1[0-2]\d)|[xX]0*[3-7]\w);"),
]


def _from_bytes(escape: str) -> str:
    code = bytes.fromhex(re.sub(r"%|\\x", "", escape))
    return chr(code[0]) if len(code) == 1 else code.decode(errors="replace")[0]


def _from_backslash(escape: str) -> str:
    if len(escape) == 2:
        return {"n": "\n", "r": "\r", "t": "\t"}.get(escape[1], escape[1])
    if escape[1] == "x":
        return _from_bytes(escape)
    return bytes.fromhex(escape.replace("\\u", "")).decode("utf-16-be", errors="replace")[0]


# Each finds one letter's escape, and gives the letter: JSON and program text, URLs, forms, HTML and XML.
_ESCAPINGS: list[tuple[re.Pattern[str], Callable[[str], str]]] = [
    (
        re.compile(
            r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[0-9a-fA-F]{4}|\\u[0-9a-fA-F]{4}|"
            + _BYTES.format(r"(?-i:\\x)")
            + r"|\\[\Wnrt]"
        ),
        _from_backslash,
    ),
    (re.compile(_BYTES.format("%")), _from_bytes),
    (re.compile(_BYTES.format("%") + r"|\+"), lambda escape: " " if escape == "+" else _from_bytes(escape)),
    (re.compile(r"&#?\w{1,30};"), lambda escape: html.unescape(escape)[:1] or " "),
]


def redact(text: str, secrets: Iterable[str], shortest: int = 1) -> str:
    """Every stored answer comes through here, so it is unescaped only if it may hold a secret."""
    suspects = [secret for secret in secrets if len(secret) >= shortest]
    if suspects and not any(pattern.search(text) for pattern in _ESCAPED_LETTER_OR_DIGIT):
        suspects = [secret for secret in suspects if _longest_word(secret) in text]
    if not suspects:
        return text
    kept, position = [], 0
    for start, end in sorted(_places(text, list(map(_pattern, suspects)), _MOST_LAYERS)):
        if start >= position:
            kept.append(text[position:start])
        position = max(position, end)
    return "***".join([*kept, text[position:]])


def _places(text: str, secrets: list[re.Pattern[str]], layers: int) -> Iterator[tuple[int, int]]:
    for secret in secrets:
        yield from (found.span() for found in secret.finditer(text))
    for escape, letter_of in _ESCAPINGS if layers else ():
        parts, position = [], 0
        letters, saved = list[int](), [0]  # where each escaped letter is now; by how much the text has shrunk
        for found in escape.finditer(text):
            parts += [text[position : found.start()], letter_of(found[0])]
            letters.append(found.start() - saved[-1])
            saved.append(saved[-1] + len(found[0]) - 1)
            position = found.end()
        for start, end in _places("".join([*parts, text[position:]]), secrets, layers - 1) if parts else ():
            yield start + saved[bisect_left(letters, start)], end + saved[bisect_left(letters, end)]


@lru_cache(maxsize=256)
def _longest_word(secret: str) -> str:
    return max(re.split("[^a-zA-Z0-9]", secret), key=len)


def _pattern(secret: str) -> re.Pattern[str]:
    literal = re.escape(secret)
    return re.compile(literal if len(secret) >= _SHORTEST_IN_A_WORD else rf"(?<!\w){literal}(?!\w)")
