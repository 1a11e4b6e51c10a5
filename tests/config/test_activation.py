from dataclasses import astuple

import pytest

from tests.site import ROWS, counts, when
from waybill import ConfigError


def rename(site, old, new):
    (site.folder / f"routes/{old}.yaml").rename(site.folder / f"routes/{new}.yaml")


def test_runs_use_the_snapshot_and_say_when_the_draft_differs(site):
    assert not site.run().draft_differs
    site.write("routes/items.yaml", "broken: [")
    report = site.workspace.route("items").run(force=True)
    assert (report.draft_differs, counts(report)) == (True, {"succeeded": 40})


def test_an_unchanged_draft_makes_no_new_snapshot(site):
    assert astuple(site.workspace.activate())[:2] == (1, True)
    assert astuple(site.workspace.activate())[:2] == (1, False)
    site.route(name="Renamed")
    assert astuple(site.workspace.activate())[:2] == (2, True)


def test_nothing_runs_before_it_is_activated(site):
    assert "run `waybill activate`" in site.command("run", "items").stderr
    site.workspace.activate()
    site.route("new")
    assert "not active yet" in site.command("run", "new").stderr
    assert site.shop.requests == []


def test_another_target_needs_a_decision(site):
    site.run()
    site.settings(shop={"url": site.shop.url.replace("127.0.0.1", "localhost")})
    refused = site.command("activate")
    assert (refused.exit_code, "its target was" in refused.stderr) == (2, True)
    assert site.command("activate", "--keep-state", "items").exit_code == 0
    assert counts(site.run()) == {"skipped": 40}


def test_a_reset_sends_everything_and_sets_the_old_state_aside(site):
    site.run()
    site.route(source={"key": ["ItemCode", "ItemsGroupCode"]})
    with pytest.raises(ConfigError, match="its key was ItemCode"):
        site.workspace.activate()
    site.workspace.activate(reset_state=["items"])
    assert counts(site.run()) == {"succeeded": 40}
    assert len(list((site.folder / ".waybill/reset").iterdir())) == 1


def test_an_address_changed_in_the_environment_stops_the_run(site, monkeypatch):
    site.settings(erp={"company": "${COMPANY}"})
    monkeypatch.setenv("COMPANY", site.erp.company)
    site.run()
    site.erp.company = "OTHER"
    monkeypatch.setenv("COMPANY", "OTHER")
    site.shop.requests.clear()
    with pytest.raises(ConfigError, match="company OTHER"):
        site.workspace.route("items").run(force=True)
    assert site.shop.writes == []


def test_a_route_that_never_sent_anything_may_change_freely(site):
    site.erp.clear("Items")
    site.run()
    site.settings(shop={"url": site.shop.url + "/v2"})
    rename(site, "items", "articles")
    assert site.workspace.activate().changed


def test_a_renamed_route_takes_its_state_along(site):
    site.run()
    rename(site, "items", "articles")
    assert "--move-state items" in site.command("activate").stderr
    assert site.command("activate", "--move-state", "items", "articles").exit_code == 0
    assert counts(site.run("articles")) == {"skipped": 40}


def test_state_never_moves_onto_other_state(site):
    site.route("other")
    site.run(), site.run("other")
    (site.folder / "routes/items.yaml").unlink()
    with pytest.raises(ConfigError, match="state of its own"):
        site.workspace.activate(move_state={"items": "other"})


def test_a_renamed_step_does_not_create_everything_again(site):
    site.route(step={"path": "articles", "mappings": ROWS[1:]})
    site.run()
    site.route(step={"id": "product", "path": "articles", "mappings": ROWS[1:]})
    assert "--move-state items/article product" in site.command("activate").stderr
    assert site.command("activate", "--move-state", "items/article", "product").exit_code == 0
    assert counts(site.run()) == {"skipped": 40}


BY_ANSWER = {"path": "articles", "mappings": ROWS[1:], "key": {"source": "response", "path": "$.id"}}


@pytest.mark.parametrize("step_id", ["article", "renamed"])
def test_the_keys_of_one_collection_overwrite_nothing_in_another(site, step_id):
    site.route(step=BY_ANSWER)
    site.run()
    key = next(iter(site.articles()))
    site.shop.put("products", key, {"name": "somebody else's"})
    site.route(step=BY_ANSWER | {"id": step_id, "path": "products"})
    with pytest.raises(ConfigError, match="was articles and is now products"):
        site.workspace.activate(move_state={"items/article": step_id} if step_id == "renamed" else {})
    site.workspace.route("items").run()
    assert site.shop.records("products")[key]["name"] == "somebody else's"


def test_a_state_that_takes_the_place_of_another_is_checked_like_any_other(site):
    site.route(step=BY_ANSWER)
    site.run()
    (site.folder / "routes/items.yaml").unlink()
    site.route("new", step=BY_ANSWER | {"id": "product"})
    with pytest.raises(ConfigError, match="--move-state new/article product"):
        site.workspace.activate(move_state={"items": "new"}, reset_state=["new"])
    site.workspace.activate(move_state={"items": "new", "new/article": "product"}, reset_state=["new"])
    site.run("new")
    assert len(site.articles()) == 40


@pytest.mark.parametrize(("step", "sent"), [({}, 40), ({"path": "articles", "mappings": ROWS[1:]}, 0)])
def test_under_another_header_all_is_sent_again_where_that_is_safe(site, step, sent):
    site.route(step=step | {"headers": {"language": "en"}})
    site.run()
    site.route(step=step | {"headers": {"language": "fr"}})
    assert not site.run().needs_attention
    assert [write.headers["language"] for write in site.shop.writes] == ["fr"] * sent
    site.route(step=step | {"headers": {"language": "fr"}, "name": "renamed"})
    site.run()
    assert site.shop.writes == []


def test_a_connections_header_counts_too_also_for_an_incremental_run_but_a_secret_does_not(site):
    def languages_sent(**headers):
        site.settings(shop={"headers": headers})
        site.run()
        return [write.headers["language"] for write in site.shop.writes]

    site.route(source={"change_filter": [when("UpdateDate", "since_last_run")]})
    assert languages_sent(language="en", token="first-s3cret") == ["en"] * 40
    site.write(".env", (site.folder / ".env").read_text() + "NEW=second-s3cret\n")
    assert languages_sent(Language="en", token="${NEW}") == []
    assert languages_sent(language="fr", token="${NEW}") == ["fr"] * 40
    assert "s3cret" not in site.stored_text()
    site.settings(erp={"headers": {"Accept-Language": "fr"}}, shop={"headers": {"language": "fr"}})
    assert counts(site.run()) == {"skipped": 40}  # the source may word them differently


def test_no_backfill_spares_a_record_that_the_main_step_passed_by(site):
    steps = [
        {"id": op, "if": [when("ItemCode", op, "A00001")], "path": "articles/{{key}}", "mappings": ROWS}
        for op in ("equals", "not_equals")
    ]
    site.route(steps=steps)
    site.run()
    site.route(steps=[*steps, {"id": "announce", "path": "products", "mappings": ROWS[1:]}])
    assert site.command("activate", "--no-backfill", "items/announce").exit_code == 0
    site.run()
    assert site.shop.writes == []
