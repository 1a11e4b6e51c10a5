"""Outcomes of writes to the Service Layer, and conflicts field by field."""

import asyncio
from collections import Counter

import pytest

from tests.connectors.sending import change, deliver, preview, told, using
from waybill.config import json_codec
from waybill.sandbox import Fault

PAGE = {"status": 200, "body": "<html>Back soon</html>"}
SENT = {"CardName": "First", "Phone1": "1", "FederalTaxID": "1"}
OURS = {"CardName": "Ours", "Phone1": "2", "FederalTaxID": "2"}
THEIRS = {"CardName": "Theirs", "Phone1": "3"}
PATH = "BusinessPartners('P1')"


@pytest.fixture
def site(site):
    site.settings(erp={"retries": 1})
    created = deliver(site, "erp", change("POST", "BusinessPartners", SENT | {"CardCode": "P1"}))
    assert told(created) == ["applied"]
    site.erp.requests.clear()
    return site


def patch(ours=OURS, sent=SENT, path=PATH, **options):
    return change("PATCH", path, ours, earlier=[sent], key_fields=["CardCode"], **options)


def held(site):
    return [site.erp.record("BusinessPartners", "P1")[name] for name in SENT]


def test_a_conflict_names_every_field_also_in_a_preview(site):
    site.erp.update("BusinessPartners", "P1", THEIRS)
    (reply,) = deliver(site, "erp", patch())
    assert (reply.outcome.conflicts, site.erp.writes) == (THEIRS, [])
    assert all(name in reply.outcome.reason for name in THEIRS)
    assert preview(site, "erp", patch()).outcome == reply.outcome


@pytest.mark.parametrize(("keep", "values"), [("ours", ["Ours", "2", "2"]), ("theirs", ["Theirs", "3", "2"])])
def test_a_decision_settles_its_fields_and_the_others_are_merged(site, keep, values):
    site.erp.update("BusinessPartners", "P1", THEIRS | {"EmailAddress": "theirs alone"})
    one = patch(OURS | {"EmailAddress": "same"}, SENT | {"EmailAddress": "same"}, keep=keep, conflicts=THEIRS)
    assert (told(deliver(site, "erp", one)), held(site)) == (["applied"], values)
    assert site.erp.record("BusinessPartners", "P1")["EmailAddress"] == "theirs alone"


@pytest.mark.parametrize("since", [{"Phone1": "4"}, {"FederalTaxID": "4"}])
def test_a_decision_does_not_cover_what_changed_since(site, since):
    site.erp.update("BusinessPartners", "P1", THEIRS | since)
    (reply,) = deliver(site, "erp", patch(keep="ours", conflicts=THEIRS))
    assert (reply.outcome.conflicts, site.erp.writes) == (THEIRS | since, [])


@pytest.mark.parametrize(("keep", "streets"), [("ours", ["New"]), ("theirs", [])])
def test_a_row_that_they_removed_and_we_changed_can_be_settled(site, keep, streets):
    def version(street):
        return {"BPAddresses": [{"AddressName": "Main", "AddressType": "bo_BillTo", "Street": street}]}

    (reply,) = deliver(site, "erp", patch(version("New"), version("Old")))
    assert reply.outcome.conflicts == {"BPAddresses[0]": None}
    decided = patch(version("New"), version("Old"), keep=keep, conflicts=reply.outcome.conflicts)
    assert told(deliver(site, "erp", decided)) == ["applied"]
    assert [row["Street"] for row in site.erp.record("BusinessPartners", "P1")["BPAddresses"]] == streets


@pytest.mark.parametrize(("theirs", "outcome"), [("Old", "review"), ("New", "applied")])
def test_rows_that_cannot_be_told_apart_wait_until_the_erp_has_them(site, theirs, outcome):
    site.erp.faults.append(Fault(match="P1", status=200, body={"Rows": [{"Text": theirs, "More": 1}]}))
    one = patch({"Rows": [{"Text": "New"}]}, {"Rows": [{"Text": "Old"}]})
    assert (told(deliver(site, "erp", one)), site.erp.writes) == ([outcome], [])


def test_a_change_between_read_and_write_is_a_conflict_without_fields(site):
    site.erp.faults.append(
        Fault(method="PATCH", call=lambda: site.erp.update("BusinessPartners", "P1", THEIRS))
    )
    assert deliver(site, "erp", patch())[0].outcome.conflicts == {}


