import pytest

import scheduler
from tests.support.builders import (
    ZONE,
    apart,
    cluster,
    gang,
    group,
    kube_object,
    live,
    node,
    pod,
    priority_class,
    queue,
    spread,
    volcano,
)
from tests.support.runs import evicted, placed, run

EVICTING = "enqueue, allocate, preempt, reclaim, backfill"


def test_a_gang_that_cannot_start_whole_says_how_far_it_got():
    result = run(volcano(["gang", "predicates"]), node("a", 8, gpu=3), node("b", 8, gpu=3), gang("g", 3, gpu=2))

    job = result.jobs["lab/g"]
    assert (placed(result), job.state) == ({}, "admitted")
    assert job.reason.startswith("1/3 tasks in gang unschedulable: pod group is not ready, 3 Pending, 3 minAvailable")
    assert "there is room for 2" in job.arithmetic
    assert (
        "asks for 2 nvidia.com/gpu. The 2 nodes that it may use have 2 free in all, and none has more than 1."
        in job.arithmetic
    )


def test_proportion_hands_on_what_one_queue_does_not_ask_for():
    objects = [queue("small", 1), queue("large", 3), gang("s", 80, min_member=1, queue="small")]

    result = run(volcano(), node("n", 100), *objects, gang("l", 30, min_member=1, queue="large"))

    assert {name: result.queues[name].deserved["cpu"] for name in ("small", "large")} == {"small": 70, "large": 30}
    assert result.jobs["lab/s"].limit == "small"
    assert "70 in the queue small + 1 for s-w-70 is over its deserved share, 70" in result.jobs["lab/s"].arithmetic


@pytest.mark.parametrize(("cpu", "state"), [(10, "admitted"), (11, "waiting")])
def test_overcommit_admits_up_to_its_factor(cpu, state):
    earlier = [pod("other", 90, on="n"), group("promised", phase="Inqueue", minResources={"cpu": "20"})]

    result = run(volcano(["overcommit"]), node("n", 100), earlier, group("new", minResources={"cpu": str(cpu)}))

    assert result.jobs["lab/new"].state == state


@pytest.mark.parametrize(("limit", "bound"), [("4", 2), ("1", 0)])
def test_a_volcano_job_gets_its_pods_only_once_admitted(limit, bound):
    container = {"name": "c", "image": "app", "resources": {"requests": {"cpu": "1"}}}
    task = {"name": "w", "replicas": 2, "template": {"spec": {"containers": [container]}}}
    job = {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "metadata": {"name": "j", "namespace": "lab"}}

    result = run(volcano(), node("n"), queue("default", capability={"cpu": limit}), job | {"spec": {"tasks": [task]}})

    (report,) = result.jobs.values()
    assert (len(placed(result)), len(result.placements)) == (bound, 2)
    assert report.state == ("running" if bound else "waiting")
    assert report.reason == ("" if bound else "queue resource quota insufficient: insufficient cpu")


def test_a_pod_waits_for_a_terminating_one_and_keeps_its_room():
    leaving = pod("old", 4, on="a", meta={"deletionTimestamp": "2026-01-01T01:00:00Z"})

    result = run(volcano(["gang", "predicates"]), node("a"), leaving, gang("first", 1, 3), gang("second", 1, 3, at=1))

    assert result.pending["lab/first-w-0"].endswith("a, once resource is released and minAvailable is satisfied")
    assert result.pending["lab/second-w-0"] == "0/1 nodes are unavailable: 1 Insufficient cpu."


def test_a_node_filled_past_its_cpu_refuses_even_a_pod_that_asks_for_none():
    result = run(volcano(["predicates"]), node("a"), pod("big", 6, on="a"), gang("g", 1, 0, memory="1Gi"))

    assert result.pending == {"lab/g-w-0": "0/1 nodes are unavailable: 1 Insufficient cpu."}


def test_anti_affinity_is_missed_within_a_cycle_and_the_result_says_so():
    loner = gang("a-loner", 1, affinity=apart({"app": "web"}))

    result = run(volcano(), node("n"), loner, gang("b-web", 1, labels={"app": "web"}))

    assert placed(result) == {"a-loner-w-0": "n", "b-web-w-0": "n"}
    assert [(finding.code, finding.objects) for finding in result.findings] == [
        ("anti-affinity-missed", ["lab/b-web-w-0"])
    ]


