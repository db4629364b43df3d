import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.model.cards import Cards, Sharing
from scheduler.model.cells import Cells
from tests.rules.building import numatopology, pod, state_of, template, vgpu, vgpu_node

SHAPES = [
    template(*({"cpu": size, **vgpu(cards, size)} for size in sizes), qos="Guaranteed")
    for cards, sizes in ((1, [3]), (1, [7]), (2, [5]), (1, [2, 4]))
]
PODS = [pod(f"p{i}", SHAPES[i % 4]) for i in range(8)]
MOVES = st.lists(st.tuples(st.sampled_from(PODS), st.integers(0, 1), st.integers(0, 4)), max_size=40)
LEDGERS = [lambda state: state.ledger(Cells), lambda state: state.ledger(Cards).books(Sharing(policy="binpack"))]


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


def answers(books):
    offers = [books.offers(books.ask(shape)) for shape in SHAPES]
    return [(each.refusal.tolist(), each.score.tolist()) for each in offers], books.taken.tolist()


@pytest.mark.parametrize("ledger", LEDGERS)
@settings(derandomize=True, max_examples=40, deadline=None)
@given(MOVES)
def test_a_ledger_opened_late_agrees_with_one_kept_throughout(ledger, moves):
    early, late = fresh(), fresh()
    for each in moves:
        answers(ledger(early))
        move(early, *each)
        move(late, *each)

    assert answers(ledger(late)) == answers(ledger(early))


@pytest.mark.parametrize("ledger", LEDGERS)
@settings(derandomize=True, max_examples=40, deadline=None)
@given(MOVES)
def test_dry_runs_and_undone_steps_leave_the_books_as_they_were(ledger, moves):
    state = fresh()
    for each in moves:
        move(state, *each)
    before = answers(ledger(state))
    bound = [(state.pods[key], row) for key, row in state.where.items() if key not in state.pipelined]
    waiting = list(state.unbound.values())

    supposed = [(each, row, -1) for each, row in bound] + [(each, 0, 1) for each in waiting]
    for each, row, sign in supposed:
        state.suppose(each, row, sign)
    for each, row, sign in supposed:
        state.suppose(each, row, -sign)
    assert answers(ledger(state)) == before

    for each, _ in bound:
        state.evict(each)
    for each in waiting:
        state.pipeline(each, 1)
    for each in waiting:
        state.unbind(each)
    for each, _ in bound:
        state.restore(each)
    assert answers(ledger(state)) == before
