from pathlib import Path

import pytest

from scheduler import METRICS
from tests.scheduler.analysis.cases import gpu_nodes
from tests.support.builders import ZONE, gang, kube, node, pod, queue, volcano
from tests.support.runs import run

DAEMON = {"ownerReferences": [{"kind": "DaemonSet", "name": "agent", "uid": "agent", "controller": True}]}


def test_every_metric_of_a_run_is_declared():
    assert run(kube(), node("a"), pod("p")).metrics.keys() - METRICS.keys() == {"pods_placed", "large_jobs_total"}


def test_a_cluster_of_nothing_has_metrics():
    assert run(kube(), pod("p")).metrics["load_imbalance"] == 0


def test_daemons_leave_a_node_empty_and_a_cordoned_one_is_not_offered():
    nodes = [node("a"), node("b"), node("c", cpu=9, spec={"unschedulable": True})]

    metrics = run(kube(), nodes, pod("work", 3, on="a"), pod("agent", 1, on="b", meta=DAEMON)).metrics

    assert (metrics["nodes_used"], metrics["nodes_empty"], metrics["largest_pod_cpu"]) == (1, 1, 4 - 1)
    assert metrics["load_imbalance"] == pytest.approx((3 / 4 - 1 / 4) / 2)


@pytest.mark.parametrize(
    ("pods", "stranded", "largest"),
    [
        pytest.param([pod("a", gpu=1, on="gpu-0")], 0, 16, id="small-pods-can-use-every-gpu"),
        pytest.param([pod("a", gpu=1, on="gpu-0"), pod("b", gpu=8, on="gpu-1")], 7, 8, id="too-few-for-the-largest"),
        pytest.param([pod("a", 64, on="gpu-0"), pod("b", gpu=1, on="gpu-1")], 8, 8, id="no-cpu-beside-them"),
        pytest.param([pod(f"p{n}", gpu=n + 1, on=f"gpu-{n}") for n in range(3)], 0, 7, id="no-whole-node-is-free"),
        pytest.param([pod("a", gpu=1, on="gpu-0"), pod("b", gpu=9)], 0, 16, id="a-pod-that-no-node-could-hold"),
    ],
)
def test_free_gpus(pods, stranded, largest):
    metrics = run(kube(), gpu_nodes(3), pods).metrics

    assert (metrics["gpus_stranded"], metrics["largest_job_gpus"]) == (stranded, largest)


def test_spread_counts_the_workloads_that_the_run_placed():
    nodes = [node(name, cpu, labels={ZONE: zone}) for name, cpu, zone in (("a", 3, "x"), ("b", 1, "x"), ("c", 4, "y"))]
    old = [pod(f"old-{n}", 1, on="c", labels={"app": "old"}) for n in range(3)]
    new = [pod(f"new-{n}", 1, labels={"app": "new"}) for n in range(5)]

    metrics = run(kube(), nodes, old, new).metrics

    assert (metrics["busiest_node_share"], metrics["busiest_zone_share"]) == (3 / 5, 4 / 5)


def test_a_gang_is_pending_until_it_has_its_minimum():
    gangs = [gang("fits", 2), gang("large", 3, cpu=4, at=1), gang("lone", 1, cpu=9, at=2)]

    assert run(volcano(), node("a"), queue("default"), *gangs).metrics["gangs_pending"] == 1


def test_fairness_is_jains_index_of_how_far_queues_got():
    hog = gang("hog", 3, queue="one", min_member=1, on=["a"] * 3)
    late = gang("late", 4, queue="two", min_member=1)

    metrics = run(volcano(), node("a"), queue("one"), queue("two"), hog, late).metrics

    # The first wants no more. The second has 1 of the 2 cores that it deserves.
    assert metrics["queue_fairness"] == pytest.approx((1 + 0.5) ** 2 / (2 * (1 + 0.5**2)))


def test_the_manual_names_every_metric():
    manual = (Path(__file__).parents[3] / "docs" / "metrics.md").read_text()

    assert [name for name in METRICS if f"`{name}`" not in manual] == []
