"""Adding, editing and removing steps, as a browser sends the forms."""

import html
import json
import re
from html.parser import HTMLParser

import pytest
import yaml
from django.urls import reverse
from msgspec import structs

import scheduler
from console.scenarios.models import Scenario
from console.scenarios.scenario_text import ScenarioText
from console.scenarios.services import create_scenario
from console.scenarios.step_form import with_events
from console.scenarios.steps import steps, without_step
from console.work.services import delete
from scheduler.errors import InputError
from scheduler.formats.objects.selectors import PREFERRED, REQUIRED
from tests.console.scenarios.clusters import GPU, NPU, ZONE
from tests.support import samples


class Form(HTMLParser):
    """The values that a page's controls would send."""

    def __init__(self, site, url, answer=None):
        super().__init__()
        self.site, self.url, self.values, self._open = site, url, {}, None
        self.text = (answer or site.get(url)).text
        self.feed(self.text)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag in ("select", "textarea"):
            self._open = tag, given["name"]
        elif tag == "option" and self._open and ("selected" in given or self._open[1] not in self.values):
            self.values[self._open[1]] = given["value"]
        elif tag == "input" and given.get("type") == "checkbox":
            self.values.setdefault(given["name"], []).extend([given.get("value", "on")] * ("checked" in given))
        elif tag == "input" and "name" in given and given.get("type") != "file":
            self.values[given["name"]] = given.get("value", "")

    def handle_data(self, data):
        if self._open and self._open[0] == "textarea":
            self.values[self._open[1]] = data.removeprefix("\n")

    def handle_endtag(self, tag):
        self._open = None if tag in ("select", "textarea") else self._open

    def save(self, **typed):
        answer = self.site.post(self.url, self.values | typed)
        assert answer.status_code == 302, answer.context["form"].errors

    def sent_back(self, **typed):
        answer = self.site.post(self.url, self.values | typed)
        assert answer.status_code == 200
        return Form(self.site, self.url, answer)


@pytest.fixture
def make(admin, ascend, newer):
    return lambda text="version: 1\n": create_scenario(actor=admin, name="Ours", text=text, snapshot=ascend)


def text_now():
    return Scenario.objects.get().text


def plan_now():
    return scheduler.read_scenario(text_now())


def adding(site, slug):
    return Form(site, reverse("scenario-add", args=[Scenario.objects.get().pk, slug]))


def edit_urls(site):
    page = site.get(Scenario.objects.get().get_absolute_url()).text
    return [html.unescape(url) for url in re.findall(r'href="([^"]+)">Edit<', page)]


def editing(site, number=0):
    return Form(site, edit_urls(site)[number])


def remove(site, key):
    site.post(reverse("scenario-remove", args=[Scenario.objects.get().pk]), {"step": key})


def keys():
    return [step.key for step in steps(plan_now())]


