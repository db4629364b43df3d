"""A drill's failures start from one shared state. The oracle is a whole run of each failure."""

import random
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from msgspec import structs

import scheduler
from scheduler.simulation import shared_start
from scheduler.simulation.drills import with_failure
from scheduler.simulation.savepoint import Savepoint
from scheduler.simulation.shared_start import Outcome
from tests.support import contended_clusters, crowded_clusters, storage
from tests.support.builders import queue, volcano, yunikorn, yunikorn_queue
from tests.support.mixed_clusters import gang, mixed_cluster
from tests.support.timelines import (
    NAMES,
    SCHEDULERS,
    VOLCANO,
    YUNIKORN,
    at,
    budget,
    inputs,
    node,
    pod,
    priority,
    replicas,
    workload,
)


def crowded_cluster(seed, family):
    """Workloads of several kinds, priorities and budgets, on nodes too full for all of them to recover."""
    draw = random.Random(seed)
    names = [f"n{index}" for index in range(5)]
    objects = [node(name, draw.randint(4, 8), draw.choice("ab")) for name in names]
    objects += [priority("high", 10), pod("bare", "n0", family=family)]
    for index in range(6):
        app, kind = f"w{index}", draw.choice(["ReplicaSet", "ReplicaSet", "StatefulSet", "Job"])
        fields = {"priorityClassName": draw.choice(["", "high"])}
        if draw.random() < 0.3:
            apart = {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": "kubernetes.io/hostname"}
            fields["affinity"] = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}
        objects += replicas(kind, app, draw.sample(names, draw.randint(1, 3)), family=family, **fields)
        objects += [budget(app, maxUnavailable=draw.randint(0, 1))] * draw.randint(0, 1)
    objects += gang("train", draw.randint(2, 3), family, cpu=draw.randint(1, 3))
    late = workload("Deployment", "late", 2, cpu=draw.randint(1, 4), schedulerName=NAMES[family])
    events = [at(5, submit=[late], duration="5m"), at(10, **draw.choice([{"drain": "n1"}, {"fail": "n2"}]))]
    return objects, {"events": draw.sample(events, draw.randint(0, 2))}


def stock_run(make, seed, family):
    objects, fields = make(seed, family)
    return inputs(objects, family=family, **fields)


def contended_run(seed, family):
    """A crowded cluster with volumes and two queues, in which a failure leads to preemption."""
    draw, (objects, fields) = random.Random(seed), crowded_cluster(seed, family)
    for number, member in enumerate(own for own in objects if own["kind"] == "Pod"):
        meta, team = member["metadata"], "ab"[member["metadata"]["name"][1] in "05"]
        meta["annotations"] = {"scheduling.volcano.sh/queue-name": team, "yunikorn.apache.org/queue": f"root.{team}"}
        meta["labels"] = meta.get("labels", {}) | {"applicationId": meta["name"].partition("-")[0]}
        member["spec"]["containers"][0]["resources"]["requests"]["cpu"] = str(1 + number % 2)
    named = {"schedulerName": NAMES[family], "priorityClassName": "high"}
    objects += [queue("default"), queue("a"), queue("b", 3), storage.storage_class("fast")]
    objects += [storage.csi_node(f"n{index}", 1) for index in range(5)]
    objects += [workload("StatefulSet", "db", 2, storage.claim_templates(5, "fast"), **named)]
    objects += [workload("Deployment", "urgent", 3, cpu=draw.randint(2, 4), **named)]
    cluster, setup, scenario = inputs(objects, family=family, **fields)
    if family == VOLCANO:
        tiers = [("priority", "gang", "pdb"), ("drf", "predicates", "proportion", "nodeorder")]
        setup = volcano(*tiers, actions="enqueue, allocate, preempt, reclaim, backfill")
    elif family == YUNIKORN:
        setup = yunikorn(yunikorn_queue("a"), *(yunikorn_queue(name, guaranteed=12) for name in ("b", "default")))
    return cluster, setup, scenario


def whole_run(cluster, setup, scenario, seed):
    result = scheduler.simulate(cluster, setup, scenario=scenario, seed=seed, diagnosed=False).result
    stops = [(stay.job, stay.stopped) for stay in result.history.stays if stay.stopped is not None]
    return Outcome(result.history.recoveries, stops, [entry.feature for entry in result.unmodelled])


@pytest.fixture
def runs_started(monkeypatch):
    started, simulation = [], shared_start.Simulation
    monkeypatch.setattr(shared_start, "Simulation", lambda *inputs: started.append(1) or simulation(*inputs))
    return started


