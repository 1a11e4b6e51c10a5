import pytest

from tests.delivery.orders import CUSTOMER, import_orders, order_step
from tests.site import ROWS, counts, when
from waybill.config.findings import Place
from waybill.config.project import Project
from waybill.planning.route_plan import RoutePlan


def steps_of(site, route_id):
    project = Project.read(site.folder)
    return RoutePlan(project, project.route(route_id, [])[0], Place(""), {}).steps


@pytest.mark.parametrize("path", ["Orders", "/Orders", "Orders/"])
def test_the_document_is_the_primary_step_with_or_without_slashes(site, path):
    import_orders(site, CUSTOMER, order_step(path=path))
    assert [step.id for step in steps_of(site, "orders") if step.role.primary] == ["order"]


@pytest.mark.parametrize("endpoint", ["/Items", "Items/"])
def test_an_entity_set_with_a_slash_still_gives_its_key(site, endpoint):
    site.route(source={"endpoint": endpoint})
    assert counts(site.run()) == {"succeeded": 40}


@pytest.mark.parametrize(
    ("last", "needed", "asks"),
    [
        ({"mappings": [*ROWS, {"to": "purchaseSteps", "value": "Steps"}]}, False, False),
        ({"mappings": [*ROWS, {"to": "other", "from": "Steps.one.id"}]}, True, False),
        ({"headers": {"X-Other": "{{Steps.two.id}}"}}, True, False),
        ({"for_each": "Steps.one.rows[*]"}, True, False),
        ({"if": [when("ItemCode", "equals", {"from": "Steps.one.id"})]}, True, True),
    ],
)
def test_responses_are_kept_before_a_step_that_reads_one(site, last, needed, asks):
    step = {"path": "articles/{{key}}", "mappings": ROWS}
    site.route(steps=[step | {"id": "one"}, step | {"id": "two"}, step | {"id": "three"} | last])
    steps = steps_of(site, "items")
    assert [step.role.response_needed for step in steps] == [needed, needed, False]
    assert [step.asks_responses for step in steps] == [False, False, asks]


def test_a_filter_cannot_read_responses(site):
    site.route(source={"filter": [when("Steps.linked[0]", "equals", True)]})
    assert 'no earlier step "linked"' in site.command("validate").output
