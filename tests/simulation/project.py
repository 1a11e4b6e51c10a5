"""The simulated projects: their routes, and what each should make of a source record."""

import json
from dataclasses import dataclass

TIMEOUT, SETTLE = 1, 3
KEYS = "ABCDEFGHIJKLMNOP"  # the records appear in pairs, and each pair has a buyer of its own

SHOP = {"type": "rest", "timeout": TIMEOUT, "settle": SETTLE, "concurrency": 2}
SOURCE = {"type": "rest", "url": "http://source.test/api", "retries": 0}
CONNECTIONS = {
    "source": SOURCE,
    "slow_source": SOURCE | {"url": "http://source.test/slow"},  # so that events overtake its scans
    "paged_source": SOURCE | {"paging": {"type": "offset", "size": 3}},
    "shop": {**SHOP, "url": "http://shop.test/api", "retries": 1},
    "same_shop": {**SHOP, "url": "http://SHOP.test:80/api/", "retries": 0},
}


@dataclass(frozen=True, eq=False)
class Route:
    id: str
    keys: str  # a letter for each source record
    collection: str  # in the target
    steps: list
    group: str = "main"  # its filter
    source: str = "source"
    target: str = "shop"
    deactivates: bool = True
    reviews_exits: bool = False
    fetches_one: bool = True
    is_queue: bool = False

    @property
    def endpoint(self):
        return f"records/{self.keys}"

    def covers(self, record):
        return record is not None and record["group"] == self.group

    def mapped(self, record):
        """Worked out here, and not by the product's mapping."""
        if self.collection == "switches":
            return {"ref": record["ref"], "on": not record["frozen"]}
        return {"ref": record["ref"], "value": record["value"], "group": record["group"], "active": True}

    def definition(self):
        source = {"connection": self.source, "endpoint": self.endpoint, "key": "ref"}
        route = {"source": source, "target": self.target, "steps": self.steps}
        if self.is_queue:
            acknowledge = {"endpoint": "acknowledge", "mappings": [{"to": "id", "from": "changed"}]}
            source |= {"endpoint": "queue", "origin": "queue", "message_id": "changed"}
            source["acknowledge"] = acknowledge
            return route
        source["filter"] = [equals("group", self.group)]
        source["change_filter"] = [{"field": "changed", "op": "since_last_run"}]
        if self.deactivates or self.reviews_exits:
            source["on_exit"] = "deactivate" if self.deactivates else "review"
        if self.fetches_one:
            source["fetch_one"] = self.endpoint + "/{{key}}"
        return route | {"triggers": [{"type": "event", "operations": ["changed"]}]}


def buyer_of(key):
    return f"buyer {KEYS.index(key) // 2}"


def equals(field, value):
    return {"field": field, "op": "equals", "value": value}


ACTIVE = {"cases": [{"if": [equals("EventType", "Delete")], "then": False}, {"otherwise": True}]}
FIELDS = [
    {"to": "value", "from": "value"},
    {"to": "group", "from": "group"},
    {"to": "active", "transform": [ACTIVE]},
]
REF = {"to": "ref", "from": "ref"}
KEY = REF | {"key": True}
ANSWERED_KEY = {"source": "response", "path": "$.id"}


# A step has the name of the collection that it writes, but for the two switches.
def put(name, **options):
    return {"id": name, "path": name + "/{{key}}", "mappings": [KEY, *FIELDS], **options}


def post(name, mappings, find=None):
    step = {"id": name, "path": name, "key": ANSWERED_KEY, "mappings": mappings}
    return step | ({"find": [equals("ref", {"from": find})]} if find else {})


def switch(name, on):
    step = put("switches", id=name, mappings=[KEY, {"to": "on", "value": on}])
    return step | {"if": [equals("frozen", not on)]}


ORDER_STEPS = [
    post("customers", [{"to": "ref", "from": "buyer"}], find="buyer"),
    post("orders", [REF, *FIELDS, {"to": "customer", "from": "Steps.customers.id"}], find="ref")
    | {"primary": True, "verify": [equals("value", {"from": "value"})]},
]
PAYMENT_STEPS = [{"id": "accounts", "path": "accounts", "mappings": [REF]}, put("balances")]

# Each example takes one project, so that its steps meet on a few records.
PROJECTS = {
    "put": [Route("items", KEYS[:4], "articles", [put("articles")], source="slow_source")],
    "two routes": [
        Route("items", KEYS[:4], "articles", [put("articles")]),
        Route("outlet", KEYS[:4], "articles", [put("articles")], group="other", target="same_shop"),
    ],
    "bulk": [
        Route(
            "prices",
            KEYS[:4],
            "prices",
            [put("prices", bulk={"path": "prices/bulk", "size": 3}, read_back={"list": "prices"})],
            fetches_one=False,
        )
    ],
    "paged lists": [
        Route("items", KEYS[:4], "articles", [put("articles")], source="paged_source", fetches_one=False)
    ],
    "create with find": [
        Route("web_orders", KEYS[::2], "orders", ORDER_STEPS),
        Route(
            "phone_orders",
            KEYS[1::2],
            "orders",
            ORDER_STEPS,
            target="same_shop",
            deactivates=False,
            reviews_exits=True,
        ),
    ],
    "create without find": [Route("invoices", KEYS, "invoices", [post("invoices", [REF, *FIELDS])])],
    "conditional steps": [
        Route(
            "flags",
            KEYS[:4],
            "switches",
            [switch("enable", True), switch("disable", False)],
            deactivates=False,
        )
    ],
    "queue": [Route("payments", KEYS[:8], "balances", PAYMENT_STEPS, deactivates=False, is_queue=True)],
}


def write_project(root, routes):
    (root / "routes").mkdir(parents=True)
    (root / "waybill.yaml").write_text(json.dumps({"connections": CONNECTIONS}))
    for route in routes:
        (root / "routes" / f"{route.id}.yaml").write_text(json.dumps(route.definition()))
