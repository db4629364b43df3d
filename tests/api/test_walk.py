"""Every operation of the OpenAPI schema, with each of its fields wrong in turn."""

import json
import socket
from uuid import uuid4

import pytest
from django.db import transaction

from tests.support.inprocess import work_off
from tests.support.samples import PACK, SPREAD, TWO_NODES, file

WRONG = [None, -1, 10**30, 1e308, "nan", "", "a\0b", "x" * 5000, [], [None, [1]], {"a\0": {"b": 1}}, str(uuid4())]
WRONG_IN_A_QUERY = ["-1", "9" * 30, "nan", "inf", "", "a\0b", "x" * 5000, str(uuid4())]
GOOD = {
    "name": "Another",
    "pod": "lab/small",
    "text": "afresh: all",
    "objectives": ["nodes_used"],
    "documents": [{"name": "config.yaml", "text": PACK}],
    "username": "another",
    "password": "a long enough pass phrase",
    "index": 0,
    "trial": 0,
    "title": "Pack",
    "asked": "spare_nodes",
}


@pytest.fixture
def api(client_of, admin, monkeypatch, settings):
    def refuse(*arguments, **options):
        raise ConnectionRefusedError

    # Some fields are addresses, and none of them may be looked up or called.
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    settings.REQUESTS_PER_MINUTE = 10**9
    client = client_of(admin)
    client.raise_request_exception = False
    return client


@pytest.fixture
def rows(api, editor):
    """The id of a finished row of each noun that needs no cluster."""

    def made(route, form="json", **body):
        answer = api.post(f"/api/v1/{route}/", body, format=form)
        assert answer.status_code == 201, answer.content
        work_off()
        return answer.json()

    snapshot = made("snapshots", "multipart", files=[file(TWO_NODES)])["id"]
    profile = made("profiles", name="Ours", documents=[{"name": "config.yaml", "text": SPREAD}])
    asked = {"snapshot": snapshot, "revision": profile["latest"]["id"]}
    candidate = made(f"profiles/{profile['id']}/revisions", documents=GOOD["documents"])["id"]
    scenario = made("scenarios", name="Fail", text="until: 1m\nevents: [{at: 1s, fail: a}]")["id"]
    run = made("runs", **asked)["id"]
    return asked | {
        "profile": profile["id"],
        "candidate": candidate,
        "effective": candidate,
        "scenario": scenario,
        "run": run,
        "timeline": made("runs", scenario=scenario, **asked)["id"],
        "question": made("questions", run=run, pod="lab/large")["id"],
        "studie": made("studies/compare", candidate=candidate, seeds=2, **asked)["id"],
        "suite": made("suites", profile=profile["id"], name="All", scenarios=[scenario])["id"],
        "user": str(editor.pk),
    }


def requests_of(schema, rows):
    good = GOOD | rows | {"scenarios": [rows["scenario"]]}
    for template, operations in schema["paths"].items():
        known = rows.get(template.split("/")[3].removesuffix("s"), uuid4())
        path = template.format(id=known, slug="none")
        for method, operation in operations.items():
            yield method, template.format(id=uuid4(), slug="none"), {}, {}
            parameters = [parameter for parameter in operation.get("parameters", ()) if parameter["in"] == "query"]
            query = {
                parameter["name"]: good.get(parameter["name"], 0)
                for parameter in parameters
                if parameter.get("required")
            }
            form = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
            form = schema["components"]["schemas"].get(form.get("$ref", "").rpartition("/")[2], {})
            fields = form.get("properties", {})
            body = {name: good.get(name, "x") for name in fields if name in (*form.get("required", ()), "documents")}
            yield method, path, query, body
            for parameter in parameters:
                yield from ((method, path, query | {parameter["name"]: wrong}, body) for wrong in WRONG_IN_A_QUERY)
            for name in fields:
                yield from ((method, path, query, body | {name: wrong}) for wrong in WRONG)
            yield from ((method, path, query, wrong) for wrong in WRONG if fields)


@pytest.mark.slow
def test_no_request_is_a_fault_of_ours(api, rows, monkeypatch):
    # This imports the views first, or those that import `wait` by name would keep the patch for later tests.
    schema = api.get("/api/v1/schema/").json()
    monkeypatch.setattr("console.work.long_polls.wait", lambda row, seconds: row)
    faults = []
    for method, path, query, body in requests_of(schema, rows):
        with transaction.atomic():
            answer = api.generic(method, path, json.dumps(body), "application/json", query_params=query)
            transaction.set_rollback(True)
        if answer.status_code >= 500 or (answer.status_code == 400 and "cause" not in answer.json()):
            faults.append(
                f"{method} {path} {query!s:.100} {body!s:.300}: {answer.exc_info and answer.exc_info[1]!r:.200}"
            )

    assert not faults, "\n".join(faults)
