"""Starts a server and chromium, and provides the page actions that the browser tests share."""

import os
import re
import shutil
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright
from ports import find_free_port

from core.server.oidc import REQUIRED_SETTINGS
from core.workspace.database.connection import DATABASE_URL_VARIABLE
from pages.components.common.menu import DEFAULT_PAGE, MENU, PAGE_SPECS

ROOT = Path(__file__).parents[2]
CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
CHROMIUM_ARGUMENTS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
_EXTERNAL_URL_PATTERN = re.compile(r"^https?://(?!127\.0\.0\.1[:/])")
VIEWPORT = {"width": 1366, "height": 768}
TIMEOUT_MS = 60_000
expect.set_options(timeout=TIMEOUT_MS)


def wait_for_server(url, process):
    for _ in range(600):
        try:
            return urllib.request.urlopen(url, timeout=5).close()
        except OSError:
            assert process.poll() is None, "the server stopped"
            time.sleep(0.1)
    raise TimeoutError(url)


@contextmanager
def run_server(home, command=(sys.executable, "-m", "core"), cwd=ROOT, port=None, **environment):
    port = port or find_free_port()
    # A module-scoped server starts before the `home` fixture has cleared the developer's environment variables.
    server_environment = {
        name: value for name, value in os.environ.items() if name not in (DATABASE_URL_VARIABLE, *REQUIRED_SETTINGS)
    }
    server_environment |= {"STAYCOURSE_HOME": str(home), "STREAMLIT_SERVER_HEADLESS": "true"} | environment
    with subprocess.Popen([*command, "serve", "--port", str(port)], cwd=cwd, env=server_environment) as server:
        try:
            base_url = f"http://127.0.0.1:{port}"
            wait_for_server(f"{base_url}/_stcore/health", server)
            yield base_url
        finally:
            server.kill()


@contextmanager
def run_provider(port):
    """Yield the issuer URL of oidc-provider-mock, which signs in any address that is entered."""
    command = [sys.executable, Path(__file__).with_name("oidc_provider.py"), "--port", str(port)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as provider:
        try:
            issuer = f"http://127.0.0.1:{port}"
            wait_for_server(f"{issuer}/.well-known/openid-configuration", provider)
            yield issuer
        finally:
            provider.kill()


def make_sign_in_settings(port, issuer, administrator):
    values = (f"http://127.0.0.1:{port}", issuer, "staycourse", "a secret", administrator)
    return dict(zip(REQUIRED_SETTINGS, values, strict=True))


@contextmanager
def run_server_with_sign_in(home, administrator, **environment):
    with run_provider(find_free_port()) as issuer:
        port = find_free_port()
        with run_server(
            home, port=port, **make_sign_in_settings(port, issuer, administrator), **environment
        ) as base_url:
            yield base_url


class PageDriver:
    def __init__(self, page, base_url):
        self.page, self.base_url, self.external_urls, self.page_errors = page, base_url, [], []
        page.set_default_timeout(TIMEOUT_MS)
        page.route(_EXTERNAL_URL_PATTERN, self._block_external_request)
        page.on("pageerror", lambda error: self.page_errors.append(str(error)))

    def _block_external_request(self, route):
        self.external_urls.append(route.request.url)
        route.abort()

    def open_path(self, path=""):
        self.page.goto(f"{self.base_url}/{path}")

    def sign_in_as(self, email):
        self.open_path()
        self.click_button("Sign in")
        self.page.locator("input[name=sub]").fill(email)
        self.page.keyboard.press("Enter")
        expect(self.page.get_by_role("button", name="Sign out")).to_be_visible()
        # The provider's page requests an external style sheet.
        self.external_urls.clear()
        self.wait_until_idle()

    def open_new_context(self):
        """Return a driver for a new browser context, which has separate cookies."""
        return PageDriver(self.page.context.browser.new_context(viewport=VIEWPORT).new_page(), self.base_url)

    def open_new_tab(self):
        return PageDriver(self.page.context.new_page(), self.base_url)

    def click_menu_item(self, title):
        """Open the page whose title starts with `title`, through its menu entry and, if it has one, its tab."""
        entry, spec = next((entry, spec) for entry in MENU for spec in entry.pages if spec.title.startswith(title))
        link = self.page.locator(".st-key-menu").get_by_role("link", name=entry.title)
        if len(entry.pages) > 1:
            self.wait_until_idle()
        target_name = link.get_attribute("href").rpartition("/")[2] or DEFAULT_PAGE
        link.click()
        if target_name != spec.name:
            expect(self.page).to_have_title(PAGE_SPECS[target_name].title)
            self.wait_until_idle()
            self.page.locator(".st-key-page-tabs").get_by_role("link", name=spec.title).click()

    def click_button(self, name):
        self.page.get_by_role("button", name=name).last.click()

    def choose_option(self, label, option):
        self.page.get_by_role("combobox", name=label).click()
        self.page.keyboard.type(option)
        self.page.get_by_role("option", name=option).first.click()
        self.page.keyboard.press("Escape")
        self.wait_until_idle()

    def upload_files(self, label, *files):
        self.page.get_by_test_id("stFileUploader").filter(has_text=label).locator("input").set_input_files(files)

    def expect_text(self, text):
        expect(self.page.get_by_test_id("stMain").get_by_text(text).first).to_be_visible()
        self.wait_until_idle()

    def expect_chart_count(self, count):
        expect(self.page.locator(".js-plotly-plot:visible")).to_have_count(count)
        self.wait_until_idle()

    def wait_until_idle(self):
        self.page.wait_for_timeout(150)
        expect(self.page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
        expect(self.page.locator("[data-testid=stSkeleton]:visible")).to_have_count(0)
        assert self.page.get_by_test_id("stException").count() == 0

    def open_export(self):
        self.page.get_by_test_id("stPopoverButton").filter(has_text="Export").click()
        expect(self.page.get_by_role("button", name="Export CSV")).to_be_visible()
        self.wait_until_idle()

    def download_file(self, button_name):
        is_table_export = button_name in ("Export CSV", "Export Excel")
        if is_table_export:
            self.open_export()
        with self.page.expect_download() as download_info:
            self.click_button(button_name)
        if is_table_export:
            self.page.keyboard.press("Escape")
            self.wait_until_idle()
        return Path(download_info.value.path()).read_bytes()


@contextmanager
def open_browser(base_url, **context_options):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_ARGUMENTS)
        driver = PageDriver(browser.new_page(viewport=VIEWPORT, **context_options), base_url)
        yield driver
        browser.close()
    assert not driver.external_urls, driver.external_urls
    assert not driver.page_errors, driver.page_errors
