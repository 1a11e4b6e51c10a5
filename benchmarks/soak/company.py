"""The practice systems and a company's day in them, in a process that is not measured."""

import random
from collections import Counter
from datetime import UTC, datetime

import time_machine

from waybill.sandbox import Fault, Sandbox, open_for_business

_ITEMS = 30
_OUTAGES = {"erp": (9, 8), "shopware": (23, 40)}  # every so many days, for so many hours


class Company:
    def __init__(self, box, orders_a_day):
        self._box, self._orders_a_day, self._dice = box, orders_a_day, random.Random(1)
        self._numbers, self._delivered = [], set()
        self._day = -1
        self._items = [one["ItemCode"] for one in box.erp.records("Items") if one["InventoryItem"] == "tYES"]

    def live(self, days, calm):
        """Up to so many days after the start."""
        for name, (every, hours) in _OUTAGES.items():
            system, is_away = getattr(self._box, name), days > every and days % every * 24 < hours
            system.faults[:] = [Fault(status=503, times=None)] if is_away and not calm else []
            system.requests.clear()
        if self._day < int(days) and not calm:
            self._day = int(days)
            self._trade()

    def faults(self):
        """What the systems hold that they should not."""
        erp, shop = self._box.erp, self._box.shopware
        booked = Counter(order["NumAtCard"] for order in erp.records("Orders"))
        names = {product["productNumber"]: product["name"] for product in shop.records("product")}
        return len(self._numbers), [
            *(f"order {one} is booked {booked[one]} times" for one in self._numbers if booked[one] != 1),
            *(
                f"{item['ItemCode']} has another name in the shop"
                for item in erp.records("Items")
                if item["ItemCode"] in names and names[item["ItemCode"]] != item["ItemName"]
            ),
        ]

    def _trade(self):
        erp, dice = self._box.erp, self._dice
        for _ in range(self._orders_a_day):
            order = self._box.shopware.place_order(email=f"buyer{dice.randrange(40)}@example.com")
            self._numbers.append(order["orderNumber"])
        for code in self._items:
            rows = [{"WarehouseCode": "01", "InStock": dice.randrange(500), "Committed": 0}]
            erp.update("Items", code, {"ItemWarehouseInfoCollection": rows}, stamp=False)
        for code in dice.sample(self._items, 5):
            erp.update("Items", code, {"ItemName": f"{code} of day {self._day}"})
        waiting = set(self._numbers) - self._delivered
        for order in [order for order in erp.records("Orders") if order["NumAtCard"] in waiting]:
            self._delivered.add(order["NumAtCard"])
            note = {"DocDate": erp.clock().date().isoformat(), "TrackingNumber": f"T{order['DocEntry']}"}
            erp.add("DeliveryNotes", {name: order[name] for name in ("CardCode", "NumAtCard")} | note)


def serve(pipe, start, orders_a_day):
    """Answers each (days, calm) once that moment has come, and None with what is wrong."""
    with time_machine.travel(datetime.fromtimestamp(start, UTC)) as clock, Sandbox(items=_ITEMS) as box:
        open_for_business(box)
        company = Company(box, orders_a_day)
        pipe.send({name: getattr(box, name).origin for name in ("erp", "shop", "shopware")})
        while moment := pipe.recv():
            clock.move_to(start + moment[0] * 86_400)
            pipe.send(company.live(*moment))
        pipe.send(company.faults())
