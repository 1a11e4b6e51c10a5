"""Queries and mutations, against a shop that answers as Shopify's Admin API is documented to."""

import re

import pytest

from tests.connectors.sending import change, deliver, told
from tests.mock import mock_server
from tests.site import REPOSITORY, counts

QUERY, MUTATION = re.findall(
    r"```yaml\n(.*?)```", (REPOSITORY / "docs/graphql.md").read_text("utf-8"), re.DOTALL
)
COPY = (
    'target: copies\nsteps: [{id: a, path: "articles/{{key}}", mappings: [{to: sku, from: name, key: true}]}]'
)
ORDERS = [{"id": f"gid://shopify/Order/{number}", "name": f"N{number:03}"} for number in range(120)]
COST = {"requestedQueryCost": 12, "throttleStatus": {"currentlyAvailable": 10, "restoreRate": 50.0}}


def errors(code):
    return {
        "errors": [{"message": f"because of {code}", "extensions": {"code": code}}],
        "extensions": {"cost": COST},
    }


@pytest.fixture
def shop(site):
    with mock_server() as server:
        site.settings(shop={"url": server.url, "retries": 0})
        auth = {"type": "bearer", "token": "${SHOP_TOKEN}"}
        site.connect("copies", {"type": "rest", "url": site.shop.url, "auth": auth})
        yield server


def orders(request, **more):
    variables = request.body["variables"]
    start = int(variables.get("after", 0))
    end = start + variables["first"]
    info = {"hasNextPage": end < len(ORDERS), "endCursor": str(end)}
    return {"data": {"orders": {"nodes": ORDERS[start:end], "pageInfo": info} | more}}


def test_a_query_is_read_by_its_cursors_through_throttling_and_a_cost_limit(site, shop):
    def answer(request):
        if request.body["variables"]["first"] > 20:
            return errors("MAX_COST_EXCEEDED")
        return errors("THROTTLED") if len(shop.requests) == 3 else orders(request)

    shop.answer = answer
    site.write("routes/items.yaml", QUERY + COPY)
    assert (counts(site.run()), len(site.articles())) == ({"succeeded": 120}, 120)
    assert [request.body["variables"] for request in shop.requests[:4]] == [
        {"first": 50},
        {"first": 12},
        *[{"first": 12, "after": "12"}] * 2,
    ]


def test_no_part_of_an_echoed_secret_stays_where_a_long_error_is_cut(site, shop):
    shop.answer = lambda _: {"errors": [{"message": "x" * 490 + site.shop.token}]}
    site.write("routes/items.yaml", QUERY + COPY)
    assert site.run().reason.endswith("x***")


def test_records_in_edges(site, shop):
    listing = {"edges": [{"node": ORDERS[0]}], "pageInfo": {"hasNextPage": False, "endCursor": None}}
    shop.answer = lambda _: {"data": {"shop": {"orders": listing}}}
    site.write("routes/items.yaml", QUERY + COPY)
    assert (counts(site.run()), site.written()) == ({"succeeded": 1}, ["N000"])


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (lambda request: orders(request) | errors("ACCESS_DENIED"), "because of ACCESS_DENIED"),
        (lambda request: orders(request, totalCount=121), "total of 121"),
        (lambda request: orders(request, pageInfo={"hasNextPage": True, "endCursor": "0"}), "next page"),
        (lambda _: {"data": {"orders": None}}, "no list of records"),
    ],
)
def test_a_query_that_cannot_be_read_to_its_end_fails_the_run(site, shop, answer, words):
    shop.answer = answer
    site.write("routes/items.yaml", QUERY + COPY)
    assert words in site.run().reason


