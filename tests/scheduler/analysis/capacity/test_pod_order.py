import json
import random

import pytest

import scheduler
from scheduler.analysis.capacity import copies
from scheduler.analysis.capacity.answers import Baseline
from scheduler.analysis.capacity.pod_order import AmpleRoom
from tests.support.builders import apart, spread
from tests.support.timelines import KUBE, SCHEDULERS, VOLCANO, ZONE, budget, node, pod, replicas, thing, workload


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


def kube_setup(plugin, **arguments):
    profile = {"pluginConfig": [{"name": plugin, "args": arguments}]}
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "profiles": [profile],
    }
    return scheduler.Setup(documents=(scheduler.Document("config.yaml", json.dumps(config)),))


def spreading_by_default(*keys):
    constraints = [{"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule"} for key in keys]
    return kube_setup("PodTopologySpread", defaultingType="List", defaultConstraints=constraints)


def test_copies_depend_on_ties_under_a_profiles_hard_default_constraints():
    # A first pod on n0 leaves the second no node that is in both another zone and another rack.
    cluster = scheduler.load([node("n0", 2, "a", rack="x"), node("n1", 2, "a", rack="y"), node("n2", 2, "b", rack="x")])

    answer = scheduler.capacity(cluster, spreading_by_default(ZONE, "rack"), [workload("Deployment", "web", 2)])

    assert (answer.fits, answer.depends_on_ties) == (1, True)


def test_copies_depend_on_ties_if_a_running_pod_repels_only_some_of_their_pods():
    guard = pod("guard", "n0", affinity=apart({"role": "b"}))
    cluster = scheduler.load([node("n0", 2), node("n1", 2), guard, pod("other", "n1")])
    pods = [pod(role) | {"metadata": {"name": role, "namespace": "lab", "labels": {"role": role}}} for role in "ab"]
    setup = scheduler.default_setup(KUBE)

    answers = [scheduler.capacity(cluster, setup, pods, seed=seed) for seed in range(4)]

    assert (1, True) in {(answer.fits, answer.depends_on_ties) for answer in answers}


def has_ample_room(setup, family=KUBE):
    nodes = [node(f"n{index}", 16, pool="p" if index == 0 else "q") for index in range(4)]
    service = thing("v1", "Service", "app", spec={"selector": {"app": "app"}})
    cluster = scheduler.load([*nodes, service, *replicas("ReplicaSet", "app", ["n0"], family=family)])
    return AmpleRoom(Baseline.of(cluster, setup, None, 0, None)).without(["n0"], cluster.pods)


def test_ample_room_goes_by_the_configured_filters():
    term = {"matchExpressions": [{"key": "pool", "operator": "In", "values": ["p"]}]}
    added = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}

    assert has_ample_room(scheduler.default_setup(KUBE))
    assert not has_ample_room(spreading_by_default(ZONE))
    assert not has_ample_room(kube_setup("NodeAffinity", addedAffinity=added))


@pytest.mark.parametrize(("plugin", "is_ample"), [("gang", True), ("nodegroup", False), ("tdm", False)])
def test_no_room_is_ample_under_a_predicate_that_reads_the_job(plugin, is_ample):
    config = {"actions": "enqueue, allocate", "tiers": [{"plugins": [{"name": "predicates"}, {"name": plugin}]}]}
    setup = scheduler.Setup(documents=(scheduler.Document("volcano-scheduler.conf", json.dumps(config)),))

    assert has_ample_room(setup, VOLCANO) is is_ample
