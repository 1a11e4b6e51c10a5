"""From an answered event to the target."""

from tests.events.hooking import (
    ON_CHANGE,
    SIGNED,
    event,
    listening,
    name_in_shop,
    rename,
    send,
    until_delivered,
    waiting,
)
from tests.site import wait_until, when
from waybill.sandbox import Fault


def route_to(site, name, *triggers, key="ItemCode", **source):
    step = {"path": name + "/{{key}}", "mappings": [{"to": "sku", "from": key, "key": True}]}
    site.route(name, source=source, step=step, triggers=list(triggers))


def test_each_mode_sends_the_records_that_it_should(site):
    site.settings(erp=SIGNED)
    site.erp.update("Items", "A00002", {"Valid": "tNO", "BarCode": "4002"})
    site.erp.update("Items", "A00001", {"Valid": "tYES"})
    valid, price = [when("Valid", "equals", "tYES")], site.erp.records("SpecialPrices")[0]
    lines = [{"ItemCode": code} for code in ("A00001", "A00002", "A00001", None)]
    ours, theirs = (
        site.erp.add("DeliveryNotes", {"CardCode": card, "DocumentLines": rows})["DocEntry"]
        for card, rows in [("C10001", lines), ("C10002", [{"ItemCode": "A00003"}])]
    )
    delivered = {"object": "DeliveryNotes", "fetch_key": "DocumentLines[*].ItemCode"}
    route_to(site, "same", ON_CHANGE, filter=valid)
    route_to(site, "created", {"type": "event", "operations": ["created"]})
    route_to(site, "own", ON_CHANGE | {"object": "Items", "if": [when("Valid", "equals", "tNO")]})
    route_to(
        site, "lines", ON_CHANGE | delivered | {"if": [when("CardCode", "equals", "C10001")]}, filter=valid
    )
    route_to(site, "priced", ON_CHANGE | {"object": "SpecialPrices", "fetch_key": "ItemCode"})
    site.route("barcodes", source={"key": "BarCode"}, step={"path": "barcodes/{{key}}"}, triggers=[ON_CHANGE])
    routes = ["same", "created", "own", "lines", "priced", "barcodes"]
    with listening(site, *routes) as served:
        send(served, [event("A00001", 4, "A"), event({"ItemCode": "A00002"}), event("gone")])
        send(served, [event(key, "DeliveryNotes") for key in (ours, theirs, 999_999, "no number")])
        send(served, event({name: price[name] for name in ("CardCode", "ItemCode")}, "SpecialPrices"))
        until_delivered(site)
        assert site.workspace.cases() == []
    assert {name: sorted(site.shop.records(name)) for name in routes} == {
        "same": ["A00001"],
        "created": ["A00001"],
        "own": ["A00002"],
        "lines": ["A00001", "A00002"],
        "priced": [price["ItemCode"]],
        "barcodes": ["A00002"],
    }
    assert "names no record" in served.log.read_text()


def test_events_wait_through_pauses_a_restart_and_a_renaming(site):
    site.settings(erp=SIGNED)
    site.route(triggers=[ON_CHANGE])
    site.workspace.activate()
    site.write(".env", (site.folder / ".env").read_text() + "HOOK_SECRET=before\n")
    site.workspace.route("items").transfer("A00002")
    site.shop.requests.clear()
    with listening(site) as served:
        burst = [event("A00001") for _ in range(20)]
        send(served, burst)
        served.kill()
        served.start()
        assert send(served, burst[0])["repeats"] == 1
        (site.folder / "routes/items.yaml").rename(site.folder / "routes/articles.yaml")
        site.command("activate", "--move-state", "items", "articles")
        site.command("pause", "shop")
        site.command("resume", "articles")
        rename(site, "A00001", "newest")
        held = waiting(site, "articles")
        assert (held.waiting, held.delivering, site.shop.writes) == (1, False, [])
        site.command("resume", "shop")
        until_delivered(site)
    assert (site.written(), name_in_shop(site, "A00001")) == (["A00001"], "newest")


def test_trouble_with_one_record_loses_nothing_and_holds_up_no_other(site):
    site.settings(erp=SIGNED | {"retries": 0}, shop={"retries": 0})
    site.route(triggers=[ON_CHANGE])
    with listening(site, "items") as served:
        site.shop.faults.append(Fault(status=503, match="A00001", times=None))
        rename(site, "A00002", "refused")
        site.shop.reject = lambda _, article: article["name"] == "refused" and "not this one"
        send(served, [event("A00001"), event("A00002"), event("A00003")])
        wait_until(lambda: (waiting(site).waiting, waiting(site).retrying) == (1, 1))
        assert "503" in waiting(site).last_error
        assert [case.key for case in site.workspace.cases()] == ["A00002"]
        send(served, event("A00004"))
        wait_until(lambda: name_in_shop(site, "A00004"))

        site.erp.faults.append(Fault(status=503, method="GET", times=None))
        send(served, event("A00005"))
        wait_until(lambda: waiting(site).retrying == 2)
        site.erp.faults.clear(), site.shop.faults.clear()
        until_delivered(site)
        assert sorted(site.articles()) == ["A00001", "A00003", "A00004", "A00005"]


def test_an_event_on_a_key_that_is_being_sent_causes_another_read(site):
    site.settings(erp=SIGNED)
    site.route(triggers=[ON_CHANGE])
    with listening(site, "items") as served:
        send(served, event("A00003"))
        until_delivered(site)
        site.shop.faults.append(Fault(match="A00001", hang=1))
        rename(site, "A00001", "older")
        send(served, event("A00001"))
        wait_until(lambda: site.shop.faults[0].fired)
        rename(site, "A00001", "newest")
        send(served, [event("A00001"), event("A00002")])
        until_delivered(site)
    assert [one.json()["name"] for one in site.shop.writes if "A00001" in one.target] == ["older", "newest"]
    assert name_in_shop(site, "A00002")
