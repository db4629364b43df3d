import json

import pytest

from scheduler.errors import InputError
from scheduler.model.nodes import Usage
from scheduler.model.pods import GROUP_ANNOTATION
from scheduler.scenario.changes import apply_scenario
from scheduler.scenario.schema import Scenario
from scheduler.scenario.short_form import ShortWorkload, short_workload
from scheduler.scenario.text import read_scenario, write_scenario
from tests.support.builders import GI, GPU, VOLCANO, cluster_of, deployment, kube_object, live, node, owned_by, pod
from tests.support.runs import assumed

WEB = owned_by("ReplicaSet", "web-abc") | {"labels": {"pod-template-hash": "abc"}}
GANG = owned_by("Job", "train") | {"annotations": {GROUP_ANNOTATION: "g", "volcano.sh/vgpu-ids-new": "GPU-0"}}
CLUSTER = cluster_of(
    node("node-a", spec={"unschedulable": True}),
    node("node-b"),
    pod("web-1", on="node-a", meta=WEB),
    pod("web-2", on="node-b", meta=WEB),
    pod("leaving", on="node-a", meta=owned_by("ReplicaSet", "old") | {"deletionTimestamp": "2026-01-01T00:00:00Z"}),
    pod("agent", on="node-a", meta=owned_by("DaemonSet", "agent")),
    pod("bare", on="node-a"),
    pod("train-0", on="node-b", meta=GANG, schedulerName="volcano"),
    pod("train-1", on="node-b", meta=GANG, schedulerName="volcano"),
    live(
        kube_object(VOLCANO, "PodGroup", "g", {"namespace": "lab"}, spec={"minMember": 2}, status={"phase": "Running"})
    ),
)
EVERYTHING = f"""
add: [{json.dumps(deployment("api", 2))}]
clone: [lab/web, {{workload: lab/train, copies: 2, replicas: 3}}]
afresh: [lab/web]
add_nodes: [{{like: node-a, count: 2}}]
remove_nodes: [node-b]
usage: {{node-a: {{cpu: 0.9, memory: 0}}}}
until: 1h30m
events:
  - {{at: 0s, submit: [{json.dumps(deployment("on", 1))}]}}
  - {{at: 1m, fail: node-a}}
  - {{at: 2m, restart: scheduler}}
  - {{at: 3m, usage: {{node-a: {{cpu: 0.9, memory: 0.4}}}}}}
  - {{at: 4m, delete: lab/web-1}}
"""


def after(text, scheduler="default-scheduler"):
    return apply_scenario(CLUSTER, read_scenario(text), scheduler)


def pending(cluster):
    return [pod.name for pod in cluster.pods if not pod.node]


def test_a_written_scenario_reads_back():
    scenario = read_scenario(EVERYTHING)

    assert read_scenario(write_scenario(scenario)) == scenario
    assert (scenario.until, [event.at for event in scenario.events]) == (5400, [0, 60, 120, 180, 240])
    assert read_scenario("# nothing yet") == Scenario() == read_scenario(write_scenario(Scenario()))


def test_an_empty_scenario_changes_nothing():
    assert after("") == CLUSTER


def test_all_that_can_move():
    cluster = after("afresh: all")

    assert pending(cluster) == ["web-1", "web-2"]
    assert assumed(cluster, "DaemonSet") == ["lab/agent"]
    assert assumed(cluster, "Terminating") == ["lab/leaving"]
    assert assumed(cluster, "no controller") == ["lab/bare"]
    assert pending(CLUSTER) == []


def test_a_gang_placed_afresh_stays_admitted_and_gives_up_its_cards():
    cluster = after("afresh: [lab/train, lab/web]", "volcano")

    assert pending(cluster) == ["train-0", "train-1"]
    assert cluster.groups[0].phase == "Inqueue"
    assert cluster.pods[-1].annotations == {GROUP_ANNOTATION: "g"}
    assert assumed(cluster, "another scheduler") == ["lab/web-1", "lab/web-2"]


def test_removing_a_node():
    cluster = after("remove_nodes: node-a")

    assert [pod.name for pod in cluster.pods] == ["web-1", "web-2", "train-0", "train-1"]
    assert pending(cluster) == ["web-1"]
    assert assumed(cluster, "are lost") == ["lab/bare"]


