"""What a result says beyond the placements."""

import pytest

import scheduler
from tests.support.builders import cluster, gang, kube, kube_object, live, node, pod, queue, volcano
from tests.support.runs import run


def said_unschedulable(manifest, message):
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
    return manifest | {"status": {"phase": "Pending", "conditions": [condition]}}


def test_metrics_are_shares_of_the_whole_cluster():
    daemon = {"ownerReferences": [{"kind": "DaemonSet", "name": "agent", "uid": "u", "controller": True}]}
    nodes = [node("a", 6, gpu=4), node("b", 2), pod("agent-b", 1, on="b", meta=daemon)]

    metrics = run(kube(), nodes, pod("p", 3, gpu=1, memory="8Gi"), pod("huge", 9)).metrics

    assert (metrics["cpu_allocated"], metrics["memory_allocated"], metrics["gpu_allocated"]) == (4 / 8, 8 / 32, 1 / 4)
    assert (metrics["pods_pending"], metrics["nodes_used"]) == (1, 1)


def test_a_scorer_that_tells_no_two_nodes_apart_is_idle_and_one_at_weight_zero_need_not_be():
    idle = run(volcano(), node("a", 4), node("b", 8), gang("g", 1)).idle_scorers

    assert {"tainttoleration", "imagelocality", "podaffinity"} <= set(idle)
    assert not {"leastrequested", "mostrequested"} & set(idle)


def test_a_pod_with_a_dra_claim_is_marked_as_not_predictable():
    result = run(kube(), node("a"), pod("p", resourceClaims=[{"name": "gpu"}]), pod("q"))

    assert [entry.pods for entry in result.unmodelled if entry.feature.startswith("Not predictable")] == [("lab/p",)]


def test_ties_and_the_margin_are_named():
    given = cluster(node("a"), node("b"), node("small", 1), pod("p", 2), pod("q", 2, at=1))
    log = scheduler.simulate(given, kube()).log

    first, second = (scheduler.explain(given, kube(), log, key) for key in ("lab/p", "lab/q"))

    assert (sorted(first.ties), first.margin, first.refused) == (["a", "b"], 0, {"Insufficient cpu": ["small"]})
    # Least allocated: (50 + 98) // 2 against (0 + 97) // 2. Balance: 100 - 25 against 100 - 50.
    assert (second.ties, second.margin) == ([], (74 - 48) + (75 - 50))


def test_ties_fall_evenly_over_seeds():
    given = cluster([node(name) for name in "abcd"], pod("p"))

    chosen = [scheduler.simulate(given, kube(), seed=seed).result.placements["lab/p"] for seed in range(200)]

    assert all(30 <= chosen.count(name) <= 70 for name in "abcd")


def test_progress_can_cancel_a_run():
    def cancel(done, total):
        raise KeyboardInterrupt(total)

    with pytest.raises(KeyboardInterrupt, match="2"):
        run(kube(), node("a"), pod("p"), pod("q"), progress=cancel)


def test_explaining_a_pod_that_the_run_did_not_place_is_an_error():
    given = cluster(node("a"), pod("running", on="a"))

    with pytest.raises(scheduler.InputError, match="no pod lab/running to place"):
        scheduler.explain(given, kube(), scheduler.simulate(given, kube()).log, "lab/running")


def test_the_reality_check_lists_each_disagreement():
    pods = [
        said_unschedulable(pod("agreed", 9), "0/1 nodes are available: 1 Insufficient cpu. preemption: whatever."),
        said_unschedulable(pod("other-reason", 9), "0/1 nodes are available: 1 Insufficient memory."),
        said_unschedulable(pod("would-fit", 1), "0/1 nodes are available: 1 Insufficient cpu."),
        pod("just-made"),
    ]

    (check,) = scheduler.reality_check(cluster(node("a"), pods))

    assert [(disagreement.kind, disagreement.subject) for disagreement in check.disagreements] == [
        ("reason", "lab/other-reason"),
        ("placed", "lab/would-fit"),
    ]
    assert (check.pods_checked, len(check.notes)) == (3, 2)


@pytest.mark.parametrize(("cpu", "expected"), [("2", []), ("3", [("3 cpu", "2 cpu")])])
def test_the_reality_check_adds_queues_up(cpu, expected):
    own = queue("default", status={"allocated": {"cpu": cpu, "pods": "2"}})

    checks = scheduler.reality_check(
        cluster(node("a"), own, gang("g", 2, on=["a", "a"]), live(kube_object("v1", "Namespace", "lab")))
    )

    (check,) = [check for check in checks if check.scheduler.name == "volcano"]
    assert [(disagreement.cluster_says, disagreement.we_say) for disagreement in check.disagreements] == expected


def test_a_deployments_pods_are_one_workload_across_its_replica_sets():
    def replica(mark):
        owner = {"kind": "ReplicaSet", "name": f"web-{mark}", "uid": mark, "controller": True}
        return pod(f"web-{mark}-0", meta={"ownerReferences": [owner], "labels": {"pod-template-hash": mark}})

    result = run(kube(), node("a"), replica("old"), replica("new"))

    assert {name: sorted(pods) for name, pods in result.workloads.items()} == {
        "lab/web": ["lab/web-new-0", "lab/web-old-0"]
    }


@pytest.mark.parametrize(
    ("selector", "is_spread"),
    [({"app": "web"}, True), ({"app": "web", "team": "x"}, True), ({"app": "web", "team": "y"}, False)],
)
def test_only_a_service_whose_whole_selector_matches_spreads_a_pod(selector, is_spread):
    services = [
        live(kube_object("v1", "Service", f"s{number}", namespace="lab", spec={"selector": labels}))
        for number, labels in enumerate([selector, {"app": "other", "team": "y"}, {"app": "third", "team": "y"}])
    ]
    labels = {"labels": {"app": "web", "team": "x"}}

    result = run(kube(), node("a"), node("b"), services, pod("old", on="a", meta=labels), pod("new", meta=labels))

    assert ("PodTopologySpread" not in result.idle_scorers) == is_spread
