"""What a user sees of a large upload."""

import re

from playwright.sync_api import expect

from benchmarks.upload import fat_dump
from console.clusters import services
from console.clusters.models import Snapshot
from tests.support.samples import TWO_NODES, file


def test_the_browser_shows_how_much_is_sent(admin_page, tmp_path):
    (tmp_path / "dump.json").write_bytes(b"".join(fat_dump(nodes=10, pods=200)))
    admin_page.goto("/snapshots/new/")
    admin_page.locator("input[type=file]").set_input_files(tmp_path / "dump.json")
    slow = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": 10**6}
    tools = admin_page.context.new_cdp_session(admin_page)
    tools.send("Network.enable")
    tools.send("Network.emulateNetworkConditions", slow)

    admin_page.get_by_role("button", name="Upload").click()

    expect(admin_page.locator("[data-sending]")).to_contain_text(re.compile(r"Uploading: \d+%"))
    expect(admin_page.locator(".total", has_text="Pods on nodes")).to_contain_text("190")


def test_the_page_counts_the_objects_that_a_worker_has_read(client, editor):
    snapshot = services.upload_snapshot(actor=editor, files=[file(TWO_NODES)])
    Snapshot.objects.update(state="running", steps_done=12_000)
    client.force_login(editor, "django.contrib.auth.backends.ModelBackend")

    assert "Redacted 12,000 objects so far" in client.get(snapshot.get_absolute_url()).text
