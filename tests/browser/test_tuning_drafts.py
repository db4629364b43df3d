"""No reload, tab, colleague, slow answer or outage loses an edit on the tuning page."""

import re
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.browser.test_tuning import slider, total
from tests.console.runs.test_tuning_page import VOLCANO
from tests.support import builders, samples
from tests.support.browser import sign_in, watched_page
from tests.support.editor import marked_line, type_into

LEAST, MOST = "nodeorder.leastrequested.weight", "nodeorder.mostrequested.weight"
QUEUES = """\
partitions:
- name: default
  queues:
  - name: root
    submitacl: '*'
    queues:
    - name: busy
      resources:
        guaranteed: {vcore: 2}
        max: {vcore: 4}
    - name: free
"""


@pytest.fixture(scope="module")
def colleague(console):
    return console.add_user("colleague", "editor")


@pytest.fixture(scope="module")
def snapshot(console):
    """One node of 8 cores. Six pods of a core each wait in YuniKorn's `root.busy`, and one in `root.free`."""
    pods = [*builders.yunikorn_pods("a", 6, q="busy"), builders.yunikorn_pod("b-0", q="free")]
    return console.api.upload(("dump.json", samples.dump(samples.node("a"), *pods)))


@pytest.fixture
def tune(admin_page, console, snapshot):
    """Call it for the tuning page of a new profile. The page's `profile` is its id."""

    def open_page(config=VOLCANO, on=snapshot):
        documents = [{"name": "config.yaml", "text": config}]
        admin_page.profile = console.api.create("profiles/", json={"name": "Drafted", "documents": documents})["id"]
        admin_page.goto(f"/profiles/{admin_page.profile}/tune/?snapshot={on['id']}")
        return drawn(admin_page)

    return open_page


def drawn(page):
    page.locator("#picture[aria-busy=false] .totals").wait_for()
    return page


def box(page, control):
    return page.locator(f'[data-control="{control}"] input').first


def text(page):
    return page.get_by_label("config.yaml")


def button(page, name):
    return page.get_by_role("button", name=name)


def weighted(least=1, most=0, config=VOLCANO):
    return config.replace("weight: 1", f"weight: {least}").replace("weight: 0", f"weight: {most}")


def unfold(page, section):
    page.locator(f'[data-key="{section}"] > summary').click()
    page.locator(f'[data-key="{section}"] details').evaluate_all("folds => folds.forEach(fold => fold.open = true)")


def save_as(api, page, config):
    url = f"profiles/{page.profile}/"
    body = {"base": api.get(url).json()["latest"]["id"], "documents": [{"name": "config.yaml", "text": config}]}
    api.create(f"{url}revisions/", json=body)


@contextmanager
def slow_answer(page):
    """The server acts on the next move at once, and its answer arrives when the block ends."""
    held = []
    page.route("**/tune/move/", lambda route: held.append((route, route.fetch())), times=1)

    def until_sent():
        while not held:
            page.wait_for_timeout(20)

    yield until_sent
    until_sent()
    route, response = held[0]
    route.fulfill(response=response)


def test_a_draft_is_there_after_history_and_in_another_browser(tune, browser, console):
    page = tune()
    box(page, LEAST).fill("1.5")
    slider(page, MOST).fill("3")
    button(page, "Save as a revision").click()
    page.get_by_label("Why this change?").fill("Half a thought")
    button(page, "Keep tuning").click()
    expect(text(page)).to_have_value(weighted(most=3))
    type_into(text(page), weighted(most=3) + "oops: a: b")

    page.get_by_role("link", name="History").click()
    expect(page.get_by_role("link", name="Unsaved draft")).to_be_visible()

    with watched_page(browser, console.url) as other:
        sign_in(other, console).goto(f"/profiles/{page.profile}/tune/")
        expect(text(other)).to_have_value(weighted(most=3) + "oops: a: b")
        button(other, re.compile("Go to line 13")).click()
        expect(marked_line(text(other))).to_have_text("13")
        expect(other.locator("#documents .ace_focus")).to_be_in_viewport()
        text(other).fill(weighted(most=3))
        expect(box(other, LEAST)).to_have_value("1.5")
        expect(other.get_by_label("Why this change?")).to_have_value("Half a thought")


