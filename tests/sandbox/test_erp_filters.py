import pytest

from tests.sandbox.clients import client, column, log_in, query, refusal
from waybill.sandbox import Sandbox

FIELDS = ("ItemCode", "ForeignName", "SalesUnitWeight", "Frozen", "UpdateDate", "UpdateTime")
ROWS = [
    ("A", "Säge 50%", 0.1, "tNO", "2026-03-02", "15:00:00"),
    ("B", "säge 500", 2, "tYES", "2026-03-03", "09:00:30"),
    ("C", None, 10, "tNO", None, None),
    ("D", "", 1, "tNO", "2026-03-01", "18:38:00"),
]


@pytest.fixture(scope="module")
def http():
    with Sandbox(items=0) as box, client(box.erp.url()) as http:
        for row in ROWS:
            box.erp.add("Items", dict(zip(FIELDS, row, strict=True)))
        box.erp.add("Orders", {"DocTime": "18:38:00"})
        log_in(http, box.erp)
        yield http


def matching(http, condition, **headers):
    return "".join(column(http.get(query("Items", filter=condition, orderby="ItemCode"), headers=headers)))


@pytest.mark.parametrize(
    ("condition", "codes"),
    [
        ("ForeignName eq 'säge 500'", "B"),
        ("ForeignName ne 'säge 500'", "AD"),
        ("ForeignName ne 'säge 500' or ForeignName eq null", "ACD"),
        ("not startswith(ForeignName,'S')", "BD"),
        ("not (ForeignName eq '' or Frozen eq 'tYES')", "A"),
        ("not (ForeignName eq '' and Frozen eq 'tYES')", "ABCD"),
        ("ForeignName ne null", "ABD"),
        ("ForeignName gt null", ""),
        ("endswith(ForeignName,'50%')", "AB"),
        ("contains(ForeignName,'_ge 5')", "AB"),
        ("contains(ForeignName,'.')", ""),
        ("substringof('500',ForeignName)", "B"),
        ("SalesUnitWeight eq 0.10", "A"),
        ("SalesUnitWeight gt -1 and SalesUnitWeight lt 10", "ABD"),
        ("2 le SalesUnitWeight", "BC"),
        ("SalesUnitWeight eq SalesItemsPerUnit", "D"),
        ("Frozen eq 'Y'", "B"),
        ("ItemCode ge 'B'", "BCD"),
        ("ItemCode gt 'C' or ItemCode lt 'B'", "AD"),
        ("ItemCode eq 'D' or ItemCode eq 'A' or ItemCode eq 'A'", "AD"),
        ("ItemCode eq 'A' or ItemCode gt 'B' and Frozen eq 'tYES'", "A"),
        ("not (ItemCode eq 'B')", "ACD"),
        ("UpdateDate ge '2026-03-02T23:59:59'", "AB"),
        ("UpdateDate gt datetime'2026-03-02T00:00:00'", "B"),
        ("UpdateDate eq '20260301'", "D"),
        ("UpdateDate ge '2026-03-02' and UpdateTime ge '15:00'", "A"),
        ("UpdateTime eq '1838'", "D"),
    ],
)
def test_filters_follow_sql(http, condition, codes):
    assert matching(http, condition) == codes


def test_a_header_makes_one_query_case_blind(http):
    blind = {"B1S-CaseInsensitive": "true"}
    assert matching(http, "startswith(ForeignName,'SÄ')") == ""
    assert matching(http, "startswith(ForeignName,'SÄ')", **blind) == "AB"
    assert matching(http, "ItemCode eq 'a' or ItemCode gt 'c'", **blind) == "AD"


def test_document_times_have_no_seconds(http):
    assert column(http.get(query("Orders", filter="DocTime eq '18:38:59'")), "DocEntry") == [1]


@pytest.mark.parametrize(
    "condition",
    [
        "ItemCode in ('A','B')",
        "ItemPrices/any(p: p/Price gt 0)",
        "ItemPrices/Price gt 0",
        "ItemPrices eq null",
        "ItemGroups/GroupName eq 'x'",
        "tolower(ItemName) eq 'x'",
        "year(UpdateDate) eq 2026",
        "SalesUnitWeight add 1 gt 2",
        "Frozen eq false",
        "Frozen eq 'no'",
        "itemcode eq 'A'",
        "ItemCode eq 42",
        "ItemsGroupCode eq '100'",
        "ItemCode eq ItemsGroupCode",
        "startswith(ItemsGroupCode,'1')",
        "UpdateDate eq '2026-02-30'",
        "UpdateDate ge 2026-03-02",
        "ItemCode eq 'O'Neil'",
        "not ItemCode eq 'A'",
        "(ItemCode eq 'A'",
        "1 eq 1",
        "",
        pytest.param("(" * 1000, id="deeply nested"),
    ],
)
def test_what_the_real_server_lacks_is_refused(http, condition):
    assert refusal(http.get(query("Items", filter=condition))) == (400, 201)
