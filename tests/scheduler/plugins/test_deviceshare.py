import pytest

from scheduler.model.cards import Cards, CardSharing
from scheduler.model.devices import GPU_INDEX, GPU_MEMORY, GPU_NUMBER, VGPU_HANDSHAKE, VGPU_HOLDINGS, VGPU_NUMBER
from scheduler.plugins.deviceshare import DeviceShareFilter, DeviceShareScorer
from tests.scheduler.plugins.answers import reasons, scores
from tests.support.builders import model_node, model_pod, state_of, template, vgpu, vgpu_node

REFUSED = "hami-vgpuDeviceSharing error"
PLAIN, BINPACK, SPREAD = CardSharing(), CardSharing(policy="binpack"), CardSharing(policy="spread")


def holders(*holdings, **fields):
    """A running pod on node a for each (card, memory, cores)."""
    notes = [{VGPU_HOLDINGS: f"GPU-{card},NVIDIA,{memory},{cores}:;"} for card, memory, cores in holdings]
    return [
        model_pod(f"held-{i}", template(vgpu(), **fields), "a", annotations=annotations)
        for i, annotations in enumerate(notes)
    ]


def memory_used(state, sharing):
    return state.ledger(Cards).for_sharing(sharing).taken[0, 1].tolist()


@pytest.mark.parametrize(
    ("holdings", "asked", "fits"),
    [
        pytest.param([(0, 10, 0), (1, 10, 0)], [vgpu(memory=6)], True, id="fills-a-card"),
        pytest.param([(0, 10, 0), (1, 10, 0)], [vgpu(memory=7)], False, id="the-node-has-12-but-no-card-has-7"),
        pytest.param([(0, 1, 0), (1, 1, 0)], [vgpu()], False, id="unset-memory-is-a-whole-card"),
        pytest.param([(0, 1, 0), (1, 1, 0)], [vgpu(None, 15)], True, id="memory-alone-is-one-card"),
        pytest.param([(0, 16, 0)], [vgpu(2, 1)], False, id="cards-are-distinct"),
        pytest.param([(0, 16, 0)], [vgpu(1, 8), vgpu(1, 8)], True, id="containers-may-share"),
        pytest.param([(0, 16, 0)], [vgpu(1, 8), vgpu(1, 9)], False, id="containers-add-up"),
        pytest.param([], [vgpu(3, 1)], False, id="too-few-cards"),
        pytest.param([(0, 1, 0), (1, 1, 0)] * 2, [vgpu(memory=1)], False, id="no-slot"),
        pytest.param([(0, 1, 60), (1, 1, 70)], [vgpu(1, 1, 40)], True, id="cores-to-100"),
        pytest.param([(0, 1, 60), (1, 1, 70)], [vgpu(1, 1, 41)], False, id="cores-past-100"),
        pytest.param([(0, 1, 0), (1, 1, 0)], [vgpu(1, 1, 100)], False, id="all-cores-need-an-unused-card"),
        pytest.param([(0, 1, 100), (1, 1, 100)], [vgpu(1, 1, 0)], False, id="a-card-at-100-refuses-0"),
        pytest.param([(0, 16, 0), (1, 16, 0)], [{"cpu": 1}], True, id="asks-for-no-card"),
    ],
)
def test_virtual_cards(holdings, asked, fits):
    state = state_of([vgpu_node("a", slots=2)], holders(*holdings))

    assert reasons(DeviceShareFilter(PLAIN), template(*asked), state) == ["" if fits else REFUSED]


@pytest.mark.parametrize(
    ("annotations", "passing"),
    [
        ({}, "ab"),
        ({"nvidia.com/use-gputype": "a100,v100"}, "b"),
        ({"nvidia.com/nouse-gputype": "A100"}, "a"),
        ({"nvidia.com/use-gputype": "T4", "nvidia.com/nouse-gputype": "T4"}, "a"),
        ({"volcano.sh/vgpu-mode": "hami-core"}, "a"),
    ],
)
def test_kinds_of_card(annotations, passing):
    nodes = [vgpu_node("a"), vgpu_node("b", model="NVIDIA-A100", mode="mig"), vgpu_node("c", model="Other")]

    found = reasons(DeviceShareFilter(PLAIN), template(vgpu(), annotations=annotations), state_of(nodes))

    assert found == ["" if name in passing else REFUSED for name in "abc"]


@pytest.mark.parametrize(
    ("sharing", "after", "score"),
    [
        pytest.param(BINPACK, [1, 0, 8, 1], 50, id="binpack-takes-the-fullest"),
        pytest.param(SPREAD, [1, 4, 4, 1], 0, id="spread-takes-the-least-used-and-scores-0"),
        pytest.param(PLAIN, [1, 0, 4, 5], 0, id="unset-takes-the-last"),
        pytest.param(CardSharing(policy="binpack", policy_orders_cards=False), [1, 0, 4, 5], 31, id="older-binpack"),
        pytest.param(CardSharing(policy="spread", spread_scores=True), [1, 4, 4, 1], 100, id="older-spread-score"),
    ],
)
def test_policies(sharing, after, score):
    waiting = model_pod("p", template(vgpu(memory=4)))
    state = state_of([vgpu_node("a", 4)], [*holders((0, 1, 0), (2, 4, 0), (3, 1, 0)), waiting])
    assert scores(DeviceShareScorer(3, sharing), waiting.template, state) == [3 * score]

    state.bind(waiting, 0)

    assert memory_used(state, sharing) == after


