import random

import pytest

import scheduler
from scheduler.model.result import Recovery, outcome_by_job
from scheduler.simulation.metrics import over_same_time
from tests.support.timelines import (
    GPU,
    KUBE,
    SCHEDULERS,
    VOLCANO,
    at,
    inputs,
    node,
    play,
    pod,
    priority,
    replicas,
    workload,
)

HOUR = 3600


def test_a_preempted_job_loses_its_work_and_waits_again():
    """`long` waits out `short`'s 30 s of grace. `short` is made again after 10 s, and waits until `long` is done."""
    trace = "name,arrival,duration,cpu,priority_class\nshort,0,1h,4,\nlong,50m,2h,4,high\n"

    metrics = play([node("a"), priority("high", 100)], trace=trace).metrics

    assert metrics["work_lost"] == 50 * 60
    assert metrics["time_pending"] == 30 + (20 + 2 * HOUR)


def test_a_job_that_is_not_admitted_is_pending_too():
    """Volcano makes a job's pods one cycle after it admits it. `second` is not admitted while `first` runs."""
    metrics = play(
        [node("a")], family=VOLCANO, trace="name,arrival,duration,cpu\nfirst,0,100,4\nsecond,0,9,4\n"
    ).metrics

    assert metrics["time_pending"] == pytest.approx(1 + 101, abs=1)


@pytest.mark.parametrize(
    ("kind", "events", "lost"),
    [
        pytest.param("Job", [at(100, fail="a")], 100, id="until-the-node-fails-not-until-that-is-noticed"),
        pytest.param("Job", [at(100, fail="a"), at(200, recover="a")], 0, id="a-pod-that-goes-on-loses-nothing"),
        pytest.param("Job", [at(100, finish="lab/work")], 0, id="finished"),
        pytest.param("Job", [at(100, delete="lab/work")], 0, id="no-longer-wanted"),
        pytest.param("ReplicaSet", [at(100, drain="a")], 0, id="a-service-has-no-work-to-lose"),
    ],
)
def test_work_lost(kind, events, lost):
    assert play([node("a"), node("b"), *replicas(kind, "work", "a")], *events).metrics["work_lost"] == lost


@pytest.mark.parametrize("family", SCHEDULERS)
def test_a_trace_is_measured_by_means_over_time(family):
    """The node is full for 100 s, idle for 200 s and half full for 100 s. Volcano takes 1 s to make each pod."""
    trace = "arrival,duration,cpu,memory,gpu\n0,100,4,16Gi,2\n300,100,2,8Gi,1\n"
    seconds = 400 + (family == VOLCANO)

    metrics = play([node("a", extra={GPU: "2"})], family=family, trace=trace).metrics

    for name in ("cpu_allocated", "memory_allocated", "gpu_allocated"):
        assert (metrics[name], metrics[f"{name}_at_end"]) == (pytest.approx(150 / seconds), 0)
    assert metrics["nodes_used"] == pytest.approx(200 / seconds)
    assert metrics["nodes_empty"] == pytest.approx(1 - 200 / seconds)
    assert metrics["largest_pod_cpu"] == pytest.approx(4 - 600 / seconds)


def test_fairness_covers_the_time_for_which_queues_compete():
    """`blue` has nothing for as long as `red` has work: Jain's index of (1, 0) is a half."""
    trace = "arrival,duration,queue,cpu\n0,60,red,4\n0,600,blue,4\n"

    assert play([node("a")], family=KUBE, trace=trace).metrics["queue_fairness"] == 0.5


def test_fairness_between_volcano_queues():
    queues = [
        {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "Queue", "metadata": {"name": name}, "spec": {}}
        for name in ("red", "blue")
    ]
    trace = "arrival,duration,queue,cpu\n0,600,red,4\n10,60,blue,4\n"

    metrics = play([node("a"), *queues], family=VOLCANO, trace=trace).metrics

    assert metrics["queue_fairness"] == pytest.approx(0.5, abs=0.01)


def test_after_a_fault_the_end_is_what_counts():
    metrics = play([node("a"), node("b"), pod("bare", "a", cpu=4)], at(100, drain="a")).metrics

    assert (metrics["cpu_allocated"], metrics["nodes_used"]) == (0, 0)


@pytest.mark.parametrize("family", SCHEDULERS)
@pytest.mark.parametrize("seed", range(3))
def test_the_mean_of_a_cluster_that_stands_still_is_its_value_at_the_end(family, seed):
    draw = random.Random(seed)
    nodes = [node(f"n{index}", 8, draw.choice("xy"), {GPU: "4"}) for index in range(5)]
    jobs = [
        workload("Job", f"j{index}", draw.randint(1, 4), cpu=draw.randint(1, 3), extra={GPU: str(draw.randint(0, 2))})
        for index in range(6)
    ]
    lasting = play(nodes, at(0, submit=jobs), family=family, seed=seed, until="1000h").metrics

    means = play(nodes, at(0, submit=jobs, duration="2000h"), family=family, seed=seed, until="1000h").metrics

    assert {name: means[name] for name in lasting} == pytest.approx(lasting, rel=1e-4, abs=1e-4)


def test_runs_of_different_lengths_are_compared_over_the_same_time():
    """Two jobs take the same node-seconds side by side as in turn. One that is never placed waits all the while."""
    trace = "arrival,duration,cpu\n0,100,4\n0,100,4\n"
    clusters = [node("a"), node("b")], [node("a"), node("b", cpu=1)], [node("a", cpu=1)]

    at_once, in_turn, never = over_same_time([play(nodes, trace=trace).metrics for nodes in clusters])

    assert [run["nodes_used"] for run in (at_once, in_turn, never)] == [1, 1, 0]
    assert [run["time_pending"] for run in (at_once, in_turn, never)] == [0, 100, 400]


def test_a_job_counts_once_by_its_worst_outcome():
    spells = [("twice", "recovered"), ("twice", "recovered"), ("down", "stuck"), ("down", "recovered")]
    recoveries = [
        Recovery(job=job, kind="Job", outcome=outcome, since=0, seconds=1, pods=1, cause="") for job, outcome in spells
    ]

    assert outcome_by_job(recoveries) == {"twice": "recovered", "down": "stuck"}


def test_a_drill_lists_what_the_scenario_had_lost_and_sets_it_apart():
    objects = [node("a"), node("b"), node("c"), pod("early", "a"), pod("one", "b"), pod("two", "b")]
    cluster, setup, scenario = inputs(objects, [at(0, drain="a")])

    failure = scheduler.rehearse_failure(cluster, setup, "b", scenario=scenario)

    assert sorted(recovery.job for recovery in failure.recoveries) == ["lab/one", "lab/two"]
    assert failure.down_anyway == ["lab/early"]


def test_a_failure_that_takes_the_only_refuge_is_to_blame():
    objects = [node("a"), node("b"), node("c", cpu=1), *replicas("ReplicaSet", "web", "a", cpu=4)]
    cluster, setup, scenario = inputs(objects, [at(0, fail="a")])

    failure = scheduler.rehearse_failure(cluster, setup, "b", scenario=scenario)

    assert ([(recovery.job, recovery.outcome) for recovery in failure.recoveries], failure.down_anyway) == (
        [("lab/web", "stuck")],
        [],
    )


def test_a_job_that_never_starts_improves_no_wait():
    trace = "arrival,duration,cpu\n0,60,1\n0,60,1\n10,60,5\n"

    endless, timed = (play([node("a")], trace=trace, **until).metrics for until in ({}, {"until": "100s"}))

    assert (endless["wait_median"], "wait_p95" in endless, timed["wait_p95"]) == (0, False, 90)
