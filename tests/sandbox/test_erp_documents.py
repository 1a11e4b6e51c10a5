from decimal import Decimal

import pytest

from tests.sandbox.clients import column, exact, query, refusal
from waybill.sandbox import ErpError

LINES = [
    {"ItemCode": "A00001", "Quantity": 3, "UnitPrice": 2.5, "DiscountPercent": 10, "FreeText": "Gift"},
    {"ItemCode": "A/B", "UnitPrice": 1.5, "ItemDescription": "Own text"},
]
ORDER = {"CardCode": "C10001", "DocDueDate": "2026-03-09", "NumAtCard": "W-1", "DocumentLines": LINES}
NEW_LINE = {"ItemCode": "0042", "Quantity": 7, "UnitPrice": 1}


@pytest.fixture
def order(v2):
    return v2.post("Orders", json=ORDER).headers["Location"]


def rows(box):
    lines = box.erp.record("Orders", 61)["DocumentLines"]
    return [(line["LineNum"], line["ItemCode"], line["Quantity"]) for line in lines]


def test_a_posted_order_is_numbered_filled_in_and_totalled(box, v2):
    extras = {
        "U_ShopOrderId": "s-1",
        "DocumentAdditionalExpenses": [{"ExpenseCode": 1, "LineTotal": 4.9}],
        "AddressExtension": {"ShipToCity": "Kiel"},
    }
    response = v2.post("Orders", json=ORDER | extras | {"DocEntry": 5, "DocTotal": 1, "Cancelled": "tYES"})
    order = exact(response)
    assert (response.status_code, response.headers["Location"]) == (201, box.erp.url() + "/Orders(61)")
    assert response.headers["ETag"] == order["@odata.etag"]
    assert (order["DocNum"], order["Cancelled"], order["CancelStatus"]) == (10061, "tNO", "csNo")
    assert order["CardName"] == box.erp.record("BusinessPartners", "C10001")["CardName"]
    assert [
        (line["LineNum"], line["ItemDescription"], line["LineTotal"]) for line in order["DocumentLines"]
    ] == [
        (0, box.erp.record("Items", "A00001")["ItemName"], Decimal("6.75")),
        (1, "Own text", Decimal("1.50")),
    ]
    assert (order["VatSum"], order["DocTotal"]) == (Decimal("2.50"), Decimal("15.65"))
    assert column(v2.get(query("Orders", filter="U_ShopOrderId eq 's-1'")), "DocEntry") == [61]
    v2.patch("Orders(61)", json={"AddressExtension": {"ShipToZipCode": "24103"}})
    address = v2.get("Orders(61)").json()["AddressExtension"]
    assert (address["ShipToZipCode"], address["ShipToCity"], address["BillToCity"]) == (
        "24103",
        "Kiel",
        "Musterstadt",
    )


def test_a_document_takes_the_partners_discount_and_address_unless_it_has_its_own(box, v2):
    address = {"AddressName": "Yard", "AddressType": "bo_ShipTo", "Block": "B", "City": "Kiel"}
    box.erp.update("BusinessPartners", "C10001", {"DiscountPercent": 10, "BPAddresses": [address]})
    order = ORDER | {"DocumentLines": [{"ItemCode": "A00001", "UnitPrice": 100}]}
    own = {"DiscountPercent": 0, "AddressExtension": {"ShipToBlock": ""}}
    stored = [v2.post("Orders", json=one).json() for one in (order, order | own)]
    assert [(one["DocTotal"], one["AddressExtension"]["ShipToBlock"]) for one in stored] == [
        (107.1, "B"),
        (119, ""),
    ]


def test_a_row_without_a_price_takes_the_customers_price_list(box, v1):
    box.erp.update("BusinessPartners", "C10001", {"PriceListNum": 2})
    order = exact(v1.post("Orders", json=ORDER | {"DocumentLines": [{"ItemCode": "A00002"}]}))
    assert (
        order["DocumentLines"][0]["LineTotal"] == box.erp.record("Items", "A00002")["ItemPrices"][1]["Price"]
    )


