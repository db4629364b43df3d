"""A timed run as a whole: how it ends, what it costs, and looking back into it."""

import random

import pytest

import scheduler
from scheduler.framework.clock import Clock
from scheduler.model.log import Log
from scheduler.simulation.timeline import loop
from tests.support.timelines import (
    EXPELLED,
    KUBE,
    SCHEDULERS,
    VOLCANO,
    at,
    budget,
    inputs,
    node,
    placed,
    play,
    pod,
    priority,
    replicas,
    volcano_job,
    workload,
)


def crowded(family):
    pending = [pod(f"p{index}", cpu=1 + index % 3, family=family) for index in range(7)]
    return [node("a"), node("b", 6), node("c", 2), *replicas("ReplicaSet", "web", "ab", family=family), *pending]


@pytest.mark.parametrize("family", SCHEDULERS)
@pytest.mark.parametrize(
    "fields", [{}, {"until": "0s"}, {"until": "1h"}, {"events": [at(3000, restart="scheduler")]}], ids=str
)
def test_when_nothing_happens_the_placements_are_a_plain_runs(family, fields):
    cluster, setup, scenario = inputs(crowded(family), fields.get("events", []), family, until=fields.get("until"))

    plain, timed = (scheduler.simulate(cluster, setup, scenario=given).result for given in (None, scenario))

    assert plain.pending
    assert (timed.placements, timed.pending.keys()) == (plain.placements, plain.pending.keys())
    assert {f"lab/{name}": where for _, name, where in placed(timed)} == {
        k: n for k, n in plain.placements.items() if n
    }


def test_without_events_a_victim_is_replaced_at_once():
    urgent = pod("urgent", cpu=3, priorityClassName="high")
    objects = [node("a"), priority("high", 100), *replicas("ReplicaSet", "web", "a", cpu=3), urgent]

    assert play(objects, until="10m").placements == {"lab/urgent": "a", "lab/web-0": None}


@pytest.mark.parametrize("family", SCHEDULERS)
def test_idle_time_costs_no_cycles(family):
    def cycles(seconds):
        cluster, setup, scenario = inputs(crowded(family), [at(seconds, fail="a")], family)
        return len(Log.decode(scheduler.simulate(cluster, setup, scenario=scenario).log).times)

    assert cycles(86_400) == cycles(100) < 20


def test_a_run_that_never_settles_ends_at_until_or_at_the_limit(monkeypatch):
    monkeypatch.setattr(loop, "MAX_STEPS", 200)
    policy = {"event": "PodPending", "action": "RestartJob", "timeout": "1m"}
    job = volcano_job("train", {"worker": 1}, {"policies": [policy], "maxRetry": 10**6}, cpu=5)
    arguments = [node("a"), node("b")], at(0, submit=[job])

    cut, endless = play(*arguments, family=VOLCANO, until="10m"), play(*arguments, family=VOLCANO)

    assert (cut.history.ended, cut.history.seconds) == ("until", 600)
    assert endless.history.ended == "limit"
    assert [finding.severity for finding in endless.findings if finding.code == "not-settled"] == ["warning"]


def test_a_periodic_timer_sleeps_until_something_changes():
    clock, turns = Clock(), []
    clock.every(10, lambda: turns.append(clock.now))
    clock.at(1234, clock.changed)

    while clock.next < float("inf"):
        clock.run_next()

    assert turns == [0, 1240]


@pytest.mark.parametrize("family", SCHEDULERS)
def test_the_cluster_at_a_moment(family):
    objects = [node("a"), node("b"), *replicas("ReplicaSet", "web", "ab", cpu=3, family=family)]
    cluster, setup, scenario = inputs(objects, [at(10, fail="a"), at(1000, recover="a")], family)

    before, during, after = (
        scheduler.cluster_at(cluster, setup, seconds, scenario=scenario) for seconds in (5, 500, 1001)
    )

    assert before.pods == during.pods == {"a": ["lab/web-0"], "b": ["lab/web-1"]}
    assert (before.troubles, before.terminating, before.pending) == ([], [], {})
    assert ([trouble.node for trouble in during.troubles], during.terminating) == (["a"], ["lab/web-0"])
    assert after.pods["a"] == list(during.pending)