@pytest.mark.parametrize(("role", "cached", "count"), [("w", True, 0), ("w", False, 4), (None, True, 4)])
def test_the_error_cache_can_strand_a_gang_that_spreads(role, cached, count):
    nodes = [node(name, labels={ZONE: name}) for name in "ab"]
    pods = gang("g", 4, role=role, labels={"app": "g"}, topologySpreadConstraints=spread({"app": "g"}))
    settings = [{"name": "allocate", "arguments": {"predicateErrorCacheEnable": cached}}]

    # The second pod is refused by the first's zone, and the fourth by the third's: then both zones are cached.
    assert len(placed(run(volcano(configurations=settings), nodes, pods))) == count


@pytest.mark.parametrize("seed", range(6))
def test_a_gang_that_some_tie_lets_start_does_start(seed):
    nodes = [node("any", labels={"role": "worker"}), node("only", labels={"role": "master"})]
    pods = [pod("g-worker-0", 4, group="g"), pod("g-master-1", 4, group="g", nodeSelector={"role": "master"})]

    assert placed(run(volcano(), nodes, group("g", 2), pods, seed=seed)) == {"g-worker-0": "any", "g-master-1": "only"}


def test_a_pod_in_a_missing_queue_is_not_seen():
    result = run(volcano(), node("n"), queue("default"), gang("g", 1, queue="gone"))

    assert result.pending == {"lab/g-w-0": "Volcano does not see this job, as its queue gone does not exist."}


def test_a_dump_without_queues_is_assumed_to_have_them_and_says_so():
    result = run(volcano(), node("n"), gang("g", 1, queue="team"))

    assert placed(result) == {"g-w-0": "n"}
    assert any("no Queues" in entry.feature for entry in result.unmodelled)


@pytest.mark.parametrize(
    ("csi_nodes", "on"), [([], "n"), ([live(kube_object("storage.k8s.io/v1", "CSINode", "other"))], None)]
)
def test_a_csi_volume_needs_a_csinode_only_if_the_dump_has_them(csi_nodes, on):
    volume = live(kube_object("v1", "PersistentVolume", "v", spec={"csi": {"driver": "disk.example.com"}}))
    claim = live(
        kube_object(
            "v1", "PersistentVolumeClaim", "c", namespace="lab", spec={"volumeName": "v"}, status={"phase": "Bound"}
        )
    )
    pods = gang("g", 1, volumes=[{"name": "d", "persistentVolumeClaim": {"claimName": "c"}}])

    result = run(volcano(), node("n"), volume, claim, csi_nodes, pods)

    assert result.placements == {"lab/g-w-0": on}
    assert any("no CSINodes" in entry.feature for entry in result.unmodelled) == (not csi_nodes)


@pytest.mark.parametrize(("min_member", "victims"), [(1, 2), (3, 0)])
def test_preempt_takes_only_pods_above_a_gangs_minimum(min_member, victims):
    low = gang("low", 4, min_member=min_member, on=["n"] * 4)
    urgent = gang("urgent", 1, 2, group_spec={"priorityClassName": "high"})

    result = run(volcano(["priority", "gang"], actions=EVICTING), node("n"), priority_class("high", 9), low, urgent)

    assert len(result.evictions) == victims
    assert {(eviction.reason, eviction.by, eviction.rule) for eviction in result.evictions} <= {
        ("preempt", "lab/urgent-w-0", "priority, gang")
    }
    assert bool(placed(result)) == bool(victims)


def test_a_later_tier_overrides_an_earlier_one_that_offers_no_victim():
    objects = [node("n"), queue("a"), queue("b"), gang("old", 4, on=["n"] * 4, queue="a"), gang("new", 1, queue="b")]

    assert len(evicted(run(volcano(["gang"], ["proportion"], actions=EVICTING), *objects))) == 1
    assert evicted(run(volcano(["gang", "proportion"], actions=EVICTING), *objects)) == []


