import time

import pytest

from tests.sandbox.clients import client, log_in, refusal

EXPIRED = "Invalid session or session already timeout."


def test_one_login_serves_both_versions_until_logout(box, v2):
    assert set(v2.cookies) == {"B1SESSION", "ROUTEID"}
    assert v2.get(box.erp.url("v1") + "/Items/$count").text == "40"
    assert v2.post("Logout").status_code == 204
    assert refusal(v2.get("Items")) == (401, 301)
    assert box.erp.writes == []


@pytest.mark.parametrize(
    ("wrong", "code"), [({"Password": "x"}, -304), ({"UserName": "x"}, -304), ({"CompanyDB": "x"}, -306)]
)
def test_wrong_credentials_are_refused_and_counted(box, wrong, code):
    with client(box.erp.url()) as http:
        assert refusal(log_in(http, box.erp, **wrong)) == (401, code)
        assert refusal(http.get("$metadata")) == (401, 301)
    assert box.erp.logins == 1


def test_each_version_has_its_own_error_shape(box, v1, v2):
    box.erp.expire_sessions()
    assert v1.get("Items").json() == {"error": {"code": 301, "message": {"lang": "en-us", "value": EXPIRED}}}
    assert v2.get("Items").json() == {
        "error": {"code": "301", "details": [{"code": "", "message": ""}], "message": EXPIRED}
    }


def test_the_time_out_counts_idle_time(box, v2):
    box.erp.session_timeout = 0.4
    for _ in range(10):
        assert v2.get("Items/$count").status_code == 200
        time.sleep(0.05)
    time.sleep(0.4)
    assert refusal(v2.get("Items/$count")) == (401, 301)


def test_paths_are_case_sensitive(box, v2):
    assert refusal(v2.get("items")) == (400, 200)
    v2.cookies.clear()
    assert refusal(v2.post("login", json={})) == (401, 301)


def test_admin_info_is_a_post_in_v1_and_a_get_in_v2(v1, v2):
    name = "CompanyService_GetAdminInfo"
    assert v1.post(name).json()["DecimalSeparator"] == v2.get(name).json()["DecimalSeparator"] == ","
    assert v1.get(name).status_code == v2.post(name).status_code == 400
