from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import pytest

REAL_FILES = Path(__file__).resolve().parents[3] / "shared" / "data" / "service-layer"


def facts(element, path=()):
    """Every element as the path of tags and attributes that leads to it, without our user fields."""
    if element.tag.endswith("DataServices"):
        here = (*path, element.tag)
    else:
        # Sets that share a type share one Partner, and the real file names one that we lack.
        attributes = {name: value for name, value in element.attrib.items() if name != "Partner"}
        here = (*path, (element.tag, *sorted(attributes.items())))
    if not element.get("Name", "").startswith("U_"):
        yield here
        for child in element:
            yield from facts(child, here)


@cache
def real_facts(version):
    file = REAL_FILES / f"metadata-{version}.xml"
    if not file.exists():
        pytest.skip("the real $metadata files are not in ../shared/data")
    return set(facts(ElementTree.parse(file).getroot()))


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_everything_declared_is_also_in_the_real_metadata(box, request, version):
    box.erp.webhooks = False  # the real files come from a release without them
    ours = set(facts(ElementTree.fromstring(request.getfixturevalue(version).get("$metadata").content)))
    assert len(ours) > 200
    assert [fact[3:] for fact in ours - real_facts(version)] == []


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_records_have_exactly_the_declared_properties(box, request, version):
    http = request.getfixturevalue(version)
    root = ElementTree.fromstring(http.get("$metadata").content)

    def check(record, type_name):
        declared = root.findall(
            f".//{{*}}Schema/*[@Name='{type_name.split('.')[1].rstrip(')')}']/{{*}}Property"
        )
        assert {name for name in record if "odata." not in name} == {each.get("Name") for each in declared}
        for each in declared:
            if each.get("Type").startswith("Collection"):
                for member in record[each.get("Name")]:
                    check(member, each.get("Type"))

    box.erp.outbox = True
    box.erp.add("EventSubscriptions", {"WebhookID": "w", "EventCollection": [{}]})
    box.erp.add("EventNotifications", {"EventID": "e"})
    box.erp.add("Invoices", {})
    box.erp.add("CreditNotes", {})
    box.erp.add("Drafts", {"DocumentAdditionalExpenses": [{}]})
    box.erp.update("BusinessPartners", "C10001", {"ContactEmployees": [{}]})
    entity_sets = root.findall(".//{*}EntitySet")
    assert len(entity_sets) == {"v1": 18, "v2": 20}[version]
    for entity_set in entity_sets:
        records = http.get(entity_set.get("Name")).json()["value"]
        assert records
        for record in records:
            check(record, entity_set.get("EntityType"))