def test_an_older_revision_is_offered_and_discarding_can_be_undone(tune, console):
    page = tune()
    save_as(console.api, page, weighted(2))
    page.reload()
    slider(page, MOST).fill("3")
    page.get_by_role("link", name="History").click()
    page.get_by_role("link", name="r1", exact=True).click()

    page.get_by_role("link", name="Tune this revision").click()
    expect(text(page)).to_have_value(weighted(2, 3))
    button(page, "Open revision 1 in its place").click()
    expect(text(page)).to_have_value(VOLCANO)
    button(page, "Undo").click()
    expect(text(page)).to_have_value(weighted(2, 3))

    button(page, "Discard changes").click()
    expect(text(page)).to_have_value(weighted(2))
    expect(page.get_by_text("Unsaved draft", exact=True)).to_be_hidden()
    button(page, "Undo").click()
    expect(text(page)).to_have_value(weighted(2, 3))


def test_a_colleagues_revision_is_shown_and_kept(tune, colleague):
    page = tune()
    slider(page, LEAST).fill("7")
    drawn(page).get_by_role("link", name="Open the whole result").click()
    save_as(colleague, page, weighted(most=3))
    page.get_by_role("link", name="Back to tuning").click()

    button(page, "Save as a revision").click()
    button(page, "Save revision").click()
    expect(page.locator("#save-refusal")).to_contain_text("colleague has saved revision 2")
    expect(page.locator("#their-changes .diff-added")).to_have_text(["+      mostrequested.weight: 3"])
    expect(page.locator("#against-latest .diff-removed").last).to_have_text("-      mostrequested.weight: 3")

    button(page, "Carry my changes onto r2").click()
    expect(page.locator("#against-latest .diff-removed")).to_have_text(["-      leastrequested.weight: 1"])
    save_as(colleague, page, weighted(most=4))
    button(page, "Save revision").click()
    button(page, "Overwrite r3").click()

    expect(page.get_by_text("Saved as revision 4.")).to_be_visible()
    expect(text(page)).to_have_value(weighted(7, 3))


def test_two_tabs_keep_both_edits_and_ask_about_the_same_control(tune):
    page = tune()
    other = page.context.new_page()
    other.goto(page.url)
    drawn(other)

    slider(page, LEAST).fill("7")
    drawn(page)
    slider(other, MOST).fill("3")
    expect(text(other)).to_have_value(weighted(7, 3))
    expect(other.locator("#notice")).to_contain_text("another tab")

    slider(page, MOST).fill("4")
    expect(page.locator("#other-tab .diff-removed")).to_have_text(["-      mostrequested.weight: 3"])
    button(page, "Keep this tab's edits").click()
    expect(text(page)).to_have_value(weighted(7, 4))

    slider(other, MOST).fill("5")
    button(other, "Take the other's draft").click()
    expect(box(other, MOST)).to_have_value("4")


def test_a_typed_value_outlives_a_click_on_a_cure_or_on_save(tune):
    page = tune()
    box(page, LEAST).fill("7")
    button(page, "Try it").first.click(delay=400)
    expect(text(page)).to_have_value(weighted(7).replace("allocate", "allocate, backfill"))

    page = tune()
    box(page, LEAST).fill("7")
    with slow_answer(page):
        button(page, "Save as a revision").click()
        button(page, "Save revision").click()
    expect(page.get_by_text("Saved as revision 2.")).to_be_visible()
    expect(text(page)).to_have_value(weighted(7))


def test_edits_made_during_a_slow_answer_are_all_kept(tune):
    page = tune()
    with slow_answer(page) as until_sent:
        slider(page, "binpack.weight").fill("5")
        until_sent()
        text(page).fill("# mine\n" + VOLCANO)
        box(page, LEAST).fill("3")

    expect(text(page)).to_have_value("# mine\n" + VOLCANO + "    arguments:\n      binpack.weight: 5\n")
    expect(box(page, LEAST)).to_have_value("3")
    box(page, LEAST).press("Enter")
    expect(text(page)).to_have_value(re.compile("leastrequested.weight: 3"))

    with slow_answer(page):
        text(page).fill(weighted(8))
        box(page, LEAST).focus()
    expect(box(page, LEAST)).to_have_value("8")
    expect(box(page, LEAST)).to_be_focused()


