import pytest

from tests.support import timelines
from tests.support.builders import (
    gang,
    kube,
    native_gang,
    node,
    owned_by,
    pod,
    queue,
    volcano,
    yunikorn,
    yunikorn_gang,
)
from tests.support.devices import claim_template, claiming, device_class, resource_slice
from tests.support.runs import run
from tests.support.timelines import at, play

FAMILIES = ("kube-scheduler", "volcano", "yunikorn")


def counts(result):
    return result.metrics["large_jobs_placed"], result.metrics["large_jobs_total"]


def gpu_nodes(*sizes):
    return [node(f"n{index}", 64, "256Gi", gpu=size) for index, size in enumerate(sizes)]


@pytest.mark.parametrize(
    ("nodes", "pods", "expected"),
    [
        pytest.param(gpu_nodes(8, 8), [pod("a", gpu=4), pod("b", gpu=5)], (1, 1), id="more-than-half-a-node"),
        pytest.param(gpu_nodes(8), [pod("a", gpu=8), pod("b", gpu=8)], (1, 2), id="one-waits"),
        pytest.param(gpu_nodes(8), [pod("a", gpu=8, on="n0")], (1, 1), id="one-ran-already"),
        pytest.param(gpu_nodes(8, 8, 2, 2, 2), [pod("a", gpu=2)], (0, 0), id="many-small-nodes-set-no-size"),
        pytest.param(gpu_nodes(16, 8, 8, 8), [pod("a", gpu=8)], (1, 1), id="nor-does-one-large-node"),
        pytest.param(gpu_nodes(8), [pod("a", 60, gpu=1)], (0, 0), id="a-gpu-pod-goes-by-its-gpus"),
        pytest.param([node("a"), node("b")], [pod("a", 3), pod("b", 2)], (1, 1), id="cores-where-no-gpus"),
        pytest.param([node("a")], [pod("a", memory="9Gi")], (1, 1), id="or-memory"),
        pytest.param([node("a")], [pod("a", 3, on="a", meta=owned_by("DaemonSet", "d"))], (0, 0), id="no-daemon"),
        pytest.param([node("a")], [pod("a", 3, on="a") | {"status": {"phase": "Succeeded"}}], (0, 0), id="long-over"),
        pytest.param([], [pod("a", 3)], (0, 0), id="no-nodes"),
    ],
)
def test_which_pods_are_large(nodes, pods, expected):
    assert counts(run(kube(), nodes, pods)) == expected


@pytest.mark.parametrize(
    ("kind", "replicas", "expected"),
    [("ReplicaSet", 4, (0, 0)), ("Job", 2, (0, 0)), ("Job", 4, (1, 1)), ("Job", 5, (0, 1))],
)
def test_a_job_adds_up_its_pods_and_needs_them_all_but_a_service_does_not(kind, replicas, expected):
    pods = [pod(f"p{index}", meta=owned_by(kind, "app")) for index in range(replicas)]

    assert counts(run(kube(), node("a"), pods)) == expected


@pytest.mark.parametrize(
    ("setup", "objects", "expected"),
    [
        pytest.param(volcano(), gang("g", 3), (1, 1), id="volcano"),
        pytest.param(volcano(), gang("g", 5), (0, 1), id="too-large"),
        pytest.param(volcano(), gang("g", 9, min_member=2), (1, 1), id="its-minimum-is-enough"),
        pytest.param(volcano(), gang("g", 3, min_member=1), (0, 0), id="a-group-that-is-no-gang"),
        pytest.param(kube(), gang("g", 5, schedulerName="default-scheduler"), (0, 1), id="placed-in-part"),
        pytest.param(kube("1.37.3"), native_gang("g", 3), (1, 1), id="kubernetes"),
        pytest.param(yunikorn(), yunikorn_gang("g", 3), (1, 1), id="yunikorn"),
        pytest.param(yunikorn(), yunikorn_gang("g", 2), (0, 0), id="placeholders-add-nothing"),
    ],
)
def test_a_gang_is_one_job(setup, objects, expected):
    assert counts(run(setup, node("a"), queue("default"), objects)) == expected


def test_gpus_that_dra_hands_out_count():
    objects = [node("a"), resource_slice("a", 1), device_class(), claim_template("t")]

    assert counts(run(kube(), objects, claiming("t", 2))) == (1, 2)


@pytest.mark.parametrize(("nodes", "placed"), [(1, 0), (2, 1)])
def test_evicting_a_large_job_gains_nothing(nodes, placed):
    others = [node(f"other-{index}") for index in range(nodes - 1)]
    large = pod("large", 3, on="a", meta=owned_by("ReplicaSet", "large"))
    urgent = pod("urgent", 2, priority=10, nodeSelector={"kubernetes.io/hostname": "a"})

    result = run(kube(), node("a"), others, large, urgent)

    assert (len(result.evictions), counts(result)) == (1, (placed, 1))


@pytest.mark.parametrize("family", FAMILIES)
def test_every_scheduler_counts_a_trace_alike_and_a_finished_job_stays_placed(family):
    trace = "name,arrival,duration,pods,cpu\nfirst,0,60,4,1\nsmall,100,60,2,1\nnever,200,60,2,9"

    assert counts(play([timelines.node("a")], family=family, trace=trace, until="1h")) == (1, 2)


def test_a_job_that_finishes_and_deletes_its_workers_stays_placed():
    policy = [{"event": "TaskCompleted", "action": "CompleteJob"}]
    job = timelines.volcano_job("train", {"lead": {"replicas": 1, "policies": policy}, "worker": 3})
    events = at(0, submit=[job]), at(60, finish="lab/train-lead-0")

    result = play([timelines.node("a")], *events, family="volcano")

    assert (len(timelines.times(result, "gone")), counts(result)) == (3, (1, 1))


@pytest.mark.parametrize(("spare_cpu", "placed"), [(1, 0), (4, 1)])
def test_a_job_that_lost_its_node_counts_once_if_it_is_back(spare_cpu, placed):
    objects = [timelines.node("a"), timelines.node("b", spare_cpu), *timelines.replicas("Job", "train", ["a"] * 3)]

    assert counts(play(objects, at(10, fail="a"))) == (placed, 1)
