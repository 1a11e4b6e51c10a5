"""A project from `waybill init`, filled in as its comments say, that reads only a test's own records."""

from dotenv import set_key

import waybill
from tests.live.shopware import CURRENCY, LANGUAGE
from tests.site import counts
from tests.starter.project import Starter, init


class LiveStarter(Starter):
    def __init__(self, folder, erp, shop, tag):
        self.folder = folder
        assert init(folder, "--template", "shopware").exit_code == 0
        self._connect(
            erp=erp.connection | {"webhook_secret": tag * 4},
            shop=shop.connection | {"headers": {"sw-skip-trigger-flow": "1"}},
        )
        ids = {
            "sales_channel": shop.channel,
            "price_rule": shop.rule,
            "currency": CURRENCY,
            "language": LANGUAGE,
        }
        self.table("shop_ids", ids)
        self.table("shop_taxes", {erp.tax_group: shop.tax})
        self.table("gross_factors", {erp.tax_group: "1.19"})
        self.table("vat_groups", {"DE 19.0": erp.tax_group, "rounding": erp.zero_tax_group})
        self.table("countries", {"DE": shop.country})
        self.table("currencies", {}, default=erp.settings["LocalCurrency"])
        self.table("customer_groups", {}, default=shop.group)
        self.table("charges", dict.fromkeys(("shipping", "rounding"), f"{tag}SHIPPING"))
        local = f"currency, value: {erp.settings['LocalCurrency']}"
        for route in ("orders", "items"):
            self.edit(f"routes/{route}.yaml", "currency, value: EUR", local)
        self.edit("routes/orders.yaml", "[WEB, {from: orderNumber}]", f"[WEB, {tag}]")
        self.edit("routes/deliveries.yaml", "{to: sendMail, value: true}", "{to: sendMail, value: false}")
        if shop.call("GET", "_info/version")["version"].startswith("6.6."):
            row = "- {to: defaultPaymentMethodId, value: "
            self.edit("routes/customers.yaml", f"# {row}THE_ID", row + shop.payment_method)
        for route in ("items", "stock"):
            self._narrow(route, f"{{field: ItemCode, op: starts_with, value: {tag}}}")
        for route in ("customers", "deliveries"):
            self._narrow(route, f"{{field: CardCode, op: contains, value: {tag}}}")
        self._narrow("orders", f"{{field: orderCustomer.email, op: starts_with, value: {tag.lower()}}}")
        self.workspace = waybill.load(folder)

    def table(self, name, entries, **default):
        self.write(f"tables/{name}.yaml", {"entries": entries} | default)

    def run(self, route, **options):
        self.workspace.activate()
        return self.workspace.route(route).run(**options)

    def sync(self, *routes, **options):
        """Runs routes that must go well, and returns how many records they sent."""
        reports = [self.run(route, **options) for route in routes]
        for report in reports:
            assert report.status in ("succeeded", "skipped"), (report, self.workspace.cases())
            assert counts(report).keys() <= {"succeeded", "skipped"}, report
        return sum(counts(report).get("succeeded", 0) for report in reports)

    def _connect(self, **connections):
        secrets = {}
        for name, options in connections.items():
            for option in options.keys() & {"password", "client_secret", "webhook_secret", "proxy"}:
                variable = f"WAYBILL_TEST_{name}_{option}".upper()
                secrets[variable], connections[name] = (
                    options[option],
                    connections[name] | {option: f"${{{variable}}}"},
                )
        self.write("waybill.yaml", {"timezone": "Europe/Berlin", "connections": connections})
        for variable, secret in secrets.items():
            set_key(self.folder / ".env", variable, secret)

    def _narrow(self, route, condition):
        self.edit(f"routes/{route}.yaml", "\n  filter:\n", f"\n  filter:\n    - {condition}\n")
