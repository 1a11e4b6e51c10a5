"""The Service Layer's saved queries and views, as a source and as additional data."""

import pytest

from tests.site import counts, when
from waybill.sandbox import Fault

LIST = "SQLQueries('names')/List"
OF_THE_ITEM = [when("ItemCode", "equals", {"from": "ItemCode"})]
STOCK = {"to": "stock", "from": "Enrichments.Stock[*].OnHand", "aggregate": "sum"}


@pytest.fixture
def rows(site):
    rows = [{"ItemCode": f"Q{number:02}", "ItemName": "Saw"} for number in range(45)]
    site.erp.saved_queries["names"], site.erp.max_page_size = lambda: rows, 20
    site.route(source={"endpoint": LIST, "key": "ItemCode"})
    return rows


def asked(site):
    return [request.target.rpartition("/")[2] for request in site.erp.requests if "/List" in request.target]


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_saved_query_is_read_to_its_end(site, rows, version):
    site.settings(erp={"url": site.erp.url(version)})
    assert site.command("check").exit_code == 0
    assert (counts(site.run()), sorted(site.articles())) == (
        {"succeeded": 45},
        [row["ItemCode"] for row in rows],
    )
    assert asked(site) == ["List", "List?$skip=19", "List?$skip=38"]


def test_a_row_that_goes_between_two_pages_hides_no_other(site, rows):
    site.erp.faults.append(Fault(match="skip", call=lambda: rows.pop(0)))
    site.run()
    assert {row["ItemCode"] for row in rows} <= site.articles().keys()


def test_parameters_go_to_every_page_and_the_filter_is_decided_here(site, rows):
    site.erp.saved_queries["names"] = lambda name, least: [
        row | {"ItemName": name} for row in rows[int(least) :]
    ]
    source = {"endpoint": f"{LIST}?name='O''Neil ä'&least=5", "key": "ItemCode"}
    site.route(source=source | {"filter": [when("ItemCode", "not_equals", "Q44")]})
    assert counts(site.run()) == {"succeeded": 39}
    assert {article["name"] for article in site.articles().values()} == {"O'Neil ä"}


def test_a_query_that_is_missing_is_no_empty_list(site, rows):
    del site.erp.saved_queries["names"]
    assert (site.run().status, site.command("check").exit_code) == ("failed", 1)


@pytest.mark.parametrize(
    ("route", "words"),
    [
        ({"source": {"endpoint": LIST}}, '"key" is missing'),
        ({"source": {"endpoint": LIST + "?$top=5", "key": "ItemCode"}}, "builds the query itself"),
        ({"source": {"endpoint": "SQLQueries('names')", "key": "ItemCode"}}, "not a saved query's list"),
        (
            {"additional_data": [{"name": "V", "object": "view.svc/StockB1SLQuery", "limit": 1}]},
            '"key" is missing',
        ),
    ],
)
def test_mistakes_are_findings(site, route, words):
    site.route(**route)
    assert words in site.command("validate").output


def test_additional_data_reads_a_query_once_and_counts_equal_rows(site):
    stock = [{"ItemCode": code, "OnHand": 2} for code in site.codes()[1:] for _ in range(2)]
    site.erp.saved_queries["stock"] = lambda: stock
    site.settings(erp={"page_size": 30})
    data = {"name": "Stock", "object": "SQLQueries('stock')/List", "where": OF_THE_ITEM}
    site.route(rows=[STOCK], additional_data=[data])
    assert (counts(site.run()), len(asked(site))) == ({"succeeded": 40}, 3)
    assert sorted(article.get("stock") or 0 for article in site.articles().values()) == [0] + [4] * 39

    site.route(
        rows=[STOCK], additional_data=[data | {"where": [when("Itemcode", "equals", {"from": "ItemCode"})]}]
    )
    assert 'no column "Itemcode"; did you mean "ItemCode"?' in site.run().reason


def test_additional_data_passes_a_records_value_as_a_parameter(site):
    site.erp.saved_queries["of"] = lambda item: [{"OnHand": len(item)}]
    site.route(
        rows=[STOCK],
        additional_data=[{"name": "Stock", "object": "SQLQueries('of')/List?item='{{ItemCode}}'"}],
    )
    assert (counts(site.run()), site.command("check").exit_code) == ({"succeeded": 40}, 0)
    assert {key: article["stock"] for key, article in site.articles().items()} == {
        one: len(one) for one in site.codes()
    }


def test_a_view_serves_as_additional_data(site):
    view = {"value": [{"id__": number, "ItemCode": "A00001", "OnHand": 3} for number in (1, 2)]}
    site.erp.faults.append(Fault(match=r"view\.svc/StockB1SLQuery\?.*filter=.*A00001", body=view, times=None))
    data = {"name": "Stock", "object": "view.svc/StockB1SLQuery", "key": "id__", "where": OF_THE_ITEM}
    site.route(
        source={"filter": [when("ItemCode", "equals", "A00001")]}, rows=[STOCK], additional_data=[data]
    )
    assert (counts(site.run()), site.articles()["A00001"]["stock"]) == ({"succeeded": 1}, 6)


@pytest.mark.parametrize(("ours", "theirs"), [("2026-03-02T00:00:00Z", "2026-03-02"), ("0042", 42)])
def test_a_row_is_found_by_another_spelling_of_a_day_or_a_number(site, ours, theirs):
    site.erp.saved_queries["rates"] = lambda: [{"Of": theirs, "Rate": 7}]
    site.erp.update("Items", "A00001", {"ItemName": ours})
    where = [when("Of", "equals", {"from": "ItemName"})]
    site.route(
        additional_data=[{"name": "Rates", "object": "SQLQueries('rates')/List", "where": where}],
        rows=[{"to": "rate", "from": "Enrichments.Rates[0].Rate"}],
    )
    site.run()
    assert {key: one["rate"] for key, one in site.articles().items() if one.get("rate")} == {"A00001": 7}
