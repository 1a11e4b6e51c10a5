"""Prefect's UI in Chromium."""

from playwright.sync_api import expect

PATIENCE = 90_000


class Ui:
    def __init__(self, page, api, folder):
        self.page, self.api, self.folder, self.asked = page, api, folder, []
        page.set_default_timeout(PATIENCE)
        page.on("request", lambda request: self.asked.append(request.url))
        page.goto(api.url)
        page.locator("input[type=password]").fill(api.password)
        page.keyboard.press("Enter")
        expect(page.locator("input[type=password]")).to_have_count(0, timeout=PATIENCE)

    def open(self, path):
        self.page.goto(f"{self.api.url}/{path}")

    def open_run(self, run_id, tab=None):
        self.open(f"runs/flow-run/{run_id}")
        if tab:
            self.page.get_by_role("tab", name=tab).click()

    def open_deployment(self, name, rest=""):
        self.open(f"deployments/deployment/{self.api.deployment(name)['id']}{rest}")

    def choose(self, control):
        """In the menu of the run that is open, and confirms it."""
        self.page.locator("main button[aria-haspopup=menu]").first.click()
        self.page.get_by_role("menuitem", name=control).click()
        self.page.locator("[role=dialog], [role=alertdialog]").get_by_role(
            "button", name=control
        ).last.click()

    def shows(self, text, picture=None):
        expect(self.page.get_by_text(text).first).to_be_visible(timeout=PATIENCE)
        if picture:
            self.page.screenshot(path=self.folder / f"{picture}.png")
