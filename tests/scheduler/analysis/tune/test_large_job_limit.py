import pytest

import scheduler
from scheduler import Goal, tune
from scheduler.analysis.sampling import Sample
from scheduler.analysis.tune.goals import LARGE_JOBS, read_limit
from tests.scheduler.analysis.cases import STOCK, scatter
from tests.support.builders import cluster, node, pod

PACKS = scheduler.edit(
    scheduler.default_setup("kube-scheduler"), {"NodeResourcesFit.scoringStrategy.type": "MostAllocated"}
)


def spread_out(**limits):
    """Packed, four small pods leave a node for the large one. Spread over both, they leave room for four more."""
    small = [pod(f"small-{index}", memory="1Gi", at=index) for index in range(4)]
    later = [pod(f"later-{index}", memory="1Gi", at=20 + index) for index in range(4)]
    snapshot = cluster(node("a"), node("b"), small, pod("large", 4, memory="1Gi", at=10), later)
    return tune(snapshot, PACKS, Goal(objectives=("pods_pending",), limits=limits, trials=4, seeds=1, check_seeds=3))


def test_by_default_a_search_gives_up_no_large_job_and_says_what_that_cost():
    found = spread_out()

    assert (found.improved, found.after) == (False, 4)
    assert any("fall from 1 to 0. To allow that" in note for note in found.notes)


def test_a_limit_of_zero_lifts_it_and_the_cost_shows():
    found = spread_out(**dict([read_limit("large_jobs_placed>=0")]))

    assert (found.improved, found.after, found.metrics[LARGE_JOBS].verdict) == (True, 1, "worse")
    assert "Large jobs placed" in found.notes[0]


@pytest.mark.parametrize(
    ("objectives", "limits", "held"),
    [
        (("gpu_allocated",), {}, {LARGE_JOBS: None}),
        (("gpu_allocated",), {LARGE_JOBS: 20}, {LARGE_JOBS: 20}),
        (("gpu_allocated",), {LARGE_JOBS: 0, "evictions": 0}, {"evictions": 0}),
        (("gpu_allocated", LARGE_JOBS), {}, {}),
    ],
)
def test_the_default_gives_way_to_what_the_goal_says(objectives, limits, held):
    assert Goal(objectives=objectives, limits=limits).with_default_limit().held_limits == held


def test_a_leader_that_kept_the_limit_by_luck_gives_way_to_the_next():
    snapshot = scatter()

    def sample(request):
        """More weight allocates more. Above 5 it costs large jobs, though from 20 not on the first seed."""
        (weight,) = (found.value for found in scheduler.controls(request.setup) if found.id == "binpack.weight")
        keeps = weight <= 5 or (weight >= 20 and request.seed == 0)
        metrics = {"gpu_allocated": 0.5 + weight / 1000, LARGE_JOBS: 10 if keeps else 5}
        return Sample(metrics=metrics | {"pods_placed": 1, "pods_pending": 0})

    goal = Goal(objectives=("gpu_allocated",), trials=20, seeds=1, check_seeds=3, only=("binpack.weight",))
    found = tune(snapshot, STOCK, goal, runner=lambda requests: list(map(sample, requests)))

    assert (found.improved, found.changes) == (True, {"binpack.weight": 5})
