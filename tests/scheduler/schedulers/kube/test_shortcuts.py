"""Preemption by table, nominations by columns and the backlog, against a dry run on each node for each pod."""

import json

import pytest
from msgspec import to_builtins

import scheduler
from scheduler.model.log import Log, Op
from scheduler.schedulers.kube.algorithm import Algorithm
from scheduler.schedulers.kube.resource_checks import ResourceChecks
from scheduler.schedulers.kube.shortage import Shortage
from scheduler.schedulers.kube.victim_table import VictimTable
from scheduler.schedulers.kube.victims import VictimFinder
from tests.support import timelines
from tests.support.builders import kube, node, pod, spread
from tests.support.calls import count_calls
from tests.support.crowded_clusters import crowded_cluster
from tests.support.runs import Drive, run

SHORTCUTS = {"costs", "fail", "failures"}


@pytest.fixture
def calls(monkeypatch):
    counts = count_calls(monkeypatch, VictimTable, "costs")
    for owner, name in (Shortage, "fail"), (ResourceChecks, "failures"), (VictimFinder, "below"), (Algorithm, "choose"):
        count_calls(monkeypatch, owner, name, calls=counts)
    return counts


def outcome(seed):
    """The result, the steps other than failures, and why a few pods are pending."""
    cluster, setup, scenario = crowded_cluster(seed)
    done = scheduler.simulate(cluster, setup, scenario=scenario, seed=seed, diagnosed=False)
    steps = [step for step in Log.decode(done.log).steps if step[0] is not Op.FAIL]
    pending = sorted(key for key, why in done.result.pending.items() if why.startswith("0/"))[:1]
    why = [scheduler.explain(cluster, setup, done.log, key, scenario=scenario, seed=seed) for key in pending]
    return to_builtins(done.result) | {"seconds": None}, steps, why


@pytest.mark.parametrize("first", range(0, 20, 10))
def test_the_shortcuts_change_no_result(first, calls, monkeypatch):
    seeds = range(first, first + 10)
    found = list(map(outcome, seeds))
    assert calls.keys() >= SHORTCUTS

    calls.clear()
    monkeypatch.setattr(ResourceChecks, "of", lambda *_: None)

    assert found == list(map(outcome, seeds))
    assert SHORTCUTS.isdisjoint(calls)


def test_a_nodes_victims_are_read_again_only_when_it_changes(calls):
    nodes = [node(f"n{index}") for index in range(40)]
    running = [pod(f"old-{index}", 2, on=f"n{index // 2}") for index in range(80)]

    result = run(kube(), nodes, running, [pod(f"new-{index}", 2, priority=10) for index in range(40)])

    assert len(result.evictions) == 40
    # Each node once at first, and for each preemption the chosen one, before and after.
    assert calls["below"] <= 40 + 2 * 40


def test_a_waiting_pod_is_tried_only_when_it_arrives_and_when_there_is_room(calls):
    jobs = [timelines.workload("Job", f"job-{index}", 1, cpu=4) for index in range(30)]
    events = [timelines.at(index, submit=[job], duration="100s") for index, job in enumerate(jobs)]

    result = timelines.play([timelines.node("a")], *events)

    assert [name[:6].rstrip("-") for _, name, _ in timelines.placed(result)] == [f"job-{index}" for index in range(30)]
    assert calls["choose"] == 1 + 2 * 29


def test_a_run_that_is_cut_short_does_not_say_that_a_pod_with_room_fits_nowhere():
    drive = Drive(kube(), node("a"), pod("old", 3, on="a"), pod("small", 2), pod("large", 5)).until(0)

    pending = drive.delete("old").engine.report().pending

    assert pending["lab/small"] == "It was waiting for room, and the run ended before it was tried again."
    assert pending["lab/large"].startswith("0/1 nodes are available: 1 Insufficient cpu.")


def test_preemption_counts_a_full_node_that_only_a_later_filter_refuses():
    profile = {"plugins": {"filter": {"enabled": [{"name": "NodeResourcesFit"}]}}}
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "profiles": [profile],
    }
    setup = scheduler.Setup(documents=(scheduler.Document("config.yaml", json.dumps(config)),))
    running = [timelines.pod("low", "a"), timelines.pod("high", "a", cpu=3, priority=20)]
    waiting = timelines.pod("new", cpu=2, priority=10, nodeSelector={"pool": "none"})

    result = scheduler.simulate(scheduler.load([timelines.node("a"), *running, waiting]), setup).result

    # The node is checked once by the filters, and once by preemption.
    assert result.metrics["attempts"] == 2


@pytest.mark.parametrize("one_is_terminating", [False, True])
def test_a_waiting_pod_is_tried_again_as_a_workloads_pods_begin_to_terminate(one_is_terminating):
    running = timelines.replicas("ReplicaSet", "web", ["a"] * 3)
    for manifest in running:
        manifest["metadata"]["creationTimestamp"] = "2030-01-01T00:00:00Z"
    if one_is_terminating:
        running[0]["metadata"] |= {"deletionTimestamp": "2030-01-01T00:01:40Z", "deletionGracePeriodSeconds": 100}
    waiting = timelines.pod("new", cpu=2, topologySpreadConstraints=spread({"app": "web"}))
    nodes = [timelines.node("a", 8, "a"), timelines.node("b", 1, "b")]

    result = timelines.play([*nodes, *running, waiting], timelines.at(10, scale={"lab/web": 0}))

    assert timelines.placed(result) == [(10, "new", "a")]
