"""Credentials are planted wherever a config or a manifest goes. Each has `hunter2` in it."""

import io
import itertools
import json
import re
import zipfile

import msgspec
import pytest
from django.apps import apps
from django.urls import URLResolver, get_resolver

from console.advice import services as advice
from console.cli import main
from console.profiles.services import create_profile, save_revision
from console.rehearsals.services import start_drill
from console.rollouts import reviews
from console.runs import results
from console.runs.models import Run
from console.runs.services import start_preview, start_run
from console.runs.views import tabs
from console.scenarios.services import create_scenario
from console.serialisation import pack
from console.studies import services as studies
from console.studies.kinds.capacity import start_capacity
from console.studies.kinds.comparison import start_comparison
from console.studies.kinds.search import start_search
from console.studies.models import Study
from scheduler import Goal
from scheduler.config.credentials import MASK
from scheduler.masking.diffs import unified_diff
from tests.console.rollouts import objects
from tests.support import samples
from tests.support.inprocess import work_off

METRICS = """\
      binpack.apiToken: hunter2-argument
  - name: extender
    arguments:
      extender.urlPrefix: https://extender/?token=hunter2-query
  - name: gangs
metrics:
  type: elasticsearch
  address: https://elastic:hunter2-url@es:9200
  elasticsearch.password: hunter2-live
"""
LIVE = objects.VOLCANO + METRICS
PROPOSED = objects.PACKING + METRICS.replace("live", "proposed")
EXTENDER = samples.SPREAD + "extenders:\n- {urlPrefix: 'https://a:hunter2@b', tlsConfig: {keyData: hunter2A}}\n"
OLD_SCENARIO = """\
version: 1
add:
- apiVersion: v1
  kind: Pod
  metadata: {name: added, namespace: lab, annotations: {db: hunter2-annotation}}
  spec: {schedulerName: volcano, containers: [{name: main, image: main}]}
"""
QUERY = "?pod=lab/batch&name=lab/batch&at=1"
MODELS = {
    "effective": "revisions",
    "timelines": "runs",
    "changes": "change requests",
    "cite": "studies",
    "audit": "entrys",
}
OTHER_PARAMETERS = {"int": ["0", "1", "2"], "slug": ["manifests", "helm", "patch", "metrics", "trials"], "str": ["x"]}


def helm_values(config):
    block = "".join(f"    {line}\n" for line in config.splitlines())
    return f"custom:\n  scheduler_config_override: |\n{block}  alerts: https://hooks.example.com/hunter2-helm\n"


@pytest.fixture
def planted(plane):
    settings = {"queues.yaml": objects.YUNIKORN, "ldap.bindPassword": "hunter2-ldap"}
    for path, data in [
        (objects.VOLCANO_MAP, {objects.KEY: LIVE}),
        (objects.YUNIKORN_MAP, settings),
        (objects.KUBE_MAP, {"config.yaml": EXTENDER}),
    ]:
        plane.request("DELETE", path)
        plane.apply(objects.config_map(path, data))
    return plane


def use_everything(team):
    """A row of every kind that holds a config or manifests, some as the last release stored them."""
    editor = team.editor
    first = create_profile(actor=editor, name="Helm", setup=objects.setup(helm_values(LIVE))).latest
    setup = objects.setup(helm_values(PROPOSED), objects.queue("default", weight=1), flags={"token": "hunter2-flag"})
    flagged = save_revision(actor=editor, profile=first.profile, setup=setup)
    assert team.done(reviews.request_change(actor=editor, revision=flagged, cluster=team.cluster)).assessment.obstacles
    revision = save_revision(actor=editor, profile=first.profile, setup=objects.setup(helm_values(PROPOSED)))
    change = team.approve(team.done(reviews.request_change(actor=editor, revision=revision, cluster=team.cluster)))
    assert team.roll_out(change).is_done

    scenario = create_scenario(actor=editor, name="Old", text=OLD_SCENARIO + "until: 1m\n")
    scenario.text = OLD_SCENARIO + "until: 1m\n"
    scenario.save()
    ground = {"actor": editor, "snapshot": change.snapshot, "revision": first}
    run = team.done(start_run(**ground, scenario=scenario))
    (finding,) = [finding for finding in results.findings(run) if finding.cure and finding.cure.documents][:1]
    ((name, cured),) = finding.cure.documents.items()
    diff = "".join(f"{line}\n" for line in unified_diff(helm_values(LIVE), cured, name, name, masked=False))
    assert "hunter2" in diff
    cure = msgspec.structs.replace(finding.cure, diff=diff)
    run.outcome.parts.filter(name="findings").update(data=pack([msgspec.structs.replace(finding, cure=cure)]))
    advice.try_cure(actor=editor, run=run, cure=cure)
    advice.ask_question(actor=editor, run=team.done(start_run(**ground)), pod="lab/batch", node="a")
    start_preview(**ground, page="open", setup=revision.setup)
    start_drill(**ground, scenario=scenario)
    studies.create_suite(actor=editor, profile=first.profile, name="Suite", scenarios=[scenario])
    start_comparison(**ground, candidate=revision, scenario=scenario, seeds=2)
    start_search(**ground, goal=Goal(objectives=("pods_pending",), trials=2))
    study = start_capacity(**ground, asked="copies", manifests=OLD_SCENARIO)
    Study.objects.filter(pk=study.pk).update(asked=study.asked | {"manifests": OLD_SCENARIO})
    work_off()
    assert not Run.objects.exclude(state="done").exists()
    return revision


