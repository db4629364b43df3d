import pytest

import scheduler
from tests.conformance.test_recordings import CASES, inputs
from tests.scheduler.findings.problems import STOCK, STOCK_KUBE, taint
from tests.support.builders import cluster, gang, node, pod, volcano

BINPACK = volcano(["gang"], ["predicates", "binpack"])


def nudges(setup, objects, name, target):
    return {nudge.control: nudge for nudge in scheduler.steer(cluster(*objects), setup, name, target).nudges}


def half_full(*more):
    """With the new pod, `full` is at 3/4 of both resources, and `empty` at 1/4."""
    nodes = [node("full", 4, "4Gi"), node("empty", 4, "4Gi")]
    return [*nodes, pod("old", 2, memory="2Gi", on="full"), *more]


def test_each_weight_is_solved_for_the_nearest_value_that_wins():
    setup = scheduler.edit(STOCK, {"nodeorder.leastrequested.weight": 4})

    found = nudges(setup, half_full(*gang("j", 1, memory="1Gi")), "lab/j-w-0", "full")

    # `empty` leads by 50 for each point of leastrequested, and `full` by 50 for each of binpack and mostrequested.
    assert {name: (nudge.value, nudge.lead) for name, nudge in found.items()} == {
        "binpack.weight": (5, 50),
        "nodeorder.mostrequested.weight": (4, 50),
        "nodeorder.leastrequested.weight": (0, 50),
    }
    assert {(nudge.lands_on, nudge.others_moved) for nudge in found.values()} == {("full", 0)}


def test_a_weight_inside_a_mean_is_found():
    nodes = [node("by-cpu", 10, "10Gi"), node("by-memory", 10, "10Gi")]
    old = [pod("a", 9, memory="1Gi", on="by-cpu"), pod("b", 1, memory="2Gi", on="by-memory")]

    found = nudges(BINPACK, [*nodes, *old, *gang("j", 1, memory="1Gi")], "lab/j-w-0", "by-memory")

    # It is 8 tenths behind in CPU and 1 ahead in memory, so they tie at 8.
    assert {name: nudge.value for name, nudge in found.items()} == {"binpack.memory": 9, "binpack.cpu": 0}


def test_no_weight_favours_a_node_between_two_others():
    objects = half_full(
        node("middle", 4, "4Gi"), pod("some", 1, memory="1Gi", on="middle"), *gang("b", 1, memory="1Gi")
    )
    setup = scheduler.edit(STOCK, {"nodeorder.leastrequested.weight": 4})

    answer = scheduler.steer(cluster(*objects), setup, "lab/b-w-0", "middle")

    assert answer.nudges == []
    assert "no value puts it ahead of every node" in answer.message


def test_a_whole_run_may_contradict_the_decision():
    nodes = [node("full", 4, "4Gi"), node("empty", 16, "16Gi")]
    jobs = [*gang("a", 1, 2, memory="2Gi"), *gang("b", 1, 2, memory="2Gi", at=1)]
    objects = [*nodes, pod("old", 2, memory="2Gi", on="full"), *jobs]
    setup = scheduler.edit(STOCK, {"nodeorder.leastrequested.weight": 4})

    answer = scheduler.steer(cluster(*objects), setup, "lab/b-w-0", "full")

    # Whatever sends b there sends a there first, and the node has room for one.
    assert {(nudge.lands_on, nudge.others_moved) for nudge in answer.nudges} == {("empty", 1)}
    assert "in a whole run the pod goes to empty" in answer.message


def test_no_weight_beats_a_filter():
    answer = scheduler.steer(cluster(node("a"), node("b", spec=taint("x")), pod("p")), STOCK_KUBE, "lab/p", "b")

    assert answer.nudges == []
    assert "untolerated taint" in answer.message


@pytest.mark.parametrize(("name", "target"), [("lab/big", "a"), ("lab/p", "nowhere")])
def test_the_pod_must_be_placed_and_the_node_exist(name, target):
    with pytest.raises(scheduler.InputError):
        scheduler.steer(cluster(node("a"), pod("p"), pod("big", 9)), STOCK_KUBE, name, target)


@pytest.mark.parametrize(
    "case",
    [case for case in CASES if case.name.endswith("-weights") and "queue" not in case.name],
    ids=lambda c: c.name,
)
def test_the_answer_agrees_with_trying_every_small_value(case):
    objects, setup = inputs(case)
    run = scheduler.simulate(objects, setup)
    decisions = (scheduler.explain(objects, setup, run.log, key) for key, on in run.result.placements.items() if on)
    decision = next(candidate for candidate in decisions if len(candidate.nodes) > 2 and candidate.margin)
    # A node that leads in some scorer if there is one, and else the runner-up.
    first = decision.nodes[decision.node].scores
    leaders = (max(decision.nodes, key=lambda node, name=name: decision.nodes[node].scores[name]) for name in first)
    target = next((name for name in leaders if name != decision.node), list(decision.nodes)[1])

    def wins(control, value):
        again = scheduler.explain(objects, scheduler.edit(setup, {control: value}, objects), run.log, decision.pod)
        return target in (again.ties or list(again.nodes)[:1]) and decision.node not in again.ties

    found = {nudge.control: nudge.value for nudge in scheduler.steer(objects, setup, decision.pod, target).nudges}

    assert found
    for control in (
        control for control in scheduler.controls(setup, objects) if control.kind == "slider" and control.scorer
    ):
        distance = abs(found[control.id] - control.value) if control.id in found else 99
        nearer = [value for value in (0, 3) if abs(value - control.value) < distance and value >= control.low]
        assert not any(wins(control.id, value) for value in nearer), control.id
        assert control.id not in found or wins(control.id, found[control.id])


def test_a_node_with_a_twin_can_win_only_as_one_of_the_two():
    objects = half_full(node("twin", 4, "4Gi"), pod("same", 2, memory="2Gi", on="twin"), *gang("j", 1, memory="1Gi"))
    setup = scheduler.edit(STOCK, {"nodeorder.leastrequested.weight": 4})

    answer = scheduler.steer(cluster(*objects), setup, "lab/j-w-0", "full")

    assert [(nudge.value, nudge.ties) for nudge in answer.nudges if nudge.control == "binpack.weight"] == [
        (5, ["twin"])
    ]
    assert "by chance: twin" in answer.message
