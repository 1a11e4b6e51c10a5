"""The entity sets: a part of a real company's, with the real names and types."""

from waybill.sandbox.erp.model import Enumeration, ForeignKey, Kind, Navigation, Scalar, Structure

TEXT, INTEGER, AMOUNT, DATE, TIME = Scalar.TEXT, Scalar.INTEGER, Scalar.AMOUNT, Scalar.DATE, Scalar.TIME

YES_NO = Enumeration("BoYesNoEnum", {"tNO": "N", "tYES": "Y"})
ITEM_TYPE = Enumeration(
    "ItemTypeEnum", {"itItems": "I", "itLabor": "L", "itTravel": "T", "itFixedAssets": "F"}
)
CARD_TYPE = Enumeration("BoCardTypes", {"cCustomer": "C", "cSupplier": "S", "cLid": "L"})
ADDRESS_TYPE = Enumeration("BoAddressType", {"bo_ShipTo": "S", "bo_BillTo": "B"})
STATUS = Enumeration(
    "BoStatus", {"bost_Open": "O", "bost_Close": "C", "bost_Paid": "P", "bost_Delivered": "D"}
)
CANCEL_STATUS = Enumeration("CancelStatusEnum", {"csYes": "Y", "csNo": "N", "csCancellation": "C"})
APPROVAL_STATUS = Enumeration(
    "DocumentAuthorizationStatusEnum",
    {"dasWithout": "-", "dasPending": "W", "dasApproved": "Y", "dasRejected": "N", "dasGenerated": "P"},
)
OBJECT_TYPE = Enumeration(
    "BoObjectTypes", {"oInvoices": "13", "oCreditNotes": "14", "oDeliveryNotes": "15", "oOrders": "17"}
)
ORDER_OBJECT_TYPE = 17


def _all(kind: Kind, names: str) -> dict[str, Kind]:
    return dict.fromkeys(names.split(), kind)


_CHANGE_STAMP: dict[str, Kind] = {"UpdateDate": DATE, "UpdateTime": TIME, "DataVersion": INTEGER}
_MASTER_DATA_STAMP: dict[str, Kind] = {"CreateDate": DATE, "CreateTime": TIME, **_CHANGE_STAMP}

