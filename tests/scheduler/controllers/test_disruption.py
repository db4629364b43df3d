import random

import pytest

from scheduler.framework.scheduler import Options
from scheduler.model.selectors import Selector
from scheduler.simulation.inputs import prepare_run
from scheduler.simulation.simulation import Simulation
from tests.support.timelines import at, budget, inputs, node, pod, replicas, thing


def timeline_of(objects):
    cluster, setup, scenario = inputs(objects, [at(1, cordon="a")])
    cluster, config, demand = prepare_run(cluster, setup, scenario)
    return Simulation(cluster, config, scenario, Options(demand=demand)).timeline


@pytest.mark.parametrize("seed", range(10))
def test_the_index_finds_the_budgets_that_trying_each_would(seed):
    draw, objects = random.Random(seed), [node("a", 100)]
    for index in range(4):
        rules = [
            {"key": key, "operator": operator, **({"values": draw.choices("xyz", k=2)} if "In" in operator else {})}
            for key in draw.sample("ab", draw.randint(0 if index == seed else 1, 2))
            for operator in [draw.choice(["In", "In", "In", "NotIn", "Exists"])]
        ]
        spec = {"selector": {"matchExpressions": rules}, "minAvailable": 100}
        objects.append(thing("policy/v1", "PodDisruptionBudget", f"b{index}", spec=spec))
    for index in range(15):
        objects.append(pod(f"p{index}", "a"))
        objects[-1]["metadata"]["labels"] = {key: draw.choice("xyz") for key in draw.sample("ab", draw.randint(0, 2))}

    timeline = timeline_of(objects)

    for running in timeline.state.pods.values():
        covering = [own.name for own in timeline.state.budgets if own.selector.matches(running.template.labels)]
        refusal = timeline.budgets.refusal(running)
        assert timeline.budgets.overlap(running) == (len(covering) > 1)
        assert f"budget {covering[0]} " in refusal if len(covering) == 1 else bool(refusal) == bool(covering)


def test_a_workload_tries_only_its_own_budget(monkeypatch):
    apps = [f"app-{index}" for index in range(30)]
    objects = [node("a", 100), *(budget(app, maxUnavailable=1) for app in apps)]
    objects += [own for app in apps for own in replicas("ReplicaSet", app, "a")]
    matches, tried = Selector.matches, []
    monkeypatch.setattr(Selector, "matches", lambda *inputs: tried.append(1) or matches(*inputs))

    timeline_of(objects)

    assert len(apps) <= len(tried) <= 4 * len(apps)
