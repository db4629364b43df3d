"""YuniKorn's controls in Chromium, against a real server and its workers."""

import json
import re

import yaml
from playwright.sync_api import expect

from tests.support.builders import node, yunikorn, yunikorn_pod, yunikorn_queue


def test_the_what_if_and_a_queues_max_change_the_preview(admin_page, console):
    spark = {"labels": {"spark-app-selector": "spark"}, "q": "spark"}
    items = [
        node("a"),
        yunikorn_pod("spark-0", nodeSelector={"pool": "none"}, **spark),
        yunikorn_pod("spark-1", 2, at=1, **spark),
    ]
    snapshot = console.api.upload(("dump.json", json.dumps({"kind": "List", "items": items}).encode()))
    page = admin_page
    page.goto(f"/profiles/new/?snapshot={snapshot['id']}")
    page.get_by_label("Name", exact=True).fill("Queues")
    page.get_by_label("Paste the config").fill(
        yaml.safe_dump(json.loads(yunikorn(yunikorn_queue("spark")).documents[0].text))
    )
    page.get_by_role("button", name="Add the profile").click()
    pending = page.locator('#picture[aria-busy=false] [data-total="Pods pending"] strong')
    expect(pending).to_have_text("1")
    page.locator('[data-key="What if"] > summary').click()
    what_if = page.locator('[data-control="weighbridge.sparkAtOnce"] input')

    what_if.check()
    expect(pending).to_have_text("2")
    what_if.uncheck()
    expect(pending).to_have_text("1")

    page.locator('[data-key="Queues"] > summary').click()
    page.locator('[data-key="Queues"] details').evaluate_all("all => all.forEach(each => each.open = true)")
    most = page.locator('[data-control="queue.root.spark.max"] input')
    most.fill("vcore=1")
    most.blur()
    expect(pending).to_have_text("2")
    expect(page.get_by_label(re.compile(r"\.yaml$")).first).to_have_value(re.compile("vcore"))
