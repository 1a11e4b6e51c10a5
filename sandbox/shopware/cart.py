"""Prices a basket as the storefront does: lines, a promotion, shipping and their taxes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from decimal import ROUND_HALF_UP, Decimal
from typing import Literal

from waybill.sandbox.shopware.context import Context
from waybill.sandbox.shopware.entities import ENTITIES
from waybill.sandbox.shopware.ids import DEFAULT_CURRENCY, id_of
from waybill.sandbox.shopware.store import Store
from waybill.sandbox.wire import Record

TaxStatus = Literal["gross", "net", "tax-free"]
Shares = Mapping[Decimal, Decimal]  # amounts by tax rate

STANDARD_RATE = Decimal(19)
PRICE_OF_UNKNOWN_PRODUCTS = {"net": Decimal("10.00"), "gross": Decimal("11.90")}
PROMOTION_CODE = "PRACTICE"


class Cart:
    def __init__(
        self,
        store: Store,
        products: Mapping[str, int],
        discount: Decimal,
        shipping: Decimal,
        tax_status: TaxStatus,
        *,
        free_shipping: bool = False,
    ) -> None:
        if not products:
            raise ValueError("An order needs at least one product.")
        self._context = Context(store, inheritance=True)
        self._tax_status = tax_status
        self.lines = [self._product_line(number, quantity) for number, quantity in products.items()]
        prices = [line["price"] for line in self.lines]
        goods = _by_rate(prices, "price")
        if discount := min(discount, sum((price["totalPrice"] for price in prices), Decimal(0))):
            self.lines.append(self._promotion_line(self._calculated(-discount, 1, goods), "cart"))
        # A promotion on shipping is a delivery of its own, and a line without a price.
        self.delivery_costs = [self._calculated(shipping, 1, goods)]
        if free_shipping:
            self.delivery_costs.append(self._calculated(-shipping, 1, goods))
            self.lines.append(self._promotion_line(self._calculated(Decimal(0), 1, {}), "delivery"))
        self.shipping_costs = self._calculated(Decimal(0) if free_shipping else shipping, 1, goods)
        self.price = self._total()

    @property
    def amount(self) -> Record:
        """What a payment covers."""
        total = self.price["totalPrice"]
        taxes = {name: self.price[name] for name in ("calculatedTaxes", "taxRules")}
        return {"unitPrice": total, "totalPrice": total, "quantity": 1, **taxes}

    def parts_of(self, line: Record, products: Mapping[str, int]) -> list[Record]:
        """The lines below a bundle's. They have their own prices, which the total leaves out."""
        return [self._product_line(number, count * line["quantity"]) for number, count in products.items()]

    def _product_line(self, number: str, quantity: int) -> Record:
        store = self._context.store
        line = {"type": "product", "quantity": quantity, "payload": {"productNumber": number, "options": []}}
        if found := store.where("product", "productNumber", number):
            product = self._context.resolved(ENTITIES["product"], found[0])
            key, unit_prices = product["id"], self._unit_prices(product, quantity)
            rate = Decimal(store.get("tax", product["taxId"])["taxRate"])
            line |= {"productId": key, "label": product["name"]}
        else:  # like the line of a product that was deleted since
            key, unit_prices, rate = id_of(number), PRICE_OF_UNKNOWN_PRODUCTS, STANDARD_RATE
            line["label"] = f"Practice product {number}"
        unit_price = _cents(unit_prices["gross" if self._tax_status == "gross" else "net"])
        price = self._calculated(unit_price, quantity, {rate: Decimal(1)})
        return line | {"identifier": key, "referencedId": key, "price": price}

    def _unit_prices(self, product: Record, quantity: int) -> Record:
        tiers = self._context.related(product, ENTITIES["product"].associations["prices"])
        reached = [tier for tier in tiers if tier["quantityStart"] <= quantity]
        prices = max(reached, key=lambda tier: tier["quantityStart"], default=product)["price"]
        return dict(next(price for price in prices if price["currencyId"] == DEFAULT_CURRENCY))

    def _promotion_line(self, price: Record, scope: str) -> Record:
        return {
            "type": "promotion",
            "identifier": id_of(PROMOTION_CODE + scope),
            "referencedId": PROMOTION_CODE,
            "label": "Practice discount",
            "quantity": 1,
            "good": False,
            "stackable": False,
            "payload": {"code": PROMOTION_CODE, "discountScope": scope, "discountType": "absolute"},
            "price": price,
        }

    def _calculated(self, unit_price: Decimal, quantity: int, weights: Shares) -> Record:
        total = unit_price * quantity
        shares = {} if self._tax_status == "tax-free" else _split(total, weights)
        taxes = {
            rate: _cents(share * rate / (100 + rate if self._tax_status == "gross" else 100))
            for rate, share in shares.items()
        }
        price = {"unitPrice": unit_price, "quantity": quantity, "totalPrice": total}
        return price | _tax_details(shares, taxes)

    def _total(self) -> Record:
        prices = [*(line["price"] for line in self.lines), self.shipping_costs]
        shares, taxes = _by_rate(prices, "price"), _by_rate(prices, "tax")
        amount, tax = sum(price["totalPrice"] for price in prices), sum(taxes.values())
        gross = amount if self._tax_status == "gross" else amount + tax
        return {
            "netPrice": gross - tax,
            "totalPrice": gross,
            "rawTotal": gross,
            "positionPrice": amount - self.shipping_costs["totalPrice"],
            "taxStatus": self._tax_status,
            **_tax_details(shares, taxes),
        }


def _tax_details(shares: Shares, taxes: Shares) -> Record:
    percentages = _split(Decimal(100), shares)
    return {
        "calculatedTaxes": [{"tax": taxes[rate], "taxRate": rate, "price": shares[rate]} for rate in shares],
        "taxRules": [{"taxRate": rate, "percentage": percentages[rate]} for rate in shares],
    }


def _by_rate(prices: Iterable[Record], key: str) -> Shares:
    sums: defaultdict[Decimal, Decimal] = defaultdict(Decimal)
    for price in prices:
        for tax in price["calculatedTaxes"]:
            sums[tax["taxRate"]] += tax[key]
    return sums


def _split(amount: Decimal, weights: Shares) -> Shares:
    """The last rate takes the rest, so that no cent is lost."""
    if not weights:
        return {}
    *others, last = weights
    whole = sum(weights.values()) or 1
    shares = {rate: _cents(amount * weights[rate] / whole) for rate in others}
    return shares | {last: amount - sum(shares.values())}


def _cents(amount: Decimal | int) -> Decimal:
    return Decimal(amount).quantize(Decimal("0.01"), ROUND_HALF_UP)