def test_a_plugin_keeps_its_edited_arguments_across_off_a_reload_and_on(tune):
    page = tune()
    slider(page, LEAST).fill("7")
    unfold(page, "Plugins")
    box(page, "plugins.nodeorder").uncheck()
    expect(text(page)).not_to_have_value(re.compile("nodeorder|leastrequested.weight: 1"))

    page.reload()
    unfold(page, "Plugins")
    box(page, "plugins.nodeorder").check()
    expect(text(page)).to_have_value(weighted(7))
    unfold(page, "Weights")
    slider(page, LEAST).fill("1")

    expect(page.locator("#draft-changes")).to_contain_text("None yet.")
    expect(button(page, "Save as a revision")).to_be_disabled()


def test_edits_wait_for_the_server_through_a_reload_and_for_a_sign_in(tune, console):
    page = tune()
    page.on("dialog", lambda dialog: dialog.accept())
    page.route("**/tune/move/", lambda route: route.abort())
    slider(page, LEAST).fill("7")
    expect(page.locator("#send-error")).to_contain_text("did not answer")
    page.reload()
    expect(page.locator("#send-error")).to_contain_text("did not answer")
    page.unroute("**/tune/move/")
    expect(text(page)).to_have_value(weighted(7))
    expect(page.locator("#send-error")).to_be_hidden()

    drawn(page).context.clear_cookies()
    slider(page, MOST).fill("3")
    expect(page.locator("#sign-in")).to_be_visible()
    page.keyboard.press("Escape")
    sign_in(page.context.new_page(), console).close()

    expect(text(page)).to_have_value(weighted(7, 3))
    drawn(page)


def usage(page, queue, side):
    """The cells of its cores: usage, share, limit and pending."""
    return page.locator(f'[data-queue="{queue}"] [data-resource=cpu][data-side={side}] .num')


def test_a_refused_max_stays_to_be_corrected_and_queues_show_usage_on_a_phone(tune):
    page = tune(QUEUES)
    page.set_viewport_size({"width": 390, "height": 844})
    unfold(page, "Queues")
    most = box(page, "queue.root.busy.max")

    most.fill("64 GB")
    box(page, "queue.root.busy.guaranteed").fill("vcore=3")
    page.keyboard.press("Enter")
    expect(usage(page, "root.busy", "draft")).to_have_text(["4", "3", "4", "2"])
    expect(most).to_have_value("64 GB")
    expect(most).to_have_attribute("aria-invalid", "true")
    expect(page.locator(".is-refused .error")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    most.fill("vcore=5")
    most.blur()
    expect(usage(page, "root.busy", "draft")).to_have_text(["5", "3", "5", "1"])
    expect(usage(page, "root.busy", "saved")).to_have_text(["4", "2", "4", "2"])
    expect(usage(page, "root.free", "both")).to_have_text(["1", "no share", "no limit", "0"])
    expect(page.locator(".is-refused")).to_have_count(0)


def test_one_of_hundreds_of_volcano_queues_is_found_and_followed(tune, console):
    def manifest(kind, name, **spec):
        metadata = {"name": name} | ({"namespace": "lab"} if kind == "PodGroup" else {})
        return {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": kind, "metadata": metadata, "spec": spec}

    items = [samples.node("a"), *(manifest("Queue", f"q{number:03}", weight=1) for number in range(200))]
    for queue in ("q010", "q011"):
        items.append(manifest("PodGroup", queue, queue=queue, minMember=1))
        for number in range(8):
            items.append(pod := samples.pod(f"{queue}-{number}", 1))
            pod["metadata"]["annotations"] = {"scheduling.k8s.io/group-name": queue}
            pod["spec"]["schedulerName"] = "volcano"
    page = tune(on=console.api.upload(("queues.json", samples.dump(*items))))
    expect(page.locator("[data-queue]").first).to_have_attribute("data-queue", "q010")
    page.locator("#queues").get_by_role("button", name="Next").click()
    expect(page.locator("#queues")).to_contain_text("7 to 12 of")

    page.get_by_label("Find a queue").fill("q010")
    expect(page.locator("[data-queue]")).to_have_count(1)
    page.locator('[data-key="Queues"] > summary').click()
    box(page, "queues.q010.weight").fill("3")
    page.keyboard.press("Enter")

    # Of 8 cores, weights of 1 and 1 deserve 4 each, and weights of 3 and 1 deserve 6 and 2.
    expect(usage(page, "q010", "draft")).to_have_text(["6", "6", "8", "2"])
    expect(usage(page, "q010", "saved")).to_have_text(["4", "4", "8", "4"])
    expect(page.locator("[data-queue]")).to_have_count(1)
    expect(total(page, "Pods placed")).to_have_text("8")
