"""The shortcuts for like tasks, against treating each task by itself."""

from scheduler.schedulers.volcano.actions import allocate_tasks
from scheduler.schedulers.volcano.node_selection import NodeSelection
from scheduler.schedulers.volcano.statement import Statement
from tests.scheduler.schedulers.volcano.gang_clusters import gang_cluster, outcome


def test_runs_decide_and_log_what_single_tasks_do(monkeypatch):
    cases, lengths, record_run = [gang_cluster(seed) for seed in range(50)], [], Statement.record_run
    monkeypatch.setattr(Statement, "record_run", lambda *given: (lengths.append(len(given[1])), record_run(*given)))
    in_runs = [outcome(*case) for case in cases]
    assert sum(length > 1 for length in lengths) > 25

    monkeypatch.setattr(NodeSelection, "goes_by_template", False)

    assert [outcome(*case) for case in cases] == in_runs


def test_labels_that_no_selector_reads_need_no_error_cache(monkeypatch):
    cases, caches, make = [gang_cluster(seed) for seed in range(30)], [], allocate_tasks.ErrorCache
    monkeypatch.setattr(allocate_tasks, "ErrorCache", lambda nodes: caches.append(1) or make(nodes))
    by_representative, fewer = [outcome(*case) for case in cases], len(caches)
    caches.clear()

    monkeypatch.setattr(NodeSelection, "representative", lambda _, template: template)

    assert [outcome(*case) for case in cases] == by_representative
    assert len(caches) > fewer
