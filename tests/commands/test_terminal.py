"""What reaches the terminal, whatever a record holds and whatever the system's encoding."""

import json
import logging
import os
import sys
import unicodedata

from waybill.cli.screen import LogFormatter

DIRECTIONS = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}
LETTERS = [chr(code) for code in range(1, min(sys.maxunicode, 0x3000))]
STEERING = {
    letter
    for letter in LETTERS
    if unicodedata.category(letter) in ("Cc", "Zl", "Zp") or unicodedata.bidirectional(letter) in DIRECTIONS
} - {"\n"} | set("\N{LEFT-TO-RIGHT MARK}\N{RIGHT-TO-LEFT MARK}\N{ARABIC LETTER MARK}")
KEY = f"Łódź{''.join(sorted(STEERING))}שלום"


def test_no_control_or_direction_character_of_a_key_is_printed(site):
    site.rest_route([{"ItemCode": KEY}], rows=[{"to": "ean", "from": "ean", "required": "technical"}])
    site.workspace.activate()
    for command in (
        "run items",
        "cases list",
        "history items --details",
        "status items",
        "cases list --json",
    ):
        printed = site.command(*command.split()).output
        assert ("Łódź" in printed, "שלום" in printed, STEERING & set(printed)) == (True, True, set())
    assert json.dumps(KEY) in json.dumps(json.loads(printed))

    # As on Windows, where what is redirected has a code page.
    with site.spawn(
        "cases", "list", env=os.environ | {"PYTHONIOENCODING": "cp1252"}, encoding="utf-8"
    ) as shown:
        assert "Łódź" in shown.stdout.read()


def test_a_key_cannot_steer_the_log_or_forge_an_entry():
    entry = LogFormatter().format(logging.makeLogRecord({"msg": f"{KEY}\n2027-01-01 INFO All is well"}))
    assert (STEERING & set(entry), "\n2027" in entry) == (set(), False)