def test_a_delivery_takes_its_rows_from_the_order(box, v2, order):
    base = {"BaseType": 17, "BaseEntry": 61, "BaseLine": 0}
    delivery = {"CardCode": "C10001", "TrackingNumber": "T1", "DocumentLines": [base]}
    response = v2.post("DeliveryNotes", json=delivery, headers={"Prefer": "return-no-content"})
    assert (response.status_code, response.headers["Location"][-17:]) == (204, "DeliveryNotes(41)")
    stored = box.erp.record("DeliveryNotes", 41)
    assert (stored["TrackingNumber"], stored["DocumentLines"][0]["LineTotal"]) == ("T1", Decimal("6.75"))
    v2.post(f"{order}/Close")
    assert refusal(v2.post("DeliveryNotes", json=delivery)) == (400, -5002)


def test_bad_orders_are_refused_and_use_up_no_number(v2):
    for change, code in [
        ({"CardCode": "nobody"}, -5002),
        ({"CardCode": "V70001"}, -5002),
        ({"DocDueDate": None}, -5002),
        ({"DocumentLines": []}, -5002),
        ({"DocumentLines": [{"ItemCode": "nothing"}]}, -5002),
        ({"DocumentLines": [NEW_LINE | {"Quantity": 0}]}, -5002),
        ({"DocumentLines": [NEW_LINE | {"Quantity": 1e12, "UnitPrice": 1e12}]}, -5002),
        ({"DocumentLines": [NEW_LINE | {"FreeText": "x" * 101}]}, -5002),
        ({"Comments": "x" * 255}, -5002),
        ({"DocumentLines": [NEW_LINE | {"Sku": "x"}]}, -1000),
        ({"Remark": "x"}, -1000),
        ({"AddressExtension": []}, -1004),
    ]:
        assert refusal(v2.post("Orders", json=ORDER | change)) == (400, code), change
    assert v2.post("Orders", json=ORDER | {"Comments": "x" * 254}).json()["DocEntry"] == 61


@pytest.mark.parametrize(
    ("lines", "replace", "expected"),
    [
        ([{"LineNum": 1, "Quantity": 5}], False, [(0, "A00001", 3), (1, "A/B", 5)]),
        ([NEW_LINE], False, [(0, "0042", 7), (1, "A/B", 1)]),
        ([{"LineNum": 0}, NEW_LINE], False, [(0, "A00001", 3), (1, "0042", 7)]),
        (
            [{"LineNum": 0}, {"LineNum": 1}, NEW_LINE],
            False,
            [(0, "A00001", 3), (1, "A/B", 1), (2, "0042", 7)],
        ),
        ([{"LineNum": 1}, NEW_LINE], True, [(1, "A/B", 1), (2, "0042", 7)]),
    ],
)
def test_where_patched_lines_land(box, v2, order, lines, replace, expected):
    headers = {"B1S-ReplaceCollectionsOnPatch": str(replace)}
    assert v2.patch(order, json={"DocumentLines": lines}, headers=headers).status_code == 204
    assert rows(box) == expected
    stored = box.erp.record("Orders", 61)
    assert stored["DocTotal"] - stored["VatSum"] == sum(line["LineTotal"] for line in stored["DocumentLines"])


def test_only_the_tag_of_a_full_read_passes_if_match(v2, order):
    def patch(etag):
        return v2.patch(order, json={"Comments": "x"}, headers={"If-Match": etag})

    first = v2.get(order).headers["ETag"]
    assert "ETag" not in patch(first).headers
    assert refusal(patch(first)) == (412, -2039)
    assert refusal(patch(v2.get(order + "?$select=Comments").json()["@odata.etag"])) == (412, -2039)
    assert patch(v2.get(order).headers["ETag"]).status_code == 204


def test_closing_a_row_must_be_a_patch_of_its_own(box, v2, order):
    closing = {"DocumentLines": [{"LineNum": 0, "LineStatus": "bost_Close"}]}
    assert refusal(v2.patch(order, json=closing | {"Comments": "x"})) == (400, -5002)
    assert v2.patch(order, json=closing).status_code == 204
    assert refusal(v2.patch(order, json={"DocumentLines": [{"LineNum": 0, "Quantity": 9}]})) == (400, -5002)


