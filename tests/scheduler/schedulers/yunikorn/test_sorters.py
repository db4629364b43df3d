"""Which node, queue, application and ask comes first."""

import pytest

from tests.support import builders
from tests.support.builders import (
    GPU,
    YUNIKORN_PREFIX,
    clock,
    kube_object,
    live,
    node,
    spread,
    yunikorn,
    yunikorn_pod,
    yunikorn_pods,
    yunikorn_queue,
)
from tests.support.runs import placed, run

FAIR = {"application.sort.policy": "fair"}


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        pytest.param({}, "b", id="fair-takes-the-lowest-mean: a 3/8, b 2/8, c 5/16"),
        pytest.param({"type": "binpacking"}, "a", id="binpacking-takes-the-highest"),
        pytest.param({"resourceweights": {"memory": 1}}, "a", id="naming-memory-drops-vcore: a 0"),
        pytest.param({"resourceweights": {"vcore": 1}}, "c", id="vcore-alone: c 1/8"),
        pytest.param({"type": "binpacking", "resourceweights": {"vcore": 1, GPU: 9}}, "a", id="absent-gpus-no-weight"),
        pytest.param({"resourceweights": {"cpu": 1}}, "a", id="cpu-matches-nothing-so-names-decide"),
    ],
)
def test_node_sort(policy, expected):
    nodes = [node("a", 8), node("b", 8), node("c", 8, gpu=4)]
    foreign = [
        builders.pod("on-a", 6, on="a"),
        builders.pod("on-b", 2, memory="4Gi", on="b"),
        builders.pod("on-c", 1, memory="8Gi", gpu=2, on="c"),
    ]

    assert placed(run(yunikorn(nodesortpolicy=policy), nodes, foreign, yunikorn_pod("new"))) == {"new": expected}


def test_filters_apply_and_scores_do_not():
    taint = {"taints": [{"key": "own", "effect": "NoSchedule"}]}
    nodes = [node("a", spec=taint), node("b", spec={"unschedulable": True}), node("c"), node("d", labels={"x": "y"})]
    term = {"weight": 100, "preference": {"matchExpressions": [{"key": "x", "operator": "Exists"}]}}
    wish = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}}

    assert placed(run(yunikorn(), nodes, yunikorn_pod("new", affinity=wish))) == {"new": "c"}


def test_an_ask_refused_by_spread_is_tried_again_once_its_peers_are_placed():
    nodes = [node("a", labels={"z": "1"}), node("b", labels={"z": "2"})]
    common = {"labels": {"k": "v"}, "topologySpreadConstraints": spread({"k": "v"}, "z")}
    left = yunikorn_pods("left", 2, nodeSelector={"z": "1"}, **common)
    for manifest in left:
        manifest["spec"]["topologySpreadConstraints"] = [
            common["topologySpreadConstraints"][0] | {"nodeAffinityPolicy": "Ignore"}
        ]

    result = run(yunikorn(), nodes, left, yunikorn_pod("right", at=5, **common))

    assert placed(result) == {"left-0": "a", "left-1": "a", "right": "b"}


@pytest.mark.parametrize(
    ("props", "priority", "old", "new"),
    [
        pytest.param({}, 0, 4, 0, id="fifo"),
        pytest.param({}, 1, 0, 4, id="priority-before-age"),
        pytest.param({"application.sort.priority": "disabled"}, 1, 4, 0, id="age-before-priority"),
        pytest.param(FAIR, 0, 2, 2, id="fair"),
        pytest.param(FAIR, 1, 0, 4, id="priority-before-fairness"),
        pytest.param({"application.sort.policy": "stateaware"}, 0, 4, 0, id="stateaware-is-fifo"),
    ],
)
def test_applications(props, priority, old, new):
    result = run(
        yunikorn(yunikorn_queue("default", props=props)),
        node("n"),
        yunikorn_pods("old", 4),
        yunikorn_pods("new", 4, at=10, priority=priority),
    )

    assert (len(placed(result, "old")), len(placed(result, "new"))) == (old, new)