@pytest.mark.parametrize("family", SCHEDULERS)
def test_each_decision_on_a_pod_is_explained_as_things_stood(family):
    objects = [node("a"), node("b", 2)]
    db = workload("StatefulSet", "db", 1, cpu=2)
    events = [at(0, cordon="b"), at(0, submit=[db]), at(100, drain="a"), at(200, uncordon="b")]
    cluster, setup, scenario = inputs(objects, events, family)
    log = scheduler.simulate(cluster, setup, scenario=scenario).log

    first, stuck, last = (
        scheduler.explain(cluster, setup, log, "lab/db-0", scenario=scenario, at=seconds) for seconds in (50, 150, None)
    )

    assert (first.node, stuck.node, last.node) == ("a", None, "b")
    assert (list(first.nodes), list(stuck.nodes), list(last.nodes)) == (["a"], [], ["b"])
    assert (first.at, last.at, first.notes, last.notes) == (0, 200, [], [])


@pytest.mark.parametrize(("by", "expected"), [("node", {"a": 1, "b": 1, "c": 1}), ("zone", {"x": 2, "y": 1})])
def test_a_drills_targets(by, expected):
    cluster, setup, _ = inputs([node("a", zone="x"), node("b", zone="x"), node("c", zone="y")], [])

    targets = scheduler.drill_targets(cluster, setup, by)

    assert {name.rpartition("=")[2]: nodes for name, nodes in targets.items()} == expected


def test_a_drill_counts_only_what_its_failure_does():
    objects = [node("a"), node("b"), node("c"), *replicas("ReplicaSet", "web", "a"), pod("bare", "b")]
    cluster, setup, scenario = inputs(objects, [at(0, drain="b")], KUBE)

    failure = scheduler.rehearse_failure(cluster, setup, "a", scenario=scenario)

    assert [(recovery.job, recovery.outcome, recovery.seconds) for recovery in failure.recoveries] == [
        ("lab/web", "recovered", EXPELLED)
    ]


def random_events(chance):
    nodes, events = ["a", "b", "c"], []
    kinds = {"web": "Deployment", "db": "StatefulSet", "work": "Job"}
    for name, kind in kinds.items():
        made = workload(kind, name, 3, cpu=chance.randint(1, 2), priorityClassName=chance.choice(["low", "high"]))
        events.append(at(0, submit=[made]))
    policies = [{"event": "*", "action": chance.choice(["RestartJob", "RestartTask", "RestartPod"])}]
    events.append(at(0, submit=[volcano_job("train", {"ps": 1, "worker": 2}, {"policies": policies})]))
    choices = [
        *({action: name} for action in ("fail", "recover", "drain", "uncordon", "out_of_service") for name in nodes),
        *({action: f"lab/{name}"} for action in ("finish", "crash") for name in (*kinds, "train")),
        *({"scale": {f"lab/{name}": size}} for name in kinds for size in (0, 2, 5)),
        *({"delete": f"lab/{name}"} for name in ("db-0", "work-1", "train-worker-0")),
        {"restart": "scheduler"},
    ]
    return events + [at(chance.randint(5, 900), **chance.choice(choices)) for _ in range(14)]


@pytest.mark.parametrize("family", SCHEDULERS)
@pytest.mark.parametrize("seed", range(12))
def test_whatever_happens_no_node_is_overfull_and_the_totals_agree(family, seed):
    chance = random.Random(seed)
    objects = [
        node("a"),
        node("b", 6),
        node("c", 5),
        priority("low", 1),
        priority("high", 9),
        budget("web", minAvailable=2),
    ]
    events, startup = random_events(chance), f"{chance.choice([0, 7])}s"

    result = play(objects, *events, family=family, startup=startup, until="2h")

    assert result.events == play(objects, *events, family=family, startup=startup, until="2h").events
    assert [event.at for event in result.events] == sorted(event.at for event in result.events)
    assert result.history.ended == "settled"
    holding = [stay for stay in result.history.stays if stay.node and stay.gone is None]
    for name, report in result.nodes.items():
        assert report.requested.get("cpu", 0) <= report.allocatable["cpu"]
        assert report.requested.get("pods", 0) == sum(stay.node == name for stay in holding)
    assert sum(series.amounts["pods"][-1] for series in result.history.usage.values()) == len(holding)
    assert all(result.pending.values())
    assert not [
        recovery
        for recovery in result.history.recoveries
        if recovery.outcome == "underway" or "too few" in recovery.why
    ]


def test_a_nodes_own_name_is_never_read_as_labels():
    cluster, setup, _ = inputs([node("pool=a"), node("b")], [], KUBE)

    failure = scheduler.rehearse_failure(cluster, setup, "pool=a")

    assert (failure.target, failure.nodes) == ("pool=a", 1)