ITEM_PRICE = Structure(
    "ItemPrice",
    {"PriceList": INTEGER, "Price": AMOUNT, "Currency": TEXT, "BasePriceList": INTEGER, "Factor": AMOUNT},
    key=("PriceList",),
    defaults={"Factor": 1},
)
ITEM_STOCK = Structure(
    "ItemWarehouseInfo",
    {"WarehouseCode": TEXT, **_all(AMOUNT, "InStock Committed Ordered MinimalStock")},
    key=("WarehouseCode",),
)
ITEM = Structure(
    "Item",
    {
        **_all(
            TEXT, "ItemCode ItemName ForeignName BarCode Mainsupplier SupplierCatalogNo User_Text Picture"
        ),
        **_all(TEXT, "SalesUnit SalesVATGroup DefaultWarehouse"),
        **_all(INTEGER, "ItemsGroupCode Manufacturer SalesWeightUnit"),
        **_all(AMOUNT, "SalesUnitWeight SalesItemsPerUnit QuantityOnStock"),
        **_all(YES_NO, "Valid Frozen SalesItem PurchaseItem InventoryItem ManageBatchNumbers Properties1"),
        **_all(DATE, "ValidFrom ValidTo FrozenFrom FrozenTo"),
        "ItemType": ITEM_TYPE,
        **_MASTER_DATA_STAMP,
        **_all(TEXT, "U_WebShop U_Keywords U_Model U_Size"),
        "ItemPrices": ITEM_PRICE,
        "ItemWarehouseInfoCollection": ITEM_STOCK,
    },
    key=("ItemCode",),
    defaults={
        "ItemsGroupCode": 100,
        "Manufacturer": -1,
        "SalesItemsPerUnit": 1,
        **dict.fromkeys(("Valid", "SalesItem", "PurchaseItem", "InventoryItem"), "tYES"),
    },
)
ITEM_GROUP = Structure("ItemGroups", {"Number": INTEGER, "GroupName": TEXT}, key=("Number",))
MANUFACTURER = Structure("Manufacturer", {"Code": INTEGER, "ManufacturerName": TEXT}, key=("Code",))
PRICE_LIST = Structure(
    "PriceList",
    {
        **_all(INTEGER, "PriceListNo BasePriceList"),
        **_all(TEXT, "PriceListName DefaultPrimeCurrency"),
        "Factor": AMOUNT,
        **_all(YES_NO, "IsGrossPrice Active"),
        **_all(DATE, "ValidFrom ValidTo"),
    },
    key=("PriceListNo",),
    defaults={"Active": "tYES", "Factor": 1, "DefaultPrimeCurrency": "EUR"},
)
WEIGHT_UNIT = Structure(
    "WeightMeasure",
    {"UnitCode": INTEGER, **_all(TEXT, "UnitDisplay UnitName"), "UnitWeightinmg": AMOUNT},
    key=("UnitCode",),
)
TAX_RATE = Structure("VatGroups_Line", {"Effectivefrom": DATE, "Rate": AMOUNT}, key=("Effectivefrom",))
TAX_GROUP = Structure("VatGroup", {**_all(TEXT, "Code Name"), "VatGroups_Lines": TAX_RATE}, key=("Code",))
CURRENCY = Structure("Currency", _all(TEXT, "Code Name"), key=("Code",))
COUNTRY = Structure("Country", _all(TEXT, "Code Name"), key=("Code",))
PARTNER_GROUP = Structure("BusinessPartnerGroup", {"Code": INTEGER, "Name": TEXT}, key=("Code",))
WAREHOUSE = Structure(
    "Warehouse",
    {**_all(TEXT, "WarehouseCode WarehouseName Street ZipCode City Country"), "Inactive": YES_NO},
    key=("WarehouseCode",),
)
ADDRESS = Structure(
    "BPAddress",
    {
        **_all(TEXT, "AddressName Street ZipCode City Country BPCode"),
        **_all(TEXT, "AddressName2 AddressName3 StreetNo BuildingFloorRoom Block County State"),
        "AddressType": ADDRESS_TYPE,
        "RowNum": INTEGER,
    },
    key=("BPCode", "AddressName", "AddressType", "RowNum"),
    lengths={
        **dict.fromkeys(("AddressName", "AddressName2", "AddressName3"), 50),
        **dict.fromkeys(("Street", "StreetNo", "Block", "City", "County"), 100),
        "ZipCode": 20,
        "State": 3,
        "Country": 3,
    },
)
# What a document calls each part, after ShipTo or BillTo.
ADDRESS_PARTS = {
    "Address2": "AddressName2",
    "Address3": "AddressName3",
    "Building": "BuildingFloorRoom",
    **{
        name: name
        for name in ("Street", "StreetNo", "Block", "ZipCode", "City", "County", "State", "Country")
    },
}
BRANCH_ASSIGNMENT = Structure("BPBranchAssignmentItem", {"BPLID": INTEGER}, key=("BPLID",))
CONTACT = Structure(
    "ContactEmployee",
    {
        **_all(TEXT, "CardCode Name FirstName LastName E_Mail Phone1"),
        "InternalCode": INTEGER,
        "Active": YES_NO,
    },
    key=("InternalCode",),
    defaults={"Active": "tYES"},
    lengths={"Name": 50, "FirstName": 50, "LastName": 50, "E_Mail": 100, "Phone1": 50},
)
BUSINESS_PARTNER = Structure(
    "BusinessPartner",
    {
        **_all(TEXT, "CardCode CardName Phone1 EmailAddress FederalTaxID Currency City Country"),
        **_all(TEXT, "BilltoDefault ShipToDefault"),
        "CardType": CARD_TYPE,
        **_all(INTEGER, "GroupCode PriceListNum Series"),
        **_all(AMOUNT, "CreditLimit DiscountPercent"),
        **_all(YES_NO, "Valid Frozen"),
        **_all(DATE, "ValidFrom ValidTo FrozenFrom FrozenTo"),
        **_MASTER_DATA_STAMP,
        "U_ShopCustomerId": TEXT,
        "BPAddresses": ADDRESS,
        "ContactEmployees": CONTACT,
        "BPBranchAssignment": BRANCH_ASSIGNMENT,
    },
    key=("CardCode",),
    defaults={"Valid": "tYES", "Currency": "EUR", "GroupCode": 100, "PriceListNum": 1},
    lengths={"CardName": 100, "Phone1": 50, "EmailAddress": 100},
)
QUANTITY_PRICE = Structure(
    "SpecialPriceQuantityArea",
    {"RowNumber": INTEGER, **_all(AMOUNT, "Quantity SpecialPrice Discountin")},
    key=("RowNumber",),
)
PERIOD_PRICE = Structure(
    "SpecialPriceDataArea",
    {
        "RowNumber": INTEGER,
        **_all(DATE, "DateFrom Dateto"),
        **_all(AMOUNT, "SpecialPrice Discount"),
        "PriceCurrency": TEXT,
        "SpecialPriceQuantityAreas": QUANTITY_PRICE,
    },
    key=("RowNumber",),
)
SPECIAL_PRICE = Structure(
    "SpecialPrice",
    {
        **_all(TEXT, "ItemCode CardCode Currency"),
        **_all(AMOUNT, "Price DiscountPercent"),
        "PriceListNum": INTEGER,
        "Valid": YES_NO,
        **_all(DATE, "ValidFrom ValidTo"),
        "SpecialPriceDataAreas": PERIOD_PRICE,
    },
    key=("ItemCode", "CardCode"),
    defaults={"Valid": "tYES", "Currency": "EUR"},
)
BATCH = Structure(
    "BatchNumber",
    {**_all(TEXT, "BatchNumber ItemCode"), "Quantity": AMOUNT, "ExpiryDate": DATE, "BaseLineNumber": INTEGER},
    key=("BatchNumber",),
)
DOCUMENT_LINE = Structure(
    "DocumentLine",
    {
        **_all(INTEGER, "LineNum BaseType BaseEntry BaseLine"),
        **_all(TEXT, "ItemCode ItemDescription WarehouseCode FreeText VatGroup TaxCode Currency"),
        **_all(AMOUNT, "Quantity UnitPrice DiscountPercent Price LineTotal RowTotalFC"),
        "LineStatus": STATUS,
        "UseBaseUnits": YES_NO,
        "BatchNumbers": BATCH,
    },
    key=("LineNum",),
    defaults={"BaseType": -1},
    lengths={"ItemDescription": 200, "FreeText": 100, "WarehouseCode": 8},
)
EXPENSE = Structure(
    "DocumentAdditionalExpense",
    {**_all(INTEGER, "LineNum ExpenseCode"), "LineTotal": AMOUNT, "Remarks": TEXT},
    key=("LineNum",),
    lengths={"Remarks": 100},
)
_ROLES = ("ShipTo", "BillTo")
DOCUMENT_ADDRESSES = Structure(
    "AddressExtension",
    {role + part: TEXT for role in _ROLES for part in ADDRESS_PARTS},
    lengths={
        role + part: ADDRESS.lengths[name]
        for role in _ROLES
        for part, name in ADDRESS_PARTS.items()
        if name in ADDRESS.lengths
    },
    single=True,
)
DOCUMENT = Structure(
    "Document",
    {
        **_all(INTEGER, "DocEntry DocNum BPL_IDAssignedToInvoice"),
        **_all(DATE, "DocDate DocDueDate CreationDate"),
        "DocTime": TIME,
        **_all(TEXT, "CardCode CardName NumAtCard DocCurrency Comments TrackingNumber FederalTaxID"),
        **_all(AMOUNT, "DocTotal DocTotalFc DocRate VatSum DiscountPercent PaidToDate"),
        "DocumentStatus": STATUS,
        "Cancelled": YES_NO,
        "CancelStatus": CANCEL_STATUS,
        "AuthorizationStatus": APPROVAL_STATUS,
        "DocObjectCode": OBJECT_TYPE,
        **_CHANGE_STAMP,
        "U_ShopOrderId": TEXT,
        "DocumentLines": DOCUMENT_LINE,
        "DocumentAdditionalExpenses": EXPENSE,
        "AddressExtension": DOCUMENT_ADDRESSES,
    },
    key=("DocEntry",),
    defaults={"DocCurrency": "EUR", "CancelStatus": "csNo", "DocObjectCode": "oOrders"},
    lengths={"CardName": 100, "NumAtCard": 100, "Comments": 254, "TrackingNumber": 30, "U_ShopOrderId": 100},
)
ADMIN_INFO = Structure(
    "AdminInfo",
    {
        **_all(TEXT, "CompanyName Country LocalCurrency DecimalSeparator ThousandsSeparator DateSeparator"),
        **_all(INTEGER, "PriceAccuracy TotalsAccuracy AccuracyofQuantities"),
    },
)
OUTBOX = "U_WAYBILL_EVENTS"
OUTBOX_ROW = Structure(
    OUTBOX,
    {"Code": INTEGER, **_all(TEXT, "Name U_Object U_Operation U_KeyNames U_KeyValues U_Route")},
    key=("Code",),
)
SUBSCRIPTIONS = "EventSubscriptions"
SUBSCRIBED_EVENT = Structure(
    "Event", _all(TEXT, "BusinessObject TransactionType"), key=("BusinessObject", "TransactionType")
)
SUBSCRIPTION = Structure(
    "EventSubscription",
    {
        **_all(TEXT, "WebhookID WebhookURL AuthenticationType AuthenticationCred State"),
        **_all(YES_NO, "Handshake VerifyCertificate"),
        "EventCollection": SUBSCRIBED_EVENT,
    },
    key=("WebhookID",),
    defaults={
        "AuthenticationType": "HMAC",
        "State": "Active",
        "Handshake": "tYES",
        "VerifyCertificate": "tYES",
    },
)
NOTIFICATIONS = "EventNotifications"
NOTIFICATION = Structure(
    "EventNotification", _all(TEXT, "EventID BusinessObject Operation Status ReplayState"), key=("EventID",)
)

