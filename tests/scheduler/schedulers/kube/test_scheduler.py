import pytest

import scheduler
from tests.support.builders import ZONE, cluster, kube, kube_object, live, node, pod
from tests.support.runs import evicted, placed, run

LEAVING = {"deletionTimestamp": "2026-01-01T01:00:00Z"}


def budget(labels, allowed):
    spec = {"selector": {"matchLabels": labels}}
    return live(
        kube_object(
            "policy/v1",
            "PodDisruptionBudget",
            "pdb",
            namespace="lab",
            spec=spec,
            status={"disruptionsAllowed": allowed},
        )
    )


def test_pods_of_other_schedulers_hold_room_and_are_not_placed():
    others = [pod("bound", 3, on="a", schedulerName="other"), pod("waiting", 1, schedulerName="other")]

    result = run(kube(), node("a"), others, pod("mine", 2))

    assert result.placements == {"lab/mine": None}
    assert result.pending["lab/mine"].startswith("0/1 nodes are available: 1 Insufficient cpu.")


def test_a_terminating_pod_holds_its_room():
    assert placed(run(kube(), node("a"), pod("old", 3, on="a", meta=LEAVING), pod("new", 2))) == {}


def test_an_overfull_node_still_takes_a_pod_that_asks_for_none_of_it():
    assert placed(run(kube(), node("a"), pod("big", 6, on="a"), pod("new", 0, memory="1Gi"))) == {"new": "a"}


def test_a_gated_pod_is_not_tried():
    result = run(kube(), node("a"), pod("held", schedulingGates=[{"name": "example.com/wait"}]))

    assert result.pending == {"lab/held": "Scheduling is blocked due to non-empty scheduling gates"}


def test_a_pod_is_tried_again_once_the_pod_that_it_needs_has_landed():
    term = {"labelSelector": {"matchLabels": {"app": "db"}}, "topologyKey": "kubernetes.io/hostname"}
    near = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}

    result = run(kube(), node("a"), node("b", 8), pod("cache", affinity=near), pod("db", labels={"app": "db"}, at=5))

    assert placed(result) == {"cache": "b", "db": "b"}


def test_each_profile_scores_its_own_pods():
    strategy = {"scoringStrategy": {"type": "MostAllocated"}}
    packer = {"schedulerName": "packer", "pluginConfig": [{"name": "NodeResourcesFit", "args": strategy}]}
    setup = kube(profiles=[{"schedulerName": "default-scheduler"}, packer])
    nodes = [node("full", 8), node("empty", 8), pod("old", 4, memory="8Gi", on="full")]

    result = run(setup, nodes, pod("p", memory="2Gi", schedulerName="packer"), pod("q", memory="2Gi"))

    assert placed(result) == {"p": "full", "q": "empty"}


def test_preemption_spares_as_many_as_it_can_most_important_first():
    running = [pod("a", 2, on="n", priority=5), pod("b", 1, on="n", priority=3), pod("c", 1, on="n", priority=1)]

    result = run(kube(), node("n"), running, pod("urgent", 2, priority=9))

    assert (evicted(result), placed(result)) == (["b", "c"], {"urgent": "n"})
    assert {eviction.by for eviction in result.evictions} == {"lab/urgent"}


@pytest.mark.parametrize(("allowed", "victim"), [(1, "low"), (0, "higher")])
def test_a_node_that_breaks_no_budget_wins_over_one_with_lower_victims(allowed, victim):
    running = [pod("low", 4, on="a", priority=1, labels={"app": "x"}), pod("higher", 4, on="b", priority=2)]

    result = run(kube(), node("a"), node("b"), running, budget({"app": "x"}, allowed), pod("urgent", 4, priority=9))

    assert evicted(result) == [victim]


def test_a_pod_that_never_preempts_says_so():
    result = run(kube(), node("a"), pod("low", 4, on="a"), pod("p", priority=9, preemptionPolicy="Never"))

    assert result.pending["lab/p"].endswith("preemption: not eligible due to preemptionPolicy=Never.")


@pytest.mark.parametrize(
    ("version", "words"),
    [
        ("1.34.3", "Preemption is not helpful for scheduling"),
        ("1.33.0", "No preemption victims found for incoming pod"),
    ],
)
def test_a_node_too_small_when_empty_is_passed_over_from_1_34(version, words):
    assert run(kube(version), node("a"), pod("huge", 9)).pending["lab/huge"].endswith(f"1 {words}.")


def test_a_nominated_pod_keeps_its_room_from_an_older_one():
    nominee = pod("nominee", 3, at=9)
    nominee["status"]["nominatedNodeName"] = "a"

    assert placed(run(kube(), node("a"), pod("older", 3), nominee)) == {"nominee": "a"}


@pytest.mark.parametrize(("version", "fits"), [("1.34.3", False), ("1.33.0", True)])
def test_pod_level_requests_count_from_1_34(version, fits):
    assert bool(placed(run(kube(version), node("a"), pod("p", resources={"requests": {"cpu": "5"}})))) == fits


def test_sampling_deals_nodes_by_zone_and_goes_on_where_it_stopped():
    nodes = [node(f"{zone}{i:03}", labels={ZONE: zone}) for zone in "ab" for i in range(250)]
    given = cluster(nodes, pod("p0"), pod("p1"))
    ran = scheduler.simulate(given, kube())

    first, second = (scheduler.explain(given, kube(), ran.log, key) for key in ("lab/p0", "lab/p1"))

    # 500 * (50 - 500 // 125) // 100 = 230 nodes, half from each zone.
    assert set(first.nodes) == {f"{zone}{i:03}" for zone in "ab" for i in range(115)}
    assert set(second.nodes) == {f"{zone}{i:03}" for zone in "ab" for i in range(115, 230)}
    assert len(first.unscored) == 270
    assert any("sampling is approximate" in entry.feature for entry in ran.result.unmodelled)
