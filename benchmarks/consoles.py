"""A real console with a fleet in it, seen through Chromium."""

from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any

from playwright.sync_api import Page

from tests.support.browser import running_chromium, sign_in, watched_page
from tests.support.served import Console


@contextmanager
def signed_in() -> Iterator[tuple[Any, Page]]:
    """An admin's API client and browser page."""
    with TemporaryDirectory() as folder, Console(folder) as console, running_chromium() as browser:
        api = console.add_user("admin", "admin")
        with watched_page(browser, console.url) as page:
            yield api, sign_in(page, console)


def stock_profile(api: Any, scheduler: str) -> Any:
    return api.create("profiles/", json={"name": scheduler, "scheduler": scheduler})
