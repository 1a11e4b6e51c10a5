"""`check` compares the value tables with what the systems have."""

OTHER_ID = "0123456789abcdef0123456789abcdef"


def problems(starter):
    exit_code, report = starter.json("check")
    found = {
        check["connection"]: [f"{one['message']}; {one['fix']}" for one in check["problems"]]
        for check in report["connections"]
    }
    assert exit_code == any(found.values())
    return found


def test_each_id_that_a_system_lacks_is_named_with_what_it_has_instead(starter):
    ids = starter.shopware.ids
    for table, own in (
        ("shop_taxes", ids["tax"]["19"]),
        ("shop_ids", ids["sales_channel"]["storefront"]),
        ("shop_ids", ids["rule"]["always"]),
        ("countries", ids["country"]["AT"]),
    ):
        starter.edit(f"tables/{table}.yaml", own, OTHER_ID)
    starter.edit("tables/shop_ids.yaml", ids["currency"]["EUR"], "Euro")
    starter.write(
        "tables/customer_groups.yaml",
        {"entries": {"1OO": ids["customer_group"]["trade"]}, "default": OTHER_ID},
    )
    starter.write("tables/currencies.yaml", {"entries": {"EUR": "EURO"}})
    starter.edit("tables/charges.yaml", "SHIPPING", "FREIGHT")
    starter.edit("tables/gross_factors.yaml", "A1:", "none: 1.00\n  B1:")
    starter.edit("routes/items.yaml", "# empty: {fallback: A2}", "empty: {fallback: none}")

    found = problems(starter)
    for connection, place, lacking, offer in (
        ("shop", '"shop_taxes", A2', OTHER_ID, f"{ids['tax']['19']} (Standard rate, 19 %)"),
        ("shop", '"shop_ids", sales_channel', OTHER_ID, f"{ids['sales_channel']['storefront']} (Storefront)"),
        ("shop", '"shop_ids", price_rule', OTHER_ID, ids["rule"]["always"]),
        ("shop", '"shop_ids", currency', "Euro", f"{ids['currency']['EUR']} (Euro, EUR)"),
        ("shop", '"countries", AT', OTHER_ID, f"it has: {ids['country']['AT']} (Austria, AT)"),
        ("shop", '"customer_groups", the default', OTHER_ID, "(Trade)"),
        ("erp", '"customer_groups", 1OO', "1OO", "100 (Customers)"),
        ("erp", '"currencies", EUR', "EURO", "it has: EUR (Euro)"),
        ("erp", '"charges", shipping', "FREIGHT", "SHIPPING (Shipping costs)"),
        ("erp", '"gross_factors", B1', "B1", "A1 (Output tax A1, 7 %)"),
    ):
        (problem,) = (one for one in found[connection] if place in one)
        assert f'there is no "{lacking}"' in problem
        assert offer in problem
        found[connection].remove(problem)
    assert found == {"erp": [], "shop": []}
    assert starter.erp.writes == starter.shopware.writes == []


def test_a_tax_with_another_rate_is_a_problem(starter):
    taxes = starter.shopware.ids["tax"]
    starter.edit("tables/shop_taxes.yaml", taxes["19"], taxes["7"])
    starter.edit("tables/gross_factors.yaml", "1.07", "1.05")
    starter.edit("tables/vat_groups.yaml", "DE 7.0: A1", "DE 7.0: A2")
    assert {name: sorted(found) for name, found in problems(starter).items()} == {
        "erp": [
            'the table "gross_factors", A1: "A1" has a rate of 7 %; write 1.07 in place of 1.05',
            'the table "vat_groups", DE 7.0: "A2" has a rate of 19 %; name one with 7 %',
        ],
        "shop": [f'the table "shop_taxes", A2: "{taxes["7"]}" has a rate of 7 %; name one with 19 %'],
    }


def test_a_table_that_may_not_be_compared_is_not_called_right(starter):
    starter.shopware.missing_privileges.add("tax:read")
    result = starter.command("check", "shop")
    assert (result.exit_code, "cannot compare the table shop_taxes" in result.stdout) == (0, True)
    assert "has what these tables name: countries, customer_groups, shop_ids\n" in result.stdout
