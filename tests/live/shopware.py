"""A Shopware shop as a test sees it: through its own APIs, and not through Waybill's connector."""

from decimal import Decimal
from uuid import uuid4

from tests.live.servers import MARK, client, require_mark

CURRENCY = "b7d2554b0ce847cd82f3ac9bd1c0dfca"
LANGUAGE = "2fbb5fe2e29a4d70aa5854ce7ce3e20b"
HEADLESS = "f183ee5650cf4bdb8a774337575067a6"
SHIPPING = Decimal("4.90")


def new_id():
    return uuid4().hex


def price(net):
    return [{"currencyId": CURRENCY, "net": net, "gross": round(net * 1.19, 2), "linked": False}]


class Shop:
    """All that it makes has the tag in its name, and `clean_up` deletes nothing else."""

    def __init__(self, options, tag):
        self.connection, self.tag = {"type": "shopware"} | options, tag
        self.url = options["url"].rstrip("/").removesuffix("/api")
        self.http = client(options, self.url, {"sw-skip-trigger-flow": "1"})  # so no mail is sent
        self.log_in()
        marks = [rule["description"] for rule in self.search("rule", name=MARK)]
        how = f'add a rule named "{MARK}" with the description {self.url}'
        require_mark(self.url in marks, self.url, how)

    def log_in(self):
        grant = {name: self.connection[name] for name in ("client_id", "client_secret")}
        token = self.call("POST", "oauth/token", grant | {"grant_type": "client_credentials"})
        self.http.headers["Authorization"] = f"Bearer {token['access_token']}"

    def call(self, method, path, body=None, api="api", **headers):
        answer = self.http.request(method, f"/{api}/{path}", json=body, headers=headers)
        assert answer.is_success, f"{method} {path}: {answer.status_code} {answer.text}"
        self.last_headers = answer.headers
        return answer.json(parse_float=Decimal) if answer.content else None

    def search(self, entity, associations=(), how="equals", **values):
        filters = [
            {"type": how, "field": field.replace("__", "."), "value": value}
            for field, value in values.items()
        ]
        criteria = {"filter": filters, "associations": {name: {} for name in associations}}
        return self.call("POST", f"search/{entity}", criteria)["data"]

    def add(self, entity, **values):
        self.call("POST", entity, (record := {"id": new_id()} | values))
        return record["id"]

    def delete(self, entity, records):
        operation = {"entity": entity.replace("-", "_"), "action": "delete"}
        self.call("POST", "_action/sync", [operation | {"payload": [{"id": one["id"]} for one in records]}])

    def products(self):
        found = self.search("product", ["prices", "visibilities"], "prefix", productNumber=self.tag)
        return {product["productNumber"]: product for product in found}

    def open(self):
        """A tax, a rule and a sales channel of its own, so that no customer is offered its products."""
        self.tax = self.add("tax", name=self.tag, taxRate=19)
        self.rule = self.add("rule", name=self.tag, priority=1)
        (self.country,) = (country["id"] for country in self.search("country", iso="DE"))
        model = self.search("sales-channel", active=True)[0]
        (prepayment,) = self.search("payment-method", technicalName="payment_prepayment")
        self.group, self.payment_method = model["customerGroupId"], prepayment["id"]
        self.channel = self._open_channel(model)

    def _open_channel(self, model):
        costs = {
            "quantityStart": 1,
            "calculation": 1,
            "currencyPrice": price(float(SHIPPING / Decimal("1.19"))),
        }
        shipping = self.add(
            "shipping-method",
            name=self.tag,
            technicalName=self.tag,
            active=True,
            deliveryTimeId=self.search("delivery-time")[0]["id"],
            prices=[costs],
        )
        choices = {
            ("languageId", "languages"): LANGUAGE,
            ("currencyId", "currencies"): CURRENCY,
            ("countryId", "countries"): self.country,
            ("paymentMethodId", "paymentMethods"): self.payment_method,
            ("shippingMethodId", "shippingMethods"): shipping,
        }
        self._key, self._domain = f"SWSC{new_id()[:22].upper()}", f"http://{self.tag.lower()}.invalid"
        domain = {"url": self._domain, "languageId": LANGUAGE, "currencyId": CURRENCY}
        return self.add(
            "sales-channel",
            name=self.tag,
            typeId=HEADLESS,
            accessKey=self._key,
            customerGroupId=self.group,
            navigationCategoryId=model["navigationCategoryId"],
            domains=[domain | {"snippetSetId": self.search("snippet-set")[0]["id"]}],
            **{default: value for (default, _), value in choices.items()},
            **{offered: [{"id": value}] for (_, offered), value in choices.items()},
        )

    def place_order(self, email, quantities):
        """A guest's checkout, not yet paid."""
        visit = {"api": "store-api", "sw-access-key": self._key}
        address = {
            "street": "Yard Lane 2",
            "zipcode": "12345",
            "city": "Exampleton",
            "countryId": self.country,
        }
        guest = {"guest": True, "firstName": "Test", "lastName": "Buyer", "email": email}
        account = {"storefrontUrl": self._domain, "billingAddress": address, "acceptedDataProtection": True}
        self.call("POST", "account/register", guest | account, **visit)
        visit["sw-context-token"] = self.last_headers["sw-context-token"]
        products = self.products()
        for number, quantity in quantities.items():  # the starter's products do not sell without stock
            if products[number]["stock"] < quantity:
                self.call("PATCH", f"product/{products[number]['id']}", {"stock": quantity})
        lines = [
            {"type": "product", "referencedId": products[number]["id"], "quantity": quantity}
            for number, quantity in quantities.items()
        ]
        self.call("POST", "checkout/cart/line-item", {"items": lines}, **visit)
        return self.order(self.call("POST", "checkout/order", {}, **visit)["id"])

    def order(self, order_id):
        (order,) = self.search("order", ["transactions", "deliveries"], id=order_id)
        return order

    def pay(self, order):
        (payment,) = order["transactions"]
        self.call("POST", f"_action/order_transaction/{payment['id']}/state/paid", {"sendMail": False})

    def clean_up(self):
        named = ["sales-channel", "shipping-method", "rule", "tax", "category", "property-group"]
        fields = {"webhook": "name", "order": "orderCustomer.email", "customer": "email", "media": "title"}
        for entity, field in (fields | {"product": "productNumber"} | dict.fromkeys(named, "name")).items():
            while own := self.search(entity, how="prefix", **{field: self.tag}):
                self.delete(entity, own)


class PracticeShop(Shop):
    """The sandbox has no Store API, and it is thrown away afterwards."""

    def __init__(self, sandbox, tag):
        self._sandbox = sandbox
        sandbox.upsert("rule", {"name": MARK, "description": sandbox.url, "priority": 1})
        options = {"url": sandbox.url, "client_id": sandbox.client_id, "client_secret": sandbox.client_secret}
        super().__init__(options, tag)

    def _open_channel(self, model):
        return model["id"]

    def place_order(self, email, quantities):
        choices = {
            "guest": True,
            "payment_method": "prepayment",
            "payments": ["open"],
            "discount": 0,
            "address": {"company": None},
        }
        number = {"orderNumber": f"{self.tag}{len(self._sandbox.records('order'))}"}
        return self._sandbox.place_order(email=email, products=quantities, values=number, **choices)
