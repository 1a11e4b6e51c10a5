"""Every page in both languages: by keyboard, on a phone, and as axe-core judges it."""

from zoneinfo import ZoneInfo

import pytest

from tests.console.situations import doubt_orders, reject_items, suspend_cleanup
from tests.delivery.orders import booked
from tests.npm import from_npm

PAGES = [
    *("", "cases", "history", "history?route=items&run=1", "search?q=A0000", "search?q=W9&sources=yes"),
    *(
        f"routes/items{page}"
        for page in ("", "/cases", "/cleanup", "/start", "/transfer", "/waiting", "/findings")
    ),
    *(
        "routes/items/record?key=A00001",
        "routes/orders/record?key=W1",
        "routes/items/job?key=A00003&id=1.3",
        "none",
    ),
]


@pytest.fixture
def axe():
    return from_npm("axe-core", "4", "axe.min.js").read_text("utf-8")


def busy(site):
    suspend_cleanup(site)
    reject_items(site, "bad", "A00001", "A00002")
    doubt_orders(site)
    site.shop.put("articles", "A00004", site.articles()["A00004"] | {"name": "By hand"})
    site.workspace.route("items").reconcile()


def test_german_pages_fit_a_phone_and_axe_finds_nothing_serious(site, open_console, axe):
    busy(site)
    clerk = open_console(locale="de-DE", viewport={"width": 360, "height": 700})
    clerk.follow_first_link()
    for path in PAGES:
        clerk.visit(path)
        clerk.page.evaluate(axe)
        found = clerk.page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
        serious = [
            (one["id"], one["nodes"][0]["html"]) for one in found if one["impact"] in ("serious", "critical")
        ]
        width, language = clerk.page.locator("html").evaluate("page => [page.scrollWidth, page.lang]")
        assert (serious, width, language) == ([], 360, "de"), path
    clerk.visit("")
    clerk.press("Befunde ansehen")
    clerk.sees("name ist By hand und sollte")
    clerk.press("Abgleichen und reparieren", "Bestätigen")
    clerk.sees("Lauf beendet", "repariert")
    assert site.articles()["A00004"]["name"] != "By hand"


def test_a_german_clerk_finds_an_order_and_decides_on_it_by_keyboard_alone(site, open_console):
    doubt_orders(site)
    clerk = open_console(locale="de-DE")
    keyboard = clerk.page.keyboard

    def tab_to(name):
        focused = "(document.activeElement.ariaLabel ?? document.activeElement.innerText).trim()"
        for _ in range(30):
            if clerk.page.evaluate(focused) == name:
                return
            keyboard.press("Tab")
        raise AssertionError(f"Tab does not reach {name}")

    def enter(name, typed=""):
        tab_to(name)
        keyboard.type(typed)
        with clerk.page.expect_navigation():
            keyboard.press("Enter")

    clerk.open_first_link()
    enter("Konsole öffnen")
    clerk.sees("2 offene Fälle warten auf eine Entscheidung")
    enter("Datensatz suchen", "w2")
    enter("W2")
    clerk.sees(
        "Es ist unbekannt, ob das Zielsystem den Datensatz hat", "„erp“ ist nicht erreichbar: HTTP 502"
    )
    clerk.sees(
        f"{site.workspace.cases(keys=['W2'])[0].since.astimezone(ZoneInfo('Europe/Berlin')):%d.%m.%Y, %H:%M}"
    )
    enter("Ist nicht vorhanden")
    enter("Bestätigen")
    clerk.sees("1 erfolgreich")
    assert booked(site) == {"W1": 1, "W2": 1}
