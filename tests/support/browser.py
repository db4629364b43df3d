"""Chromium from PATH, driven by Playwright.

forms.js sends forms in the background, so a click returns while the old page is still there. After a submit, use
`expect_navigation`, or a locator that only the next page matches.
"""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.programs import require

PATIENCE_MS = 60_000


@contextmanager
def running_chromium():
    # The headless build takes about a third of the processor time.
    executable = shutil.which("chromium-headless-shell") or require("chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=["--disable-gpu", "--disable-quic"])
        yield browser
        browser.close()


@contextmanager
def watched_page(browser, base_url=None):
    """A page with cookies of its own. It fails the test if a script throws or the content policy blocks anything."""
    faults = []
    # With motion, each click waits for a smooth scroll or a fade to end.
    viewport = {"width": 1440, "height": 900}
    with browser.new_context(base_url=base_url, viewport=viewport, reduced_motion="reduce") as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield page
    assert not faults


def sign_in(page, console, username="admin"):
    page.goto(console.url)
    page.locator("input[name=username]").fill(username)
    page.locator("input[name=password]").fill(console.password)
    with page.expect_navigation():
        page.locator("input[name=password]").press("Enter")
    return page
