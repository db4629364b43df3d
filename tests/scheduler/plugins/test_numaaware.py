import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.errors import InputError
from scheduler.model.numa import POLICY_ANNOTATION, NumaCells, read_topology
from scheduler.plugins.numaaware import NumaAwareFilter, NumaAwareScorer
from tests.scheduler.plugins.answers import reasons, scores
from tests.support.builders import model_node, model_pod, numatopology, state_of, template

SINGLE = "single-numa-node"
REFUSED = "container c0 cannot be assigned by numa"


def guaranteed(*cpus, policy=None, qos="Guaranteed"):
    annotations = {POLICY_ANNOTATION: policy} if policy else {}
    return template(*({"cpu": cores} for cores in cpus), qos=qos, annotations=annotations)


def cluster(*topologies, pods=()):
    nodes = [model_node(topology["metadata"]["name"], {"cpu": 64}) for topology in topologies]
    return state_of(nodes, pods, manifests={"Numatopology": topologies})


@pytest.mark.parametrize(
    ("policy", "free", "cpus", "fits"),
    [
        ("best-effort", (7, 7), 9, True),
        ("restricted", (7, 7), 11, False),
        ("restricted", (7, 7), 17, False),
        ("restricted", (7, 10), 11, False),
        ("restricted", (7, 10), 17, True),
        (SINGLE, (7, 10), 17, False),
        (SINGLE, (7, 10), 10, True),
        (SINGLE, (7, 10), 10.5, True),
        ("best-effort", (7, 7), 15, True),
        ("restricted", (16, 16), 33, False),
    ],
)
@pytest.mark.parametrize("named", [True, False])
def test_two_cells_of_sixteen(policy, free, cpus, fits, named):
    incoming = guaranteed(cpus, policy=policy if named else None)

    assert reasons(NumaAwareFilter(), incoming, cluster(numatopology("a", policy, free))) == ["" if fits else REFUSED]


def test_reasons_in_order():
    topologies = [
        numatopology("b", "restricted", (0, 0), manager="none"),
        numatopology("c", "restricted", (0, 0)),
        numatopology("d", SINGLE, (0, 0)),
        numatopology("e", SINGLE, (4, 1)),
        numatopology("f", SINGLE, (4, 3)),
    ]
    state = state_of([model_node(name) for name in "abcdef"], manifests={"Numatopology": topologies})

    assert reasons(NumaAwareFilter(), guaranteed(3, 3, policy=SINGLE), state) == [
        "numa info is empty",
        "cpu manager policy isn't static",
        "task topology policy[single-numa-node] is different with node[restricted]",
        "cpu allocatable map is empty",
        "container c1 cannot be assigned by numa",
        "",
    ]
    assert reasons(NumaAwareFilter(), guaranteed(3, 3, policy=SINGLE, qos="Burstable"), state) == [""] * 6


@pytest.mark.parametrize(("cpus", "expected"), [(14, ""), (15, REFUSED)])
def test_reserved_cpus_are_not_free(cpus, expected):
    state = cluster(numatopology("a", SINGLE, (16, 0), resReserved={"cpu": "1500m"}))

    assert reasons(NumaAwareFilter(), guaranteed(cpus), state) == [expected]


@pytest.mark.parametrize(
    ("incoming", "expected"),
    [
        pytest.param(guaranteed(8, policy="best-effort"), [750, 500, 0], id="cce-example"),
        pytest.param(guaranteed(7, policy="best-effort"), [750, 500, 0], id="part-of-a-cell"),
        pytest.param(guaranteed(5, policy="best-effort"), [670, 340, 0], id="integer-division"),
        pytest.param(guaranteed(9, policy="best-effort"), [1000] * 3, id="too-few-free-takes-none"),
        pytest.param(guaranteed(0.5, policy="best-effort"), [1000] * 3, id="shared-cpus"),
        pytest.param(guaranteed(8), [0] * 3, id="names-no-policy"),
        pytest.param(guaranteed(8, policy="best-effort", qos="Burstable"), [0] * 3, id="not-guaranteed"),
    ],
)
def test_score(incoming, expected):
    frees = {"a": (8, 0), "b": (4, 4), "c": (2, 2, 2, 2)}
    state = cluster(*(numatopology(name, "best-effort", free) for name, free in frees.items()))

    assert scores(NumaAwareScorer(10), incoming, state) == expected


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.integers(0, 6), min_size=1, max_size=5), st.integers(1, 20))
def test_the_cells_taken_are_the_narrowest_mask_that_holds_the_cpus(free, cpus):
    masks = itertools.product((0, 1), repeat=len(free))
    enough = [mask for mask in masks if sum(itertools.compress(free, mask)) >= cpus]
    best = min(enough, key=lambda mask: (sum(mask), mask[::-1]), default=(0,) * len(free))

    parts = cluster(numatopology("a", "best-effort", free)).ledger(NumaCells).offers((cpus,)).parts[0]

    assert tuple(parts > 0) == best
    assert parts.sum() == (cpus if enough else 0)
    assert (parts <= free).all()


def test_placed_pods_hold_their_cpus_across_cycles_and_until_they_have_gone():
    first = model_pod("first", guaranteed(5))
    state = cluster(numatopology("a", SINGLE, (8, 4)), pods=[first])

    def fits():
        return reasons(NumaAwareFilter(), first.template, state) == [""]

    assert fits()
    state.bind(first, 0)
    assert not fits()
    state.unbind(first)
    assert fits()
    state.bind(first, 0)
    state.open_cycle()
    state.evict(first)
    assert not fits()
    state.delete(first)
    assert fits()


def test_a_running_pod_is_not_subtracted_again_and_frees_guessed_cells():
    running = model_pod("running", guaranteed(12), "a")
    state = cluster(numatopology("a", SINGLE, (13, 4)), pods=[running])
    assert reasons(NumaAwareFilter(), guaranteed(13), state) == [""]
    assert reasons(NumaAwareFilter(), guaranteed(16), state) == [REFUSED]
    assert not list(NumaAwareFilter().unmodelled(state))

    state.delete(running)

    assert reasons(NumaAwareFilter(), guaranteed(16), state) == [""]
    assert [entry.pods for entry in NumaAwareFilter().unmodelled(state)] == [("default/running",)]


@pytest.mark.parametrize(("kinds", "expected"), [(set(), [("default/p",)]), ({"Numatopology"}, [])])
def test_a_snapshot_without_numatopologies_says_so(kinds, expected):
    state = state_of(
        [model_node("a")], [model_pod("p", guaranteed(2)), model_pod("q", template())], kinds=frozenset(kinds)
    )

    assert [entry.pods for entry in NumaAwareFilter().unmodelled(state)] == expected


@pytest.mark.parametrize(
    ("text", "free"),
    [("0-3,8,17", (5, 1)), ("", (0, 0)), ("0-3,x", (0, 0)), ("3-0", (0, 0)), ("0-999999999", (16, 16))],
)
def test_cpu_lists(text, free):
    assert read_topology(numatopology("a", SINGLE, (0, 0), numares={"cpu": {"allocatable": text}})).free == free


def test_a_malformed_numatopology_is_named():
    with pytest.raises(InputError, match=r"Numatopology a.*cpuDetail"):
        read_topology(numatopology("a", SINGLE, (0,), cpuDetail=[1]))
