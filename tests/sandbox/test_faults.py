import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.sandbox.clients import column, refusal, wait_until
from waybill.sandbox import Fault


def test_a_fault_picks_requests_by_method_pattern_and_count(box, shop):
    box.shop.faults.append(
        Fault(status=429, method="PUT", match="%2F", skip=1, times=2, headers={"Retry-After": "1"})
    )
    shop.get("articles/A%2FB")
    shop.put("articles/C", json={})
    responses = [shop.put("articles/A%2FB", json={}) for _ in range(4)]
    assert [response.status_code for response in responses] == [201, 429, 429, 200]
    assert responses[1].headers["Retry-After"] == "1"
    assert responses[1].json() == {"error": {"message": "Too Many Requests"}}


def test_fault_bodies(box, v1):
    box.erp.faults += [
        Fault(status=401),
        Fault(body={"value": 1}),
        Fault(body='{"va'),
        Fault(status=502, times=None),
    ]
    assert refusal(v1.get("Items")) == (401, 301)
    assert v1.get("Items").json() == {"value": 1}
    assert v1.get("Items").text == '{"va'
    assert all("<h1>Bad Gateway</h1>" in v1.get("Items").text for _ in range(3))


@pytest.mark.parametrize("after_commit", [False, True])
def test_a_dropped_connection_may_or_may_not_have_written(box, shop, after_commit):
    box.shop.faults.append(Fault(drop=True, after_commit=after_commit))
    with pytest.raises(httpx.TransportError):
        shop.post("orders", json={})
    assert list(box.shop.records("orders")) == (["1001"] if after_commit else [])
    assert [request.status for request in box.shop.writes] == [None]


def test_a_hanging_request_blocks_neither_others_nor_the_stop(box, shop):
    box.shop.faults.append(Fault(hang=60))
    with pytest.raises(httpx.ReadTimeout):
        shop.get("articles", timeout=0.1)
    assert shop.get("articles").status_code == 200
    started = time.monotonic()
    box.stop()
    assert time.monotonic() - started < 5


def test_a_delete_between_pages_loses_a_row_as_on_the_real_server(box, v2):
    box.erp.faults.append(Fault(match=r"\$skip=20", call=lambda: box.erp.delete("Items", "A00001")))
    first = v2.get("Items?$orderby=ItemCode")
    codes = column(first) + column(v2.get(first.json()["@odata.nextLink"]))
    assert {item["ItemCode"] for item in box.erp.records("Items")} - set(codes) == {"A00017"}


def test_delay_overlaps_and_the_peak_is_recorded(box, shop):
    box.shop.delay = 0.3
    with ThreadPoolExecutor(4) as pool:
        responses = list(pool.map(shop.get, ["articles"] * 4))
    assert min(response.elapsed.total_seconds() for response in responses) >= 0.29
    assert box.shop.peak_in_flight == 4


def test_the_log_keeps_the_latest_requests_as_sent(box, shop):
    box.shop.log_limit = 4
    for number in range(10):
        shop.put(f"articles/A%2F{number}?x=%20", content=b'{"a": 1}', headers={"X-Trace": "t"})
    last = box.shop.requests[-1]
    assert len(box.shop.requests) <= 4
    assert (last.method, last.target, last.body) == ("PUT", "/api/articles/A%2F9?x=%20", b'{"a": 1}')
    assert (last.headers["x-trace"], last.status, last.response_bytes) == ("t", 201, 7)
    box.shop.requests.clear()
    assert box.shop.writes == []


def test_faults_and_delay_can_be_set_over_http(box, shop):
    control = box.shop.origin + "/_sandbox/"
    shop.post(control + "faults", json={"status": 503, "times": None})
    assert shop.put(control + "delay", json={"seconds": 0.01}).json()["delay"] == box.shop.delay == 0.01
    assert shop.get("articles").status_code == 503
    assert shop.get(control).json()["faults"][0]["fired"] == 1
    shop.delete(control + "faults")
    for bad in [
        {"staus": 500},
        {"status": 42},
        {"match": "("},
        {"call": "print"},
        {"chance": 2},
        {"commit_after": 1},
    ]:
        assert shop.post(control + "faults", json=bad).status_code == 400, bad
    assert shop.get("articles").status_code == 200


@pytest.mark.parametrize("fault", [{"status": 502, "commit_after": 0.3}, {"hang": 0.4}])
def test_a_write_commits_after_the_client_gave_up_and_lost_its_login(box, v2, fault):
    box.erp.faults.append(Fault(**fault))
    with pytest.raises(httpx.HTTPError):
        v2.post("ItemGroups", json={"GroupName": "Late"}, timeout=0.1).raise_for_status()
    box.erp.expire_sessions()
    assert (len(box.erp.records("ItemGroups")), box.erp.late_commits) == (6, "commit_after" in fault)
    wait_until(lambda: len(box.erp.records("ItemGroups")) == 7 and not box.erp.late_commits)


def test_chance_fires_on_a_share_that_the_seed_decides(box, shop):
    def statuses(seed):
        box.shop.faults[:] = [Fault(status=each, chance=0.2, seed=seed, times=None) for each in (429, 503)]
        return [shop.get("articles").status_code for _ in range(60)]

    first = statuses(1)
    assert first == statuses(1) != statuses(2)
    assert 4 <= first.count(429) <= 20
    assert 4 <= first.count(503) <= 20
