"""The card ledger's direct answers, against its slice-by-slice `offers`."""

import random

import numpy as np
import pytest

from scheduler.model.cards import Cards, CardSharing
from scheduler.model.columns import ALL
from tests.support.builders import model_node, model_pod, state_of, template, vgpu, vgpu_node

SHARINGS = [
    CardSharing(),
    CardSharing(policy="binpack"),
    CardSharing(policy="binpack", policy_orders_cards=False),
    CardSharing(policy="spread"),
    CardSharing(policy="spread", policy_orders_cards=False, spread_scores=True),
]


def random_template(rng):
    container = vgpu(rng.choice([0, 1, 1, 1, 2, 5]), rng.choice([None, 1, 5, 9]), rng.choice([None, 30, 70, 100, 100]))
    annotations = rng.choice([{}, {}, {"nvidia.com/use-gputype": "T4"}])
    return template(*[container] * rng.choice([1, 1, 2]), annotations=annotations)


@pytest.mark.parametrize("sharing", SHARINGS)
@pytest.mark.parametrize("seed", range(2))
def test_direct_answers_equal_the_offers(sharing, seed):
    rng = random.Random(seed)
    models = ["NVIDIA-T4", "NVIDIA-A100"]
    nodes = [vgpu_node(f"n{i}", rng.randint(1, 4), rng.choice([2, 10]), rng.choice(models)) for i in range(23)]
    templates = [random_template(rng) for _ in range(30)]
    pods = [model_pod(f"p{i}", rng.choice(templates[: rng.choice([2, 30])])) for i in range(100)]
    state = state_of([*nodes, model_node("bare", {"cpu": 1})], pods)
    ledger, distinct = state.ledger(Cards).for_sharing(sharing), set()

    for pod in pods:
        ask, row = ledger.ask(pod.template), rng.choice([0, 1, 2, 3, 5, 23])
        distinct.add(ask.distinct_cards)
        offers = ledger.offers(ask)
        for at in (ALL, row, np.array([5, 0, 23])):
            assert np.array_equal(ledger.admits(ask, at), offers.refusal[at] == 0)
            assert not sharing.scores or np.array_equal(ledger.score(ask, at), offers.score[at])
        expected = ledger.taken[row] + (0 if offers.refusal[row] else offers.parts[row])
        state.bind(pod, row)
        assert np.array_equal(ledger.taken[row], expected)
        if rng.random() < 0.3:
            state.unbind(state.pods[rng.choice(list(state.where))])

    assert {None, 1, 2} <= distinct
