from tests.delivery.situations import ONE_ITEM
from tests.state.killing import killed_at_each_change

CREATE_ONLY = {"path": "articles", "mappings": [{"to": "sku", "from": "ItemCode"}]}
MOVE = ("activate", "--move-state", "items", "goods", "--move-state", "goods/article", "product")


def test_a_kill_at_any_point_of_a_move_leaves_the_active_route_its_state(site):
    site.route(source=ONE_ITEM, step=CREATE_ONLY)
    site.run()
    (site.folder / "routes/items.yaml").unlink()
    site.route("goods", source=ONE_ITEM, step=CREATE_ONLY | {"id": "product"})
    found_active = set()
    for left in killed_at_each_change(site, *MOVE):
        (active,) = left.workspace.status().routes
        found_active.add(active.route)
        if active.route == "items":
            assert (left.command("run", "items").exit_code, len(site.articles())) == (0, 1)
            assert left.command(*MOVE).exit_code == 0
        assert (left.command("run", "goods").exit_code, len(site.articles())) == (0, 1)
    assert "goods" in found_active