ENTITY_SETS = {
    "Items": ITEM,
    "ItemGroups": ITEM_GROUP,
    "Manufacturers": MANUFACTURER,
    "PriceLists": PRICE_LIST,
    "Warehouses": WAREHOUSE,
    "WeightMeasures": WEIGHT_UNIT,
    "VatGroups": TAX_GROUP,
    "Currencies": CURRENCY,
    "Countries": COUNTRY,
    "BusinessPartnerGroups": PARTNER_GROUP,
    "BusinessPartners": BUSINESS_PARTNER,
    "SpecialPrices": SPECIAL_PRICE,
    "Orders": DOCUMENT,
    "DeliveryNotes": DOCUMENT,
    "Invoices": DOCUMENT,
    "CreditNotes": DOCUMENT,
    "Drafts": DOCUMENT,
    OUTBOX: OUTBOX_ROW,
    SUBSCRIPTIONS: SUBSCRIPTION,
    NOTIFICATIONS: NOTIFICATION,
}
DOCUMENT_TYPES = {
    "Orders": "oOrders",
    "DeliveryNotes": "oDeliveryNotes",
    "Invoices": "oInvoices",
    "CreditNotes": "oCreditNotes",
}

FOREIGN_KEYS = (
    ForeignKey("Items", "ItemsGroupCode", "ItemGroups", "ItemGroups"),
    ForeignKey("Items", "Mainsupplier", "BusinessPartners", "BusinessPartner"),
    ForeignKey("Items", "Manufacturer", "Manufacturers", "Manufacturer2"),
    ForeignKey("BusinessPartners", "PriceListNum", "PriceLists", "PriceList"),
    ForeignKey("SpecialPrices", "ItemCode", "Items", "Item"),
    ForeignKey("SpecialPrices", "CardCode", "BusinessPartners", "BusinessPartner"),
    ForeignKey("SpecialPrices", "PriceListNum", "PriceLists", "PriceList"),
    ForeignKey("Orders", "CardCode", "BusinessPartners", "BusinessPartner"),
    ForeignKey("DeliveryNotes", "CardCode", "BusinessPartners", "BusinessPartner"),
)


def offered_sets(*, webhooks: bool) -> dict[str, Structure]:
    missing = () if webhooks else (SUBSCRIPTIONS, NOTIFICATIONS)
    return {name: structure for name, structure in ENTITY_SETS.items() if name not in missing}


def navigations(structure: Structure) -> dict[str, Navigation]:
    """The navigation properties of an entity type, both ways along each foreign key."""
    found = {}
    for link in FOREIGN_KEYS:
        referenced = ENTITY_SETS[link.target].key[0]
        if ENTITY_SETS[link.source] is structure:
            found[link.name] = Navigation(link.target, link.property, referenced, False, link)
        if ENTITY_SETS[link.target] is structure:
            found[link.source] = Navigation(link.source, referenced, link.property, True, link)
    return found
