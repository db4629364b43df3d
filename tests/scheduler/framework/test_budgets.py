import random

import pytest

from scheduler.framework.budgets import Budgets
from scheduler.model.cluster import PodDisruptionBudget
from scheduler.model.pods import Template
from scheduler.model.selectors import Requirement, Selector

KEYS, VALUES, NAMESPACES = ("app", "tier"), ("a", "b", "c"), ("lab", "shop")


def random_budget(chance):
    operators = ("In", "In", "NotIn", "Exists", "DoesNotExist")
    requirements = tuple(
        Requirement(key, chance.choice(operators), tuple(chance.choices(VALUES, k=2)))
        for key in chance.sample(KEYS, chance.randrange(3))
    )
    selector = Selector(requirements) if chance.random() < 0.9 else None
    return PodDisruptionBudget(namespace=chance.choice(NAMESPACES), name=str(chance.randrange(6)), selector=selector)


@pytest.mark.parametrize("seed", range(10))
def test_the_index_finds_what_trying_every_budget_finds(seed):
    chance, budgets, found = random.Random(seed), Budgets([]), 0
    labels = ({key: chance.choice(VALUES) for key in chance.sample(KEYS, chance.randrange(3))} for _ in range(12))
    pods = [Template(namespace=chance.choice(NAMESPACES), labels=own) for own in labels]

    for _ in range(30):
        budgets.put(random_budget(chance))
        for pod in pods:
            expected = [
                position
                for position, budget in enumerate(budgets)
                if pod.labels and budget.namespace == pod.namespace
                if budget.selector and budget.selector.requirements and budget.selector.matches(pod.labels)
            ]
            assert budgets.covering(pod) == expected
            found += len(expected)

    assert found
