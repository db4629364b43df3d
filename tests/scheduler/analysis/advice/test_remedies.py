import pytest

import scheduler
from tests.scheduler.findings import problems as t
from tests.scheduler.findings.problems import STOCK, STOCK_KUBE, cured, taint
from tests.support.builders import ZONE, cluster, gang, node, pod, queue, spread

QUEUES = """\
partitions:
- name: default
  placementrules: [{name: provided}]
  queues:
  - name: root
    submitacl: "*"
    queues:
    - {name: team, resources: {max: {vcore: 2, memory: 10Gi}}}
"""


def summaries(setup, objects, subject):
    """By kind. Each is run once more, as a user would."""
    found = scheduler.remedies(cluster(*objects), setup, subject).remedies
    assert not any(subject in cured(setup, objects, remedy.cure).pending for remedy in found)
    return {remedy.kind: remedy.cure.summary for remedy in found}


def test_only_the_toleration_that_opens_a_node_with_room_is_offered():
    objects = [node("full", 1, spec=taint("small")), node("free", spec=taint("team", "ml")), pod("p", 2)]

    assert summaries(STOCK_KUBE, objects, "lab/p") == {"toleration": "Tolerate the taint team=ml:NoSchedule."}


def test_one_selector_is_dropped_and_the_other_kept():
    objects = [node("n", labels={"disk": "ssd", "zone": "b"}), pod("p", nodeSelector={"disk": "ssd", "zone": "a"})]

    (remedy,) = scheduler.remedies(cluster(*objects), STOCK_KUBE, "lab/p").remedies

    assert [line for line in remedy.cure.diff.splitlines()[2:] if line[0] in "+-"] == ["-    zone: a"]


def test_the_shortfall_is_that_of_the_nearest_node():
    objects = [node("a"), node("b"), pod("x", 3, on="a"), pod("y", 1.5, on="b"), pod("p", 3)]

    assert summaries(STOCK_KUBE, objects, "lab/p") == {
        "resource": "Add 500m more cpu on b.",
        "nodes": "Add 1 node like a.",
    }


def test_pods_that_are_served_first_are_allowed_for():
    objects = [node("a", 2), *(pod(f"p{i}", 2, at=i) for i in range(7))]

    # p0 has the node, and p1 to p5 each need as much again.
    assert summaries(STOCK_KUBE, objects, "lab/p5") == {
        "resource": "Add 10 more cpu on a. Other pods take part of it first.",
        "nodes": "Add 5 nodes like a.",
    }


@pytest.mark.parametrize("subject", ["lab/j", "lab/j-w-2"])
def test_a_queues_limit_is_raised_to_what_the_gang_needs(subject):
    running = gang("old", 1, 3, queue="team", on=["n"])
    objects = [
        node("n", 32),
        queue("team", capability={"cpu": "8", "memory": "9Gi"}),
        *running,
        *gang("j", 4, 2, queue="team"),
    ]

    assert summaries(STOCK, objects, subject) == {"queue": "Raise the limit of the queue team from 8 to 11 cpu."}


def test_yunikorns_max_is_raised_in_the_one_resource():
    setup = scheduler.Setup(documents=(scheduler.Document("queues.yaml", QUEUES),))
    labels = {"applicationId": "app", "queue": "root.team"}
    objects = [node("n", 32), pod("p", 3, memory="1Gi", labels=labels, schedulerName="yunikorn")]

    assert summaries(setup, objects, "lab/p") == {"queue": "Raise the limit of the queue root.team from 2 to 3 vcore."}


def test_a_gang_needs_room_for_all_its_pods():
    objects = [node("a", gpu=4), node("b", gpu=4), *gang("j", 4, gpu=4)]

    found = summaries(STOCK, objects, "lab/j")

    assert found["nodes"] == "Add 2 nodes like a."
    assert found["resource"].startswith("Add 8 more nvidia.com/gpu")


def test_hard_rules_are_softened_and_a_cordon_lifted():
    rule = t.one_a_node({"app": "web"})
    objects = [
        node("a"),
        node("b", spec={"unschedulable": True}),
        pod("old", on="a", **rule),
        pod("p", labels=rule["labels"]),
    ]
    apart = [*objects[:2], pod("old", on="a", labels=rule["labels"]), pod("p", **rule)]
    zoned = [node("a"), pod("p", labels={"a": "b"}, topologySpreadConstraints=spread({"a": "b"}, ZONE))]

    assert set(summaries(STOCK_KUBE, objects, "lab/p")) == {"cordon", "nodes"}
    assert set(summaries(STOCK_KUBE, apart, "lab/p")) == {"affinity", "cordon", "nodes"}
    assert set(summaries(STOCK_KUBE, zoned, "lab/p")) == {"spread"}


def test_a_findings_cure_is_among_them():
    assert summaries(STOCK, t.stale(), "lab/next")["finding"].startswith("Delete lab/ghost")


def test_a_pod_that_loses_its_node_is_named():
    tolerant = {"tolerations": [{"key": "team", "operator": "Exists"}]}
    objects = [node("n", spec=taint("team")), pod("p", 4), pod("rival", 4, at=1, **tolerant)]

    (remedy,) = scheduler.remedies(cluster(*objects), STOCK_KUBE, "lab/p").remedies

    assert (remedy.placed, remedy.displaced_pods) == (1, ["lab/rival"])


def test_two_obstacles_have_no_single_remedy():
    objects = [node("n", spec=taint("team")), pod("p", nodeSelector={"disk": "ssd"})]

    answer = scheduler.remedies(cluster(*objects), STOCK_KUBE, "lab/p")

    assert answer.remedies == []
    assert answer.message.startswith("No single change")


@pytest.mark.parametrize(("subject", "cause"), [("lab/p", "is not pending"), ("lab/q", "is no pod or job")])
def test_only_what_is_pending_can_be_asked_about(subject, cause):
    with pytest.raises(scheduler.InputError, match=cause):
        scheduler.remedies(cluster(node("n"), pod("p")), STOCK_KUBE, subject)


def test_new_nodes_allow_for_the_small_pods_that_scatter_onto_them():
    # Each of the four small pods takes an empty node, and the two large ones need two more: six, of which three exist.
    spreading = scheduler.edit(STOCK, {"binpack.weight": 0})

    assert summaries(spreading, t.scattered_gpus(), "lab/b-large")["nodes"] == "Add 3 nodes like n0."


def test_a_victim_is_helped_by_a_change_that_spares_it():
    owner = {"kind": "ReplicaSet", "name": "web", "uid": "web", "controller": True}
    objects = [node("n"), pod("web-0", 3, on="n", meta={"ownerReferences": [owner]}), pod("urgent", 3, priority=100)]

    assert summaries(STOCK_KUBE, objects, "lab/web-0")["nodes"] == "Add 1 node like n."