@pytest.mark.parametrize(
    ("a", "b", "priority", "expected"),
    [
        pytest.param({}, {}, 0, 4, id="equal-shares-of-the-cluster"),
        pytest.param({"guaranteed": 3}, {"guaranteed": 1}, 0, 6, id="in-proportion-to-guarantees"),
        pytest.param({"max": 24}, {}, 0, 6, id="against-its-own-max-without-a-guarantee"),
        pytest.param({}, {}, 1, 0, id="a-pending-priority-lifts-the-queue"),
        pytest.param({"props": {"priority.offset": "2"}}, {}, 1, 8, id="offset"),
        pytest.param({}, {"props": {"priority.policy": "fence"}}, 1, 4, id="a-fence-hides-priorities"),
    ],
)
def test_queues_share_eight_cores(a, b, priority, expected):
    setup = yunikorn(yunikorn_queue("a", **a), yunikorn_queue("b", **b), preemption={"enabled": False})

    result = run(setup, node("n", 8), yunikorn_pods("a", 8, q="a"), yunikorn_pods("b", 8, q="b", priority=priority))

    assert (len(placed(result, "a")), len(placed(result, "b"))) == (expected, 8 - expected)


def test_a_large_ask_does_not_block_the_ones_behind_it():
    assert list(placed(run(yunikorn(), node("n"), yunikorn_pod("large", 5), yunikorn_pod("small", at=9), clock()))) == [
        "small"
    ]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [pytest.param({}, "a", id="reserved"), pytest.param({"DISABLE_RESERVATION": "true"}, "b", id="switched-off")],
)
def test_an_ask_that_fits_nowhere_reserves_the_node_with_least_to_spare(flags, expected):
    # Both have too few cores. b has a pod more, so fewer of `pods` to spare; and it is emptier, so it is tried first.
    running = [yunikorn_pod("x-0", 3, on="a"), yunikorn_pod("x-1", 1, on="b"), yunikorn_pod("x-2", 1, on="b")]

    result = run(
        yunikorn(flags=flags),
        node("a", 5),
        node("b"),
        running,
        yunikorn_pod("large", 3, at=1),
        yunikorn_pod("small", at=2),
        clock(),
    )

    assert placed(result) == {"small": expected}
    assert ("has reserved b" in result.jobs["lab/large"].arithmetic) == (not flags)


def test_a_pod_whose_claim_is_missing_is_no_ask_and_reserves_nothing():
    other = live(kube_object("v1", "PersistentVolumeClaim", "other", namespace="lab", spec={}))
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]

    result = run(
        yunikorn(), node("n"), other, yunikorn_pod("lost", volumes=volumes), yunikorn_pod("next", at=1), clock()
    )

    assert placed(result) == {"next": "n"}
    assert result.pending == {"lab/lost": 'persistentvolumeclaim "data" not found'}


def test_a_gated_pod_waits():
    result = run(yunikorn(), node("n"), yunikorn_pod("gated", schedulingGates=[{"name": "quota"}]))

    assert result.pending == {"lab/gated": "waiting for scheduling gates: quota"}


@pytest.mark.parametrize(
    ("labels", "notes", "expected"),
    [
        ({YUNIKORN_PREFIX + "app-id": "label"}, {YUNIKORN_PREFIX + "app-id": "note"}, "label"),
        ({"applicationId": "old"}, {YUNIKORN_PREFIX + "app-id": "note"}, "note"),
        ({"applicationId": "old", "spark-app-selector": "spark"}, {}, "old"),
        ({"spark-app-selector": "spark"}, {}, "spark"),
        ({}, {}, "yunikorn-lab-autogen"),
    ],
)
def test_application_id(labels, notes, expected):
    result = run(
        yunikorn(), node("n"), yunikorn_pod("p", labels={YUNIKORN_PREFIX + "app-id": ""} | labels, notes=notes)
    )

    assert list(result.jobs) == [f"lab/{expected}"]
