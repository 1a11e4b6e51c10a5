"""What a failed request says about its fate."""

import asyncio
from contextlib import closing

import pytest

from waybill.config.errors import TryLater
from waybill.connectors.transport import Transport


@pytest.mark.parametrize("method", ["PUT", "DELETE", "POST"])
def test_a_write_that_a_server_took_before_it_went_down_may_have_been_applied(method):
    async def scenario():
        async def take_and_go_down(reader, writer):
            await reader.readuntil(b"{}")
            server.close()
            writer.close()

        server = await asyncio.start_server(take_and_go_down, "127.0.0.1", 0)
        base = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/"
        transport, failures = Transport("shop", base, {}, 10, None), []
        for _ in range(2):
            with pytest.raises(TryLater) as failure:
                await transport.exchange(method, base + "articles/1", b"{}", {})
            failures.append(failure.value)
        await transport.aclose()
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
        base = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/"
        transport = Transport("shop", base, {}, 0.3, None)
        try:
            await transport.exchange("PUT", base + "articles/1", b"{}", {})
        finally:
            await transport.aclose()
            server.close()

    with pytest.raises(TryLater, match=r"no answer within 0\.3 s") as failure:
        asyncio.run(scenario())
    assert failure.value.may_land_late