COMMENTED = """\
# Friday's test
clone:
    - lab/old   # the usual
events:
    # the outage
    - {at: 120s, fail: [npu-0, npu-1]}  # both
    - at: 600s   # ten minutes
      recover: npu-0
# the end
"""
RULES = {
    "labels": "app=web, tier=front",
    "node_affinity": f"{ZONE} in (z0, z1), !spot",
    "preferred_node_affinity": "example.com/rack=r0",
    "pod_affinity": "app=cache",
    "pod_affinity_topology": ZONE,
    "pod_affinity_preferred": ["on"],
    "pod_anti_affinity": "app=web",
    "spread_topology": ZONE,
    "max_skew": "2",
}
WORKLOAD = {"name": "web", "replicas": "2", "cpu": "1", "gpus": "2", "queue": "research", "min_available": "2"}
POD = "# a probe\nkind: Pod\napiVersion: v1\nmetadata: {name: probe}  # short\nspec: {containers: [{name: a}]}\n"
TRACE = "arrival,duration\n0,60\n"
FORMS = [
    ("workload", WORKLOAD | RULES | {"tolerate": "npu-only", "priority_class": "urgent"}, {"replicas": "3"}),
    ("workload", WORKLOAD | RULES | {"kind": "VolcanoJob", "at": "5m"}, {"max_skew": "1", "pod_affinity": "a=b"}),
    ("workload", WORKLOAD | {"kind": "Job"}, {"kind": "VolcanoJob", "gpus": "1"}),
    ("workload", WORKLOAD | {"kind": "StatefulSet"}, {"duration": "1h", "at": "1s"}),
    ("manifests", {"text": POD.partition("\n")[2]}, {"at": "1m"}),
    ("clone", {"workload": "lab/old", "copies": "2"}, {"replicas": "4"}),
    ("afresh", {"workloads": ["lab/old"]}, {"everything": ["on"], "workloads": []}),
    ("add-nodes", {"like": "npu-1", "count": "2"}, {"like": "npu-2"}),
    ("remove-nodes", {"nodes": ["npu-1"]}, {"nodes": ["npu-2"]}),
    ("usage", {"nodes": ["npu-1"], "cpu": "7", "memory": "12.5"}, {"cpu": "8"}),
    ("usage", {"nodes": ["npu-1", "npu-2"], "cpu": "7", "memory": "1", "at": "3m"}, {"nodes": ["npu-3"]}),
    ("node-event", {"target": f"{ZONE}=z1", "action": "drain", "at": "3m"}, {"action": "cordon"}),
    ("device-fault", {"target": "npu-1", "device": "3", "level": "subhealthy"}, {"device": "4"}),
    ("workload-event", {"workload": "lab/old", "action": "scale", "replicas": "0"}, {"replicas": "2"}),
    ("restart", {"at": "1h"}, {"at": "2h"}),
    ("descheduler", {"low": "10", "high": "70", "interval": "2m"}, {"high": "80"}),
    ("trace", {"text": TRACE}, {"text": f"{TRACE}5,60\n"}),
    ("clock", {"until": "1h"}, {"until": "2h"}),
    ("clock", {"startup": "5s"}, {"startup": "9s"}),
]


@pytest.mark.parametrize(("slug", "typed", "change"), FORMS)
def test_a_step_is_added_edited_and_removed_and_the_rest_stays_as_typed(site, make, slug, typed, change):
    make(COMMENTED)
    old = keys()

    def own():
        (number,) = (number for number, key in enumerate(keys()) if key not in old)
        return number

    adding(site, slug).save(**typed)
    added, form = text_now(), editing(site, own())
    assert {name: form.values[name] for name in typed} == typed
    form.save()
    assert text_now() == added

    editing(site, own()).save(**change)
    form = editing(site, own())
    assert {name: form.values[name] for name in typed | change} == typed | change

    remove(site, keys()[own()])
    assert text_now() == COMMENTED


@pytest.mark.parametrize(
    ("number", "change", "before", "after"),
    [
        (0, {"copies": 2}, "- lab/old   # the usual", "- workload: lab/old   # the usual\n      copies: 2"),
        (3, {"target": "npu-1"}, "recover: npu-0", "recover: npu-1"),
        (3, {"at": "11m"}, "600s", "11m"),
        (2, {"at": "3m"}, ", npu-1]}  # both", "]}  # both\n    - at: 3m\n      fail: npu-1"),
    ],
)
def test_an_edit_changes_only_its_own_words(site, make, number, change, before, after):
    make(COMMENTED)

    editing(site, number).save(**change)

    assert text_now() == COMMENTED.replace(before, after)


def test_one_of_an_entrys_nodes_is_removed(site, make):
    make(COMMENTED)

    remove(site, keys()[1])

    assert text_now() == COMMENTED.replace("npu-0, npu-1", "npu-1")


@pytest.mark.parametrize("start", ["version: 1\n", "{version: 1}", "add: []\n"])
def test_pasted_manifests_keep_their_comments(site, make, start):
    make(start)

    adding(site, "manifests").save(text=POD + "---\n" + POD.replace("probe", "other"))
    form = editing(site, 1)
    form.save(text=form.values["text"].replace("other", "third"))

    assert re.findall("#.*", text_now()) == ["# a probe", "# short", "# a other", "# short"]
    assert [manifest["metadata"]["name"] for manifest in plan_now().add] == ["probe", "third"]


