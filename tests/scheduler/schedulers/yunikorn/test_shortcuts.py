"""Each shortcut against the plain path, on seeded random partitions, and the work that it saves."""

from collections import Counter
from math import inf

import numpy as np
import pytest

from scheduler.schedulers.yunikorn import cycle, node_collection, preemption, visits
from scheduler.schedulers.yunikorn.backlog_pass import AllocationPass, ReservedPass
from scheduler.schedulers.yunikorn.cycle import SchedulingLoop
from scheduler.schedulers.yunikorn.failures import Failures
from scheduler.schedulers.yunikorn.guarantees import GuaranteeSnapshot, preemption_fence, victim_priority_limits
from scheduler.schedulers.yunikorn.node_collection import NodeCollection
from scheduler.schedulers.yunikorn.partition import PartitionContext
from scheduler.schedulers.yunikorn.preemption import Preemptor
from scheduler.schedulers.yunikorn.victims import EligibleVictims, Victims, victim_order, victims_score
from tests.support.builders import ZONE, node, spread, yunikorn, yunikorn_pod, yunikorn_queue
from tests.support.busy_partitions import drive_busy_partition
from tests.support.runs import Drive, placed, run


@pytest.fixture
def count_calls(monkeypatch):
    """Count a method's calls by its name, and by its name and the truth of its result."""
    calls = Counter()

    def count(cls, name):
        method = getattr(cls, name)

        def counted(*args, **kwargs):
            found = method(*args, **kwargs)
            calls.update([name, (name, bool(found))])
            return found

        monkeypatch.setattr(cls, name, counted)
        return calls

    return count


def take_plain_paths(monkeypatch):
    """Visit every ask singly, and let each preemption read every allocation and node afresh."""

    def limits(victims, leaf, priority, demand):
        over = {queue: queue.is_over_guarantee() for queue in victims.partition.root.walk()}
        return victim_priority_limits(leaf, priority, preemption_fence(leaf, demand), over)

    def eligible(victims, limits):
        allocated = (ask for ask in victims.partition.asks.values() if ask.row >= 0)
        within = (ask for ask in allocated if ask.priority <= limits.get(ask.app.queue, -inf))
        asks = sorted((ask for ask in within if not ask.preempted and not ask.required_node), key=victim_order)
        return PlainVictims(victims.partition, asks)

    monkeypatch.setattr(visits, "_FEW_WAITING", inf)
    monkeypatch.setattr(SchedulingLoop, "_allocate_alike", lambda loop, app: False)
    monkeypatch.setattr(NodeCollection, "admits", lambda nodes, ask, row: nodes.fit(ask.pod.template).admits(row))
    monkeypatch.setattr(Failures, "preemptor", lambda own, ask: Preemptor(own._partition, ask, own.victims))
    monkeypatch.setattr(Preemptor, "_would_all_lose", lambda own, rows, others: False)
    monkeypatch.setattr(Victims, "limits", limits)
    monkeypatch.setattr(Victims, "eligible", eligible)
    monkeypatch.setattr(
        Preemptor, "_additional_victims_on", lambda own, row, *arguments: own._additional_victims(*arguments)
    )


class PlainVictims:
    def __init__(self, partition, asks):
        self._nodes, self._asks, self._rows = partition.nodes, asks, range(len(partition.nodes.nodes))
        self.first_scores = np.array([victims_score(self.on(row)[:1]) if self.on(row) else inf for row in self._rows])

    def on(self, row):
        return [ask for ask in self._asks if ask.row == row]

    def in_order(self):
        return iter(self._asks)

    def fewest_needed(self, demand):
        free = (self._nodes.available(row, demand) for row in self._rows)
        return np.array([float(any(demand[name] > amount for name, amount in own.items())) for own in free])


def test_the_shortcuts_leave_every_step_attempt_and_wake_up_as_it_is(monkeypatch, count_calls):
    def outcomes():
        for seed in range(24):
            monkeypatch.setattr(cycle, "_RETRY_BUDGET", (4_000, 100, 20)[seed % 3])
            yield drive_busy_partition(seed, nodes=(6, 10)[seed % 2], steps=10)

    monkeypatch.setattr(visits, "_FEW_WAITING", 1)
    monkeypatch.setattr(visits, "_MOST_PASSES", inf)
    monkeypatch.setattr(preemption, "_FEW_VICTIMS", 1)
    monkeypatch.setattr(node_collection, "_LONG_RUN", 1)
    count_calls(PartitionContext, "bind_alike")
    count_calls(GuaranteeSnapshot, "transfer_all")
    count_calls(ReservedPass, "_record")
    calls = count_calls(AllocationPass, "_needs_visit")
    fast = list(outcomes())
    taken = [("bind_alike", True), "transfer_all", "_record", ("_needs_visit", True), ("_needs_visit", False)]
    assert [name for name in taken if not calls[name]] == []

    take_plain_paths(monkeypatch)

    assert fast == list(outcomes())


