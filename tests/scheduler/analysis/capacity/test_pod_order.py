import random

import pytest

import scheduler
from scheduler.analysis.capacity import copies
from scheduler.analysis.capacity.answers import Baseline
from scheduler.analysis.capacity.pod_order import AmpleRoom
from tests.support.builders import apart, spread
from tests.support.timelines import KUBE, SCHEDULERS, budget, node, pod, replicas


def random_cluster(seed, family):
    draw = random.Random(seed)
    names = [f"n{index}" for index in range(draw.randint(6, 12))]
    objects = [node(name, draw.choice((6, 8, 16)), draw.choice("ab"), pool=draw.choice("pq")) for name in names]
    for index in range(draw.randint(3, 7)):
        app = f"app{index}"
        constraints = (
            {"affinity": apart({"app": app})},
            {"nodeSelector": {"pool": "p"}},
            {"topologySpreadConstraints": spread({"app": app})},
        )
        fields = draw.choices(({}, *constraints), (12, 3, 2, 1))[0] | {"cpu": draw.choice((1, 1, 2, 3))}
        objects += replicas("ReplicaSet", app, draw.sample(names, draw.randint(1, 4)), family=family, **fields)
        if draw.random() < 0.4:
            objects.append(budget(app, maxUnavailable=2) | {"status": {"disruptionsAllowed": 2}})
    objects += [
        pod(f"new{index}", family=family, cpu=draw.choice((1, 20))) for index in range(draw.choice((0, 0, 1, 2)))
    ]
    return scheduler.load(objects)


@pytest.fixture
def runs(monkeypatch):
    scenarios, run = [], Baseline.run

    def noted(baseline, scenario):
        scenarios.append(scenario)
        return run(baseline, scenario)

    monkeypatch.setattr(Baseline, "run", noted)
    return scenarios


@pytest.mark.parametrize("family", SCHEDULERS)
def test_skipping_runs_changes_no_spare_nodes(family, runs, monkeypatch):
    clusters, setup = [random_cluster(f"{family}{seed}", family) for seed in range(5)], scheduler.default_setup(family)
    answers = [scheduler.spare_nodes(cluster, setup) for cluster in clusters]
    fewer = len(runs)

    runs.clear()
    monkeypatch.setattr(AmpleRoom, "without", lambda *_: False)

    assert answers == [scheduler.spare_nodes(cluster, setup) for cluster in clusters]
    assert fewer < len(runs)


@pytest.mark.parametrize("family", SCHEDULERS)
def test_skipping_runs_changes_no_count_of_copies(family, runs, monkeypatch):
    clusters, setup = [random_cluster(f"{family}{seed}", family) for seed in range(4)], scheduler.default_setup(family)
    answers = [scheduler.capacity(cluster, setup, "lab/app0") for cluster in clusters]
    fewer = len(runs)

    runs.clear()
    monkeypatch.setattr(copies, "are_interchangeable", lambda *_: False)

    assert answers == [scheduler.capacity(cluster, setup, "lab/app0") for cluster in clusters]
    assert fewer < len(runs)


def test_budgets_that_stop_most_nodes_take_one_run_beside_todays(runs):
    objects = [node(f"n{index:02}", 16) for index in range(40)]
    for first in range(0, 40, 4):
        objects += replicas("ReplicaSet", f"app{first}", [f"n{first + index:02}" for index in range(4)])
        objects.append(budget(f"app{first}", maxUnavailable=1) | {"status": {"disruptionsAllowed": 1}})

    answer = scheduler.spare_nodes(scheduler.load(objects), scheduler.default_setup(KUBE))

    assert answer.nodes == [f"n{first:02}" for first in range(0, 40, 4)]
    assert len(runs) == 2
