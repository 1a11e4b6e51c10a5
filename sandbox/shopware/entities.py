"""The entities of the practice shop, with their commonly used fields."""

from waybill.sandbox.shopware.errors import ShopwareError
from waybill.sandbox.shopware.model import (
    Association,
    Entity,
    Field,
    fields,
    link,
    linked,
    links,
    owner,
    pick,
    rows,
)
from waybill.sandbox.wire import Record


def _indexed(product: Record) -> Record:
    in_stock = product["stock"] >= (product["minPurchase"] or 1)
    return {
        "availableStock": product["stock"],
        "available": in_stock or not product["isCloseout"],
        "updatedAt": product["updatedAt"] or product["createdAt"],  # indexing touches a new product
    }


def _order_totals(order: Record) -> Record:
    price = order["price"] or {}
    return {
        "orderDate": order["orderDateTime"][:10] + "T00:00:00.000+00:00",
        "amountTotal": price.get("totalPrice"),
        "amountNet": price.get("netPrice"),
        "positionPrice": price.get("positionPrice"),
        "taxStatus": price.get("taxStatus"),
        "shippingTotal": (order["shippingCosts"] or {}).get("totalPrice"),
    }


def _line_totals(line: Record) -> Record:
    return {name: line["price"].get(name) for name in ("unitPrice", "totalPrice")}


_CUSTOM = fields("object", "customFields")
_NAMED = [
    Field("name", "string", required=True, translated=True),
    Field("customFields", "object", translated=True),
]
_ACTIVE = fields("boolean", "active", default=True)
_POSITION = fields("int", "position", default=1)
_COUNTER = fields("int", "autoIncrement", protected=True)
_STATE = link("stateMachineState", "state_machine_state", "stateId", required=True)
_PERSON = [
    *link("salutation", "salutation", on_delete="set_null"),
    *fields("string", "firstName lastName", required=True),
    *fields("string", "title company"),
    *_CUSTOM,
]
_ADDRESS = [
    *_PERSON,
    *link("country", "country", required=True),
    *link("countryState", "country_state", on_delete="set_null"),
    *fields("string", "street", required=True),
    *fields("string", "city", required=True, column_length=70),
    *fields("string", "zipcode", max_length=50),
    *fields("string", "department phoneNumber additionalAddressLine1 additionalAddressLine2"),
]
_TAXES = fields("object", "calculatedTaxes taxRules", required=True)
_CALCULATED_PRICE = (
    *fields("float", "unitPrice totalPrice", required=True),
    *fields("int", "quantity", required=True),
    *_TAXES,
)
_CART_PRICE = (
    *fields("float", "netPrice totalPrice positionPrice rawTotal", required=True),
    *fields("string", "taxStatus", required=True),
    *_TAXES,
)

_IN_CATEGORY = links("product", "category", "category")
_HAS_OPTION = links("product", "option", "property_group_option")

_CATALOGUE = [
    _IN_CATEGORY,
    _HAS_OPTION,
    Entity(
        "product",
        link("parent", "product", on_delete="cascade"),
        link("tax", "tax", required=True, inherited=True),
        link("manufacturer", "product_manufacturer", inherited=True, on_delete="set_null"),
        fields("string", "productNumber", required=True, max_length=64),
        fields("int", "stock", required=True),
        fields("price", "price", required=True, inherited=True),
        fields("price", "purchasePrices", inherited=True),
        fields("string", "name", required=True, translated=True, inherited=True),
        fields("text", "description", translated=True, inherited=True, html=True),
        fields("text", "keywords", translated=True, inherited=True),
        fields("string", "metaTitle metaDescription", translated=True, inherited=True),
        fields("string", "packUnit packUnitPlural", translated=True, inherited=True),
        fields("list", "customSearchKeywords", translated=True, inherited=True),
        fields("object", "customFields", translated=True, inherited=True),
        fields("string", "ean manufacturerNumber", inherited=True),
        fields("boolean", "active", inherited=True, default=True),
        fields("boolean", "isCloseout shippingFree", inherited=True, default=False),
        fields("boolean", "markAsTopseller", inherited=True),
        fields("int", "minPurchase purchaseSteps", inherited=True, default=1),
        fields("int", "maxPurchase restockTime", inherited=True),
        fields("float", "weight width height length", inherited=True, places=3),
        fields("float", "purchaseUnit referenceUnit", inherited=True),
        fields("date", "releaseDate", inherited=True),
        fields("int", "availableStock", protected=True),
        fields("boolean", "available", protected=True),
        _COUNTER,
        rows("children", "product", "parentId"),
        rows("prices", "product_price", "productId"),
        rows("visibilities", "product_visibility", "productId"),
        rows("configuratorSettings", "product_configurator_setting", "productId"),
        rows("media", "product_media", "productId"),
        pick("cover", "product_media"),
        linked("categories", _IN_CATEGORY),
        linked("options", _HAS_OPTION),
        versioned=True,
        unique=("productNumber",),
        derive=_indexed,
    ),
    Entity(
        "product_price",
        owner("product"),
        link("rule", "rule", required=True),
        fields("price", "price", required=True),
        fields("int", "quantityStart", required=True),
        fields("int", "quantityEnd"),
        _CUSTOM,
        versioned=True,
    ),
    Entity(
        "product_visibility",
        owner("product"),
        link("salesChannel", "sales_channel", required=True, on_delete="cascade"),
        fields("int", "visibility", required=True),
        unique=("productId", "salesChannelId"),
    ),
    Entity(
        "product_configurator_setting",
        owner("product"),
        link("option", "property_group_option", required=True, on_delete="cascade"),
        versioned=True,
        unique=("productId", "optionId"),
    ),
    Entity("property_group", _NAMED, rows("options", "property_group_option", "groupId")),
    Entity(
        "property_group_option", _NAMED, link("group", "property_group", required=True, on_delete="cascade")
    ),
    Entity("product_media", owner("product"), owner("media"), _POSITION, versioned=True),
    Entity(
        "media",
        fields("text", "fileName", protected=True),
        fields("string", "fileExtension", protected=True),
        fields("string", "title", translated=True),
    ),
    Entity(
        "category",
        _NAMED,
        _ACTIVE,
        link("parent", "category", on_delete="cascade"),
        rows("children", "category", "parentId"),
        versioned=True,
    ),
    Entity(
        "product_manufacturer",
        _NAMED,
        fields("string", "link"),
        fields("text", "description", translated=True, html=True),
        rows("products", "product", "manufacturerId"),
        versioned=True,
    ),
]

