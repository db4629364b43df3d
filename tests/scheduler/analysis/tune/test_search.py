import subprocess
import sys

import pytest

import scheduler
from scheduler import Goal, InputError, simulate, tune
from scheduler.analysis.sampling import StudyInputs
from scheduler.analysis.tune.goals import read_limit
from scheduler.analysis.tune.space import SearchSpace
from tests.scheduler.analysis.cases import PACKING, STOCK, scatter
from tests.support.builders import cluster, gang, node, pod, queue


def goal(*objectives, trials=4, **fields):
    return Goal(objectives=objectives or ("pods_pending",), trials=trials, check_seeds=5, **fields)


def test_from_the_stock_config_every_pod_of_the_scattered_cluster_is_placed():
    snapshot = scatter()

    found = tune(snapshot, STOCK, goal(trials=12))

    assert (found.before, found.after, found.improved) == (3, 0, True)
    assert len(found.changes) == 1
    assert not any(simulate(snapshot, found.setup, seed=seed).result.pending for seed in range(50, 60))
    assert [finding for finding in scheduler.lint_config(found.setup, snapshot) if finding.severity != "note"] == []


def test_the_gain_is_measured_on_seeds_that_no_choice_saw():
    subject, rounds = StudyInputs(scatter()), []

    def runner(requests):
        rounds.append({request.seed for request in requests})
        return [subject.sample(request) for request in requests]

    found = tune(subject.cluster, STOCK, goal(), runner=runner)

    assert rounds[-1] == set(found.held_out_seeds)
    assert rounds[-1].isdisjoint(set().union(*rounds[:-1]))


def test_a_gain_on_the_searchs_own_seeds_alone_is_not_proposed():
    subject = StudyInputs(scatter())

    def lucky_only(requests):
        return [
            subject.sample(request if request.seed < 100 else type(request)(STOCK, request.seed))
            for request in requests
        ]

    found = tune(subject.cluster, STOCK, goal(), runner=lucky_only)

    assert (found.improved, found.after, found.setup) == (False, 3, STOCK)
    assert "within the noise" in found.message


def test_it_says_so_when_nothing_is_better():
    found = tune(scatter(), PACKING, goal())

    assert (found.improved, found.before, found.after, found.diff, found.setup) == (False, 0, 0, "", PACKING)
    assert found.message.startswith("Nothing better was found")


def test_a_limit_bars_the_change_that_breaks_it():
    found = tune(scatter(), STOCK, goal(limits={"busiest_node_share": None}))

    assert not found.improved
    assert not any(trial.within_limits for trial in found.trials if trial.metrics["pods_pending"] == 0)


def test_nodes_are_not_emptied_by_leaving_pods_pending():
    assert goal("nodes_used").all_limits == {"pods_pending": None}
    assert goal("gpu_allocated").all_limits == {}


def test_two_objectives_give_their_front():
    found = tune(scatter(), STOCK, goal("pods_pending", "busiest_node_share"))

    front = {
        tuple(trial.metrics[name] for name in ("pods_pending", "busiest_node_share"))
        for trial in found.trials
        if trial.on_front
    }
    # Either 2 of 8 small pods are on the busiest node, or all 8, with 1 of the gang's 3.
    assert sorted(front) == [(0, pytest.approx((8 + 1) / 11)), (3, 2 / 8)]
    assert all(trial.held_out for trial in found.trials[1:] if trial.on_front)
    assert "at the other's cost" in found.message


def test_a_scoring_plugin_is_switched_on_where_that_is_what_it_takes():
    without = scheduler.edit(STOCK, {"plugins.binpack": False})

    found = tune(scatter(), without, goal(only=("binpack.weight",)))

    assert (found.after, found.changes.keys()) == (0, {"plugins.binpack", "binpack.weight"})


@pytest.mark.parametrize(("name", "served"), [("kube-scheduler", "default-scheduler"), ("yunikorn", "yunikorn")])
def test_the_other_schedulers_are_tuned_too(name, served):
    pods = [pod(f"p{n}", 1, memory="4Gi", at=n, schedulerName=served) for n in range(4)]

    found = tune(cluster([node(name) for name in "abcd"], pods), scheduler.default_setup(name), goal("nodes_used"))

    assert (found.before, found.after, len(found.changes)) == (4, 1, 1)


def test_a_value_that_the_scheduler_would_ignore_is_no_point():
    sharing = scheduler.edit(STOCK, {"plugins.deviceshare": True, "deviceshare.VGPUEnable": True})
    space = SearchSpace(sharing, cluster(node("a"), queue("default"), gang("g", 1)))

    assert space.setup_with({"deviceshare.ScheduleWeight": 10}) is None
    assert space.setup_with({"deviceshare.ScheduleWeight": 10, "deviceshare.SchedulePolicy": "binpack"})


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("evictions", ("evictions", None)),
        (" nodes_used <= 4", ("nodes_used", 4)),
        ("gpu_allocated>=90%", ("gpu_allocated", 0.9)),
    ],
)
def test_limits_as_written(text, limit):
    assert read_limit(text) == limit


@pytest.mark.parametrize(
    ("text", "message"),
    [("nodes_used>=4", "written with <="), ("gpu_allocated>=90", "from 0 to 1"), ("evictions=nan", "a number from 0")],
)
def test_limits_that_make_no_sense(text, message):
    with pytest.raises(InputError, match=message):
        goal(limits=dict([read_limit(text)])).check()


def test_only_a_search_imports_optuna():
    code = "import sys, scheduler, console.cli.tune; sys.exit('optuna' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