def test_a_preview_holds_the_patch_that_would_go_out(site):
    one = patch(SENT | {"Phone1": "2"})
    answer = preview(site, "erp", one).answer
    assert (json_codec.decode(answer.sent), answer.record["Phone1"]) == ({"Phone1": "2"}, "1")
    assert site.erp.writes == []
    deliver(site, "erp", one)
    assert [request.body for request in site.erp.writes] == [answer.sent]


def test_an_empty_patch_is_not_sent_even_by_force(site):
    one = patch({"CardCode": "P1"}, force=True)
    replies = [preview(site, "erp", one), *deliver(site, "erp", one)]
    assert ([reply.answer.sent for reply in replies], site.erp.writes) == ([b"", b""], [])


def test_a_record_that_is_gone(site):
    lost = "BusinessPartners('P2')"
    changes = [patch(path=lost), change("DELETE", lost), change("POST", "Orders(999)/Cancel")]
    assert told(deliver(site, "erp", *changes)) == ["gone", "applied", "rejected"]
    assert told([preview(site, "erp", changes[0])]) == ["gone"]


@pytest.mark.parametrize(
    ("fault", "outcome", "name"),
    [
        ({"method": "GET", "times": None} | PAGE, "away", "First"),
        ({"method": "GET", "times": None, "status": 504}, "away", "First"),
        ({"method": "GET", "status": 504}, "applied", "Ours"),
        ({"method": "PATCH", "times": None} | PAGE, "unknown away", "First"),
        ({"method": "PATCH", "status": 504, "after_commit": True}, "applied late", "Ours"),
        ({"method": "PATCH", "status": 200, "body": {"ok": False}}, "rejected", "First"),
        ({"method": "PATCH", "status": 404, "body": {"error": {"code": -2028}}}, "rejected", "First"),
    ],
)
def test_a_patch_under_faults(site, fault, outcome, name):
    site.erp.faults.append(Fault(**fault))
    assert (told(deliver(site, "erp", patch())), held(site)[0]) == ([outcome], name)


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        ({"@odata.context": "$metadata#Logs/$entity", "error": "a field", "success": False}, "applied"),
        ({"error": {"code": -10, "message": "no stock"}}, "rejected"),
    ],
)
def test_a_record_is_not_taken_for_a_report(site, body, outcome):
    site.erp.faults.append(Fault(match="Logs", status=201, body=body))
    assert told(deliver(site, "erp", change("POST", "Logs", {}))) == [outcome]


def refuse_commits(site, text, times=None):
    error = {"error": {"code": "-1116", "message": text}}
    site.erp.faults.append(Fault(method="POST", match="Partners", status=400, body=error, times=times))


def create_ten(site):
    """Their outcomes, and how many POSTs, logins and logouts it took."""

    async def side_by_side(connector):
        changes = [change("POST", "BusinessPartners", {"CardCode": f"N{n}"}) for n in range(10)]
        return await asyncio.gather(*(connector.deliver([one], None) for one in changes))

    replies = [reply for (reply,) in using(site, "erp", side_by_side)]
    calls = Counter(request.path.rpartition("/")[2] for request in site.erp.requests)
    return set(told(replies)), calls["BusinessPartners"], calls["Login"], calls["Logout"]


def test_a_procedures_veto_is_a_rejection_at_once(site):
    refuse_commits(site, "(10) The credit limit is exceeded")
    assert create_ten(site) == ({"rejected"}, 10, 1, 1)


def test_failing_commits_get_one_new_session_and_the_old_one_is_logged_out(site):
    site.settings(erp={"retries": 3})
    refuse_commits(site, "Could not commit transaction")
    outcomes, posts, *sessions = create_ten(site)
    assert (outcomes, posts <= 20, sessions) == ({"rejected"}, True, [2, 2])
    assert len({one.headers["Cookie"] for one in site.erp.requests if one.path.endswith("Logout")}) == 2


def test_a_new_session_cures_a_failed_commit(site):
    refuse_commits(site, "Could not commit transaction", times=1)
    assert create_ten(site) == ({"applied"}, 11, 2, 2)


def test_a_cookie_that_a_balancer_sets_after_the_login_goes_back(site):
    record = site.erp.record("BusinessPartners", "P1")
    site.erp.faults.append(Fault(method="GET", body=record, headers={"Set-Cookie": "ROUTEID=.node7; Path=/"}))
    assert told(deliver(site, "erp", patch())) == ["applied"]
    cookies = site.erp.writes[0].headers["Cookie"].split("; ")
    assert (cookies[0].startswith("B1SESSION="), cookies[1:]) == (True, ["ROUTEID=.node7"])
