"""`ignore_case`, and what `find` makes of a hit in other letter case."""

import pytest

from tests.delivery.orders import CUSTOMER, import_orders, place
from tests.site import counts, when

KNOWN = "Erika.Muster@example.com"


def find_by_email(site, **option):
    find = [when("EmailAddress", "equals", {"from": "email"}) | option]
    import_orders(site, CUSTOMER | {"find": find})


def erikas(site):
    partners = site.erp.records("BusinessPartners")
    return [one["CardCode"] for one in partners if (one["EmailAddress"] or "").lower() == KNOWN.lower()]


@pytest.mark.parametrize("case_sensitive", [True, False])
def test_a_hit_is_adopted_under_ignore_case_on_either_database(site, case_sensitive):
    site.erp.case_sensitive = case_sensitive
    site.erp.update("BusinessPartners", "C10001", {"EmailAddress": KNOWN})
    find_by_email(site, ignore_case=True)
    place(site, 1, email=KNOWN.lower())
    assert (counts(site.run("orders")), erikas(site)) == ({"succeeded": 1}, ["C10001"])
    (search,) = [request for request in site.erp.requests if "BusinessPartners?" in request.target]
    assert "EmailAddress%20eq" in search.target


def test_without_it_such_a_hit_is_a_case_until_the_route_says_what_it_is(site):
    site.erp.case_sensitive = False
    site.erp.update("BusinessPartners", "C10001", {"EmailAddress": KNOWN})
    find_by_email(site)
    place(site, 1, email=KNOWN.lower())
    assert (counts(site.run("orders")), erikas(site)) == ({"clarification": 1}, ["C10001"])
    (case,) = site.workspace.cases()
    assert "C10001, but only in other letter case" in case.reason

    find_by_email(site, ignore_case=False)
    site.workspace.activate()
    assert site.command("cases", "retry", "orders", "W1").exit_code == 0
    assert len(erikas(site)) == 2


def test_an_exact_hit_wins_over_one_in_other_letter_case(site):
    site.erp.case_sensitive = False
    for code, email in (("C10001", KNOWN), ("C10002", KNOWN.lower())):
        site.erp.update("BusinessPartners", code, {"EmailAddress": email})
    find_by_email(site)
    place(site, 1, email=KNOWN.lower())
    site.run("orders")
    assert site.workspace.history("orders", key="W1")[0].target_key == "C10002"


def test_two_spellings_of_a_new_buyer_in_one_run_make_one_partner(site):
    site.erp.delay = 0.02
    find_by_email(site, ignore_case=True)
    for number, email in enumerate([KNOWN, KNOWN.lower(), KNOWN.upper()]):
        place(site, number, email=email)
    site.run("orders")
    assert len(erikas(site)) == 1


def test_a_filter_and_additional_data_lose_no_record_to_a_server_that_respects_case(site):
    site.erp.max_page_size = 1
    for code, name in (("x1", "BOLT"), ("X1", "bolt"), ("x2", "Bolt")):
        site.erp.add("Items", {"ItemCode": code, "ItemName": name})
    same_name = when("ItemName", "equals", {"from": "ItemName"}) | {"ignore_case": True}
    site.route(
        source={"filter": [when("ItemName", "equals", "bOLT") | {"ignore_case": True}]},
        additional_data=[{"name": "Same", "object": "Items", "fields": ["ItemCode"], "where": [same_name]}],
        rows=[{"to": "namesakes", "from": "Enrichments.Same[*]", "aggregate": "count"}],
    )
    site.run()
    assert {sku: one["namesakes"] for sku, one in site.articles().items()} == {"x1": 3, "X1": 3, "x2": 3}