@pytest.mark.parametrize("family", SCHEDULERS)
@pytest.mark.parametrize(
    ("make", "seed"),
    [
        *(pytest.param(partial(stock_run, crowded_cluster), seed, id=f"crowded-{seed}") for seed in range(2)),
        *(pytest.param(partial(stock_run, mixed_cluster), seed, id=f"mixed-{seed}") for seed in range(2)),
        *(pytest.param(contended_run, seed, id=f"contended-{seed}") for seed in range(2)),
    ],
)
def test_each_failure_ends_as_its_own_run_does(make, seed, family, runs_started, monkeypatch):
    monkeypatch.setattr(shared_start, "_RUNS_BEFORE_SAVING", 1)

    check_each_failure(*make(seed, family), seed)

    assert len(runs_started) == 1


@pytest.mark.parametrize("make", [crowded_clusters.crowded_cluster, contended_clusters.contended_run])
@pytest.mark.parametrize("seed", [2, 4])
def test_a_run_that_has_tried_preemption_is_saved_too(make, seed, runs_started, monkeypatch):
    monkeypatch.setattr(shared_start, "_RUNS_BEFORE_SAVING", 1)

    check_each_failure(*make(seed), seed)

    assert len(runs_started) == 1


def check_each_failure(cluster, setup, scenario, seed):
    # The cluster caches these, and nothing else in it may change.
    _ = cluster.scheduler_names, cluster.resource_names
    snapshot = Savepoint(cluster, constants=shared_start._CONSTANTS)

    for target in scheduler.drill_targets(cluster, setup, scenario=scenario):
        failing = with_failure(scenario, target)
        with shared_start.shared_start(cluster, setup, failing, seed) as start:
            assert start.play(failing.events[-1]) == whole_run(cluster, setup, failing, seed)

    assert snapshot.roll_back() == 0


def small_drill():
    names = [f"n{index}" for index in range(12)]
    return inputs([*map(node, names), *replicas("ReplicaSet", "web", names)], [])[:2], names


def test_a_drill_starts_a_few_runs_however_many_nodes_it_fails(runs_started):
    (cluster, setup), names = small_drill()

    failures = [scheduler.rehearse_failure(cluster, setup, name) for name in names]

    assert [failure.recoveries[0].cause for failure in failures] == [f"{name} failed" for name in names]
    assert len(runs_started) == 3


def test_other_inputs_share_nothing(runs_started, monkeypatch):
    monkeypatch.setattr(shared_start, "_RUNS_BEFORE_SAVING", 1)
    (cluster, setup), _ = small_drill()
    slow = scheduler.Scenario(startup=7.0)

    found = [
        scheduler.rehearse_failure(cluster, setup, "n0"),
        scheduler.rehearse_failure(cluster, setup, "n0", scenario=slow),
        scheduler.rehearse_failure(cluster, setup, "n0", seed=1),
        scheduler.rehearse_failure(structs.replace(cluster, nodes=cluster.nodes[:1]), setup, "n0"),
    ]

    assert [failure.recoveries[0].seconds for failure in found] == [350, 357, 350, 3600]
    assert len(runs_started) == 4


def test_threads_do_not_disturb_one_another():
    (cluster, setup), names = small_drill()
    expected = [scheduler.rehearse_failure(cluster, setup, name) for name in names]

    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda name: scheduler.rehearse_failure(cluster, setup, name), names * 3))

    assert found == expected * 3


def test_an_unknown_target_is_refused_and_the_drill_goes_on():
    (cluster, setup), names = small_drill()
    expected = [scheduler.rehearse_failure(cluster, setup, name) for name in names[:4]]

    with pytest.raises(scheduler.InputError, match=r"scenario.*events\[0\].*no node nowhere"):
        scheduler.rehearse_failure(cluster, setup, "nowhere")

    assert scheduler.rehearse_failure(cluster, setup, "n0") == expected[0]


def test_a_saved_run_is_freed_once_no_failure_has_asked_for_it_for_a_while(monkeypatch):
    monkeypatch.setattr(shared_start, "_RUNS_BEFORE_SAVING", 1)
    monkeypatch.setattr(shared_start, "_IDLE_SECONDS", 0.05)
    (cluster, setup), _ = small_drill()
    with shared_start.shared_start(cluster, setup, with_failure(None, "n0"), 0) as start:
        state = weakref.ref(start._before_last_event().state)
        del start

    shared_start._idle.expiry.join()

    assert state() is None
