"""A cycle that skips what cannot matter decides, logs and reports just as one that tries everything."""

import pytest
from msgspec import structs

import scheduler
from scheduler.schedulers.volcano import reports, waiting_jobs
from scheduler.schedulers.volcano.actions import allocate, enqueue
from scheduler.schedulers.volcano.actions.failed_turns import FailedTurns
from scheduler.schedulers.volcano.actions.promising_nodes import PromisingNodes
from scheduler.schedulers.volcano.cache import SchedulerCache
from scheduler.schedulers.volcano.job_queue import JobQueue
from scheduler.schedulers.volcano.node_selection import NodeSelection
from scheduler.schedulers.volcano.plugins.base import SessionInfo
from scheduler.schedulers.volcano.plugins.capacity import CapacityPlugin
from scheduler.schedulers.volcano.plugins.proportion import ProportionPlugin
from scheduler.schedulers.volcano.queue_shares import queue_shares
from scheduler.schedulers.volcano.queue_totals import QueueTotals
from scheduler.schedulers.volcano.scheduler import VolcanoScheduler
from scheduler.schedulers.volcano.session_memory import SessionMemory
from scheduler.schedulers.volcano.session_plugins import SessionPlugins
from tests.support.builders import cluster, gang, group, node, priority_class, queue, volcano
from tests.support.calls import count_calls
from tests.support.contended_clusters import backlog_run, contended_run
from tests.support.runs import Drive

SEEDS = [*range(0, 40, 2), 1, 3, 5]
ASKED = ("job_enqueueable", "victims", "job_key", "_queue_order")


def outcome(seed, make=contended_run):
    snapshot, setup, scenario = make(seed)
    run = scheduler.simulate(snapshot, setup, scenario=scenario)
    return structs.replace(run.result, seconds=None), run.log


def try_everything(monkeypatch):
    """Have each session read every job anew, and each action try every job on every node."""
    opened = SessionMemory.open

    def open_afresh(self, total):
        self.is_steady = False
        self.tried.update(self.cache.served)
        self.changed.update(self.cache.served)
        opened(self, total)

    monkeypatch.setattr(SessionMemory, "open", open_afresh)
    monkeypatch.setattr(SchedulerCache, "totals", lambda self: QueueTotals(self.served).by_queue())
    monkeypatch.setattr(SessionInfo, "reuse", lambda self, name, inputs, make: make())
    monkeypatch.setattr(enqueue, "_limits", lambda session, queue: [])
    monkeypatch.setattr(allocate, "_refusal", lambda session, waiting: None)
    monkeypatch.setattr(FailedTurns, "repeat", lambda self, waiting: False)
    monkeypatch.setattr(waiting_jobs, "_uniform_amount", lambda job: None)
    monkeypatch.setattr(PromisingNodes, "among", lambda self, rows, *_, **__: rows)
    for plugin in (ProportionPlugin, CapacityPlugin):
        monkeypatch.setattr(plugin, "has_hook", lambda self, hook: hook != "queue_key")


def test_the_shortcuts_change_no_step_and_no_result(monkeypatch):
    calls = count_calls(monkeypatch, SessionPlugins, *ASKED)
    turns = count_calls(monkeypatch, allocate, "_allocate_job")
    quick = {seed: outcome(seed) for seed in SEEDS}
    quick_calls = calls + turns
    calls.clear()
    turns.clear()
    try_everything(monkeypatch)

    assert [seed for seed in SEEDS if outcome(seed) != quick[seed]] == []
    assert (calls + turns - quick_calls).keys() == {*ASKED, "_allocate_job"}
    assert {eviction.reason for result, _ in quick.values() for eviction in result.evictions} >= {"preempt", "reclaim"}


def test_like_jobs_of_a_backlog_end_as_if_each_had_been_tried(monkeypatch):
    shortcuts = [(FailedTurns, "_repeat_steps"), (SchedulerCache, "log_undone"), (JobQueue, "set_aside")]
    calls = [count_calls(monkeypatch, *shortcut) for shortcut in (*shortcuts, (NodeSelection, "pass_searches"))]
    quick = [outcome(seed, backlog_run) for seed in range(8)]
    assert all(calls)
    for counter in calls:
        counter.clear()
    try_everything(monkeypatch)

    assert [seed for seed, found in enumerate(quick) if outcome(seed, backlog_run) != found] == []
    assert not any(calls)


def test_a_cycle_asks_once_about_all_the_like_jobs_that_are_over_their_queue_s_share(monkeypatch):
    waiting = [gang(f"new{number}", 2, 2) for number in range(30)]
    setup = volcano(actions="enqueue, allocate, reclaim, backfill")
    drive = Drive(setup, node("n", 5), queue("default"), gang("old", 1, 4, on=["n"]), *waiting).until(3)
    calls = count_calls(monkeypatch, SessionPlugins, "allocatable", "preemptive")

    drive.engine.cycle(4)

    assert calls == {"allocatable": 1, "preemptive": 1}
    assert "+ 2 for new29-" in drive.engine.report().jobs["lab/new29"].arithmetic


