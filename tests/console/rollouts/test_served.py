"""A real console with real workers, against a real API server."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.console.rollouts.objects import BINPACKING, KEY, KUBE_MAP, PACKING, VOLCANO, VOLCANO_MAP, YUNIKORN_MAP
from tests.support import samples
from tests.support.browser import sign_in, watched_page
from tests.support.programs import wait_until
from tests.support.relay import hang_up, once
from tests.support.served import Api

WORKER = """
from console.rollouts.models import Rollout
print(*(rollout.worker.rpartition(":")[2] for rollout in Rollout.objects.filter(state="running")))
"""


@pytest.fixture
def served(start_console, plane):
    """With an admin `ada` and an approver `ben`."""
    console = start_console(env={"WEIGHBRIDGE_WATCH_SECONDS": "5"})
    console.ada, console.ben = console.add_user("ada", "admin"), console.add_user("ben", "approver")
    return console


def config(plane):
    data = plane.get(VOLCANO_MAP)["data"]
    assert data["notes"] == "not ours"
    return data[KEY]


@pytest.fixture
def pages(served, browser):
    """Ada's and Ben's."""
    with ExitStack() as stack:
        ada, ben = (sign_in(stack.enter_context(watched_page(browser, served.url)), served, n) for n in ("ada", "ben"))
        ben.on("dialog", lambda dialog: dialog.accept())
        yield ada, ben


def connect_and_import(page, plane, relay, config_map):
    page.goto("/clusters/new/")
    for field, value in {"name": "Lab", "address": relay.url, "ca": plane.ca, "token": plane.granted}.items():
        page.locator(f"[name={field}]").fill(value)
    page.get_by_role("button", name="Add cluster").click()
    installed = page.locator(".panel", has_text=config_map.rpartition("/")[2])
    installed.get_by_role("button", name="Import as a profile").click()
    page.locator("#picture[aria-busy=false] .totals").wait_for()


def save_and_request(page):
    page.get_by_role("button", name="Save as a revision").click()
    page.get_by_role("button", name="Save revision").click()
    expect(page.get_by_text("Saved as revision 2.")).to_be_visible()
    page.get_by_role("link", name="Config", exact=True).click()
    page.get_by_role("link", name="Request a change").click()
    page.get_by_label("Why").fill("Keep whole nodes free")
    page.get_by_role("button", name="Request the change").click()


def open_change(page):
    page.get_by_role("link", name="Changes", exact=True).click()
    page.get_by_role("link", name="r2 to Lab").click()


def approve(page):
    for box in page.get_by_role("checkbox").all():
        box.check()
    page.get_by_label("Comment").fill("Agreed")
    page.get_by_role("button", name="Approve").click()
    expect(page.locator(".masthead .status")).to_have_text("approved")


def test_from_connecting_to_rolling_back_with_two_users(pages, plane, relay):
    ada, ben = pages
    connect_and_import(ada, plane, relay, VOLCANO_MAP)
    assert config(plane) == VOLCANO

    ada.locator('[data-control="binpack.weight"] [type=range]').fill("10")
    expect(ada.get_by_label(KEY)).to_have_value(PACKING)
    save_and_request(ada)
    expect(ada.locator("#diff .diff-added")).to_have_text(["+      binpack.weight: 10"])
    expect(ada.get_by_text("someone else must approve it")).to_be_visible()
    expect(ada.get_by_role("button", name="Approve")).to_have_count(0)
    assert config(plane) == VOLCANO

    open_change(ben)
    expect(ben.locator("#diff .diff-removed")).to_have_text(["-      binpack.weight: 1"])
    approve(ben)
    assert (config(plane), relay.sent) == (VOLCANO, [])

    ben.get_by_role("button", name="Roll out").click()
    expect(ben.locator("#status .status")).to_have_text("written")
    assert config(plane) == PACKING
    relay.log = (
        "Finished loading scheduler config. Final state: actions=[enqueue allocate backfill], "
        "plugins=[priority gang predicates proportion binpack]"
    )
    ben.get_by_role("button", name="Check now").click()
    expect(ben.locator("#status .status")).to_have_text("reloaded, weights unconfirmed")
    expect(ben.locator('[data-total="Pods pending"]')).to_contain_text("predicted")

    relay.log = ""
    ben.get_by_role("button", name="Roll back").click()
    expect(ben.get_by_role("heading", name="Rollback of")).to_be_visible()
    expect(ben.locator("#status .status")).to_have_text("written")
    assert (config(plane), relay.stored) == (VOLCANO, [VOLCANO_MAP] * 2)
    expect(ben.locator("#status")).to_contain_text("Ended.")

    ada.reload()
    expect(ada.locator("#review")).to_contain_text("ben rolled it back")
    ada.goto("/audit/?q=change.approved")
    expect(ada.get_by_role("cell", name="ben", exact=True)).to_be_visible()


@pytest.mark.parametrize(
    ("path", "key", "choice", "text", "status"),
    [
        pytest.param(KUBE_MAP, "config.yaml", "MostAllocated", samples.PACK, "needs a restart", id="kube-scheduler"),
        pytest.param(YUNIKORN_MAP, "queues.yaml", "binpacking", BINPACKING, "written", id="yunikorn"),
    ],
)
def test_the_other_schedulers_are_tuned_approved_and_rolled_out(pages, plane, relay, path, key, choice, text, status):
    (ada, ben), before = pages, plane.get(path)["data"]
    connect_and_import(ada, plane, relay, path)
    ada.locator("[data-control] select", has_text=choice).select_option(choice)
    expect(ada.get_by_label(key)).to_have_value(text)
    save_and_request(ada)
    expect(ada.locator("#diff .diff-added")).to_contain_text([choice])

    open_change(ben)
    approve(ben)
    assert plane.get(path)["data"] == before
    ben.get_by_role("button", name="Roll out").click()

    expect(ben.locator("#status .status")).to_have_text(status)
    assert plane.get(path)["data"] == before | {key: text}


def test_a_long_diff_is_confirmed_on_a_page(pages, plane, relay):
    ada, ben = pages
    text = PACKING + "".join(f"# note {number}\n" for number in range(30))
    connect_and_import(ada, plane, relay, VOLCANO_MAP)
    ada.get_by_label(KEY).fill(text)
    expect(ada.locator('[data-control="binpack.weight"] [type=range]')).to_have_value("10")
    save_and_request(ada)
    expect(ada.locator("#diff")).to_be_visible()
    open_change(ben)
    approve(ben)

    for label, written, line in (("Roll out", text, "+# note 29"), ("Roll back", VOLCANO, "-# note 29")):
        before = config(plane)
        ben.get_by_role("button", name=label).click()
        expect(ben.locator("h1")).to_contain_text("on Lab?")
        expect(ben.locator("#diff")).to_contain_text(line)
        assert config(plane) == before
        ben.get_by_role("button", name=label).click()
        expect(ben.locator("#status .status")).to_have_text("written")
        assert config(plane) == written


class Clients:
    def __init__(self, console, plane, relay):
        self.ada, self.ben = console.ada, console.ben
        connection = {"name": "Lab", "address": relay.url, "ca": plane.ca, "token": plane.granted}
        self.cluster = self.ada.create("clusters/", json=connection)["id"]

    def approved(self, text):
        profile = self.ada.create("profiles/", json={"name": "Ours", "documents": [{"name": KEY, "text": text}]})
        revision = self.ada.get(f"profiles/{profile['id']}/revisions/").json()["results"][0]["id"]
        change = self.ada.ended(
            "changes", self.ada.create("changes/", json={"revision": revision, "cluster": self.cluster})
        )
        ids = [concern["id"] for concern in change["review"]["concerns"]]
        return self.ben.create(f"changes/{change['id']}/approve/", json={"acknowledged": ids})["id"]


def test_killed_workers_and_rollouts_at_once(served, plane, relay):
    api = Clients(served, plane, relay)

    def kill_the_worker():
        (pid,) = served.manage("shell", "-v0", "-c", WORKER).split()
        assert int(pid) in children(served)
        os.kill(int(pid), signal.SIGKILL)
        hang_up()

    for moment, weight in (("before_write", 2), ("after_write", 3)):
        before, text = config(plane), VOLCANO.replace("weight: 1", f"weight: {weight}")
        change = api.approved(text)
        for action, expected in (("roll-out", text), ("roll-back", before)):
            relay.reset()
            setattr(relay, moment, once(kill_the_worker))

            rollout = api.ben.ended("rollouts", api.ben.create(f"changes/{change}/{action}/"))

            assert (rollout["state"], rollout["attempt"]) == ("done", 2), rollout
            assert (config(plane), relay.stored) == (expected, [VOLCANO_MAP])

    texts = {api.approved(text): text for text in (PACKING, VOLCANO.replace("weight: 1", "weight: 7"))}
    relay.reset()
    asked = threading.Event()
    relay.before_write = lambda path: asked.wait(60)

    def roll_out(change):
        return Api(served.url, api.ben.headers["Authorization"].split()[1]).post(f"changes/{change}/roll-out/")

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(roll_out, [*texts, *texts]))
    asked.set()

    assert sorted(answer.status_code for answer in answers) == [201, 409, 409, 409]
    winner = api.ben.ended("rollouts", next(answer.json() for answer in answers if answer.ok))
    assert (config(plane), relay.stored) == (texts.pop(winner["change"]), [VOLCANO_MAP])
    assert api.ben.get(f"changes/{next(iter(texts))}/").json()["stage"] == "void"

    def all_have_ended():
        rollouts = api.ben.get("rollouts/").json()["results"]
        return all(rollout["state"] == "done" and not rollout["watched_until"] for rollout in rollouts)

    wait_until(all_have_ended, "every rollout and its watch to end")
    entries = api.ada.get("audit/", params={"page_size": 200}).json()["results"]
    assert sum(entry["action"] in ("rollout.wrote", "rollback.restored") for entry in entries) == 5


def children(console):
    with open(f"/proc/{console.process.pid}/task/{console.process.pid}/children") as listed:
        return list(map(int, listed.read().split()))
