"""A Business One company as a test sees it: through requests of its own, and not Waybill's connector."""

from decimal import Decimal
from urllib.parse import quote, urlencode

from tests.live.servers import MARK, client, require_mark


def address_of(entity_set, key):
    literal = "'{}'".format(quote(key.replace("'", "''"), safe="")) if isinstance(key, str) else key
    return f"{entity_set}({literal})"


class Company:
    """All master data that it makes has the tag in its code, and `clean_up` touches nothing else."""

    def __init__(self, options, tag):
        self.connection, self.tag = {"type": "service_layer"} | options, tag
        self.http = client(options, options["url"])
        names = {"CompanyDB": "company", "UserName": "username", "Password": "password"}
        self.version = self.call("POST", "Login", {name: options[own] for name, own in names.items()})[
            "Version"
        ]
        marks = self.search("Items", f"ItemCode eq '{MARK}'")
        how = f'add an item with the code "{MARK}" and the description {options["company"]}'
        require_mark([mark["ItemName"] for mark in marks] == [options["company"]], options["url"], how)
        self.tax_group = marks[0]["SalesVATGroup"]
        self._model = {"ItemsGroupCode": marks[0]["ItemsGroupCode"], "SalesVATGroup": self.tax_group}
        is_v1 = options["url"].rstrip("/").endswith("v1")
        self.settings = self.call("POST" if is_v1 else "GET", "CompanyService_GetAdminInfo")

    @property
    def zero_tax_group(self):
        groups = [
            one for one in self.search("VatGroups", "Code ne ''") if one.get("Category") != "bovcInputTax"
        ]
        return next(one["Code"] for one in groups if not any(line["Rate"] for line in one["VatGroups_Lines"]))

    def call(self, method, path, body=None, headers=None):
        answer = self.http.request(method, path, json=body, headers=headers)
        assert answer.is_success, f"{method} {path}: {answer.status_code} {answer.text}"
        return answer.json(parse_float=Decimal) if answer.content else None

    def search(self, entity_set, condition, headers=None):
        query = urlencode({"$filter": condition}, safe="$", quote_via=quote)
        whole = {"Prefer": "odata.maxpagesize=0"} | (headers or {})
        return self.call("GET", f"{entity_set}?{query}", headers=whole)["value"]

    def record(self, entity_set, key):
        return self.call("GET", address_of(entity_set, key))

    def update(self, entity_set, key, **changes):
        self.call("PATCH", address_of(entity_set, key), changes)

    def add_item(self, suffix, net=10, **values):
        prices = [{"PriceList": 1, "Price": net, "Currency": self.settings["LocalCurrency"]}]
        item = {"ItemCode": self.tag + suffix, "ItemName": f"Test item {suffix}", "ItemPrices": prices}
        return self.call("POST", "Items", self._model | item | values)["ItemCode"]

    def add_customer(self, suffix, **values):
        street = {"Street": "Example Street 1", "ZipCode": "12345", "City": "Exampleton", "Country": "DE"}
        partner = {
            "CardCode": self.tag + suffix,
            "CardName": f"Test customer {suffix}",
            "CardType": "cCustomer",
            "EmailAddress": self.email(suffix),
            "BPAddresses": [{"AddressName": "Office", "AddressType": "bo_BillTo"} | street],
            "BilltoDefault": "Office",
        }
        return self.call("POST", "BusinessPartners", partner | values)

    def add_document(self, entity_set, customer, items, **values):
        lines = [{"ItemCode": code, "Quantity": 1, "UnitPrice": 10} for code in items]
        document = {"CardCode": customer, "DocDueDate": "2099-12-31", "DocumentLines": lines}
        return self.call("POST", entity_set, document | values)

    def email(self, name):
        return f"{self.tag}.{name}@example.com".lower()

    def customers(self):
        return self.search("BusinessPartners", f"contains(CardCode,'{self.tag}')")

    def documents(self, entity_set):
        return self.search(entity_set, f"contains(CardCode,'{self.tag}')")

    def clean_up(self):
        """The ERP deletes no document, nor what one refers to. Those are closed and switched off."""
        for entity_set, action in (("DeliveryNotes", "Close"), ("Orders", "Cancel")):
            for document in self.documents(entity_set):
                if document["DocumentStatus"] == "bost_Open":
                    self.call("POST", f"{address_of(entity_set, document['DocEntry'])}/{action}")
        for entity_set, key in (("BusinessPartners", "CardCode"), ("Items", "ItemCode")):
            for record in self.search(entity_set, f"contains({key},'{self.tag}')"):
                if not self.http.delete(address_of(entity_set, record[key])).is_success:
                    self.update(entity_set, record[key], Valid="tNO", Frozen="tYES")


def practice_company(sandbox):
    """The options of the sandbox's ERP, which it marks as a server for tests."""
    sandbox.add("Items", {"ItemCode": MARK, "ItemName": sandbox.company, "SalesVATGroup": "A2"})
    return {"url": sandbox.url("v2")} | {
        name: getattr(sandbox, name) for name in ("company", "username", "password")
    }
