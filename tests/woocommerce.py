"""The project that the manual's page on WooCommerce shows."""

import re

from tests.site import REPOSITORY
from waybill.config.findings import Place
from waybill.config.yaml_file import parse_yaml


def follow_recipe(site, url, key, secret, hook_secret):
    page = (REPOSITORY / "docs/woocommerce.md").read_text("utf-8")
    files = dict(re.findall(r"```yaml\n# (\S+)\n(.*?)```", page, re.DOTALL))
    settings = parse_yaml(files.pop("waybill.yaml"), Place("waybill.yaml")).document
    site.connect("shop", settings["connections"]["shop"] | {"url": url})
    (site.folder / "routes/items.yaml").unlink()
    for name, text in files.items():
        site.write(name, text)
    secrets = {"WOO_KEY": key, "WOO_SECRET": secret, "WOO_HOOK_SECRET": hook_secret}
    secrets["ERP_PASSWORD"] = site.erp.password
    site.write(".env", "".join(f"{name}={value}\n" for name, value in secrets.items()))
    site.erp.clear("Items")
    site.erp.clear("Orders")
