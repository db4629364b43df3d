import pytest

from scheduler.model.nodes import Usage
from scheduler.plugins.usage import UsageFilter, UsageScorer
from tests.scheduler.plugins.answers import reasons, scores
from tests.support.builders import model_node, model_pod, state_of, template

CPU = "the CPU load of the node exceeds the upper limit."
MEMORY = "the memory load of the node exceeds the upper limit."


@pytest.mark.parametrize(
    ("scorer", "usage", "expected"),
    [
        pytest.param(UsageScorer(5), Usage(0.6, 0.2), 300, id="cce-example"),
        pytest.param(UsageScorer(5, cpu=3), Usage(0.6, 0.2), 500 * (3 * 0.4 + 0.8) / 4, id="cpu-first"),
        pytest.param(UsageScorer(1, memory=0), Usage(0.6, 0.2), 40, id="cpu-only"),
        pytest.param(UsageScorer(5), Usage(0, 0), 500, id="idle"),
        pytest.param(UsageScorer(5), None, 0, id="no-metrics-is-not-idle"),
    ],
)
def test_score(scorer, usage, expected):
    assert scores(scorer, template(), state_of([model_node("a", usage=usage)])) == pytest.approx([expected])


@pytest.mark.parametrize(
    ("usage", "expected"),
    [(Usage(0.55, 0.6), ""), (Usage(0.551, 0), CPU), (Usage(0, 0.601), MEMORY), (Usage(1, 1), CPU), (None, "")],
)
def test_only_a_load_strictly_above_a_threshold_refuses(usage, expected):
    assert reasons(UsageFilter(55, 60), template(), state_of([model_node("a", usage=usage)])) == [expected]


def test_a_placement_leaves_the_load_unchanged():
    waiting = model_pod("p", template({"cpu": 8}))
    state = state_of([model_node("a", usage=Usage(0.6, 0.2))], [waiting])

    state.bind(waiting, 0)

    assert scores(UsageScorer(5), waiting.template, state) == pytest.approx([300])


@pytest.mark.parametrize("rule", [UsageFilter(), UsageScorer(5)])
def test_nodes_without_metrics_are_named(rule):
    state = state_of(
        [model_node("a", usage=Usage(0, 0)), model_node("b")],
        [model_pod("p", template()), model_pod("q", template(), "a")],
    )

    (note,) = rule.unmodelled(state)
    assert "1 of 2 nodes have no metrics (b)" in note.feature
    assert note.pods == ("default/p",)

    state.update_nodes([model_node("b", usage=Usage(0, 0))])
    assert not list(rule.unmodelled(state))
