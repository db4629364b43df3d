"""Which node, queue, application and ask comes first."""

import pytest

from tests.engine import clusters
from tests.engine.clusters import GPU, node, placed, run, spread, thing
from tests.yunikorn.building import Y, clock, config, pod, pods, queue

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
        clusters.pod("on-a", 6, on="a"),
        clusters.pod("on-b", 2, memory="4Gi", on="b"),
        clusters.pod("on-c", 1, memory="8Gi", gpu=2, on="c"),
    ]

    assert placed(run(config(nodesortpolicy=policy), nodes, foreign, pod("new"))) == {"new": expected}


def test_filters_apply_and_scores_do_not():
    taint = {"taints": [{"key": "own", "effect": "NoSchedule"}]}
    nodes = [node("a", spec=taint), node("b", spec={"unschedulable": True}), node("c"), node("d", labels={"x": "y"})]
    term = {"weight": 100, "preference": {"matchExpressions": [{"key": "x", "operator": "Exists"}]}}
    wish = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}}

    assert placed(run(config(), nodes, pod("new", affinity=wish))) == {"new": "c"}


def test_an_ask_refused_by_spread_is_tried_again_once_its_peers_are_placed():
    nodes = [node("a", labels={"z": "1"}), node("b", labels={"z": "2"})]
    common = {"labels": {"k": "v"}, "topologySpreadConstraints": spread({"k": "v"}, "z")}
    left = pods("left", 2, nodeSelector={"z": "1"}, **common)
    for each in left:
        each["spec"]["topologySpreadConstraints"] = [
            common["topologySpreadConstraints"][0] | {"nodeAffinityPolicy": "Ignore"}
        ]

    result = run(config(), nodes, left, pod("right", at=5, **common))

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
        config(queue("default", props=props)), node("n"), pods("old", 4), pods("new", 4, at=10, priority=priority)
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
    setup = config(queue("a", **a), queue("b", **b), preemption={"enabled": False})

    result = run(setup, node("n", 8), pods("a", 8, q="a"), pods("b", 8, q="b", priority=priority))

    assert (len(placed(result, "a")), len(placed(result, "b"))) == (expected, 8 - expected)


def test_a_large_ask_does_not_block_the_ones_behind_it():
    assert list(placed(run(config(), node("n"), pod("large", 5), pod("small", at=9), clock()))) == ["small"]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [pytest.param({}, "a", id="reserved"), pytest.param({"DISABLE_RESERVATION": "true"}, "b", id="switched-off")],
)
def test_an_ask_that_fits_nowhere_reserves_the_node_with_least_to_spare(flags, expected):
    # Both have too few cores. b has a pod more, so fewer of `pods` to spare; and it is emptier, so it is tried first.
    running = [pod("x-0", 3, on="a"), pod("x-1", 1, on="b"), pod("x-2", 1, on="b")]

    result = run(
        config(flags=flags), node("a", 5), node("b"), running, pod("large", 3, at=1), pod("small", at=2), clock()
    )

    assert placed(result) == {"small": expected}
    assert ("has reserved b" in result.jobs["lab/large"].arithmetic) == (not flags)


def test_a_pod_whose_claim_is_missing_is_no_ask_and_reserves_nothing():
    other = thing("PersistentVolumeClaim", "other", namespace="lab", spec={})
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]

    result = run(config(), node("n"), other, pod("lost", volumes=volumes), pod("next", at=1), clock())

    assert placed(result) == {"next": "n"}
    assert result.pending == {"lab/lost": 'persistentvolumeclaim "data" not found'}


def test_a_gated_pod_waits():
    result = run(config(), node("n"), pod("gated", schedulingGates=[{"name": "quota"}]))

    assert result.pending == {"lab/gated": "waiting for scheduling gates: quota"}


@pytest.mark.parametrize(
    ("labels", "notes", "expected"),
    [
        ({Y + "app-id": "label"}, {Y + "app-id": "note"}, "label"),
        ({"applicationId": "old"}, {Y + "app-id": "note"}, "note"),
        ({"applicationId": "old", "spark-app-selector": "spark"}, {}, "old"),
        ({"spark-app-selector": "spark"}, {}, "spark"),
        ({}, {}, "yunikorn-lab-autogen"),
    ],
)
def test_application_id(labels, notes, expected):
    result = run(config(), node("n"), pod("p", labels={Y + "app-id": ""} | labels, notes=notes))

    assert list(result.jobs) == [f"lab/{expected}"]
