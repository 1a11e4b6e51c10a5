"""Messages from a queue, and orders into the ERP."""

from collections import Counter

from benchmarks.features.bench import Bench, expect
from tests.delivery.orders import QUEUE, booked, buyers, import_orders, order_step, place
from tests.site import when

_ORDERS_A_BUYER = 2
_COPY = [{"to": "id", "from": "number", "key": True}, {"to": "company", "from": "company"}]


def find(bench: Bench) -> None:
    import_orders(bench)
    for number in range(bench.size):
        place(bench, number, buyer=number // _ORDERS_A_BUYER)
    bench.first_run("orders imported with find, customer first", "orders")
    expect("orders", booked(bench), Counter(f"W{number}" for number in range(bench.size)))
    expect("customers", len(buyers(bench)), len(range(0, bench.size, _ORDERS_A_BUYER)))


def queue(bench: Bench) -> None:
    _copying_route(bench, "copies", QUEUE)
    for number in range(bench.size):
        place(bench, number, buyer=number)
    bench.first_run("messages from a queue", "copies")
    _expect_copies(bench, "copies", range(bench.size))


def dispatch(bench: Bench) -> None:
    kinds = ("even", "odd")
    rules = [{"to": kind, "if": [when("kind", "equals", kind)]} for kind in kinds]
    bench.write("routes/inbound.yaml", {"source": QUEUE, "dispatch": {"rules": rules}})
    for kind in kinds:
        _copying_route(bench, kind, {"connection": "shop", "origin": "dispatch", "key": "number"})
    for number in range(bench.size):
        place(bench, number, buyer=number, kind=kinds[number % 2])
    bench.first_run("messages dispatched to two routes", "inbound")
    for first, kind in enumerate(kinds):
        _expect_copies(bench, kind, range(first, bench.size, 2))


def long_order(bench: Bench) -> None:
    def expect_lines() -> None:
        (order,) = bench.erp.records("Orders")
        found = [{"sku": line["ItemCode"], "quantity": line["Quantity"]} for line in order["DocumentLines"]]
        expect("lines", found, lines)

    import_orders(bench, order_step(update={"method": "PATCH"}))
    codes = bench.codes()
    lines = [{"sku": codes[line % len(codes)], "quantity": 1 + line % 7} for line in range(bench.size)]
    place(bench, 1, lines=lines)
    bench.first_run("lines of one order: import", "orders")
    expect_lines()
    lines = [line | {"quantity": 99} if number % 10 == 0 else line for number, line in enumerate(lines)]
    place(bench, 1, lines=lines)
    bench.timed("lines of one order: a tenth updated", "run", "orders")
    expect_lines()


def _copying_route(bench: Bench, name: str, source: dict[str, object]) -> None:
    step = {"id": "copy", "path": name + "/{{key}}", "mappings": _COPY}
    bench.write(f"routes/{name}.yaml", {"source": source, "target": "shop", "steps": [step]})


def _expect_copies(bench: Bench, collection: str, numbers: range) -> None:
    copies = {f"W{number}": {"id": f"W{number}", "company": f"Buyer {number}"} for number in numbers}
    expect(collection, bench.shop.records(collection), copies)
    expect("unacknowledged messages", len(bench.shop.pending("events")), 0)
