"""A read step between others, for records that do not reach it."""

from tests.site import ROWS, counts, when
from waybill.sandbox import Fault


def test_a_read_step_that_does_not_apply_to_a_record_does_not_end_the_run(site):
    look = {"id": "look", "mode": "read", "path": "old/{{ItemCode}}"}
    look["if"] = [when("ItemCode", "equals", "A00001")]
    site.route(steps=[look, {"id": "article", "path": "articles/{{key}}", "mappings": ROWS}])
    assert counts(site.run()) == {"succeeded": 40}


def test_one_bad_record_before_a_read_step_does_not_end_the_run(site):
    article = {"id": "article", "path": "articles/{{key}}", "mappings": ROWS}
    look = {"id": "look", "mode": "read", "path": "old/{{ItemCode}}"}
    site.route(steps=[article, look, {"id": "copy", "path": "copies/{{key}}", "mappings": ROWS}])
    site.shop.faults.append(Fault(method="PUT", match="articles/A00001", status=422))
    assert counts(site.run()) == {"succeeded": 39, "clarification": 1}
