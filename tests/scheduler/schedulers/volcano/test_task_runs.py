"""Placing a run of like tasks in one step, against placing each by itself."""

from msgspec.structs import replace

import scheduler
from scheduler.schedulers.volcano.node_selection import NodeSelection
from scheduler.schedulers.volcano.statement import Statement
from tests.scheduler.schedulers.volcano.gang_clusters import gang_cluster


def outcome(cluster, setup):
    run = scheduler.simulate(cluster, setup, diagnosed=False)
    return replace(run.result, seconds={}), run.log


def test_runs_decide_and_log_what_single_tasks_do(monkeypatch):
    cases, lengths, record_run = [gang_cluster(seed) for seed in range(50)], [], Statement.record_run
    monkeypatch.setattr(Statement, "record_run", lambda *given: (lengths.append(len(given[1])), record_run(*given)))
    in_runs = [outcome(*case) for case in cases]
    assert sum(length > 1 for length in lengths) > 25

    monkeypatch.setattr(NodeSelection, "goes_by_template", False)

    assert [outcome(*case) for case in cases] == in_runs