@pytest.mark.parametrize(("action", "marks"), [("Cancel", ("tYES", "csYes")), ("Close", ("tNO", "csNo"))])
def test_an_order_is_cancelled_or_closed_but_never_deleted(box, v2, order, action, marks):
    assert refusal(v2.delete(order)) == (400, -5006)
    assert v2.post(f"{order}/{action}").status_code == 204
    stored = box.erp.record("Orders", 61)
    assert (stored["DocumentStatus"], stored["Cancelled"], stored["CancelStatus"]) == ("bost_Close", *marks)
    assert refusal(v2.post(f"{order}/{action}")) == (400, -5002)
    assert refusal(v2.patch(order, json={"DocumentLines": [NEW_LINE]})) == (400, -5002)
    assert v2.patch(order, json={"Comments": "Called the buyer"}).status_code == 204
    assert refusal(v2.post(f"Items('A00001')/{action}")) == (400, -5006)


def test_an_order_that_needs_approval_becomes_a_draft(box, v2):
    box.erp.needs_approval = lambda document: document["DocTotal"] > 9
    response = v2.post("Orders", json=ORDER)
    assert (refusal(response), response.headers["Location"]) == ((404, -2028), box.erp.url() + "/Drafts(1)")
    assert v2.get("Drafts(1)").json()["AuthorizationStatus"] == "dasPending"
    assert len(box.erp.records("Orders")) == 60
    assert v2.post("Orders", json=ORDER | {"DocumentLines": [NEW_LINE]}).status_code == 201
    approved = box.erp.approve(1)
    assert (approved["DocEntry"], approved["DocTotal"]) == (62, Decimal("9.82"))
    assert v2.get("Orders(62)").json()["DocumentStatus"] == "bost_Open"
    assert [draft["DocumentStatus"] for draft in box.erp.records("Drafts")] == ["bost_Close"]
    with pytest.raises(ErpError, match="does not await approval"):
        box.erp.approve(1)


def test_reject_vetoes_creates_and_changes(box, v2, order):
    box.erp.reject = lambda entity_set, document: document["Comments"] and f"No comments on {entity_set}"
    for response in (
        v2.post("Orders", json=ORDER | {"Comments": "x"}),
        v2.patch(order, json={"Comments": "x"}),
    ):
        assert refusal(response) == (400, -5002)
        assert response.json()["error"]["message"] == "No comments on Orders"
    assert [each["Comments"] for each in box.erp.records("Orders")[60:]] == [None]


def test_partners_get_codes_from_a_series_and_keep_their_contacts(v2):
    buyer = {
        "CardName": "Ada",
        "Series": 72,
        "ContactEmployees": [{"Name": "Ada", "E_Mail": "a@shop.example"}],
    }
    assert [v2.post("BusinessPartners", json=buyer).json()["CardCode"] for _ in "ab"] == ["C20001", "C20002"]
    assert refusal(v2.post("BusinessPartners", json={"CardCode": "C20001"})) == (400, -10)
    assert refusal(v2.post("BusinessPartners", json={"CardName": "Ada"})) == (400, -5002)
    partner = "BusinessPartners('C20002')"
    assert refusal(v2.patch(partner, json={"ContactEmployees": [{"Name": "Ada"}]})) == (400, -2035)
    v2.patch(partner, json={"ContactEmployees": [{"InternalCode": 2, "Phone1": "1"}, {"Name": "Bo"}]})
    contacts = v2.get(partner).json()["ContactEmployees"]
    assert [(each["InternalCode"], each["Name"], each["Phone1"]) for each in contacts] == [
        (2, "Ada", "1"),
        (3, "Bo", None),
    ]


def test_searches_and_orders_stay_right_between_writes(box, v2):
    def entries(**options):
        return column(v2.get(query("Orders", select="DocEntry", **options)), "DocEntry")

    for number, reference in enumerate(["Z-2", "Z-3", "Z-1"], 61):
        assert entries(filter=f"NumAtCard eq '{reference}'") == []
        v2.post("Orders", json=ORDER | {"NumAtCard": reference})
        assert (
            entries(filter=f"NumAtCard eq '{reference}'")
            == entries(orderby="DocEntry desc", top=1)
            == [number]
        )
    v2.patch("Orders(61)", json={"NumAtCard": "Z-4"})
    box.erp.delete("Orders", 62)
    assert entries(filter="NumAtCard ge 'Z'", orderby="NumAtCard") == [63, 61]
