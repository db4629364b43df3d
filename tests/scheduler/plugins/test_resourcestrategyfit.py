import pytest

from scheduler.plugins.resourcestrategyfit import LEAST, MOST, Proportional, ResourceStrategyFit
from tests.scheduler.plugins.answers import reasons, scores
from tests.support.builders import GPU, bound_pods, model_node, state_of, template

FPGA = "example.com/fpga"


def score_of(scorer, gpus=1, **fields):
    """With one GPU, the pod fills the node's GPUs to 0.75 and its cpu to 0.4."""
    state = state_of([model_node("a", {"cpu": 10, GPU: 4})], bound_pods(template({"cpu": 3, GPU: 2}), a=1))
    return scores(scorer, template({"cpu": 1, GPU: gpus}, **fields), state)[0]


@pytest.mark.parametrize(
    ("resources", "gpus", "expected"),
    [
        pytest.param({GPU: (MOST, 2), "cpu": (LEAST, 1)}, 1, 700, id="pack-gpus-spread-cpu"),
        pytest.param({"cpu": (LEAST, 1), "memory": (LEAST, 9)}, 1, 600, id="unrequested-does-not-count"),
        pytest.param({GPU: (MOST, 2), "cpu": (LEAST, 1)}, 3, 0, id="overfull"),
        pytest.param({"nvidia.com/*": (MOST, 1)}, 1, 750, id="wildcard"),
        pytest.param({"nvidia.com/*": (LEAST, 1), "nvidia*": (MOST, 1)}, 1, 250, id="longest-prefix"),
        pytest.param({"nvidia.com/gpu*": (LEAST, 1), GPU: (MOST, 1)}, 1, 750, id="exact-name"),
        pytest.param({FPGA: (MOST, 1)}, 1, 0, id="nothing-listed"),
    ],
)
def test_fit(resources, gpus, expected):
    assert score_of(ResourceStrategyFit(10, resources), gpus) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("kind", "weights", "expected"),
    [
        (MOST, '{"cpu": 1, "nvidia.com/gpu": 4}', 1000 * (0.4 + 4 * 0.75) / 5),
        (LEAST, '{"nvidia.com/gpu": 1, "memory": 7}', 250),
        (MOST, None, 0),
        (MOST, '{"cpu": 1.5}', 0),
        (MOST, '{"cpu": "1"}', 0),
        (MOST, f'{{"cpu": {10**400}}}', 0),
        (MOST, "cpu: 1", 0),
        ("Packed", '{"cpu": 1}', 0),
        ("", '{"nvidia.com/gpu": 1}', 600),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_pods_annotations_replace_the_config(kind, weights, expected):
    annotations = {"volcano.sh/resource-strategy-scoring-type": kind}
    if weights:
        annotations["volcano.sh/resource-strategy-weight"] = weights

    assert score_of(ResourceStrategyFit(10), annotations=annotations) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("fit_weight", "asked", "expected"),
    [
        (0, {}, [400, 100, 0]),
        (10, {}, [750 + 400, 750 + 100, 750]),
        (0, {GPU: 1}, [0, 100, 0]),
    ],
)
def test_scarce_resources_are_spared(fit_weight, asked, expected):
    state = state_of([model_node("a"), model_node("b", {GPU: 4}), model_node("c", {GPU: 4, FPGA: 1})])
    scorer = ResourceStrategyFit(fit_weight, scarce_weight=4, scarce={GPU: 3, FPGA: 1})

    assert scores(scorer, template({"cpu": 2, **asked}), state) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("asked", "passes"),
    [
        ({"cpu": 2}, True),
        ({"cpu": 2.1}, False),
        ({"memory": 4 * 10**9}, True),
        ({"memory": 4 * 10**9 + 1}, False),
        ({"cpu": 10, GPU: 1}, True),
    ],
)
def test_two_idle_gpus_keep_eight_cores_and_sixteen_gigabytes(asked, passes):
    nodes = [model_node("a", {"cpu": 10, "memory": 20 * 10**9, GPU: 3}), model_node("b")]
    state = state_of(nodes, bound_pods(template({GPU: 1}), a=1))

    found = reasons(Proportional({GPU: (4, 8)}), template(asked), state)

    assert found == ["" if passes else f"proportional of resource {GPU} check failed", ""]
