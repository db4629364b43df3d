"""Why this node, for every kind of pod."""

import pytest

import scheduler
from tests.support.builders import cluster, node, yunikorn, yunikorn_gang, yunikorn_pod, yunikorn_pods, yunikorn_queue


def explained(setup, *objects):
    snapshot = cluster(*objects)
    run = scheduler.simulate(snapshot, setup)
    return lambda name: scheduler.explain(snapshot, setup, run.log, f"lab/{name}"), run.result


def test_nodes_are_scored_by_their_use_before_the_ask():
    why, _ = explained(
        yunikorn(), node("a"), node("b"), node("c", 1), yunikorn_pod("old", 2, on="a"), yunikorn_pod("new", 2)
    )

    assert {name: row.total for name, row in why("new").nodes.items()} == {"b": 100, "a": 100 * (1 - 2 / 4 / 2)}
    assert (why("new").node, why("new").refused, why("new").notes) == ("b", {"Insufficient cpu": ["c"]}, [])


def test_a_pod_that_a_limit_holds_is_tried_on_no_node():
    why, _ = explained(yunikorn(yunikorn_queue("default", max=1)), node("a"), yunikorn_pods("job", 2))

    assert (why("job-1").nodes, why("job-1").refused) == ({}, {"the max of root.default had no room for it": ["a"]})


def test_a_refused_pod_has_the_schedulers_words():
    why, result = explained(yunikorn(), node("a"), yunikorn_pod("job", nodeSelector={"pool": "none"}))

    assert (
        why("job").message
        == result.pending["lab/job"]
        == (
            "Unschedulable request 'Pod-job': failed plugin: 'NodeAffinity'\n"
            "node(s) didn't match Pod's node affinity/selector (1x); "
        )
    )


def test_a_pod_that_replaced_a_placeholder_had_one_candidate():
    why, _ = explained(yunikorn(), node("a"), node("b"), yunikorn_gang("job", 1))

    assert (list(why("job-0").nodes), why("job-0").unscored) == (["a"], ["b"])
    assert why("job-0").notes == ["It replaced a placeholder on a, so no other node was tried."]


@pytest.mark.parametrize("members", [2, 5], ids=["replaced", "timed-out"])
def test_placeholders_are_explained_after_they_have_gone(members):
    snapshot = cluster(node("a"), yunikorn_gang("job", members))
    log = scheduler.simulate(snapshot, yunikorn()).log
    names = {step[1] for step in scheduler.model.log.Log.decode(log).steps if "/tg-" in step[1]}

    chosen = [scheduler.explain(snapshot, yunikorn(), log, name).node for name in names]

    assert (len(chosen), chosen.count("a")) == (members, min(members, 4))


def test_replay_scores_each_decision():
    decisions = [{"pod": "lab/job-0", "node": "b"}, {"pod": "lab/job-1", "node": None}]

    answers = scheduler.replay(cluster(node("a"), node("b"), yunikorn_pods("job", 2)), yunikorn(), decisions)

    assert [[answer["nodes"][name]["total"] for name in "ab"] for answer in answers] == [[100, 100], [100, 87.5]]