LAYOUTS = [
    "# one\nremove_nodes: npu-0  # two\nevents:\n  at: 60s  # three\n  fail: npu-0\n",
    "# one\n" + POD + "---\n# two\nusage:\n  npu-0: {cpu: 0.5, memory: 0.1}  # three",
    "add:\n  kind: List  # one\n  items:\n  # two\n"
    "  - {kind: Pod, metadata: {name: a}, spec: {containers: [name: a]}}\n",
    "events: [  # one\n  {at: 1m, scale: {lab/a: 1, lab/b: 2}},  # two\n  {at: 9h, restart: scheduler},\n]\n",
    "add_nodes:\r\n- &a {like: npu-0}  # one\r\n- *a\r\nafresh:  # two\r\n",
    "# one\n",
]


@pytest.mark.parametrize("text", LAYOUTS)
def test_any_layout_takes_every_kind_of_step_in_place(text):
    more = scheduler.read_scenario(
        f"add: [{json.dumps(web())}]\nremove_nodes: [b]\nadd_nodes: [b]\nafresh: [a/b]\nuntil: 1h\n"
        "usage: {b: {cpu: 1, memory: 1}}\nevents: [{at: 2m, drain: b}]\ntrace: |\n  arrival,duration\n  0,60\n"
    )
    stored = ScenarioText(text)
    fields = {name: getattr(stored.plan, name) + getattr(more, name) for name in ("add", "remove_nodes", "add_nodes")}
    fields |= {"usage": {**stored.plan.usage, **more.usage}, "events": stored.plan.events}
    plan = with_events(structs.replace(more, **fields), *more.events)

    changed = ScenarioText(stored.changed_to(plan))

    assert changed.plan == plan
    # Only a text that is written anew gets a version.
    assert "version" not in stored.changed_to(plan)
    assert re.findall("# [a-z ]+", stored.changed_to(plan)) == re.findall("# [a-z ]+", text)
    for step in steps(changed.plan):
        rest = without_step(changed.plan, step)
        assert scheduler.read_scenario(changed.changed_to(rest)) == rest
        assert "version" not in changed.changed_to(rest)


