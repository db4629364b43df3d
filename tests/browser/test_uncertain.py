"""A pod with a device claim, from the tuning page to a comparison, in Chromium."""

from playwright.sync_api import expect

from tests.support import samples

CLAIMING = samples.pod("claiming", 1, second=3)
CLAIMING["spec"]["resourceClaims"] = [{"name": "gpu", "resourceClaimName": "gpu"}]
DUMP = samples.dump(samples.node("a"), samples.node("b"), samples.pod("plain", 2), CLAIMING)


def test_the_pod_is_marked_and_the_comparison_gives_no_verdict(open_tuning):
    tab = open_tuning(DUMP)
    expect(tab.locator('[data-total="Uncertain"] strong')).to_have_text("1")

    tab.get_by_role("link", name="Open the whole result").click()
    tab.get_by_role("link", name="These figures may be wrong").click()
    expect(tab.get_by_text("depend on a DRA resource claim")).to_be_visible()
    tab.get_by_role("link", name="Placements").click()
    expect(tab.get_by_role("row").filter(has_text="uncertain").get_by_role("rowheader")).to_have_text("lab/claiming")

    tab.get_by_role("link", name="Back to tuning").click()
    tab.get_by_label("config.yaml").fill(samples.PACK)
    expect(tab.locator('#picture[aria-busy=false] [data-total="Nodes used"] strong')).to_have_text("1")
    tab.get_by_role("button", name="Save as a revision").click()
    tab.get_by_label("Why this change?").fill("Pack")
    tab.keyboard.press("Enter")
    tab.get_by_role("link", name="Compare it with r1 over many seeds").click()
    tab.get_by_role("button", name="Compare").click()
    expect(tab.get_by_role("row", name="Pods pending")).to_contain_text("unknown", timeout=120_000)
    expect(tab.get_by_role("listitem").filter(has_text="no verdict")).to_contain_text("DRA resource claim")
