"""Records that come back while their Delete is pending."""

from tests.site import when
from waybill.sandbox import Fault

SWITCHED = {"on_exit": "deactivate", "filter": [when("on", "equals", True)]}


def test_a_record_that_is_back_keeps_its_twins_delete_from_their_article(site):
    rows = [
        {"to": "sku", "value": "S", "key": True},
        {"to": "name", "from": "name"},
        {"to": "event", "from": "EventType"},
    ]
    steps = [{"id": name, "path": name + "/{{key}}", "mappings": rows} for name in ("articles", "links")]
    site.rest_route([{"ItemCode": key, "on": True} for key in "xy"], source=SWITCHED, steps=steps)
    site.run()
    for key in "xy":
        site.shop.put("products", key, {"ItemCode": key, "on": False})
    assert site.run(cleanup=True).status == "cleanup_suspended"
    site.shop.put("products", "x", {"ItemCode": "x", "name": "back", "on": True})
    site.workspace.route("items").release_cleanup()
    assert site.articles()["S"] == {"sku": "S", "name": "back", "event": "Change"}


def test_a_step_for_deletes_is_due_again_after_a_delete_that_got_only_half_way(site):
    key = {"to": "sku", "from": "ItemCode", "key": True}
    notice = {
        "id": "notice",
        "path": "notices",
        "mappings": [key],
        "if": [when("EventType", "equals", "Delete")],
    }
    article = {"id": "article", "path": "articles/{{key}}", "mappings": [key]}
    site.rest_route([{"ItemCode": key, "on": True} for key in "ab"], source=SWITCHED, steps=[notice, article])
    site.settings(shop={"retries": 0})
    site.run()
    site.shop.faults.append(Fault(method="PUT", status=503))
    for on in (False, True, False):
        site.shop.put("products", "a", {"ItemCode": "a", "on": on})
        site.run(cleanup=True)
    assert len(site.shop.records("notices")) == 2
