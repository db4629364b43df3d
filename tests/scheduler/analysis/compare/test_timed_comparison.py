from scheduler.analysis.compare.differences import differences
from scheduler.analysis.tune.goals import Goal
from scheduler.analysis.tune.ranking import Point, Ranking


def run(seconds, nodes):
    """It keeps so many nodes busy until all its work is done."""
    return {"run_seconds": seconds, "nodes_used": nodes, "nodes_used_at_end": 0, "pods_pending": 0, "time_pending": 0}


def test_doing_the_same_work_sooner_uses_no_more_nodes():
    found = differences([run(200, 2)] * 2, [run(100, 4)] * 2)["nodes_used"]

    assert (found.a, found.b, found.verdict) == (2, 2, "same")


def test_a_search_ranks_its_trials_over_the_same_time():
    points = [Point({}, [run(200, 2)]), Point({"a": 1}, [run(50, 4)])]

    ranking = Ranking(Goal(objectives=("nodes_used",)), points, 1)

    assert ranking.means == {0: {"nodes_used": 2, "pods_pending": 0}, 1: {"nodes_used": 1, "pods_pending": 0}}
