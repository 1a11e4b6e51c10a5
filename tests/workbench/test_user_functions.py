import sys

import pytest

import waybill


def using(desk, function):
    return desk.rows(f'- {{to: out, from: In, transform: [{{python: "{function}"}}]}}')


def output(route):
    return route.map({"In": "x"}).documents["article"]["out"]


@pytest.mark.parametrize("name", ["tasks", "config", "json", "yaml", "waybill"])
def test_any_module_name_works_and_shadows_nothing(desk, name):
    desk.write(f"{name}.py", "import json, yaml\ndef quote(value): return json.dumps(value) + yaml.__name__")
    path, installed, route = list(sys.path), sys.modules.get(name), using(desk, f"{name}:quote")
    files = desk.files()
    assert output(route) == '"x"yaml'
    assert (sys.path, sys.modules.get(name), desk.files()) == (path, installed, files)


def test_modules_import_their_neighbours_and_an_edit_shows_at_once(desk):
    desk.write("config.py", "MARK = '1'")
    desk.write("rules/marks.py", "from ..config import MARK")
    desk.write(
        "tasks.py",
        """
        from __future__ import annotations
        import dataclasses
        from .rules import marks

        @dataclasses.dataclass
        class Marked:
            text: str

        def mark(value):
            from . import config
            return Marked(value + marks.MARK + config.MARK).text
        """,
    )
    route = using(desk, "tasks:mark")
    assert output(route) == "x11"
    desk.write("config.py", "MARK = '2'")
    assert output(route) == "x22"


def test_two_projects_share_no_module(new_desk):
    routes = []
    for name in ("one", "two"):
        desk = new_desk(name)
        desk.write("own.py", f"calls = []\ndef name(value): calls.append(1); return '{name}' * len(calls)")
        routes.append(using(desk, "own:name"))
    assert [output(route) for route in routes * 2] == ["one", "two", "oneone", "twotwo"]


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("def nett(value): ...", 'did you mean "nett"?'),
        ("\ndef net(", "prices.py, line 2"),
        ("1 / 0", "Zero"),
        ("import rates", '"from . import rates"'),
    ],
)
def test_a_function_that_cannot_be_loaded_is_a_finding_until_it_is_mended(desk, source, said):
    desk.write("prices.py", source)
    desk.write("rates.py", "VAT = 19")
    route = using(desk, "prices:net")
    with pytest.raises(waybill.ConfigError, match=r"routes/items\.yaml:7:") as raised:
        output(route)
    assert said in str(raised.value)
    desk.write("prices.py", "def net(value): return 1")
    assert output(route) == 1
