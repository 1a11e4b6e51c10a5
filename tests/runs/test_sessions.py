"""Sessions that the ERP ends, though it takes the login."""

from tests.site import counts
from waybill.sandbox import Fault


def logins(site):
    return sum(request.target.endswith("/Login") for request in site.erp.requests)


def test_a_session_that_ends_twice_in_a_row_blocks_nothing(site):
    site.erp.faults.append(Fault(match="Items", call=site.erp.expire_sessions, times=2))
    assert (counts(site.run()), logins(site)) == ({"succeeded": 40}, 3)


def test_logins_that_get_nothing_through_end_in_a_block(site):
    site.erp.faults.append(Fault(match="Items", call=site.erp.expire_sessions, times=None))
    assert "refuses the credentials" in site.run().reason
    assert logins(site) == 3
    assert "is blocked" in site.run().reason
    assert logins(site) == 0
