"""Neither "nodes that could go" nor "make room" moves a pod that a drain would refuse, or that would lose data."""

import pytest

from scheduler import make_room, spare_nodes
from tests.scheduler.analysis.capacity.test_cited_runs import replica
from tests.scheduler.analysis.cases import workload
from tests.support.builders import HOST, ZONE, cluster, kube, kube_object, live, node

SAFE = "cluster-autoscaler.kubernetes.io/safe-to-evict"
SCRATCH, HOST_PATH = {"name": "data", "emptyDir": {}}, {"name": "data", "hostPath": {"path": "/var/lib/db"}}
CLAIMED = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}


def budget(name, allowed, *apps):
    selector = {"matchExpressions": [{"key": "app", "operator": "In", "values": list(apps)}]}
    spec, status = {"selector": selector, "maxUnavailable": allowed}, {"disruptionsAllowed": allowed}
    return live(kube_object("policy/v1", "PodDisruptionBudget", name, namespace="lab", spec=spec, status=status))


def volume(key, value):
    terms = [{"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}]
    return [
        live(
            kube_object(
                "v1", "PersistentVolume", "disk", spec={"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}}
            )
        ),
        live(kube_object("v1", "PersistentVolumeClaim", "data", namespace="lab", spec={"volumeName": "disk"})),
    ]


def database(marks=None, **spec):
    manifest = replica("db", 1, "a", **spec)
    manifest["metadata"]["annotations"] = marks or {}
    return manifest


CASES = {
    "host-path": ([database(volumes=[HOST_PATH])], "volume data"),
    "empty-dir": ([database(volumes=[SCRATCH])], "volume data"),
    "memory-is-not-the-nodes": ([database(volumes=[{"name": "shm", "emptyDir": {"medium": "Memory"}}])], ""),
    "marked-safe": ([database({SAFE: "true"}, volumes=[SCRATCH])], ""),
    "volume-marked-safe": ([database({f"{SAFE}-local-volumes": "tmp,data"}, volumes=[SCRATCH])], ""),
    "other-volume-marked-safe": ([database({f"{SAFE}-local-volumes": "tmp"}, volumes=[SCRATCH])], "volume data"),
    "marked-unsafe": ([database({SAFE: "false"})], "not to be evicted"),
    "local-volume": ([database(volumes=[CLAIMED]), volume(HOST, "a")], "PersistentVolume disk"),
    "zonal-volume": ([database(volumes=[CLAIMED]), volume(ZONE, "west")], ""),
    "device-claim": ([database(resourceClaims=[{"name": "gpu", "resourceClaimName": "gpu"}])], "DRA claim"),
    "budget-allows-none": ([database(), budget("db", 0, "db")], "lab/db allows no eviction"),
    "no-mark-lifts-a-budget": ([database({SAFE: "true"}), budget("db", 0, "db")], "lab/db allows no eviction"),
    "budget-allows-one": ([database(), budget("db", 1, "db")], ""),
    "budget-of-others": ([database(), budget("other", 0, "other")], ""),
    "two-budgets": ([database(), budget("db", 1, "db"), budget("all", 1, "db")], "more than one"),
}


@pytest.mark.parametrize(("objects", "refusal"), CASES.values(), ids=CASES)
def test_what_keeps_a_pod_where_it_is(objects, refusal):
    nodes = [node(name, labels={ZONE: "west"}) for name in "ab"]
    snapshot = cluster(nodes, replica("web", 3, "b", nodeSelector={HOST: "b"}), *objects)

    spare, room = spare_nodes(snapshot, kube()), make_room(snapshot, kube(), [workload(name="train", cpu="4")])

    assert spare.nodes == ([] if refusal else ["a"])
    assert [move.job for move in room.moves] == ([] if refusal else ["lab/db"])
    assert refusal in spare.kept.get("a", "")
    assert refusal in room.message


@pytest.mark.parametrize("allowed", [1, 2, 3])
def test_nodes_that_go_together_share_a_budget(allowed):
    pods = [replica(name, 1, name) for name in "abc"]
    nodes = [*map(node, "abc"), node("large", cpu=16)]
    snapshot = cluster(nodes, pods, replica("big", 8, "large"), budget("all", allowed, *"abc"))

    assert spare_nodes(snapshot, kube()).nodes == list("abc"[:allowed])


@pytest.mark.parametrize(("allowed", "fits"), [(1, False), (2, True)])
def test_jobs_that_move_together_share_a_budget(allowed, fits):
    pods = [replica("one", 1, "a"), replica("two", 1, "a")]
    snapshot = cluster(node("a"), node("b", cpu=2), pods, budget("all", allowed, "one", "two"))

    assert make_room(snapshot, kube(), [workload(cpu="4")]).fits == fits


def test_a_daemon_sets_data_keeps_no_node_and_a_mark_on_the_node_does():
    marked = node("b")
    marked["metadata"]["annotations"] = {"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"}

    found = spare_nodes(cluster(node("a"), marked, database(kind="DaemonSet", volumes=[HOST_PATH])), kube())

    assert (found.nodes, list(found.kept)) == (["a"], ["b"])