_SETTINGS = [
    Entity(
        "tax",
        fields("string", "name", required=True),
        fields("float", "taxRate", required=True),
        _POSITION,
        _CUSTOM,
        rows("products", "product", "taxId"),
    ),
    Entity(
        "currency",
        _NAMED,
        fields("string", "isoCode symbol", required=True),
        fields("string", "shortName", required=True, translated=True),
        fields("float", "factor", required=True),
        fields("object", "itemRounding totalRounding", required=True),
        fields("boolean", "isSystemDefault", default=False),
        _POSITION,
    ),
    Entity(
        "rule",
        fields("string", "name", required=True),
        fields("int", "priority", required=True),
        fields("text", "description"),
        _CUSTOM,
        rows("productPrices", "product_price", "ruleId"),
        rows("conditions", "rule_condition", "ruleId"),
    ),
    Entity(
        "rule_condition", owner("rule"), fields("string", "type", required=True), fields("object", "value")
    ),
    Entity(
        "sales_channel",
        _NAMED,
        _ACTIVE,
        link("language", "language", required=True),
        link("currency", "currency", required=True),
        link("country", "country", required=True),
        link("customerGroup", "customer_group", required=True),
        link("paymentMethod", "payment_method", required=True),
        link("shippingMethod", "shipping_method", required=True),
    ),
    Entity(
        "country",
        _NAMED,
        _ACTIVE,
        _POSITION,
        fields("string", "iso iso3"),
        fields("boolean", "isEu", default=False),
        fields("boolean", "shippingAvailable", default=True),
    ),
    Entity("country_state", _NAMED, owner("country"), fields("string", "shortCode", required=True)),
    Entity(
        "salutation",
        fields("string", "salutationKey", required=True),
        fields("string", "displayName letterName", required=True, translated=True),
    ),
    Entity("language", fields("string", "name", required=True), _ACTIVE, _CUSTOM),
    Entity("payment_method", _NAMED, _ACTIVE, _POSITION, fields("string", "technicalName", required=True)),
    Entity(
        "shipping_method",
        _NAMED,
        _ACTIVE,
        _POSITION,
        fields("string", "technicalName", required=True),
        fields("text", "trackingUrl", translated=True),
    ),
    Entity("customer_group", _NAMED, fields("boolean", "displayGross", default=True)),
    Entity(
        "state_machine",
        _NAMED,
        fields("string", "technicalName", required=True),
        rows("states", "state_machine_state", "stateMachineId"),
    ),
    Entity(
        "state_machine_state",
        _NAMED,
        fields("string", "technicalName", required=True),
        link("stateMachine", "state_machine", required=True),
    ),
]