def test_the_running_totals_of_queues_are_those_of_the_report(monkeypatch):
    compared = []

    def busy(queues):
        found = {name: (it.deserved, it.allocated, it.pending, it.parent) for name, it in queues.items()}
        return {name: shares for name, shares in found.items() if any(shares[1:])}

    def queues(self):
        self._cache.sync()
        kept = queue_shares(self.session)
        compared.append((busy(kept), busy(reports.queue_reports(self.session, self._before))))
        return kept

    monkeypatch.setattr(VolcanoScheduler, "queues", queues)
    for seed in (7, 9, 11):
        outcome(seed)

    assert len(compared) > 50
    assert [pair for pair in compared if pair[0] != pair[1]] == []


def test_a_deleted_group_that_comes_back_is_served_last():
    drive = Drive(volcano(), node("n"), queue("default"), group("a"), group("b"), group("c")).until(1)
    groups = drive.engine.state.groups

    groups["lab/a"] = groups.pop("lab/a")
    groups["lab/b"] = structs.replace(groups["lab/b"], min_member=2)
    drive.engine.cycle(2)

    assert [job.group.key for job in drive.engine.session.jobs] == ["lab/b", "lab/c", "lab/a"]


def test_an_idle_cycle_asks_about_no_running_job_and_no_job_that_is_over_a_limit(monkeypatch):
    running = [gang(f"old{number}", 1, on=["n"]) for number in range(30)]
    waiting = [group(f"new{number}", minResources={"cpu": "2"}) for number in range(30)]
    drive = Drive(volcano(), node("n", 31), queue("default"), *running, *waiting).until(2)
    calls = count_calls(monkeypatch, SessionPlugins, "job_key", "job_valid", "job_enqueueable")

    drive.engine.cycle(3)

    assert not calls
    assert drive.engine.report().jobs["lab/new29"].arithmetic.startswith("cpu: its minimum 2 + 30 allocated")


@pytest.mark.parametrize(("action", "own_queue"), [("preempt", "full"), ("reclaim", "owed")])
def test_a_task_that_no_victims_could_make_room_for_asks_about_no_node(monkeypatch, action, own_queue):
    names = [f"n{number}" for number in range(20)]
    small = gang("small", 20, 1, min_member=1, queue="full", on=names)
    shielded = {"labels": {"volcano.sh/preemptable": "false"}}
    large = gang("large", 20, 3, queue="full", on=names, **shielded)
    urgent = gang("urgent", 1, 2, queue=own_queue, group_spec={"priorityClassName": "high"})
    objects = [*map(node, names), queue("full"), queue("owed"), priority_class("high", 9), small, large, urgent]
    calls = count_calls(monkeypatch, SessionPlugins, "victims")

    result = scheduler.simulate(cluster(*objects), volcano(actions=f"enqueue, allocate, {action}")).result

    assert (calls, result.evictions) == ({}, [])
    assert result.metrics["attempts"] >= 2 * len(names)


def test_a_pod_is_explained_as_if_each_job_of_the_backlog_had_been_tried(monkeypatch):
    def explanations():
        for seed in range(3, 8):
            snapshot, setup, scenario = backlog_run(seed)
            run = scheduler.simulate(snapshot, setup, scenario=scenario)
            for pod in list(run.result.placements)[::9]:
                yield scheduler.explain(snapshot, setup, run.log, pod, scenario=scenario)

    repeats = count_calls(monkeypatch, FailedTurns, "_repeat_steps")
    quick = list(explanations())
    assert repeats
    try_everything(monkeypatch)

    assert list(explanations()) == quick


def test_a_gang_that_fails_like_an_earlier_one_is_explained_with_its_first_pod_placed(monkeypatch):
    trace = "arrival,duration,pods,cpu\n" + "0,100,2,3\n" * 4 + "20,100,1,1"
    snapshot, setup = cluster(node("n", 4), queue("default")), volcano(["gang"], ["predicates"])
    scenario = scheduler.Scenario(trace=trace, until=30.0)
    undone = count_calls(monkeypatch, SchedulerCache, "log_undone")
    run = scheduler.simulate(snapshot, setup, scenario=scenario)
    assert undone

    def explain(pod):
        return scheduler.explain(snapshot, setup, run.log, f"default/{pod}", scenario=scenario, at=21)

    assert explain("job-4-worker-0").notes == ["It was given n, but not bound, as its job could not start whole."]
    assert explain("job-4-worker-1").message == "0/1 nodes are unavailable: 1 Insufficient cpu."
    assert explain("job-5-worker-0").node == "n"
