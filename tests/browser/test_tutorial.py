"""docs/tutorial.md, step by step."""

import pytest
from playwright.sync_api import expect

from tests.browser.test_tuning import slider, total


@pytest.fixture
def console(start_console):
    """An empty one, as the reader has: the forms offer the newest snapshot, which must not be another test's."""
    console = start_console()
    console.add_user("admin", "admin")
    return console


def test_the_tutorial_can_be_followed(tab):
    tab.get_by_role("button", name="Open the example").first.click()
    expect(total(tab, "Pods placed")).to_have_text("34")
    expect(total(tab, "Pods pending")).to_have_text("8")
    tab.get_by_role("link", name="research/llm-finetune-worker-0").click()
    expect(tab.get_by_role("cell", name="Insufficient nvidia.com/gpu")).to_be_visible()
    tab.get_by_role("link", name="Back to tuning").click()

    slider(tab, "binpack.resources.nvidia.com/gpu").fill("10")
    slider(tab, "binpack.weight").fill("10")
    expect(total(tab, "Pods placed")).to_have_text("42")

    tab.get_by_role("button", name="Save as a revision").click()
    tab.get_by_label("Why this change?").fill("Pack GPUs")
    tab.keyboard.press("Enter")
    tab.get_by_role("link", name="Compare it with r1 over many seeds").click()
    tab.get_by_role("button", name="Compare").click()
    expect(tab.get_by_role("row", name="Pods pending")).to_contain_text("better", ignore_case=True, timeout=120_000)

    tab.get_by_role("link", name="Drills").click()
    tab.get_by_role("link", name="Start a drill").click()
    tab.get_by_role("button", name="Start the drill").click()
    tab.get_by_role("link", name="gpu-12").click(timeout=120_000)
    tab.get_by_role("button", name="Run it for its timeline").click()
    expect(tab.locator("#usage .scatterlayer .trace").first).to_be_attached(timeout=60_000)
