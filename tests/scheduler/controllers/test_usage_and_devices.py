import pytest

from scheduler import InputError
from tests.support.timelines import GPU, at, node, outcomes, placed, play, pod, replicas, thing, times, workload

PAIR = [node("a"), node("b")]
GPUS = [node("a", extra={GPU: "4"}), node("b", extra={GPU: "2"})]


def measured(name, cpu):
    return thing("metrics.k8s.io/v1beta1", "PodMetrics", name, containers=[{"name": "main", "usage": {"cpu": cpu}}])


def loads(**cpu):
    return {name: {"cpu": share, "memory": 0} for name, share in cpu.items()}


def cpu(result):
    return {name: report.usage["cpu"] for name, report in result.nodes.items()}


def test_a_measured_pods_load_moves_with_it():
    objects = [*PAIR, *replicas("ReplicaSet", "web", "a"), measured("web-0", "2")]

    result = play(objects, at(10, drain="a"), usage=loads(a=0.6, b=0.1))

    assert cpu(result) == pytest.approx({"a": 0.6 - 2 / 4, "b": 0.1 + 2 / 4})
    assert not any("PodMetrics" in entry.feature for entry in result.unmodelled)


def test_a_change_of_load_is_put_down_to_the_pods_by_their_requests():
    objects = [*PAIR, *replicas("ReplicaSet", "web", "a", cpu=1), pod("big", "a", cpu=3)]
    events = at(5, usage=loads(a=0.8, b=0)), at(10, cordon="a"), at(10, delete="lab/web-0")

    result = play(objects, *events)

    assert cpu(result) == pytest.approx({"a": 0.8 * 3 / 4, "b": 0.8 / 4})
    assert any(entry.pods == ("lab/web-0",) and "PodMetrics" in entry.feature for entry in result.unmodelled)


def test_a_node_without_metrics_gets_none():
    result = play([*PAIR, *replicas("ReplicaSet", "web", "a")], at(1, drain="a"), usage=loads(a=0.5))

    assert result.nodes["b"].usage is None


def test_a_faulty_device_fails_the_pod_that_holds_it_and_is_not_given_out_again():
    job = workload("Job", "work", 2, extra={GPU: "2"})
    events = at(0, cordon="b"), at(0, submit=[job]), at(60, uncordon="b"), at(100, fault={"node": "a", "devices": 3})

    result = play(GPUS, *events)

    assert [(event.at, event.pod) for event in result.events if event.kind == "failed"] == [(100, "lab/work-1")]
    assert placed(result)[-1][::2] == (110, "b")
    assert result.nodes["a"].allocatable[GPU] == 3
    assert outcomes(result) == [("work", "recovered", 10)]


def test_a_pod_that_always_restarts_is_stuck_on_its_device_until_that_recovers():
    objects = [*GPUS, *replicas("ReplicaSet", "serve", "a", extra={GPU: "4"})]

    stuck = play(objects, at(10, fault="a"))
    mended = play(objects, at(10, fault="a"), at(70, recover="a"))

    assert "failed device" in stuck.history.recoveries[0].why
    assert outcomes(mended) == [("serve", "recovered", 60)]
    assert mended.nodes["a"].allocatable[GPU] == 4


def test_a_fault_in_an_idle_device_harms_nothing():
    result = play([*GPUS, pod("one", "a", extra={GPU: "1"})], at(10, fault={"node": "a", "devices": [2, 3]}))

    assert (outcomes(result), times(result, "failed")) == ([], [])
    assert result.nodes["a"].allocatable[GPU] == 2


@pytest.mark.parametrize(
    ("fault", "message"),
    [({"node": "a", "devices": [4]}, "has 4 of nvidia.com/gpu"), ("c", "no whole GPUs"), ("z", "no node z")],
)
def test_a_device_that_is_not_there_is_refused(fault, message):
    with pytest.raises(InputError, match=message):
        play([*GPUS, node("c")], at(1, fault=fault))
