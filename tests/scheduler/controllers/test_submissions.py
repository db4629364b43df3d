"""What is submitted during a run applies to pods that the scheduler has already judged without it."""

import pytest

import scheduler
from tests.support import storage
from tests.support.builders import volcano
from tests.support.timelines import KUBE, NAMES, VOLCANO, at, inputs, node, placed, play, pod, replicas, workload


@pytest.mark.parametrize("family", [KUBE, VOLCANO])
def test_a_pod_gets_the_claim_that_a_later_stateful_set_makes(family):
    reader = pod("reader", family=family, volumes=storage.mounts("data-db-0"))
    objects = [node("a"), storage.csi_node("a"), storage.storage_class("fast"), *storage.bound_claim("other"), reader]
    database = workload("StatefulSet", "db", 1, storage.claim_templates(5, "fast"), schedulerName=NAMES[family])

    result = play(objects, at(30, submit=[database]), family=family, until="10m")

    assert result.placements["lab/reader"] == "a"
    assert min(time for time, _, _ in placed(result)) == 30


@pytest.mark.parametrize("family", [KUBE, VOLCANO])
def test_pods_are_spread_once_the_selector_of_their_owner_is_submitted(family):
    objects = [node("a", 64), node("b", 8, "b"), *replicas("ReplicaSet", "web", "aaa", family=family)]
    owner = workload("ReplicaSet", "web", 0, schedulerName=NAMES[family])
    events = at(10, scale={"lab/web": 4}), at(20, submit=[owner]), at(30, scale={"lab/web": 5})
    cluster, setup, scenario = inputs([*objects, pod("other", "b", family=family, cpu=2)], events, family)

    # The stock config of Volcano also packs.
    result = scheduler.simulate(cluster, volcano() if family == VOLCANO else setup, scenario=scenario).result

    # `a` is the emptier node throughout, and has all the other replicas.
    assert [(time, on) for time, _, on in placed(result)] == [(10, "a"), (30, "b")]