def routes(patterns, prefix="/"):
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            yield from routes(pattern.url_patterns, prefix + str(pattern.pattern))
        elif pattern.name != "logout":
            yield prefix + str(pattern.pattern)


def values_of(noun, kind):
    """What a route's parameter can be, given the part of the path before it."""
    if kind != "uuid":
        return OTHER_PARAMETERS[kind]
    models = {str(model._meta.verbose_name_plural): model for model in apps.get_models()}
    return models[MODELS.get(noun, noun)].objects.values_list("pk", flat=True)


def text_of(response):
    content = response.getvalue()
    if response.get("Content-Type") != "application/zip":
        return content.decode()
    archive = zipfile.ZipFile(io.BytesIO(content))
    return "".join(archive.read(name).decode() for name in archive.namelist())


def walk(client):
    """The text of every route, with each row that it takes. A route that takes no GET gets an empty POST."""
    texts = {}
    for route in routes(get_resolver().url_patterns):
        parameters = re.findall(r"([^/]*)/<(\w+):", route)
        for values in itertools.product(*itertools.starmap(values_of, parameters)):
            url = re.sub(r"<.*?>", "{}", route).format(*values)
            response = client.get(url + QUERY)
            if response.status_code == 405:
                response = client.post(url, {}, content_type="application/json")
            texts[url] = text_of(response)
    return texts


@pytest.mark.slow
def test_no_page_or_route_shows_a_viewer_a_credential(planted, team, viewer, client, settings, monkeypatch):
    settings.REQUESTS_PER_MINUTE = 10**6
    monkeypatch.setattr(tabs, "EXPLANATION_WAIT_SECONDS", 0)
    monkeypatch.setattr("api.runs.EXPLANATION_SECONDS", 0)
    revision = use_everything(team)
    client.force_login(viewer, "django.contrib.auth.backends.ModelBackend")

    texts, seal = walk(client), revision.changes.get().seal

    assert "\n".join(url for url, text in texts.items() if "hunter2" in text) == ""
    assert [url for url, text in texts.items() if seal in text] == []
    masked = {re.sub(r"[0-9a-f-]{36}", "ID", url) for url, text in texts.items() if MASK in text}
    assert masked >= {
        *("/clusters/ID/", "/profiles/ID/", "/profiles/ID/history/", "/profiles/ID/effective/", "/changes/ID/"),
        *("/profiles/ID/revisions/2/download/", "/runs/ID/findings/", "/runs/ID/download/", "/runs/trials/ID/"),
        *("/studies/ID/", "/api/v1/snapshots/ID/", "/api/v1/revisions/ID/edit/", "/api/v1/changes/ID/"),
    }
    assert planted.call("GET", objects.VOLCANO_MAP)["data"][objects.KEY] == PROPOSED
    client.force_login(team.editor, "django.contrib.auth.backends.ModelBackend")
    assert text_of(client.get(f"/api/v1/revisions/{revision.pk}/download/")) == helm_values(PROPOSED)


def test_the_snapshot_command_masks_credentials_and_such_a_config_is_never_rolled_out(planted, team, tmp_path, capsys):
    out = tmp_path / "lab.json"

    assert main(["snapshot", "--kubeconfig", str(planted.kubeconfig()), "--out", str(out)]) == 0

    assert "hunter2" not in out.read_text()
    assert capsys.readouterr().err.count(MASK) == 3
    (config,) = [
        item["data"][objects.KEY]
        for item in json.loads(out.read_text())["items"]
        if objects.KEY in item.get("data", ())
    ]
    assert config == re.sub(r"hunter2-\w+", MASK, LIVE)
    change = team.request(config.replace("weight: 1", "weight: 10"))
    assert MASK in change.error.cause
    assert planted.call("GET", objects.VOLCANO_MAP)["data"][objects.KEY] == LIVE
