"""The shortcuts to an explanation or a moment agree with running again from the start."""

import msgspec
import pytest

import scheduler
from scheduler.errors import InputError
from scheduler.model.log import Log, Op
from scheduler.simulation.explanation import Explainer
from scheduler.simulation.moments import moment_of
from scheduler.simulation.rerun import run_again
from scheduler.simulation.simulation import Simulation
from tests.scheduler.simulation.test_properties import SETUPS, random_objects
from tests.support.builders import cluster
from tests.support.mixed_clusters import mixed_cluster
from tests.support.timelines import KUBE, NAMES, SCHEDULERS, at, inputs, node, workload


def explainer_of(given, setup, **options):
    run = scheduler.simulate(given, setup, diagnosed=False, **options)
    return Explainer(given, setup, run.log, **options), run


@pytest.mark.parametrize("name", SETUPS)
def test_a_state_rebuilt_from_the_log_explains_as_a_rerun_does(name):
    compared = 0
    for seed in range(6):
        explainer, run = explainer_of(
            cluster(random_objects(seed, for_volcano=name != "kube")), SETUPS[name], seed=seed
        )
        for key in list(run.result.placements)[::3]:
            if not explainer.needs_rerun(key):
                assert explainer.explain(key) == run_again(explainer.inputs, explainer.question(key))
                compared += 1

    assert compared >= 5


@pytest.mark.parametrize("family", SCHEDULERS)
def test_a_rerun_stops_between_two_like_pods(family):
    objects = [node(f"n{number}", 10 + number) for number in range(8)]
    objects += [workload("Deployment", name, 40, schedulerName=NAMES[family]) for name in ("api", "web", "spill")]
    explainer, run = explainer_of(*inputs(objects, [], family=family)[:2])

    assert run.result.pending
    assert not explainer.always_needs_rerun
    for key in list(run.result.placements)[::11]:
        assert explainer.explain(key) == run_again(explainer.inputs, explainer.question(key))


@pytest.mark.parametrize("family", SCHEDULERS)
@pytest.mark.parametrize("seed", [1, 3, 5])
def test_a_moment_agrees_with_the_result_of_a_run_that_stops_then(seed, family):
    objects, fields = mixed_cluster(seed, family)
    given, setup, scenario = inputs(objects, family=family, **fields)
    prepared = explainer_of(given, setup, scenario=scenario)[0].inputs

    for seconds in (10, 70, 470):
        brief, whole = Simulation(*prepared), Simulation(*prepared)
        brief.run(seconds)
        whole.run(seconds)
        moment, result = moment_of(brief, seconds), whole.result()

        for field in ("nodes", "pending", "jobs", "queues", "allocation"):
            assert getattr(moment, field) == getattr(result, field)
        assert moment.terminating == [key for key in whole.state.where if whole.state.pods[key].template.terminating]


def waiting_then_placed(family):
    """One of two pods fits, and the other once the node is uncordoned."""
    objects = [node("a", 1), node("b", 1), workload("StatefulSet", "db", 1, schedulerName=NAMES[family])]
    late = workload("StatefulSet", "late", 1, schedulerName=NAMES[family])
    return inputs(objects, [at(0, cordon="b"), at(10, submit=[late]), at(60, uncordon="b")], family=family)


@pytest.mark.parametrize("family", SCHEDULERS)
@pytest.mark.parametrize(("seconds", "home"), [(30, None), (None, "b")])
def test_a_log_with_failures_that_this_release_does_not_log_is_explained(family, seconds, home):
    given, setup, scenario = waiting_then_placed(family)
    stored = scheduler.simulate(given, setup, scenario=scenario).log
    log = Log.decode(stored)
    longer = Log(
        [(Op.FAIL, "lab/other", -1, 0, None), *log.steps], {}, [(first + 1, time) for first, time in log.times]
    )

    own, earlier = (
        scheduler.explain(given, setup, each, "lab/late-0", scenario=scenario, at=seconds)
        for each in (stored, longer.encode())
    )

    assert (earlier.node, earlier) == (home, own)


def test_a_log_whose_pods_moved_otherwise_is_refused():
    given, setup, scenario = waiting_then_placed(KUBE)
    log = Log.decode(scheduler.simulate(given, setup, scenario=scenario).log)
    other = msgspec.structs.replace(log, steps=[(Op.DELETE, "lab/other", -1, 0, None), *log.steps])

    with pytest.raises(InputError, match="Run it again"):
        scheduler.explain(given, setup, other.encode(), "lab/late-0", scenario=scenario)