def test_the_workload_form_writes_kubernetes_rules(site, make):
    make()

    adding(site, "workload").save(**WORKLOAD | RULES)

    template = plan_now().add[0]["spec"]["template"]
    zones = [{"key": ZONE, "operator": "In", "values": ["z0", "z1"]}, {"key": "spot", "operator": "DoesNotExist"}]
    rack = [{"key": "example.com/rack", "operator": "In", "values": ["r0"]}]
    cache, web = ({"labelSelector": {"matchLabels": {"app": app}}} for app in ("cache", "web"))
    assert template["metadata"]["labels"] == {"app": "web", "tier": "front"}
    assert template["spec"]["containers"][0]["resources"]["limits"] == {NPU: "2"}
    assert template["spec"]["affinity"] == {
        "nodeAffinity": {
            REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": zones}]},
            PREFERRED: [{"weight": 100, "preference": {"matchExpressions": rack}}],
        },
        "podAffinity": {PREFERRED: [{"weight": 100, "podAffinityTerm": cache | {"topologyKey": ZONE}}]},
        "podAntiAffinity": {REQUIRED: [web | {"topologyKey": "kubernetes.io/hostname"}]},
    }
    assert template["spec"]["topologySpreadConstraints"] == [
        web | {"maxSkew": 2, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    ]


@pytest.mark.parametrize(
    ("field", "typed"),
    [("node_affinity", "zone in a"), ("pod_affinity", "size>3"), ("labels", "a=b c"), ("spread_topology", "a b")],
)
def test_a_bad_rule_is_refused_in_its_own_field(site, make, field, typed):
    make()

    assert f'id="id_{field}_error"' in adding(site, "workload").sent_back(**WORKLOAD, **{field: typed}).text


DEPLOYMENT = f"""\
apiVersion: apps/v1
kind: Deployment
metadata: {{name: web}}
spec:
  replicas: 2  # for now
  selector: {{matchLabels: {{tier: front}}}}
  template:
    metadata: {{labels: {{tier: front}}}}
    spec:
      tolerations:
      - {{key: pool, value: batch}}  # not in the form
      affinity:
        nodeAffinity:
          {REQUIRED}:
            nodeSelectorTerms: [matchExpressions: [{{key: a, operator: Exists}}], matchExpressions: []]
      containers:
      - name: app
        image: web:1
        resources: {{requests: {{cpu: 1, ephemeral-storage: 1Gi}}, limits: {{memory: 1Gi}}}}
"""


def test_an_edit_keeps_what_the_form_does_not_show(site, make):
    make(DEPLOYMENT)

    editing(site).save(name="shop", replicas=5, cpu="2", tolerate="spot", labels="tier=back")

    expected = DEPLOYMENT.replace("name: web", "name: shop").replace("replicas: 2", "replicas: 5")
    expected = expected.replace("cpu: 1", 'cpu: "2"').replace("front", "back")
    assert text_now() == expected.replace("the form\n", "the form\n      - key: spot\n        operator: Exists\n")


def test_a_node_affinity_that_the_form_cannot_show_is_not_loosened(site, make):
    make(DEPLOYMENT)

    assert "cannot show" in editing(site).sent_back(node_affinity="a=b").text


def test_a_step_with_no_form_leads_to_its_line(site, make):
    scenario = make("# cures\nremove_groups:\n- lab/a\n- lab/b\n")

    assert edit_urls(site)[1] == reverse("scenario-text", args=[scenario.pk], query={"line": 4})


def test_two_users_who_add_at_once_both_keep_their_steps(site, colleague, make):
    make()
    mine, theirs = adding(site, "remove-nodes"), adding(colleague, "remove-nodes")

    theirs.save(nodes=["npu-1"])
    mine.save(nodes=["npu-2"])

    assert plan_now().remove_nodes == ("npu-1", "npu-2")


def test_a_step_replaces_a_colleagues_only_once_that_has_been_seen(site, colleague, make):
    make()
    mine = adding(site, "clock")
    adding(colleague, "clock").save(until="1h")

    again = mine.sent_back(until="2h")
    assert (plan_now().until, "Stop: after 1h" in again.text) == (3600, True)

    again.save()
    assert plan_now().until == 7200


def test_a_stale_page_edits_its_own_step_wherever_that_has_moved(site, colleague, make):
    make("remove_nodes: [npu-0, npu-1, npu-2]\n")
    mine = editing(site, 1)
    remove(colleague, keys()[0])

    mine.save(nodes=["npu-3"])

    assert text_now() == "remove_nodes: [npu-3, npu-2]\n"


def test_a_stale_page_does_not_undo_a_colleagues_edit(site, colleague, make):
    make(DEPLOYMENT)
    mine, (key,) = editing(site), keys()
    editing(colleague).save(replicas=7)

    again = mine.sent_back(cpu="3")
    remove(site, key)

    assert text_now() == DEPLOYMENT.replace("replicas: 2", "replicas: 7")
    assert (again.values["cpu"], "data-conflict" in again.text) == ("3", True)


def test_removing_one_of_two_equal_steps_twice_leaves_the_other(site, colleague, make):
    make("add_nodes: [npu-0, npu-0]\n")
    key = keys()[0]

    remove(colleague, key)
    remove(site, key)

    assert text_now() == "add_nodes: [npu-0]\n"


def test_the_yaml_tab_does_not_overwrite_a_newer_edit(site, colleague, make):
    mine = Form(site, reverse("scenario-text", args=[make().pk]))
    adding(colleague, "clock").save(until="1h")

    again = mine.sent_back(name="Renamed")
    assert Scenario.objects.get().name == "Ours"

    again.save()
    assert (Scenario.objects.get().name, plan_now().until) == ("Renamed", 3600)


def web(**fields):
    return scheduler.short_workload(scheduler.ShortWorkload(name="web", **fields))


@pytest.mark.parametrize(
    "fields",
    [
        {"add": [web(), web() | {"metadata": {"name": "web"}}]},
        {"add": [web()], "events": [{"at": "1m", "submit": [web()]}]},
        {"add_copies": [{"count": 2, "manifests": [web(), web()]}]},
    ],
)
def test_two_workloads_of_one_name_are_refused(make, fields):
    with pytest.raises(InputError, match=r"Deployment default/(copy1-)?web twice"):
        make(yaml.dump(fields))


def test_a_name_may_be_repeated_by_objects_that_hold_no_pods(make):
    selecting = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": "web"}}
    selecting["spec"] = {"selector": {"matchLabels": {"app": "web"}}}

    assert len(scheduler.read_scenario(make(json.dumps({"add": [selecting, selecting]})).text).add) == 2


def test_the_yaml_tab_reports_too_long_a_text_under_the_scenarios_name(site, make, settings):
    form = Form(site, reverse("scenario-text", args=[make().pk]))
    settings.MAX_TEXT_BYTES = 20

    assert "Ours: It is larger than the limit" in form.sent_back(text="until: 1h # " + "long " * 9).text


@pytest.mark.parametrize(
    "fields",
    [
        {"add": [web(), web(namespace="lab")]},
        {"add": [web()], "events": [{"at": "2m", "submit": [web()]}, {"at": "1m", "delete": "default/web"}]},
    ],
)
def test_a_name_is_free_in_another_namespace_or_once_it_is_deleted(make, fields):
    assert make(yaml.dump(fields)).text == yaml.dump(fields)


@pytest.mark.parametrize("kind", ["Deployment", "Job"])
def test_the_form_refuses_a_name_that_is_taken(site, make, kind):
    make(yaml.dump(web()))

    assert "already adds default/web" in adding(site, "workload").sent_back(name="web", kind=kind).text


def test_a_stored_scenario_with_two_of_one_name_can_be_mended(site, admin, ascend):
    Scenario.objects.create(name="Old", text=yaml.dump({"add": [web(), web(), web()]}), created_by=admin)

    remove(site, keys()[0])
    editing(site, 1).save(name="shop")

    assert [manifest["metadata"]["name"] for manifest in plan_now().add] == ["web", "shop"]


def test_the_forms_offer_the_scenarios_own_snapshot(site, make):
    make()

    workload, nodes = adding(site, "workload").text, adding(site, "remove-nodes").text

    for name in (NPU, "npu-only", "research", "urgent", "lab", "example.com/rack"):
        assert f'<option value="{name}">' in workload
    assert (GPU in workload, "gpu-only" in workload, "npu-3" in nodes, "gpu-0" in nodes) == (False, False, True, False)


def test_a_cluster_of_cpus_offers_no_device(site, admin):
    form = Form(site, reverse("scenario-begin", args=["workload"], query={"snapshot": samples.read_snapshot(admin).pk}))

    assert GPU not in form.text
    assert "nodes offer none" in form.sent_back(name="web", gpus=1).text


def test_a_scenario_is_for_the_snapshot_that_began_it_and_outlives_it(site, admin, ascend, newer):
    Form(site, reverse("scenario-begin", args=["restart"], query={"snapshot": ascend.pk})).save()
    assert Scenario.objects.get().snapshot == ascend

    delete(actor=admin, row=ascend)
    assert Scenario.objects.get().snapshot is None


def test_changing_the_snapshot_keeps_what_was_typed(site, make, newer):
    make()

    workload = adding(site, "workload").sent_back(narrow="", snapshot=newer.pk, name="web", replicas="x")
    nodes = adding(site, "remove-nodes").sent_back(narrow="", snapshot=newer.pk, nodes=["npu-1"])

    assert [workload.values[name] for name in ("name", "replicas", "gpu_resource")] == ["web", "x", GPU]
    assert "is-invalid" not in workload.text
    assert nodes.values["nodes"] == ["npu-1"]
    assert "This snapshot lacks npu-1" in nodes.sent_back().text


def test_narrowing_five_thousand_nodes_keeps_the_ticks(site, admin):
    names = [f"node-{number:04}" for number in range(5000)]
    samples.read_snapshot(admin, samples.dump(*map(samples.node, names)))
    form = Form(site, reverse("scenario-begin", args=["usage"]))

    form = form.sent_back(narrow="", q="4999", nodes=names[:4000], cpu="90")
    form.save(nodes=[*form.values["nodes"], "node-4999"], memory="5")

    assert list(plan_now().usage) == [*names[:4000], "node-4999"]


def test_the_drill_form_follows_the_scenarios_snapshot(site, admin, make, ascend, newer):
    samples.first_revision(admin)

    form = Form(site, reverse("drill-new", query={"scenario": make().pk}))

    assert form.values["snapshot"] == str(ascend.pk)
    assert ("example.com/rack" in form.text, "example.com/pool" in form.text) == (True, False)
    assert "No node of this snapshot" in form.sent_back(by="label", label="example.com/pool").text
    assert "have no zones" in form.sent_back(by="zone", snapshot=newer.pk).text
