"""Someone who uses the console in a browser."""

import re

import httpx
from playwright.sync_api import expect

from tests.site import wait_until

_PATIENCE_MS = 60_000
expect.set_options(timeout=_PATIENCE_MS)


class Clerk:
    def __init__(self, served, context):
        self.served, self.page = served, context.new_page()
        self._requested, self._errors = [], []
        context.on("request", lambda request: self._requested.append(request.url))
        self.page.on("pageerror", lambda error: self._errors.append(str(error)))
        self.page.on(
            "console", lambda line: "Content Security" in line.text and self._errors.append(line.text)
        )
        self.page.set_default_timeout(_PATIENCE_MS)

    def check_it_stayed_at_home(self):
        assert self._requested
        assert [url for url in self._requested if not url.startswith(f"{self.served.url}/")] == []
        assert [url for url in self._requested if "wb_" in url] == []
        assert self._errors == []
        assert "Traceback" not in self.served.log.read_text()

    def open_first_link(self):
        self.page.goto(wait_until(lambda: re.search(r"http\S+code=\w+", self.served.log.read_text()))[0])

    def follow_first_link(self):
        self.open_first_link()
        self.page.locator("main button").click()

    def sign_in(self, token):
        self.page.get_by_label("Token").fill(token)
        self.press("Sign in")

    def visit(self, path):
        return self.page.goto(f"{self.served.url}/console/{path}")

    def press(self, *names):
        for name in names:
            button, link = (self.page.get_by_role(role, name=name, exact=True) for role in ("button", "link"))
            button.or_(link).first.click()

    def double_click(self, name):
        """Two posts of one form, of which the browser shows the second answer. No script of ours helps."""
        button = self.page.get_by_role("button", name=name, exact=True).first
        with self.page.expect_navigation():
            button.evaluate(
                """async (button) => {
                    const body = new URLSearchParams(new FormData(button.form, button));
                    await fetch(button.form.action, {method: "POST", body, redirect: "manual", credentials});
                    button.click();
                }""".replace("credentials", 'credentials: button.name == "code" ? "omit" : "same-origin"')
            )

    def search(self, text):
        box = self.page.locator("header").get_by_role("searchbox")
        box.fill(text)
        with self.page.expect_navigation():
            box.press("Enter")

    def does_not_see(self, *texts):
        shown = self.page.locator("main").inner_text()
        assert [text for text in texts if text in shown] == []

    def sees(self, *texts):
        for text in texts:
            expect(self.page.locator("main")).to_contain_text(text)

    def post(self, path, data=None, **headers):
        """Directly, with the browser's cookie; from our own origin unless `headers` are given."""
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers = {"cookie": self._cookies()} | (headers or {"origin": self.served.url})
        return self.served.post(f"/console/{path}", data=data, headers=headers)

    def get(self, path):
        return httpx.get(
            f"{self.served.url}/console/{path}",
            headers={"cookie": self._cookies()},
            trust_env=False,
            timeout=60,
        )

    def _cookies(self):
        return "; ".join(f"{one['name']}={one['value']}" for one in self.page.context.cookies())