def test_a_mutation_creates_then_updates_and_a_user_error_is_a_case(site, shop):
    products = {}

    def answer(request):
        name, product = (
            re.search(r"product(Create|Update)\(", request.body["query"])[0][:-1],
            request.body["variables"]["product"],
        )
        if product["title"] == "bad":
            refusal = {"field": ["product", "title"], "message": "Titel ist ungültig"}
            return {"data": {name: {"product": None, "userErrors": [refusal]}}}
        key = (
            product["id"]
            if name == "productUpdate"
            else f"gid://shopify/Product/{len(shop.requests)}-{id(request)}"
        )
        products[key] = product["title"]
        return {"data": {name: {"product": {"id": key}, "userErrors": []}}}

    shop.answer = answer
    site.write("routes/items.yaml", "source: {connection: erp, endpoint: Items}\ntarget: shop\n" + MUTATION)
    site.erp.update("Items", "A00001", {"ItemName": "bad"})
    assert counts(site.run()) == {"succeeded": 39, "clarification": 1}
    assert site.workspace.cases()[0].reason == "product.title: Titel ist ungültig"
    for code in ("A00001", "A00002"):
        site.erp.update("Items", code, {"ItemName": f"new {code}"})
    assert counts(site.run()) == {"succeeded": 2, "skipped": 38}
    assert sorted(products.values()) == sorted(item["ItemName"] for item in site.erp.records("Items"))


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        ({"data": {"save": {"userErrors": []}}}, "applied"),
        ({"data": {"save": {"customerUserErrors": [{"message": "no"}]}}}, "rejected"),
        ({"data": {"save": False}}, "rejected"),
        ({"data": {"a": {"userErrors": []}, "b": {"userErrors": [{"message": "no"}]}}}, "unknown"),
        ({"data": {"product": {"save": {"userErrors": []}}}}, "applied"),
        ({"data": {"product": {"save": {"userErrors": [{"message": "no"}]}}}}, "rejected"),
        (
            {"data": {"product": {"a": {"userErrors": []}, "b": {"userErrors": [{"message": "no"}]}}}},
            "unknown",
        ),
        ({"data": {"product": {"save": None}}}, "unknown"),
        ({"data": {"save": [{"userErrors": []}]}}, "applied"),
        ({"data": {"save": [{"userErrors": [{"message": "no"}]}]}}, "rejected"),
        ({"data": {"save": {"results": [{"errors": []}, {"errors": [{"message": "no"}]}]}}}, "unknown"),
        ({"data": {"save": {"errors": [], "results": [{"errors": [{"message": "no"}]}]}}}, "unknown"),
        ({"data": {"save": {"userErrors": [], "tags": [], "lines": [None, {"id": 1}]}}}, "applied"),
        ({"data": {"save": {"userErrors": [], "job": {"errors": ["of last week"]}}}}, "applied"),
        (errors("undefinedField"), "rejected"),
        (errors("ACCESS_DENIED") | {"data": {"save": None}}, "unknown"),
        (errors("INTERNAL_SERVER_ERROR"), "unknown"),
        (errors("THROTTLED"), "away"),
        ({"data": {"save": None}}, "unknown"),
        (b"OK", "unknown"),
    ],
)
def test_what_the_answer_to_a_mutation_means(site, shop, monkeypatch, body, outcome):
    monkeypatch.setattr("waybill.connectors.rest.MOST_THROTTLINGS", 2)
    shop.answer = lambda _: body
    assert told(deliver(site, "shop", change("POST", "graphql", {}, graphql="mutation"))) == [outcome]


@pytest.mark.parametrize(
    ("part", "options", "words"),
    [
        ("source", {"graphql": "{ orders(first: 9) { nodes { id } } }"}, "only the first page"),
        ("source", {"graphql": "mutation { wipe }"}, "reads with a query"),
        ("source", {"graphql": "{ a }", "connection": "erp", "endpoint": "Items"}, "REST connection"),
        ("step", {"graphql": "mutation { save { id } } # userErrors"}, "refusal would not show"),
        (
            "step",
            {"graphql": "mutation { save { faults: userErrors { message } } }"},
            "refusal would not show",
        ),
        ("step", {"graphql": "{ userErrors }"}, "writes with a mutation"),
        ("step", {"graphql": "mutation { userErrors }", "bulk": {"path": "all"}}, "one POST for each record"),
        ("step", {"graphql": "mutation { userErrors }", "update": {"method": "PUT"}}, "their own mutation"),
    ],
)
def test_mistakes_are_findings(site, part, options, words):
    source = {"connection": "shop", "endpoint": "graphql", "key": "id"}
    given = {"source": source, "step": {"path": "graphql"}}
    site.route(**given | {part: given[part] | options})
    assert any(words in finding.message for finding in site.workspace.validate())


@pytest.mark.parametrize(
    ("asked", "more", "is_cut"),
    [
        ("lines(first: 3)", {}, True),
        ('lines: lineItems(query: "a)", first: $lines)', {}, True),
        ("lines(first: 4)", {"pageInfo": {"hasNextPage": True}}, True),
        ("lines(first: 3)", {"pageInfo": {"hasNextPage": False}}, False),
        ("lines(first: 4)", {}, False),
    ],
)
def test_a_record_whose_inner_list_is_cut_off_is_not_sent(site, shop, asked, more, is_cut):
    records = [ORDERS[0] | {"lines": {"nodes": [{}] * 3} | more}, ORDERS[1] | {"lines": {"nodes": [{}]}}]
    shop.answer = lambda request: orders(request, nodes=records, pageInfo={"hasNextPage": False})
    query = QUERY.replace("email", asked + " { nodes { id } }").replace("query($", "query($lines: Int = 3, $")
    site.write("routes/items.yaml", query + COPY)
    site.run()
    assert sorted(site.articles()) == (["N001"] if is_cut else ["N000", "N001"])
    assert ["lines" in case.reason for case in site.workspace.cases()] == [True] * is_cut
