import re
from decimal import Decimal

import pytest

from tests.site import shared
from waybill.config.structure import Link
from waybill.connectors.service_layer.metadata import parse_metadata
from waybill.sandbox import Fault


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_the_real_metadata_gives_every_set_its_key(site, version):
    xml = shared(f"data/service-layer/metadata-{version}.xml").read_text()
    # Read by pattern, so that the expected keys do not come from the parser under test.
    keys = {
        re.search(r'Name="(\w+)"', head)[1]: re.findall(r'PropertyRef Name="(\w+)"', key)
        for head, key in re.findall(r"<EntityType ([^>]*)>\s*<Key>(.*?)</Key>", xml, re.DOTALL)
    }
    sets = re.findall(r'<EntitySet EntityType="SAPB1\.(\w+)"\s+Name="(\w+)"', xml)
    site.erp.faults.append(Fault(match="metadata", status=200, body=xml))
    found = site.json("fields")[1]["erp"]["keys"]
    assert len(found) == 412
    assert found == {name: keys[kind] for kind, name in sets}
    assert (found["SpecialPrices"], found["JournalEntries"]) == (["ItemCode", "CardCode"], ["JdtNum"])


def test_both_dialects_give_the_same_links_and_types():
    v1, v2 = (parse_metadata(shared(f"data/service-layer/metadata-v{n}.xml").read_bytes()) for n in (1, 2))
    for structure in (v1, v2):
        order = structure.record_type("Orders")
        assert order.links["BusinessPartner"] == Link("CardCode", "BusinessPartners", "CardCode")
        assert [order.fields[name].kind for name in ("DocDate", "DocTime", "DocTotal")] == [
            "date",
            "time",
            "decimal",
        ]
        assert order.fields["DocumentLines"].is_list
    assert v1.record_type("Items").links == v2.record_type("Items").links


def test_fields_lists_types_values_collections_links_and_user_fields(site):
    described = site.json("fields", "erp", "Items")[1]
    assert described["fetch_one"] == "Items('{{ItemCode}}')"
    assert described["fields"]["Valid"]["values"] == ["tNO", "tYES"]
    assert described["fields"]["ItemPrices"]["fields"]["Price"]["type"] == "decimal"
    assert "U_WebShop" in described["fields"]
    assert "ItemPrices[*].Price" in site.command("fields", "erp", "Items").output
    assert 'did you mean "Items"' in site.command("fields", "erp", "items").stderr


def test_the_structure_is_fetched_once(site):
    site.run()
    site.run()
    assert not any("metadata" in request.target for request in site.erp.requests)


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_numbers_typed_as_text_follow_the_erps_separators_unless_set(site, version):
    site.erp.admin_info |= {"DecimalSeparator": ",", "ThousandsSeparator": "."}
    site.settings(erp={"url": site.erp.url(version)})
    site.route(rows=[{"to": "number", "value": 1, "transform": [{"multiply": "1.500,5"}]}])
    site.workspace.fields()
    site.run()
    assert site.articles()["A00001"]["number"] == Decimal("1500.5")
    site.settings(separators={"decimal": ".", "thousands": ","})
    assert site.command("validate").exit_code == 2
