"""What a failed request says about its fate, and the time limits."""

import asyncio

import pytest

from waybill.config.errors import TryLater
from waybill.connectors.time_limit import TimeLimit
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
        transport, failures = Transport("shop", base, 10, None), []
        for _ in range(2):
            with pytest.raises(TryLater) as failure:
                await transport.exchange(method, base + "articles/1", b"{}", {})
            failures.append(failure.value)
        await transport.aclose()
        return failures

    taken, refused = asyncio.run(scenario())
    assert (taken.maybe_applied, refused.maybe_applied) == (True, False)


async def limited(limit, work):
    try:
        with limit.start():
            await work
    except TimeoutError:
        return "timed out"
    return "done"


def test_each_wait_under_one_limit_has_its_own_deadline():
    async def scenario():
        limit, answer = TimeLimit(0.4), asyncio.Event()
        assert await limited(limit, asyncio.sleep(0)) == "done"
        early = asyncio.create_task(limited(limit, asyncio.Event().wait()))
        await asyncio.sleep(0.2)
        late = asyncio.create_task(limited(limit, answer.wait()))
        last = asyncio.create_task(limited(limit, asyncio.Event().wait()))
        early.add_done_callback(lambda _: answer.set())
        outcomes = await asyncio.gather(early, late, last)
        return [*outcomes, await limited(limit, asyncio.Event().wait())]

    assert asyncio.run(scenario()) == ["timed out", "done", "timed out", "timed out"]


def test_the_outer_of_two_limits_is_not_taken_for_the_inner():
    async def scenario():
        return await limited(TimeLimit(0.01), limited(TimeLimit(60), asyncio.Event().wait()))

    assert asyncio.run(scenario()) == "timed out"


def test_a_cancellation_is_not_taken_for_a_time_out_even_as_the_limit_passes():
    async def cancelled_as_well():
        try:
            await asyncio.Event().wait()
        finally:
            asyncio.current_task().cancel()

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(limited(TimeLimit(0.01), cancelled_as_well()))