def test_capacity_gives_back_only_what_was_borrowed():
    queues = [queue("a", deserved={"cpu": "4"}), queue("b", deserved={"cpu": "4"})]
    old = gang("old", 6, min_member=1, on=["n"] * 6, queue="a")
    new = [gang(f"new{i}", 1, queue="b") for i in range(4)]

    result = run(volcano(["gang", "capacity"], actions=EVICTING), node("n", 6), queues, old, *new)

    assert (evicted(result), len(placed(result))) == (["old-w-4", "old-w-5"], 2)


@pytest.mark.parametrize(("version", "count"), [("1.15.1", 0), ("1.13.0", 1)])
def test_before_1_14_reclaim_evicts_for_a_gang_that_cannot_start(version, count):
    queues = [queue("a", deserved={"cpu": "3"}), queue("b", deserved={"cpu": "2"})]
    old, new = gang("old", 4, min_member=1, on=["n"] * 4, queue="a"), gang("new", 2, queue="b")

    result = run(volcano(["gang", "capacity"], actions=EVICTING, version=version), node("n"), queues, old, new)

    assert (len(result.evictions), placed(result)) == (count, {})


def test_a_job_in_a_parent_queue_stops_every_queue():
    setup = volcano(["gang", {"name": "capacity", "enableHierarchy": True}])
    queues = [queue("org"), queue("team", parent="org")]

    result = run(setup, node("n"), queues, gang("fine", 1, queue="team"), gang("odd", 1, queue="org"))

    assert placed(result) == {}
    assert "lab/odd is in org, which has child queues" in result.jobs["lab/fine"].arithmetic


def test_a_parents_limit_holds_its_children():
    setup = volcano(["gang", {"name": "capacity", "enableHierarchy": True}])
    queues = [queue("org", capability={"cpu": "3"}), queue("x", parent="org"), queue("y", parent="org")]

    result = run(setup, node("n", 8), queues, gang("a", 1, 2, queue="x"), gang("b", 1, 2, queue="y", at=1))

    assert (list(placed(result)), result.jobs["lab/b"].limit) == (["a-w-0"], "org")
    assert (result.queues["org"].allocated["cpu"], result.queues["x"].parent) == (2, "org")


def test_sla_puts_the_earlier_deadline_first():
    hurried = {"meta": {"annotations": {"sla-waiting-time": "1h"}}}

    result = run(volcano(["sla", "gang"]), node("n"), gang("old", 1, 4), gang("new", 1, 4, at=5, group_spec=hurried))

    assert list(placed(result)) == ["new-w-0"]


def test_an_overdue_gang_keeps_part_of_its_room_from_later_jobs():
    setup = volcano([{"name": "sla", "arguments": {"sla-waiting-time": "1s"}}], ["gang"])

    result = run(setup, node("n"), gang("big", 2, 3), gang("small", 1, 2, at=30))

    assert placed(result) == {}
    assert (
        result.pending["lab/big-w-0"] == "Pod lab/big-w-0 can possibly be assigned to n, once minAvailable is satisfied"
    )


@pytest.mark.parametrize(("version", "total"), [("1.10.0", 4), ("1.11.0", 8)])
def test_unready_nodes_count_in_the_total_from_1_11(version, total):
    objects = [node("a"), node("b", ready=False), gang("g", 20, min_member=1)]

    assert run(volcano(version=version), *objects).queues["default"].deserved["cpu"] == total


def test_an_undone_pod_is_explained_as_undone():
    given, setup = cluster(node("n"), gang("g", 2, 3)), volcano(["gang"])

    explanation = scheduler.explain(given, setup, scheduler.simulate(given, setup).log, "lab/g-w-0")

    assert (explanation.node, list(explanation.nodes)) == (None, ["n"])
    assert explanation.notes == ["It was given n, but not bound, as its job could not start whole."]


@pytest.mark.parametrize(("version", "victims"), [("1.10.0", 0), ("1.11.0", 1)])
def test_reclaim_asks_whether_the_queue_has_room_only_before_1_11(version, victims):
    plugins = ["predicates", {"name": "proportion", "enablePreemptive": False}]
    setup = volcano(["priority"], plugins, actions="allocate, reclaim", version=version)
    # Each queue deserves 2 of the 4 cores, so the pod of 3 is over its queue's share.
    hog = gang("hog", 1, 4, queue="a", on=["n"])

    result = run(setup, node("n", 4), queue("a"), queue("b"), hog, gang("late", 1, 3, queue="b"))

    assert len(result.evictions) == victims
