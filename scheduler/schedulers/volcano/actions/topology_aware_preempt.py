"""The preempt action under `enableTopologyAwarePreemption`. Mirrors `topologyAwarePreempt` in `preempt.go`.

It goes by pod affinity, not by the network. As kube-scheduler does, it finds the fewest victims on each of some nodes
in a dry run, and takes the node whose victims matter least.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from scheduler.framework.interface import Check
from scheduler.model.columns import ALL, Rows
from scheduler.plugins.deviceshare import DeviceShareFilter
from scheduler.plugins.interpodaffinity import InterPodAffinityFilter
from scheduler.schedulers.volcano.actions.victims import candidates_on, fits_future_idle, pipeline
from scheduler.schedulers.volcano.jobs import Task
from scheduler.schedulers.volcano.session import Session
from scheduler.schedulers.volcano.statement import Statement


@dataclass(frozen=True)
class _Candidate:
    row: int
    victims: list[Task]
    rule: str


def topology_aware_preempt(
    session: Session, statement: Statement, task: Task, rows: Rows, sampled: int, eligible: Callable[[Task], bool]
) -> bool:
    """Pipeline the task on the best of the first few `rows` where victims make room. Return whether there was one.

    `sampled` also counts the nodes that have been ruled out.
    """
    wanted = candidate_count(session.config.configurations["preempt"], sampled)
    checks = _simulated_checks(session, task)
    found = (_select_victims(session, task, row, eligible, checks) for row in rows.tolist())
    candidates = list(islice(filter(None, found), wanted))
    if not candidates:
        return False
    best = min(candidates, key=lambda candidate: _cost(candidate.victims, session.info.now))
    for victim in best.victims:
        statement.evict(victim, action="preempt", by=task.pod.key, rule=best.rule)
    pipeline(session, statement, task, best.row, evicted=True)
    return True


def candidate_count(arguments: Mapping[str, Any], nodes: int) -> int:
    """After how many candidate nodes the dry run stops. Mirrors `calculateNumCandidates`."""
    if arguments["topologyAwarePreemptWorkerNum"] < 1:
        return 0
    least = max(nodes * arguments["minCandidateNodesPercentage"] // 100, arguments["minCandidateNodesAbsolute"])
    return int(max(min(least, arguments["maxCandidateNodesAbsolute"], nodes), 0))


def _simulated_checks(session: Session, task: Task) -> list[Check]:
    """The filters of `SimulatePredicateFn`. Host ports and topology spread are not among them."""
    predicates, template, state = session.config.plugin("predicates"), task.pod.template, session.state
    if predicates is None or "Predicate" not in predicates.flags:
        return []
    checks: list[Check] = []
    for rule in (rule for plugin in session.config.plugins for rule in plugin.filters.values()):
        if isinstance(rule, DeviceShareFilter) and session.behaviour.simulates_devices:
            checks += rule.checks(template, state)
        elif isinstance(rule, InterPodAffinityFilter):
            live = rule.checks(template, state)
            # Without either flag, predicates is not told that a victim has left.
            told = not predicates.flags.isdisjoint(("Preemptable", "Allocatable"))
            checks += live if told else (Check(c.reason, c.admits(ALL).__getitem__, c.scope) for c in live)
    return checks


def _select_victims(
    session: Session, task: Task, row: int, eligible: Callable[[Task], bool], checks: list[Check]
) -> _Candidate | None:
    """Remove victims until the task fits, then put back those that it fits beside. Mirrors `SelectVictimsOnNode`."""
    plugins = session.plugins
    candidates = candidates_on(session, row, eligible)
    allowed, rule = plugins.victims("preemptable", task, candidates) if candidates else ([], "")
    if not allowed or not fits_future_idle(session, task, row, allowed):
        return None

    def count(victim: Task, sign: int) -> None:
        session.state.count_pod(victim.pod, row, sign)
        plugins.count_task(victim, sign)

    def passes() -> bool:
        return all(check.admits(row) for check in checks)

    def fits() -> bool:
        return fits_future_idle(session, task, row) and plugins.simulate_allocatable(task) is None and passes()

    removed = []
    for victim in plugins.sorted_victims(task, allowed):
        removed.append(victim)
        count(victim, -1)
        if fits():
            break
    # Only the filters are asked again, so a task that its queue has no room for costs every victim.
    suitable, victims = passes(), []
    for victim in reversed(removed) if session.behaviour.reprieves_highest_first else removed:
        count(victim, 1)
        if suitable and not fits():
            count(victim, -1)
            victims.append(victim)
    for victim in victims:
        count(victim, 1)
    return _Candidate(row, victims, rule) if victims else None


def _cost(victims: list[Task], now: float) -> tuple[float, ...]:
    """Mirrors `pickOneNodeForPreemption`, which takes the first victim for the one of highest priority."""
    pods = [victim.pod for victim in victims]
    priorities = [pod.template.priority for pod in pods]
    highest = max(priorities)
    earliest = min(now if pod.started is None else pod.started for pod in pods if pod.template.priority == highest)
    return priorities[0], sum(priority + 2**31 for priority in priorities), len(pods), -earliest