def test_copies_of_a_node_are_open_and_run_its_daemons():
    cluster = after("{add_nodes: [{like: node-a, count: 2}], usage: {node-a-copy-2: {cpu: 0.5, memory: 1}}}")
    copies = cluster.nodes[2:]

    assert [copy.labels["kubernetes.io/hostname"] for copy in copies] == ["node-a-copy-1", "node-a-copy-2"]
    assert [(copy.unschedulable, copy.usage) for copy in copies] == [(False, None), (False, Usage(0.5, 1))]
    assert [pod.node for pod in cluster.pods if pod.workload == "lab/agent"] == ["node-a", *(n.name for n in copies)]


def test_a_clone_of_a_gang_is_a_gang_of_its_own():
    cluster = after("clone: [{workload: lab/train, copies: 2, replicas: 3}]", "volcano")

    assert pending(cluster) == [f"train-copy-{copy}-{index}" for copy in (1, 2) for index in range(3)]
    assert [(group.key, group.min_member, group.phase) for group in cluster.groups[1:]] == [
        ("lab/train-copy-1", 3, "Pending"),
        ("lab/train-copy-2", 3, "Pending"),
    ]


def test_an_added_workload_goes_to_the_scheduler_under_test_even_if_copied_from_a_cluster():
    cluster = after(json.dumps(live(deployment("api", 2))), "volcano")

    assert [pod.template.scheduler for pod in cluster.pods if not pod.node] == ["volcano"] * 2
    assert len(cluster.groups) == 2
    assert cluster.pods[-1].created > CLUSTER.now


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("remove_node: [node-a]", "did you mean remove_nodes"),
        ("remove_nodes: [Node-A]", "remove_nodes: the snapshot has no node Node-A; did you mean node-a"),
        ("afresh: [web]", "did you mean lab/web"),
        ("clone: [{workload: lab/web, copy: 2}]", r"clone\[0\]: .*did you mean copies"),
        ("clone: [lab/agent]", "cannot be cloned"),
        ("usage: {node-a: {cpu: 90, memory: 0.4}}", "share from 0 to 1"),
        ("events: [{at: 5, fail: node-a}]", r"events\[0\], at: 5 is not a duration"),
        ("events: [{at: 5s, fail: node-x}]", r"events\[0\]: the snapshot has no node"),
        ("events: [{at: 5s, fail: node-a, drain: node-b}]", "one of submit"),
        ("add_nodes: [{like: node-a, count: 1000000}]", "limit of 20,000"),
        (
            "add: [{apiVersion: v1, kind: Pod, metadata: {name: bare, namespace: lab}, spec: {containers: [{}]}}]",
            "another",
        ),
        ("afresh: all\nafresh: []", "line 2: afresh is given twice"),
        ("version: 2", "reads version 1"),
    ],
)
def test_mistakes(text, message):
    with pytest.raises(InputError, match=f"^scenario: .*{message}"):
        after(text)


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "Job", "VolcanoJob"])
def test_the_short_form(kind):
    form = ShortWorkload(name="x", kind=kind, replicas=3, cpu="500m", memory="2Gi", gpus=1, queue="ml", min_available=2)
    text = write_scenario(Scenario(add=(short_workload(form),)))

    cluster = after(text, "volcano")
    group = cluster.groups[-1]

    assert (group.queue, group.min_member, group.min_resources[GPU]) == ("ml", 2, 2)
    assert [added.template.requests for added in group.uncreated_pods or cluster.pods[-3:]] == [
        {"cpu": 500, "memory": 2 * GI, GPU: 1}
    ] * 3


@pytest.mark.parametrize(
    ("field", "value"), [("name", "My job"), ("cpu", "two"), ("memory", "512"), ("min_available", 2)]
)
def test_the_short_form_names_the_field_at_fault(field, value):
    with pytest.raises(InputError) as raised:
        short_workload(ShortWorkload(**{"name": "x", field: value}))

    assert raised.value.place == field


def test_a_time_that_is_not_given_is_not_written():
    assert write_scenario(read_scenario("until: 5m")) == "version: 1\nuntil: 5m\n"