@pytest.mark.parametrize("policy", ["fair", "binpacking"])
@pytest.mark.parametrize("seed", range(6))
def test_a_run_of_like_pods_goes_where_each_would_go_alone(seed, policy, monkeypatch, count_calls):
    rng = np.random.default_rng(seed)
    labels = [{"pool": "pq"[rng.integers(2)], ZONE: f"z{index % 3}"} for index in range(16)]
    objects = [node(f"n{index:02}", rng.choice([2, 8, 16]), labels=own) for index, own in enumerate(labels)]
    for app in range(6):
        rules = [{}, {"nodeSelector": {"pool": "p"}}, {"topologySpreadConstraints": spread({"app": f"a{app}"})}]
        fields, cpu = rules[app % 3] | {"labels": {"app": f"a{app}"}, "at": app}, rng.choice([0.5, 1, 3])
        objects += [yunikorn_pod(f"a{app}-{index}", cpu, **fields) for index in range(16)]
    setup = yunikorn(yunikorn_queue("default", max=110), nodesortpolicy={"type": policy})
    calls = count_calls(NodeCollection, "_among_feasible")
    fast = Drive(setup, *objects).until(10).state
    assert calls["_among_feasible"]

    take_plain_paths(monkeypatch)
    plain = Drive(setup, *objects).until(10).state

    assert (fast.log, fast.attempts) == (plain.log, plain.attempts)


@pytest.mark.parametrize("cores", [pytest.param(4, id="held-by-the-cluster"), pytest.param(3, id="held-by-nodes")])
def test_a_release_costs_a_few_tries_however_long_the_backlog(cores, count_calls):
    jobs = [yunikorn_pod(f"j{index}", cores, at=index) for index in range(300)]
    drive = Drive(yunikorn(), *(node(f"n{index}") for index in range(5)), *jobs)

    def finish_jobs():
        for _ in range(20):
            drive.delete(drive.until(drive.now + 10).on_nodes("j")[0])

    finish_jobs()
    calls = count_calls(SchedulingLoop, "_try_ask")
    finish_jobs()

    assert len(drive.until(drive.now + 10).on_nodes("j")) == 5
    assert calls["_try_ask"] <= 20 * 5


def test_a_preemption_looks_at_few_victims_however_many_run(count_calls):
    setup = yunikorn(yunikorn_queue("a", guaranteed=1), yunikorn_queue("b", guaranteed=700))
    objects = [node(f"n{index:03}", 8) for index in range(100)]
    objects += [yunikorn_pod(f"old-{index}", on=f"n{index % 100:03}", q="a") for index in range(800)]
    count_calls(EligibleVictims, "on")
    calls = count_calls(GuaranteeSnapshot, "take")

    result = run(setup, objects, [yunikorn_pod(f"new-{index}", 2, q="b") for index in range(20)])

    assert len([name for name in placed(result) if name.startswith("new")]) == 20
    assert calls["take"] <= 20 * 60
    assert calls["on"] <= 100 + 20 * 10


@pytest.mark.parametrize("seed", range(8))
def test_nodes_that_cannot_win_a_preemption_are_counted_and_not_tried(seed, monkeypatch, count_calls):
    """Each victim is an application's first pod, so no node ends the search."""
    rng = np.random.default_rng(seed)
    guarantees = {"a": rng.choice([1, 70]), "b": rng.choice([12, 60])}
    setup = yunikorn(*(yunikorn_queue(name, guaranteed=int(cores)) for name, cores in guarantees.items()))
    objects = [node(f"n{index:02}") for index in range(24)]
    for index in range(24):
        sizes = [(1, 1, 1, 1), (2, 1, 1), (2, 2)][rng.integers(1 + seed % 3)]
        objects += [yunikorn_pod(f"o{index}x{at}", cpu, on=f"n{index:02}", q="a") for at, cpu in enumerate(sizes)]
    objects += [yunikorn_pod(f"new-{index}", 2 + seed % 2, q="b") for index in range(8)]
    calls = count_calls(Preemptor, "_would_all_lose")
    fast = Drive(setup, *objects).until(60).state
    assert calls["_would_all_lose", True] or seed % 3

    take_plain_paths(monkeypatch)
    plain = Drive(setup, *objects).until(60).state

    assert (fast.log, fast.attempts) == (plain.log, plain.attempts)
