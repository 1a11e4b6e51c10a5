import pytest

from tests.site import ROWS


def findings(site):
    return [str(finding) for finding in site.workspace.validate()]


def test_every_finding_comes_at_once_with_its_line_and_a_fix(site):
    site.write(
        "routes/items.yaml",
        """\
        source:
          connection: epr
          endpoint: Items
          filter:
            - {field: Valid, op: equal, value: tYES}
        target: shop
        steps:
          - id: article
            pth: articles/{{key}}
            mappings:
              - {to: sku, from: ItemCode, key: true}
              - {from: ItemName}
              - {to: name, from: ItemName, transform: [trimm]}
        """,
    )
    site.write("routes/other.yaml", "source: [")
    found = [(finding.file, finding.line, finding.fix) for finding in site.workspace.validate()]
    assert found[:5] == [
        ("routes/items.yaml", 2, 'did you mean "erp"?'),
        ("routes/items.yaml", 5, 'did you mean "equals"?'),
        ("routes/items.yaml", 9, 'did you mean "path"?'),
        ("routes/items.yaml", 12, "add it"),
        ("routes/items.yaml", 13, 'did you mean "trim"?'),
    ]
    assert [file for file, *_ in found[5:]] == ["routes/other.yaml"]
    assert "steps[0].mappings[2].transform[0]" in findings(site)[4]


def test_a_broken_connection_is_reported_once_and_not_at_its_routes(site):
    site.settings(erp={"type": "servicelayer"})
    (finding,) = findings(site)
    assert finding.startswith("waybill.yaml:")
    assert 'did you mean "service_layer"?' in finding


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"timezone": "Europe/Berln"}, 'did you mean "Europe/Berlin"?'),
        ({"shop": {"url": "shop.example.com"}}, "not a web address"),
        ({"shop": {"url": "https://me:hunter2@shop.example.com"}}, "holds a login"),
        ({"shop": {"concurrency": 0}}, "greater than or equal to 1"),
        ({"shop": {"headers": {"Bad Name": "x"}}}, "not a header name"),
        ({"shop": {"paging": {"type": "next_link", "path": "$.["}}}, "paging.path"),
        ({"erp": {"password": ["hunter2"]}}, "expected text"),
    ],
)
def test_mistakes_in_the_settings(site, settings, message):
    site.settings(**settings)
    assert message in findings(site)[0]
    assert "hunter2" not in "".join(findings(site))


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"mappings": ROWS[1:]}, "{{key}} needs a row"),
        ({"path": "articles/{key}"}, "two braces"),
        ({"path": "articles", "method": "PUT"}, "the same address"),
        ({"path": "https://elsewhere.example/{{key}}"}, "stays below"),
        ({"path": "../{{key}}"}, "stays below"),
        ({"key": {"source": "response", "path": "$.id"}}, "the key's source is another"),
        ({"headers": {"Authorization": "Bearer hunter2"}}, "must hold no secret"),
        ({"bulk": {"path": "articles/{{key}}"}}, "serves many records"),
    ],
)
def test_mistakes_in_a_step(site, step, message):
    site.route(step=step)
    assert message in "".join(findings(site))
    assert site.command("activate").exit_code == 2


def test_a_rest_source_must_name_its_key(site):
    site.route(source={"connection": "shop"})
    assert '"key" is missing' in findings(site)[0]


def test_a_misspelt_source_field_is_found_once_the_structure_is_known(site):
    site.run()
    site.route(rows=[{"to": "ean", "from": "Barcode"}])
    site.box.stop()
    assert 'no field "Barcode"; did you mean "BarCode"?' in findings(site)[0]


def test_files_as_windows_saves_them(site):
    for name in ("waybill.yaml", "routes/items.yaml", ".env"):
        path = site.folder / name
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    (site.folder / "routes/items.yaml").rename(site.folder / "routes/items.YML")
    site.write("routes/.#items.yaml", "an editor's lock file: [")
    assert site.run().jobs["succeeded"] == 40


def test_another_encoding_is_named_as_the_cause(site):
    (site.folder / "routes/items.yaml").write_bytes("name: x\n# Größe".encode("cp1252"))
    assert findings(site) == [
        "routes/items.yaml:2:1: error: the file is not UTF-8 text; save it with the encoding UTF-8"
    ]
