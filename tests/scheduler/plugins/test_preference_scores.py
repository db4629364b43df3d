import pytest

from scheduler.model.nodes import HOSTNAME, ZONE, Taint
from scheduler.model.pods import Toleration
from scheduler.model.selectors import (
    NodeAffinity,
    NodeSelectorTerm,
    PodAffinityTerm,
    Requirement,
    Selector,
    SpreadConstraint,
)
from scheduler.plugins.imagelocality import ImageLocality
from scheduler.plugins.interpodaffinity import InterPodAffinityScorer
from scheduler.plugins.nodeaffinity import NodeAffinityScorer
from scheduler.plugins.nodepoolaffinity import NodePoolAffinity
from scheduler.plugins.podtopologyspread import PodTopologySpreadScorer
from scheduler.plugins.selectorspread import SelectorSpread
from scheduler.plugins.tainttoleration import TaintTolerationScorer
from tests.scheduler.plugins.answers import scores
from tests.support.builders import MI, bound_pods, container, model_node, state_of, template

WEB = {"app": "web"}
SERVICES = {("default", "app", "web"): [Selector.of(WEB)]}
NODES = [model_node("a"), model_node("b"), model_node("c")]


def near(app, weight=0):
    return PodAffinityTerm(HOSTNAME, Selector.of({"app": app}), ("default",), weight=weight)


@pytest.mark.parametrize(
    ("weights", "normalised", "expected"),
    [((20, 50), True, [40, 100, 0]), ((20, 30), True, [66, 100, 0]), ((20, 50), False, [20, 50, 0])],
)
def test_node_affinity(weights, normalised, expected):
    terms = [NodeSelectorTerm((Requirement(HOSTNAME, "In", (name,)),)) for name in "ab"]
    incoming = template(node_affinity=NodeAffinity(preferred=tuple(zip(weights, terms, strict=True))))

    assert scores(NodeAffinityScorer(1, normalised=normalised), incoming, state_of(NODES)) == expected


@pytest.mark.parametrize(
    ("taints", "tolerations", "expected"),
    [
        ((0, 1, 2), (), [100, 50, 0]),
        ((0, 1, 3), (), [100, 67, 0]),
        ((0, 0, 0), (), [100, 100, 100]),
        ((0, 1, 2), (Toleration("t0", "Exists"),), [100, 100, 0]),
        ((0, 1, 2), (Toleration("t0", "Exists", effect="NoSchedule"),), [100, 50, 0]),
    ],
)
def test_soft_taints(taints, tolerations, expected):
    nodes = [
        model_node(name, taints=tuple(Taint(f"t{i}", "PreferNoSchedule") for i in range(count)))
        for name, count in zip("abc", taints, strict=True)
    ]

    assert scores(TaintTolerationScorer(1), template(tolerations=tolerations), state_of(nodes)) == expected


@pytest.mark.parametrize(
    ("image", "mebibytes", "expected"),
    [
        ("train:latest", 500, 23),
        ("train", 1000, 48),
        ("train", 40, 0),
        ("train", 5000, 100),
        ("train:2", 1000, 0),
    ],
)
def test_an_image_on_two_nodes_of_four(image, mebibytes, expected):
    nodes = [model_node(name, images={"train:latest": mebibytes * MI}) for name in "ab"] + [
        model_node("c"),
        model_node("d"),
    ]
    incoming = template(containers=(container(image=image),))

    assert scores(ImageLocality(1), incoming, state_of(nodes)) == [expected, expected, 0, 0]


@pytest.mark.parametrize(
    ("weights", "expected"),
    [((-10, 0, 30), [0, 25, 100]), ((0, 29, 100), [0, 28, 100]), ((5, 5, 5), [0, 0, 0])],
)
def test_pod_affinity(weights, expected):
    pods = [resident for name in "abc" for resident in bound_pods(template(labels={"app": name}), **{name: 1})]
    incoming = template(preferred=tuple(near(*pair) for pair in zip("abc", weights, strict=True) if pair[1]))

    assert scores(InterPodAffinityScorer(1), incoming, state_of(NODES, pods)) == expected


@pytest.mark.parametrize(
    ("scorer", "expected"),
    [
        (InterPodAffinityScorer(1), [25, 100, 0]),
        (InterPodAffinityScorer(1, hard_weight=0), [0, 100, 0]),
        (InterPodAffinityScorer(1, ignores_existing_terms=True), [0, 0, 0]),
    ],
)
def test_placed_pods_pull_a_pod_without_terms(scorer, expected):
    pods = bound_pods(template(affinity=(near("web"),)), a=1) + bound_pods(template(preferred=(near("web", 4),)), b=1)

    assert scores(scorer, template(labels=WEB), state_of(NODES, pods)) == expected


@pytest.mark.parametrize(
    ("counts", "max_skew", "expected"),
    [((0, 1, 2), 1, [100, 33, 0]), ((0, 1, 3), 3, [100, 71, 28]), ((0, 0, 0), 1, [100, 100, 100])],
)
def test_soft_spread(counts, max_skew, expected):
    web = template(labels=WEB, spread=(SpreadConstraint(HOSTNAME, max_skew, False, Selector.of(WEB)),))
    state = state_of(NODES, bound_pods(web, **dict(zip("abc", counts, strict=True))))

    assert scores(PodTopologySpreadScorer(1), web, state) == expected


@pytest.mark.parametrize(("services", "expected"), [(SERVICES, [100, 71, 28]), ({}, [0, 0, 0])])
def test_default_spread_needs_a_service_or_an_owner(services, expected):
    web = template(labels=WEB)

    assert (
        scores(PodTopologySpreadScorer(1), web, state_of(NODES, bound_pods(web, b=1, c=3), services=services))
        == expected
    )


def test_a_node_without_the_spread_key_scores_zero():
    web = template(labels=WEB, spread=(SpreadConstraint(ZONE, 1, False, Selector.of(WEB)),))

    assert scores(
        PodTopologySpreadScorer(1), web, state_of([model_node("a", labels={ZONE: "x"}), model_node("b")])
    ) == [100, 0]


@pytest.mark.parametrize(
    ("zones", "services", "expected"),
    [
        pytest.param("", SERVICES, [100, 50, 0], id="by-node"),
        pytest.param("xxy", SERVICES, [(100 + 2 * 50) // 3, 50, 0], id="zones-count-twice"),
        pytest.param("xxy", {}, [100, 100, 100], id="no-service"),
    ],
)
def test_selector_spread(zones, services, expected):
    web = template(labels=WEB)
    nodes = [model_node(name, labels={ZONE: zone}) for name, zone in zip("abc", zones, strict=False)] or NODES

    assert scores(SelectorSpread(1), web, state_of(nodes, bound_pods(web, b=1, c=2), services=services)) == expected


@pytest.mark.parametrize(
    ("label", "expected"),
    [("pool=spot", [1_000_000, 0, 0]), ("pool=", [0, 0, 0]), ("pool", [0, 0, 0]), ("", [0, 0, 0])],
)
def test_node_pool_affinity(label, expected):
    nodes = [model_node("a", labels={"pool": "spot"}), model_node("b", labels={"pool": "yearly"}), model_node("c")]

    assert scores(NodePoolAffinity(10000, label), template(), state_of(nodes)) == expected
