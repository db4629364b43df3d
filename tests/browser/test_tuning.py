"""The tuning page in Chromium, against a real server and its workers."""

import re
from pathlib import Path

from playwright.sync_api import expect

from tests.support import samples

SCATTER = Path(__file__).parents[1] / "conformance/cases/volcano-gpu-scatter"


def total(page, label):
    return page.locator(f'#picture[aria-busy=false] [data-total="{label}"] strong')


def slider(page, control):
    return page.locator(f'[data-control="{control}"] [type=range]')


def open_scatter(open_tuning):
    return open_tuning((SCATTER / "snapshot.json.gz").read_bytes(), (SCATTER / "config.yaml").read_text())


def test_packing_gpus_places_the_large_job(tab):
    tab.get_by_role("link", name="Upload a snapshot").first.click()
    expect(tab.get_by_text("podgroups.scheduling.volcano.sh")).to_be_visible()
    tab.get_by_label("Files").set_input_files(SCATTER / "snapshot.json.gz")
    tab.get_by_role("button", name="Upload").click()
    tab.get_by_role("link", name="Import a config").click()
    tab.get_by_label("Name", exact=True).fill("Scatter")
    tab.get_by_label("Or choose files").set_input_files(SCATTER / "config.yaml")
    tab.get_by_role("button", name="Add the profile").click()

    # The eight small pods take two GPUs of every node, so none of the job's three finds a whole one.
    expect(total(tab, "Pods pending")).to_have_text("3")
    tab.get_by_role("link", name="lab/b-train-w-0").click()
    expect(tab.get_by_role("heading", name="Why lab/b-train-w-0 has no node")).to_be_visible()
    expect(tab.get_by_role("cell", name="Insufficient nvidia.com/gpu")).to_be_visible()
    tab.get_by_role("link", name="Back to tuning").click()

    slider(tab, "binpack.resources.nvidia.com/gpu").fill("10")
    slider(tab, "binpack.weight").fill("10")

    expect(total(tab, "Pods pending")).to_have_text("0")
    expect(total(tab, "Pods placed")).to_have_text("11")
    expect(tab.get_by_label("config.yaml")).to_have_value(re.compile(r"binpack.resources.nvidia.com/gpu: 10"))
    tab.get_by_role("link", name="lab/a-serve-w-").first.click()
    expect(tab.locator(".legendtext", has_text="binpack")).to_be_visible()
    tab.go_back()

    tab.get_by_role("button", name="Save as a revision").click()
    tab.get_by_label("Why this change?").fill("Pack GPUs")
    tab.keyboard.press("Enter")
    expect(tab.get_by_text("Saved as revision 2.")).to_be_visible()
    expect(tab.locator('[data-total="Pods pending"]')).to_contain_text("saved: 0")

    tab.get_by_role("link", name="Compare it with r1").click()
    tab.get_by_label("Seeds").fill("2")
    tab.get_by_role("button", name="Compare").click()
    expect(tab.get_by_role("row", name="Pods pending")).to_contain_text(re.compile(r"3\s*0\s*-3"))


def test_the_text_and_the_sliders_edit_each_other(open_tuning):
    page = open_scatter(open_tuning)
    text, weight = page.get_by_label("config.yaml"), slider(page, "binpack.weight")
    saved = text.input_value()

    text.fill(saved + "    arguments:\n      binpack.weight: 7  # ours\n")
    expect(weight).to_have_value("7")
    weight.focus()
    for _ in range(3):
        page.keyboard.press("ArrowRight")
    expect(text).to_have_value(saved + "    arguments:\n      binpack.weight: 10  # ours\n")
    expect(weight).to_be_focused()
    expect(page.locator('[data-scorer="imagelocality"]').get_by_text("No effect on this cluster")).to_be_visible()

    text.fill("tiers: [")
    expect(page.get_by_role("alert")).to_contain_text("config.yaml: line")
    expect(text).to_have_value("tiers: [")
    expect(page.get_by_role("button", name="Save as a revision")).to_be_disabled()

    page.get_by_role("button", name="Discard changes").click()
    expect(text).to_have_value(saved)
    expect(weight).to_have_value("1")


def test_actions_and_presets_edit_the_text(open_tuning):
    page = open_scatter(open_tuning)
    page.get_by_text("Actions", exact=True).first.click()

    page.get_by_label("Remove backfill").click()
    page.get_by_label("Add to Actions").first.select_option("preempt")
    expect(page.get_by_label("config.yaml")).to_have_value(re.compile(r"^actions: enqueue, allocate, preempt\n"))

    page.get_by_role("button", name="Apply a preset").click()
    page.locator("[data-preset]", has_text="GPU").click()
    expect(total(page, "Pods pending")).to_have_text("0")


def test_a_late_answer_never_replaces_a_newer_one(open_tuning):
    page = open_tuning()
    held = []
    page.route("**/picture/*", lambda route: held.append((route, route.fetch())), times=1)

    page.get_by_label("config.yaml").fill(samples.PACK)
    while not held:
        page.wait_for_timeout(20)
    expect(page.locator("#picture[aria-busy=true] .totals")).to_be_visible()
    page.get_by_label("config.yaml").fill(samples.SPREAD)
    expect(total(page, "Pods pending")).to_have_text("1")
    [(route, late)] = held
    route.fulfill(response=late)
    page.wait_for_load_state("networkidle")

    assert total(page, "Pods pending").inner_text() == "1"


def test_a_cluster_with_nothing_pending_is_rescheduled_in_one_step(open_tuning):
    owned = samples.pod("old", 2, "a")
    owned["metadata"]["ownerReferences"] = [{"kind": "ReplicaSet", "name": "web", "uid": "1", "controller": True}]
    page = open_tuning(samples.dump(samples.node("a"), samples.node("b"), owned))

    page.get_by_role("button", name="Reschedule all").click()

    expect(total(page, "Pods placed")).to_have_text("1")


def test_rescheduling_says_why_no_pod_could_move(open_tuning):
    page = open_tuning(samples.dump(samples.node("a"), samples.pod("bare", 2, "a")))

    page.get_by_role("button", name="Reschedule all").click()

    expect(page.get_by_text("The scenario gave it no pod to place.")).to_be_visible()
    expect(page.locator("#caveats")).to_contain_text("no controller would recreate")


def test_hostile_names_stay_text_in_charts(open_tuning):
    name = '<a href="/x">b</a><b>%{x}</script>'
    page = open_tuning(samples.dump(samples.node("a", 4), samples.node(name), samples.pod("new", 2)))

    page.get_by_label(f"{name}, Draft").click()
    page.get_by_role("link", name="lab/new").first.click()

    expect(page.locator(".ytick text").first).to_have_text(f"{name} (chosen)")


def test_the_example_opens_with_one_click_and_fits_a_small_dark_screen(tab):
    tab.set_viewport_size({"width": 1024, "height": 768})
    tab.get_by_label("Switch between light and dark").click()

    tab.get_by_role("button", name="Open the example").first.click()

    expect(total(tab, "Pods placed")).to_be_visible()
    expect(tab.locator("html")).to_have_attribute("data-bs-theme", "dark")
    assert tab.evaluate("document.documentElement.scrollWidth") <= 1024
    expect(tab.locator(".waiting li")).to_have_count(1)
    expect(tab.locator(".cell").first).to_be_in_viewport()
