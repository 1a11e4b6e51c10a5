"""The state machines of orders, payments and deliveries, and the stock that follows an order."""

from collections import Counter
from dataclasses import dataclass

from waybill.sandbox.shopware.commit import Change
from waybill.sandbox.shopware.entities import ENTITIES
from waybill.sandbox.shopware.errors import ShopwareError
from waybill.sandbox.shopware.ids import id_of
from waybill.sandbox.shopware.store import Store
from waybill.sandbox.shopware.values import stamp
from waybill.sandbox.wire import Record

_UNPAID = "open in_progress unconfirmed reminded"
# Per entity and action: the state it leads to, and the states it may start from.
MACHINES = {
    "order": {
        "process": ("in_progress", "open"),
        "complete": ("completed", "in_progress"),
        "cancel": ("cancelled", "open in_progress"),
        "reopen": ("open", "cancelled completed"),
    },
    "order_delivery": {
        "ship": ("shipped", "open shipped_partially"),
        "ship_partially": ("shipped_partially", "open"),
        "retour": ("returned", "shipped shipped_partially returned_partially"),
        "retour_partially": ("returned_partially", "shipped shipped_partially"),
        "cancel": ("cancelled", "open shipped shipped_partially"),
        "reopen": ("open", "cancelled shipped shipped_partially returned returned_partially"),
    },
    "order_transaction": {
        "process": ("in_progress", "open reminded paid_partially failed"),
        "process_unconfirmed": ("unconfirmed", "open reminded paid_partially failed cancelled"),
        "authorize": ("authorized", _UNPAID),
        "paid": ("paid", f"{_UNPAID} authorized paid_partially failed cancelled chargeback"),
        "paid_partially": ("paid_partially", f"{_UNPAID} authorized failed cancelled chargeback"),
        "remind": ("reminded", "open paid_partially"),
        "fail": ("failed", f"{_UNPAID} authorized"),
        "cancel": ("cancelled", f"{_UNPAID} authorized paid paid_partially refunded_partially chargeback"),
        "refund": ("refunded", "paid paid_partially refunded_partially cancelled"),
        "refund_partially": ("refunded_partially", "paid paid_partially cancelled"),
        "chargeback": ("chargeback", "paid paid_partially"),
        "reopen": ("open", "in_progress unconfirmed reminded authorized paid failed cancelled refunded"),
    },
}


@dataclass(frozen=True, slots=True)
class Transition:
    """A change of state that took place."""

    entity: str
    id: str
    action: str
    state: str
    send_mail: bool
    tracking_codes: list[str]  # what a delivery held at that moment, and so what its mail could show


def state_names(entity: str) -> list[str]:
    return [target for target, _ in MACHINES[entity].values()]


def state_id(entity: str, state: str) -> str:
    if state not in state_names(entity):
        raise ValueError(f"{entity} has no state {state!r}; it has {', '.join(state_names(entity))}.")
    return id_of(f"{entity}.state {state}")


def plan_transition(store: Store, entity: str, row: Record, action: str) -> tuple[str, list[Change]]:
    """The state that an action leads to, and the changes on the way: none if it is reached already."""
    current = store.get("state_machine_state", row["stateId"])["technicalName"]
    target, sources = MACHINES[entity].get(action, ("", ""))
    if target == current:
        return target, []
    if current not in sources.split():
        possible = sorted(name for name, (_, starts) in MACHINES[entity].items() if current in starts.split())
        detail = f'The action "{action}" is illegal in the state "{current}". Possible: {", ".join(possible)}'
        raise ShopwareError(
            400,
            "SYSTEM__ILLEGAL_STATE_TRANSITION",
            detail,
            transition=action,
            currentState=row["stateId"],
            possibleTransitionsString=", ".join(possible),
            possibleTransitions=possible,
        )
    values = {"stateId": state_id(entity, target), "updatedAt": stamp(store.now())}
    changes = [Change(ENTITIES[entity], row["id"], values)]
    if entity == "order" and "cancelled" in (current, target):
        lines = store.where("order_line_item", "orderId", row["id"])
        changes += stock_changes(store, lines, +1 if target == "cancelled" else -1)
    return target, changes


def stock_changes(store: Store, lines: list[Record], direction: int) -> list[Change]:
    quantities: Counter[str] = Counter()
    for line in lines:
        if line.get("productId"):
            quantities[line["productId"]] += line["quantity"] * direction
    now = stamp(store.now())
    return [
        Change(ENTITIES["product"], key, {"stock": store.get("product", key)["stock"] + by, "updatedAt": now})
        for key, by in quantities.items()
    ]
