"""What is not modelled withholds only the answers that it could change."""

import pytest

from scheduler import capacity, compare, spare_nodes
from tests.scheduler.analysis.cases import workload
from tests.support.builders import apart, cluster, config_setup, kube, kube_object, live, node, pod, volcano

CLAIM = {"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]}
TOLERANT = {"tolerations": [{"key": "gpu", "operator": "Exists"}]}
IN_POOL = {"nodeSelector": {"pool": "gpu"}, **TOLERANT}
OWNED = {"ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "db", "controller": True}]}
POOL = node("gpu", labels={"pool": "gpu"}, spec={"taints": [{"key": "gpu", "effect": "NoSchedule"}]})


def copies(*objects, setup=None):
    return capacity(cluster(node("a"), POOL, *objects), setup or kube(), [workload(cpu="1")])


def test_a_claim_in_another_pool_withholds_no_count():
    assert copies(pod("train", **CLAIM, **IN_POOL)).fits == 4


@pytest.mark.parametrize(
    "others",
    [
        [pod("train", **CLAIM, **TOLERANT)],
        [pod("train", **CLAIM, **IN_POOL), pod("either", **TOLERANT)],
        [pod("train", **CLAIM, **IN_POOL, priority=9), pod("victim", on="gpu", meta=OWNED, **TOLERANT)],
        [pod("train", **CLAIM, **IN_POOL, labels={"app": "train"}), pod("shy", affinity=apart({"app": "train"}))],
    ],
    ids=["open to both", "a rival", "a victim", "anti-affinity"],
)
def test_whatever_joins_the_pools_withholds_it(others):
    assert "DRA" in copies(*others).withheld[0]


def test_queues_join_the_pools():
    train = pod("train", **CLAIM, **IN_POOL, schedulerName="volcano")

    assert copies(train, setup=volcano(["predicates", "proportion"])).fits is None


def test_only_the_pool_in_doubt_is_kept():
    answer = spare_nodes(cluster(node("a"), POOL, pod("train", **CLAIM, **IN_POOL)), kube())

    assert (answer.nodes, answer.withheld) == (["a"], [])
    assert "DRA" in answer.kept["gpu"]


def test_an_ephemeral_volume_keeps_only_its_own_node():
    scratch = [{"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": {}}}}]
    held = [pod("db", on="a", meta=OWNED, volumes=scratch), pod("bare", on="b")]
    answer = spare_nodes(cluster(node("a"), node("b"), node("c"), *held), kube())

    assert answer.nodes == ["c"]
    assert "not modelled" in answer.kept["a"]
    assert spare_nodes(cluster(node("a"), node("b"), *held), kube()).withheld


def test_a_host_path_persistent_volume_is_local_data():
    volume = live(kube_object("v1", "PersistentVolume", "disk", spec={"hostPath": {"path": "/data"}}))
    claim = live(kube_object("v1", "PersistentVolumeClaim", "data", namespace="lab", spec={"volumeName": "disk"}))
    db = pod("db", on="a", meta=OWNED, volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}])
    answer = spare_nodes(cluster(node("a"), node("b"), pod("bare", on="b"), volume, claim, db), kube())

    assert answer.nodes == []
    assert "PersistentVolume disk" in answer.kept["a"]


def with_second_profile(plugin, point="score"):
    second = {"schedulerName": "second", "plugins": {point: {"enabled": [{"name": plugin}]}}}
    config = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    return config_setup(config | {"profiles": [{"schedulerName": "default-scheduler"}, second]}, "1.34.3")


def test_an_out_of_tree_plugin_touches_only_its_profiles_pods():
    setup = with_second_profile("TargetLoadPacking")

    assert copies(setup=setup).fits == 4
    assert copies(pod("p", schedulerName="second"), setup=setup).withheld == [
        "the out-of-tree plugin TargetLoadPacking"
    ]


@pytest.mark.parametrize(("plugin", "point"), [("Coscheduling", "multiPoint"), ("NobodyHasThis", "score")])
def test_one_that_sorts_the_queue_or_may_not_exist_touches_all(plugin, point):
    assert copies(setup=with_second_profile(plugin, point)).fits is None


def test_a_change_that_needs_another_build_does_not_pass_the_gate():
    snapshot, other = cluster(node("a"), pod("p")), with_second_profile("TargetLoadPacking")

    assert compare(snapshot, kube(), other, seeds=2).may_hide_a_regression
    assert not compare(snapshot, other, kube(), seeds=2).withheld
