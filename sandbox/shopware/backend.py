"""What the HTTP routes and the Python API both do to the shop, with the events that follow."""

from collections.abc import Callable
from datetime import datetime

from waybill.sandbox.shopware.checkout import Purchase, order_payload
from waybill.sandbox.shopware.commit import Outcome, commit
from waybill.sandbox.shopware.context import Context
from waybill.sandbox.shopware.criteria import Criteria
from waybill.sandbox.shopware.entities import ENTITIES, entity_named
from waybill.sandbox.shopware.errors import bad_request
from waybill.sandbox.shopware.formats import nested
from waybill.sandbox.shopware.ids import LIVE_VERSION
from waybill.sandbox.shopware.seed import seed_shop
from waybill.sandbox.shopware.states import MACHINES, Transition, plan_transition, state_id, stock_changes
from waybill.sandbox.shopware.store import Store
from waybill.sandbox.shopware.writer import Writer
from waybill.sandbox.wire import Record, exact_copy

_WITH_STATE: Record = {"associations": {"stateMachineState": {}}}
_WHOLE_ORDER = {
    "associations": {
        "stateMachineState": {},
        "orderCustomer": {},
        "billingAddress": {},
        "addresses": {},
        "lineItems": {"sort": "position"},
        "transactions": {"sort": "createdAt", **_WITH_STATE},
        "deliveries": _WITH_STATE,
    }
}
_RAW_STATE: Record = {
    "extensions": {
        "foreignKeys": {"extensions": [], "apiAlias": "state_machine_state_foreign_keys_extension"}
    },
    **dict.fromkeys(["versionId", "translations", "orders", "orderTransactions", "orderDeliveries"]),
    **dict.fromkeys(["orderTransactionCaptures", "orderTransactionCaptureRefunds"]),
    **dict.fromkeys(["fromStateMachineTransitions", "toStateMachineTransitions"]),
    **dict.fromkeys(["fromStateMachineHistoryEntries", "toStateMachineHistoryEntries"]),
}


class Backend:
    def __init__(self, clock: Callable[[], datetime], announce: Callable[[str, object], None]) -> None:
        self.store = Store(clock)
        self.transitions: list[Transition] = []
        self._announce = announce
        self._context = Context(self.store)
        seed_shop(self.store)

    def commit(self, writer: Writer) -> Outcome:
        return self._announced(writer.commit())

    def place_order(self, purchase: Purchase) -> Record:
        payload, writer = exact_copy(order_payload(self.store, purchase)), Writer(self._context)
        key = writer.write(ENTITIES["order"], payload)
        self.commit(writer)
        commit(self._context, [], stock_changes(self.store, payload["lineItems"], -1))
        order = self._shown("order", key, _WHOLE_ORDER)
        self._announce("checkout.order.placed", {"order": order})
        return order

    def transition(self, context: Context, entity: str, key: str, action: str, send_mail: bool) -> Record:
        """Returns the state that the record is in afterwards."""
        context.require(entity_named(entity), "update")
        if entity not in MACHINES:
            raise bad_request(f'The entity "{entity}" has no states.')
        row = self.store.get(entity, key)
        state, changes = plan_transition(self.store, entity, row, action)
        if changes:
            self._announced(commit(self._context, [], changes))
            codes = list(row.get("trackingCodes", ()))
            self.transitions.append(Transition(entity, key, action, state, send_mail, codes))
        shown = self._shown("state_machine_state", state_id(entity, state), {})
        del shown["apiAlias"]  # this answer is PHP's own rendering of the object, and not the API's
        return _RAW_STATE | shown | {"_uniqueIdentifier": shown["id"]}

    def _shown(self, entity: str, key: str, criteria: Record) -> Record:
        parsed = Criteria(self._context, ENTITIES[entity], criteria, None)
        return nested(self._context, parsed, self.store.get(entity, key))

    def _announced(self, outcome: Outcome) -> Outcome:
        written = [
            {
                "entity": "order",
                "operation": "insert" if change.creates else "update",
                "primaryKey": change.key,
                "updatedFields": list(change.values),
                "versionId": LIVE_VERSION,
            }
            for change in outcome.changes
            if change.entity.name == "order"
        ]
        if written:
            self._announce("order.written", written)
        return outcome
