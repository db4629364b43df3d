"""CI also runs this against a wheel that is installed outside the checkout."""

import re

import requests


def test_an_installed_console_serves_its_pages_and_finishes_a_run(console):
    example = console.api.create("examples/gpu-cluster/install/")
    run = console.api.ended("runs", console.api.create("runs/", json=example))
    assert run["state"] == "done", run["error"]

    for path in ("/", "/api/v1/docs/"):
        page = requests.get(console.url + path)
        assets = re.findall(r'(?:src|href)="(/static/[^"]+)"', page.text)
        assert page.status_code == 200
        assert assets
        assert {requests.get(console.url + asset).status_code for asset in assets} == {200}
