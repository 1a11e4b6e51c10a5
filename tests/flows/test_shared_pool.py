"""A worker takes every run of its pool, whichever project or environment that belongs to."""

from functools import partial

import pytest

import waybill
from waybill.flows.definitions import OWNER, flow_name, refuse_foreign_flow
from waybill.operations.runs import project_in_prefect


def test_a_worker_of_live_refuses_a_run_of_test_and_their_pools_differ(site):
    site.route()
    site.workspace.add_environment("live")
    site.workspace.activate()
    test = partial(site.workspace.access.call, project_in_prefect)
    flow = {"name": flow_name("Items", test()), "tags": [f"{OWNER}1"]}
    refuse_foreign_flow(flow, test)
    with pytest.raises(waybill.ConfigError, match="nothing was sent"):
        refuse_foreign_flow(flow, partial(waybill.load(site.folder, "live").access.call, project_in_prefect))
    pools = [site.json("deploy", *words)[1]["work_pool"] for words in ([], ["--env", "live"])]
    assert pools == ["waybill", "waybill-live"]
