"""What a failed request says about its fate."""

import asyncio
import gzip
from codecs import BOM_UTF8
from contextlib import aclosing, closing, suppress

import httpx
import pytest

from tests.connectors.sending import change, told, using
from tests.site import counts, when
from waybill.config.errors import TryLater
from waybill.connectors import transport
from waybill.connectors.page_size import TooMuch
from waybill.connectors.protocols import Query
from waybill.connectors.rest_kind import KIND
from waybill.connectors.writing import WritingConnector
from waybill.sandbox import Fault

OK = b"HTTP/1.1 200 OK\r\n"


def connector_to(server, **options):
    url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    return KIND.open("shop", KIND.settings(type="rest", url=url, **{"retries": 0} | options), None)


@pytest.mark.parametrize("method", ["PUT", "DELETE", "POST"])
def test_a_write_that_a_server_took_before_it_went_down_may_have_been_applied(method):
    async def scenario():
        async def take_and_go_down(reader, writer):
            await reader.readuntil(b"{}")
            server.close()
            writer.close()

        server = await asyncio.start_server(take_and_go_down, "127.0.0.1", 0)
        shop, failures = connector_to(server), []
        for _ in range(2):
            with pytest.raises(TryLater) as failure:
                await shop.client.request(method, "articles/1", json={})
            failures.append(failure.value)
        await shop.aclose()
        return failures

    taken, refused = asyncio.run(scenario())
    assert (taken.maybe_applied, refused.maybe_applied) == (True, False)


def test_the_timeout_also_ends_an_answer_that_trickles():
    async def scenario():
        async def trickle(reader, writer):
            writer.write(b"HTTP/1.1 200 OK\r\ncontent-length: 100\r\n\r\n")
            with closing(writer):
                while not writer.is_closing():
                    writer.write(b" ")
                    await asyncio.sleep(0.02)

        server = await asyncio.start_server(trickle, "127.0.0.1", 0)
        shop = connector_to(server, timeout=0.3)
        try:
            await shop.client.put("articles/1", json={})
        finally:
            await shop.aclose()
            server.close()

    with pytest.raises(TryLater, match=r"no answer within 0\.3 s") as failure:
        asyncio.run(scenario())
    assert failure.value.may_land_late


def test_answers_that_arrive_at_once_share_one_cap_and_a_small_one_still_passes(monkeypatch):
    monkeypatch.setattr(transport, "MAX_ANSWER_BYTES", 12 << 20)

    async def scenario():
        all_are_half_way = asyncio.Barrier(4)

        async def serve(reader, writer):
            with closing(writer), suppress(ConnectionError):
                if b"/small" in await reader.readuntil(b"\r\n\r\n"):
                    writer.write(OK + b"connection: close\r\n\r\n{}")
                    return
                writer.write(OK + b"content-length: %d\r\n\r\n" % (5 << 20) + b" " * (4 << 20))
                await all_are_half_way.wait()
                await asyncio.sleep(0.3)
                writer.write(b" " * (1 << 20))
                await writer.drain()

        async with (
            await asyncio.start_server(serve, "127.0.0.1", 0) as server,
            aclosing(connector_to(server)) as shop,
        ):
            paths = ["small", *["large"] * 4, "small"]
            return await asyncio.gather(*map(shop.client.get, paths), return_exceptions=True)

    _, *large, small = asyncio.run(scenario())
    refused = [str(one) for one in large if isinstance(one, TryLater)]
    assert set(refused) == {"more than 12 MB of answers were arriving at once"}
    assert (len(refused) < 4, small.json(), transport.Transport._bytes_in_flight) == (True, {}, 0)


def test_an_answer_that_announces_too_much_is_refused_at_its_start_and_not_asked_for_again():
    asked = []

    async def scenario():
        async def serve(reader, writer):
            with closing(writer):
                asked.append(await reader.readuntil(b"\r\n\r\n"))
                writer.write(OK + b"content-length: 300000000\r\n\r\n[")
                await reader.read()

        async with (
            await asyncio.start_server(serve, "127.0.0.1", 0) as server,
            aclosing(connector_to(server, retries=3)) as shop,
        ):
            await shop.fetch_one(Query("list"), "list")

    with pytest.raises(TooMuch, match="larger than 256 MB"):
        asyncio.run(scenario())
    assert len(asked) == 1


@pytest.mark.parametrize(
    ("fault", "outcome"),
    [(httpx.ConnectError, "away"), (httpx.ConnectTimeout, "away"), (httpx.WriteError, "unknown away late")],
)
def test_the_fault_of_any_httpx_transport_tells_whether_the_write_went_out(site, fault, outcome):
    def fail(request):
        raise fault("planned")

    async def post(connector):
        connector.transport = httpx.MockTransport(fail)
        return await connector.deliver([change("POST", "articles", {})], None)

    site.settings(shop={"retries": 0})
    assert told(using(site, "shop", post)) == [outcome]


@pytest.mark.parametrize("gzipped", [False, True])
def test_a_byte_order_mark_before_the_json_is_no_obstacle(site, gzipped):
    site.rest_route([])
    body = BOM_UTF8 + '{"items": [{"ItemCode": "A", "ItemName": "Säge"}]}'.encode()
    packing = (
        {"body": gzip.compress(body), "headers": {"Content-Encoding": "gzip"}} if gzipped else {"body": body}
    )
    site.shop.faults.append(Fault(method="GET", **packing))
    assert counts(site.run()) == {"succeeded": 1}
    assert site.articles()["A"]["name"] == "Säge"


def test_a_steps_own_header_wins_over_the_connections_login(site):
    site.route(
        source={"filter": [when("ItemCode", "equals", "A00001")]},
        step={"headers": {"Authorization": "Bearer {{ItemCode}}"}},
    )
    site.run()
    assert [request.headers["Authorization"] for request in site.shop.requests] == ["Bearer A00001"]


class Ticket(httpx.Auth):
    """Fetches a ticket before each request, and hands it back afterwards."""

    requires_response_body = True

    def auth_flow(self, request):
        issued = yield httpx.Request("POST", request.url.join("/ticket"), data={"user": "clerk"})
        request.headers["Authorization"] = f"Ticket {issued.json()['ticket']}"
        if (yield request).is_success:
            yield httpx.Request("DELETE", request.url.join("/ticket"))


@pytest.mark.parametrize(
    ("status", "outcome", "words"),
    [(422, "rejected", "refused for Ticket ***"), (201, "unknown away late", "down")],
)
def test_an_ordinary_auth_flow_keeps_its_ticket_secret_and_hides_no_write(status, outcome, words):
    def shop(request):
        if request.method == "DELETE":
            raise httpx.ConnectError("down")
        if request.url.path == "/ticket":
            return httpx.Response(200, json={"ticket": "t-0123456789"})
        return httpx.Response(status, text=f"refused for {request.headers['Authorization']}")

    settings = KIND.settings(type="rest", url="https://shop.test", retries=0)
    connector = WritingConnector("shop", settings, None, auth=Ticket())
    connector.transport = httpx.MockTransport(shop)
    (reply,) = asyncio.run(connector.deliver([change("POST", "orders", {})], None))
    assert (told([reply]), words in reply.outcome.reason) == ([outcome], True)
