"""Headless Chromium."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.programs import need

expect.set_options(timeout=60_000)


@contextmanager
def chromium():
    # No name resolves, so the browser cannot call home.
    flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost", "--no-proxy-server"]
    program = need("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=flags) as browser:
        yield browser


@contextmanager
def tab(browser, monitor, **options):
    """Nothing may be fetched from elsewhere, and no script may fail or open a dialog."""
    with browser.new_context(base_url=monitor.web_url, **options) as context:
        page, trouble = context.new_page(), []
        page.on("request", lambda request: request.url.startswith(monitor.web_url) or trouble.append(request.url))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: (trouble.append(dialog), dialog.dismiss()))
        yield page
        assert trouble == []