_CUSTOMERS = [
    Entity(
        "customer",
        _PERSON,
        fields("string", "customerNumber email", required=True),
        link("group", "customer_group", required=True),
        link("salesChannel", "sales_channel", required=True),
        link("language", "language", required=True),
        link("lastPaymentMethod", "payment_method", on_delete="set_null"),
        pick("defaultBillingAddress", "customer_address", required=True),
        pick("defaultShippingAddress", "customer_address", required=True),
        fields("string", "accountType", default="private"),
        fields("string", "affiliateCode campaignCode"),
        fields("password", "password"),
        fields("list", "vatIds"),
        fields("boolean", "guest", default=False),
        _ACTIVE,
        _COUNTER,
        rows("addresses", "customer_address", "customerId"),
        rows("orderCustomers", "order_customer", "customerId"),
    ),
    Entity("customer_address", owner("customer"), _ADDRESS),
]

_TAGGED = links("order", "tag", "tag")

_ORDERS = [
    _TAGGED,
    Entity("tag", fields("string", "name", required=True)),
    Entity(
        "order",
        fields("string", "orderNumber", max_length=64),
        fields("date", "orderDateTime", required=True),
        fields("date", "orderDate", protected=True),
        link("currency", "currency", required=True),
        link("language", "language", required=True),
        link("salesChannel", "sales_channel", required=True),
        fields("float", "currencyFactor", required=True),
        fields("object", "itemRounding totalRounding", required=True),
        fields("object", "price", keys=_CART_PRICE),
        fields("object", "shippingCosts", keys=_CALCULATED_PRICE),
        fields("float", "amountTotal amountNet positionPrice shippingTotal", protected=True),
        fields("string", "taxStatus", protected=True),
        fields("string", "deepLinkCode affiliateCode campaignCode source"),
        fields("text", "customerComment internalComment"),
        _STATE,
        _COUNTER,
        _CUSTOM,
        pick("billingAddress", "order_address", required=True),
        pick("primaryOrderDelivery", "order_delivery"),
        pick("primaryOrderTransaction", "order_transaction"),
        [Association("orderCustomer", "one_to_one", "order_customer", "id", "orderId")],
        rows("addresses", "order_address", "orderId"),
        rows("lineItems", "order_line_item", "orderId"),
        rows("transactions", "order_transaction", "orderId"),
        rows("deliveries", "order_delivery", "orderId"),
        linked("tags", _TAGGED),
        versioned=True,
        derive=_order_totals,
    ),
    Entity(
        "order_customer",
        owner("order"),
        [Association("order", "one_to_one", "order", "orderId", "id")],
        link("customer", "customer", on_delete="set_null"),
        _PERSON,
        fields("string", "email", required=True),
        fields("string", "customerNumber"),
        fields("list", "vatIds"),
        versioned=True,
    ),
    Entity("order_address", owner("order"), _ADDRESS, fields("string", "vatId"), versioned=True),
    Entity(
        "order_line_item",
        owner("order"),
        link("product", "product", on_delete="set_null"),
        link("parent", "order_line_item", on_delete="cascade"),
        fields("string", "identifier label", required=True),
        fields("string", "type referencedId"),
        fields("text", "description"),
        fields("int", "quantity", required=True),
        fields("object", "price", required=True, keys=_CALCULATED_PRICE),
        fields("float", "unitPrice totalPrice"),
        fields("object", "payload priceDefinition"),
        fields("boolean", "good removable stackable", default=True),
        _POSITION,
        _CUSTOM,
        rows("children", "order_line_item", "parentId"),
        versioned=True,
        derive=_line_totals,
    ),
    Entity(
        "order_transaction",
        owner("order"),
        link("paymentMethod", "payment_method", required=True),
        fields("object", "amount", required=True, keys=_CALCULATED_PRICE),
        _STATE,
        _CUSTOM,
        versioned=True,
    ),
    Entity(
        "order_delivery",
        owner("order"),
        link("shippingOrderAddress", "order_address", required=True, on_delete="cascade"),
        link("shippingMethod", "shipping_method", required=True),
        fields("list", "trackingCodes", required=True, default=[]),
        fields("date", "shippingDateEarliest shippingDateLatest", required=True),
        fields("object", "shippingCosts", keys=_CALCULATED_PRICE),
        _STATE,
        _CUSTOM,
        versioned=True,
    ),
]

ENTITIES = {entity.name: entity for entity in (*_CATALOGUE, *_SETTINGS, *_CUSTOMERS, *_ORDERS)}


def entity_named(name: object) -> Entity:
    if not isinstance(name, str) or name not in ENTITIES:
        raise ShopwareError(404, "FRAMEWORK__DEFINITION_NOT_FOUND", f'There is no entity "{name}".')
    return ENTITIES[name]


def references_to(name: str) -> list[tuple[Entity, Field]]:
    return [
        (entity, entity.fields[key])
        for entity in ENTITIES.values()
        for key, target in entity.foreign_keys.items()
        if target == name
    ]
