def reconcile(site, route="items", **options):
    """With the systems' logs cleared first."""
    for system in (site.erp, site.shop, site.box.shopware):
        system.requests.clear()
    return site.workspace.route(route).reconcile(**options)


def found(result, state="open"):
    return {one.key: one.kind for one in result.findings if one.result == state}


def fields(result):
    return {
        (one.key, field.field): (field.ours, field.theirs) for one in result.findings for field in one.fields
    }


def all_writes(site):
    return [*site.erp.writes, *site.shop.writes, *site.box.shopware.writes]


def edit(site, key, collection="articles", **changes):
    site.shop.put(collection, key, site.shop.records(collection)[key] | changes)
