import pytest

from tests.support import samples


@pytest.fixture
def tab(admin_page, console):
    """A signed-in page that fails the test on any browser error, or any request to another host."""
    faults = []
    admin_page.on("console", lambda line: line.type == "error" and faults.append(line.text))
    admin_page.on("request", lambda request: request.url.startswith(console.url) or faults.append(request.url))
    yield admin_page
    assert not faults


@pytest.fixture
def open_tuning(tab, console):
    """Call it for the tuning page of a new profile on a new snapshot."""

    def open_page(dump=samples.TWO_NODES, config=samples.SPREAD):
        snapshot = console.api.upload(("dump.json", dump))
        tab.goto(f"/profiles/new/?snapshot={snapshot['id']}")
        tab.get_by_label("Name", exact=True).fill("Tuned")
        tab.get_by_label("Paste the config").fill(config)
        tab.get_by_role("button", name="Add the profile").click()
        tab.locator("#picture[aria-busy=false] .totals").wait_for()
        return tab

    return open_page
