"""A Z is UTC, except behind the Service Layer's local time."""

import pytest

from tests.site import counts, when

AS_DAY = [{"format_date": "iso_date"}]
# In UTC, and on the same day as the ERP's midnight only on the company's clock.
MOMENTS = {"Europe/Berlin": "2026-03-31T22:30:00", "America/Chicago": "2026-04-02T03:00:00"}


@pytest.fixture(params=MOMENTS)
def moment(request, site):
    site.settings(timezone=request.param)
    site.erp.update("Items", "A00001", {"ValidFrom": "2026-04-01"})
    return MOMENTS[request.param]


def test_a_shops_z_is_utc(site, moment):
    products = [{"ItemCode": code, "ItemName": code, "at": moment + code} for code in ("Z", "+00:00")]
    only_that_day = {"filter": [when("at", "equals", "2026-04-01")]}
    site.rest_route(products, source=only_that_day, rows=[{"to": "day", "from": "at", "transform": AS_DAY}])
    site.run()
    assert [one["day"] for one in site.articles().values()] == ["2026-04-01"] * 2


def test_the_erps_z_is_local_time(site, moment):
    rows = [
        {"to": "day", "from": "ValidFrom", "transform": ["trim", *AS_DAY]},
        {"to": "as_is", "from": "ValidFrom"},
    ]
    site.route(source={"filter": [when("ValidFrom", "equals", "2026-04-01")]}, rows=rows)
    site.run()
    (article,) = site.articles().values()
    assert (article["day"], article["as_is"]) == ("2026-04-01", "2026-04-01T00:00:00Z")


def test_an_import_reads_each_z_as_its_own_system_means_it(site, moment):
    theirs, ours = {"from": "Enrichments.Valid[0].ValidFrom"}, {"from": "at"}
    same_day = [when("ValidFrom", "equals", ours)]

    def day(name, condition, operand):
        chosen = [{"if": [condition], "then": operand}, {"otherwise": "2000-01-01"}]
        return {"to": name, "transform": [{"cases": chosen}, *AS_DAY]}

    steps = [
        {"id": "valid", "mode": "read", "path": "Items", "find": same_day},
        {
            "id": "item",
            "path": "Items",
            "mappings": [
                {"to": "ItemCode", "from": "ItemCode", "key": True},
                day("ItemName", when("at", "equals", theirs), theirs),
                day("ForeignName", when(theirs["from"], "equals", ours), ours),
                {"to": "User_Text", "from": "Steps.valid.ValidFrom", "transform": AS_DAY},
            ],
        },
    ]
    valid = {"name": "Valid", "object": "Items", "fields": ["ValidFrom"], "where": same_day}
    site.rest_route(
        [{"ItemCode": "NEW", "at": f"{moment}Z"}], target="erp", steps=steps, additional_data=[valid]
    )
    assert counts(site.run()) == {"succeeded": 1}
    item = site.erp.record("Items", "NEW")
    assert [item[name] for name in ("ItemName", "ForeignName", "User_Text")] == ["2026-04-01"] * 3
