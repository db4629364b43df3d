import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.model.cards import Cards, CardSharing
from scheduler.model.numa import NumaCells
from tests.support.builders import model_pod, numatopology, state_of, template, vgpu, vgpu_node

SHAPES = [
    template(*({"cpu": size, **vgpu(cards, size)} for size in sizes), qos="Guaranteed")
    for cards, sizes in ((1, [3]), (1, [7]), (2, [5]), (1, [2, 4]))
]
PODS = [model_pod(f"p{i}", SHAPES[i % 4]) for i in range(8)]
MOVES = st.lists(st.tuples(st.sampled_from(PODS), st.integers(0, 1), st.integers(0, 4)), max_size=40)
LEDGERS = [
    lambda state: state.ledger(NumaCells),
    lambda state: state.ledger(Cards).for_sharing(CardSharing(policy="binpack")),
]


def fresh():
    topologies = [numatopology(name, "best-effort", (8, 6, 9)) for name in "ab"]
    return state_of([vgpu_node("a", 3), vgpu_node("b", 2)], PODS, manifests={"Numatopology": topologies})


def move(state, subject, row, choice):
    if choice == 4 or subject.key not in state.pods:
        state.open_cycle()
    elif subject.key in state.unbound:
        (state.bind if choice else state.pipeline)(subject, row)
    elif subject.key in state.evicted:
        (state.restore if choice else state.delete)(subject)
    elif subject.key in state.pipelined:
        state.unbind(subject)
    else:
        (state.unbind, state.evict, state.evict, state.delete)[choice](subject)


def answers(for_sharing):
    offers = [for_sharing.offers(for_sharing.ask(shape)) for shape in SHAPES]
    return [(offer.refusal.tolist(), offer.score.tolist()) for offer in offers], for_sharing.taken.tolist()


@pytest.mark.parametrize("ledger", LEDGERS)
@settings(derandomize=True, max_examples=40, deadline=None)
@given(MOVES)
def test_a_ledger_opened_late_agrees_with_one_kept_throughout(ledger, moves):
    early, late = fresh(), fresh()
    for step in moves:
        answers(ledger(early))
        move(early, *step)
        move(late, *step)

    assert answers(ledger(late)) == answers(ledger(early))


@pytest.mark.parametrize("ledger", LEDGERS)
@settings(derandomize=True, max_examples=40, deadline=None)
@given(MOVES)
def test_dry_runs_and_undone_steps_leave_the_books_as_they_were(ledger, moves):
    state = fresh()
    for step in moves:
        move(state, *step)
    before = answers(ledger(state))
    bound = [(state.pods[key], row) for key, row in state.where.items() if key not in state.pipelined]
    waiting = list(state.unbound.values())

    counted = [(member, row, -1) for member, row in bound] + [(member, 0, 1) for member in waiting]
    for member, row, sign in counted:
        state.count_pod(member, row, sign)
    for member, row, sign in counted:
        state.count_pod(member, row, -sign)
    assert answers(ledger(state)) == before

    for member, _ in bound:
        state.evict(member)
    for member in waiting:
        state.pipeline(member, 1)
    for member in waiting:
        state.unbind(member)
    for member, _ in bound:
        state.restore(member)
    assert answers(ledger(state)) == before
