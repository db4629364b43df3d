"""The scenario and drill forms, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.console.scenarios import clusters
from tests.support import samples
from tests.support.editor import marked_line

TEXT = "# Friday's test\nremove_groups:\n- lab/a  # stuck\n"


@pytest.fixture(scope="module")
def snapshots(console):
    return [
        console.api.upload((name, dump))["id"]
        for name, dump in (("ascend", clusters.ASCEND), ("nvidia", clusters.NVIDIA))
    ]


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).last.click()


def follow(page, name, number=0):
    page.get_by_role("link", name=name).nth(number).click()
    page.wait_for_load_state()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def imported(page, snapshot):
    page.goto(f"/scenarios/new/?snapshot={snapshot}")
    page.get_by_label("Name", exact=True).fill("Friday")
    page.get_by_label("YAML", exact=True).fill(TEXT)
    press(page, "Save")


@pytest.mark.parametrize("width", [1440, 390])
def test_a_workload_is_added_edited_and_removed_and_the_comments_stay(admin_page, snapshots, width):
    page = admin_page
    page.set_viewport_size({"width": width, "height": 900})
    imported(page, snapshots[0])

    follow(page, "Add a workload")
    expect(page.get_by_label("GPU resource")).to_have_value(clusters.NPU)
    page.get_by_text("Topology spread").click()
    page.get_by_label("Spread over").fill(clusters.ZONE)
    page.get_by_label("Name", exact=True).fill("web")
    with page.expect_navigation():
        page.get_by_label("Name", exact=True).press("Enter")

    expect(page.get_by_role("button", name="Remove").first).to_be_in_viewport(ratio=1)
    follow(page, "Edit")
    expect(page.get_by_label("Spread over")).to_have_value(clusters.ZONE)
    page.get_by_label("Pods", exact=True).fill("4")
    press(page, "Save this step")
    page.once("dialog", lambda dialog: dialog.accept())
    with page.expect_navigation():
        page.get_by_role("button", name="Remove").first.click()

    follow(page, "Edit")
    expect(page.get_by_label("YAML", exact=True)).to_have_value(TEXT)
    expect(marked_line(page.get_by_label("YAML", exact=True))).to_have_text("3")


def test_narrowing_and_changing_the_snapshot_lose_nothing(admin_page, snapshots):
    page = admin_page
    imported(page, snapshots[0])
    follow(page, "Set node usage")
    page.get_by_label("npu-1").check()
    page.get_by_label("CPU used").fill("90")

    page.get_by_label("Narrow the choices").fill("npu-3")
    press(page, "Narrow")
    page.get_by_label("npu-3").check()
    for snapshot in reversed(snapshots):
        with page.expect_navigation():
            page.locator("#snapshot").select_option(snapshot)
    page.get_by_label("Memory used").fill("10")
    press(page, "Add this step")

    expect(page.get_by_text("CPU 90%, memory 10%")).to_have_text(
        ["npu-1: CPU 90%, memory 10%", "npu-3: CPU 90%, memory 10%"]
    )


def test_the_drill_form_follows_its_snapshot(admin_page, console, snapshots):
    page = admin_page
    imported(page, snapshots[0])
    page.goto("/profiles/new/")
    page.get_by_label("Name", exact=True).fill("Ours")
    page.get_by_label("Paste the config").fill(samples.SPREAD)
    press(page, "Add the profile")
    page.goto("/drills/new/")
    offered = page.locator("#label-suggestions option").first
    expect(offered).to_have_attribute("value", "example.com/pool")

    page.get_by_label("Scenario", exact=True).select_option(label="Friday")
    expect(offered).to_have_attribute("value", "example.com/rack")

    page.get_by_label("Snapshot", exact=True).select_option(snapshots[1])
    expect(offered).to_have_attribute("value", "example.com/pool")


def test_typed_values_survive_a_reload_after_someone_removes_the_step(admin_page, snapshots):
    page = admin_page
    imported(page, snapshots[0])
    scenario = page.url
    follow(page, "Add a workload")
    page.get_by_label("Name", exact=True).fill("web")
    press(page, "Add this step")
    follow(page, "Edit")
    page.get_by_label("Name", exact=True).fill("typed")
    page.get_by_label("Pods", exact=True).fill("41")
    other = page.context.new_page()
    other.goto(scenario)
    other.once("dialog", lambda dialog: dialog.accept())
    with other.expect_navigation():
        other.get_by_role("button", name="Remove").first.click()

    page.reload()

    expect(page.locator("[data-conflict]")).to_contain_text("changed or removed")
    expect(page.get_by_label("Pods", exact=True)).to_have_value("41")
    press(page, "Add as a new step")
    page.get_by_role("row", name="default/typed").get_by_role("link", name="Edit").click()
    expect(page.get_by_label("Pods", exact=True)).to_have_value("41")