def test_binpack_sums_its_cards_and_then_rounds():
    state = state_of([vgpu_node("a", 3)], holders((1, 1, 0)))

    assert scores(DeviceShareScorer(1, BINPACK), template(vgpu(2, 1)), state) == [round(100 * 2 / 16 + 100 * 1 / 16)]


def test_a_second_container_on_a_card_is_forgotten_when_the_next_cycle_reads_the_pod_back():
    waiting = model_pod("p", template(vgpu(1, 6), vgpu(1, 8)))
    state, incoming = state_of([vgpu_node("a", 1)], [waiting]), template(vgpu(1, 10))
    state.bind(waiting, 0)
    assert reasons(DeviceShareFilter(BINPACK), incoming, state) == [REFUSED]

    state.open_cycle()

    assert reasons(DeviceShareFilter(BINPACK), incoming, state) == [""]
    assert reasons(DeviceShareFilter(CardSharing(reads_first_only=False)), incoming, state) == [REFUSED]


def test_terminating_and_evicted_pods_hold_no_card():
    (running,) = holders((0, 9, 0))
    assert memory_used(state_of([vgpu_node("a")], holders((0, 9, 0), terminating=True)), PLAIN) == [0, 0]
    state = state_of([vgpu_node("a")], [running])

    state.evict(running)
    assert memory_used(state, PLAIN) == [0, 0]
    state.restore(running)
    assert memory_used(state, PLAIN) == [9, 0]


def test_older_versions_need_a_handshake_and_refuse_a_node_without_cards():
    shaken = [
        vgpu_node(name, annotations={VGPU_HANDSHAKE: word}) for name, word in (("a", "Reported"), ("b", "Deleted"))
    ]
    state, rule = (
        state_of([*shaken, vgpu_node("c")]),
        DeviceShareFilter(CardSharing(needs_totals=False), bare_reason="bare"),
    )

    assert reasons(rule, template(vgpu()), state) == ["", "bare", "bare"]


@pytest.mark.parametrize(
    ("mode", "asked", "unhealthy", "users"),
    [
        ("sharing", {GPU_MEMORY: 6}, "", [2, 0, 0]),
        ("sharing", {GPU_MEMORY: 7}, "", [1, 1, 0]),
        ("sharing", {GPU_MEMORY: 17}, "", None),
        ("number", {GPU_NUMBER: 2}, "", [1, 1, 1]),
        ("number", {GPU_NUMBER: 3}, "", None),
        ("number", {GPU_NUMBER: 2}, "2", None),
    ],
)
def test_three_equal_cards_of_which_the_first_holds_10_of_16(mode, asked, unhealthy, users):
    host = model_node("a", {GPU_NUMBER: 3, GPU_MEMORY: 50}, annotations={"volcano.sh/gpu-unhealthy-ids": unhealthy})
    running, waiting = (
        model_pod("r", template({GPU_MEMORY: 10}), "a", annotations={GPU_INDEX: "0"}),
        model_pod("p", template(asked)),
    )
    state = state_of([host], [running, waiting])

    assert reasons(DeviceShareFilter(CardSharing(mode), "full"), waiting.template, state) == ["" if users else "full"]
    if users:
        state.bind(waiting, 0)
        assert state.ledger(Cards).for_sharing(CardSharing(mode)).taken[0, 0].tolist() == users


def test_allocated_share():
    state = state_of([vgpu_node("a"), vgpu_node("b"), model_node("c")], holders((0, 8, 10), (1, 1, 100)))
    assert state.ledger(Cards).allocated_share() is None

    reasons(DeviceShareFilter(PLAIN), template(), state)

    assert state.ledger(Cards).allocated_share() == (0.5 + 1) / 4


@pytest.mark.parametrize(
    ("host", "subject", "words"),
    [
        (vgpu_node("a", mode="mig"), model_pod("p", template(vgpu())), "MIG"),
        (model_node("a", {VGPU_NUMBER: 10}), model_pod("p", template(vgpu())), "show no cards"),
        (vgpu_node("a"), model_pod("p", template(vgpu()), "a"), "count against no card"),
        (vgpu_node("a"), model_pod("p", template(vgpu() | {"volcano.sh/vgpu-memory-percentage": 50})), "percentage"),
        (
            vgpu_node("a"),
            model_pod("p", template(vgpu()), annotations={"volcano.sh/vgpu-podgroup-policy": "spread"}),
            "group",
        ),
    ],
)
def test_what_is_not_modelled_is_said(host, subject, words):
    (note,) = DeviceShareFilter(PLAIN).unmodelled(state_of([host], [subject, model_pod("other", template())]))

    assert words in note.feature
    assert note.pods == ("default/p",)
