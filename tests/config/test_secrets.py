import pytest

from waybill import ConfigError
from waybill.config.conditions import AllOf
from waybill.config.connections import secret_names
from waybill.sandbox import Fault


def test_secret_options_are_found_in_settings_that_hold_groups_of_conditions():
    AllOf.model_rebuild()  # as reading any route with a group does
    secret_names.cache_clear()
    assert {"token", "client_secret"} <= secret_names("rest")


def test_a_missing_secret_is_named_with_where_to_put_it(site):
    (site.folder / ".env").unlink()
    assert site.workspace.validate() == []
    with pytest.raises(ConfigError, match=r"connections.erp.password needs ERP_PASSWORD.*\.env"):
        site.run()


def test_the_environment_comes_before_the_env_file(site, monkeypatch):
    site.shop.token = "from-the-environment"
    monkeypatch.setenv("SHOP_TOKEN", site.shop.token)
    assert site.run().status == "succeeded"


def test_a_password_with_dollars_and_umlauts_arrives_as_typed(site):
    site.erp.password = "pä$$${HOME}#1"
    site.write(".env", f"ERP_PASSWORD='{site.erp.password}'\nSHOP_TOKEN={site.shop.token}")
    assert site.run().status == "succeeded"


def test_a_typed_in_secret_works_with_a_warning_and_is_not_stored(site):
    site.settings(erp={"password": site.erp.password}, shop={"headers": {"X-Api-Key": "typed-in-key"}})
    assert [finding.severity for finding in site.workspace.validate()] == ["warning", "warning"]
    assert site.run().status == "succeeded"
    assert site.shop.writes[0].headers["X-Api-Key"] == "typed-in-key"
    stored = site.stored_text()
    assert site.erp.company in stored
    assert site.erp.password not in stored
    assert "typed-in-key" not in stored


@pytest.mark.parametrize("status", [200, 422])
def test_a_secret_that_the_target_echoes_is_not_stored_or_shown(site, status, caplog):
    caplog.set_level("DEBUG")
    site.shop.faults.append(Fault(method="PUT", status=status, body={"seen": f"Bearer {site.shop.token}"}))
    site.workspace.activate()
    shown = site.command("run", "items").output + site.command("history", "--details").output
    assert "Bearer ***" in shown
    assert site.shop.token not in shown + site.stored_text() + caplog.text


def test_the_state_folder_is_private(site):
    site.workspace.activate()
    assert (site.folder / ".waybill").stat().st_mode & 0o777 == 0o700
