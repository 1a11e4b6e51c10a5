import html
import json
from itertools import product
from urllib.parse import quote, quote_plus

import pytest

from waybill.config.redaction import redact
from waybill.sandbox import Fault

TOKEN = "Zk3/pQ9+vT7/xW2mLs8="


def as_json(text):
    return json.dumps(text)[1:-1]


def as_php(text):
    return as_json(text).replace("/", "\\/")


def as_dot_net(text):
    return "".join(f"\\u{ord(one):04X}" if one in "+&<>'" else as_json(one) for one in text)


ESCAPINGS = [
    str,
    as_json,
    as_php,
    as_dot_net,
    quote,
    quote_plus,
    html.escape,
    lambda text: repr(text.encode())[2:-1],
    lambda text: "".join(one if one.isalnum() and one.isascii() else f"&#x{ord(one):X};" for one in text),
]
OF_EVERY_LETTER = [
    lambda text: "".join(f"\\u{unit}" for unit in text.encode("utf-16-be").hex(" ", 2).split()),
    lambda text: "".join(f"%{byte:02x}" for byte in text.encode()),
    lambda text: "".join(f"&#{ord(one)};" for one in text),
]
SECRETS = [TOKEN, 'pä$$ "wo\'rd" <&\\> 🔑', "1234"]


@pytest.mark.parametrize("secret", SECRETS)
def test_a_secret_is_hidden_in_every_escaping_and_in_one_upon_another(secret):
    for escape in ESCAPINGS + OF_EVERY_LETTER:
        assert redact(f"no: {escape(secret)}, sorry", [secret]) == "no: ***, sorry"
    for inner, outer in product(ESCAPINGS, ESCAPINGS):
        assert redact(f"no: {outer(inner(secret))}, sorry", [secret]) == "no: ***, sorry", (inner, outer)


def test_other_text_stays_as_it_is():
    text = r'{"a": "Zk3\/pQ9 100% &#35; 12345 A1234"}' + "\\" * 100_000
    assert redact(text, SECRETS) == text
    assert redact("user%201234\\n1234", SECRETS) == "user%20***\\n***"


@pytest.mark.parametrize("status", [200, 422])
def test_an_escaped_echo_is_neither_stored_nor_shown(site, monkeypatch, status):
    site.shop.token = TOKEN
    monkeypatch.setenv("SHOP_TOKEN", TOKEN)
    body = f'{{"seen": "Bearer {as_php(TOKEN)}"}}'
    site.shop.faults.append(Fault(method="PUT", status=status, body=body))
    site.workspace.activate()
    shown = site.command("run", "items").output + site.command("history", "--details").output
    assert "Bearer ***" in shown
    assert "xW2mLs8" not in shown + site.stored_text()
