"""A drill: what would not come back if a node, or all nodes with some label's value, failed."""

from collections import Counter

from msgspec import structs

from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster, Unmodelled
from scheduler.model.nodes import ZONE
from scheduler.model.result import NOT_BACK, Failure, History, jobs_not_back
from scheduler.simulation.preparing import prepare
from scheduler.simulation.running import simulate
from scheduler.snapshot.events import TimedEvent
from scheduler.snapshot.scenario import Scenario
from scheduler.snapshot.validation import suggest

_OLD_ZONE = "failure-domain.beta.kubernetes.io/zone"
# Pending pods get this long to land first. The run then outlasts the slowest pace of taints by an hour.
_LEAD_SECONDS, _SECONDS_A_NODE, _SECONDS_AFTER = 60.0, 100.0, 3600.0


def drill_targets(
    cluster: Cluster, setup: Setup, by: str = "node", *, scenario: Scenario | None = None
) -> dict[str, int]:
    """What to fail in turn, with the nodes in each. `by` is `node`, `zone` or a label's key."""
    nodes = [node for node in prepare(cluster, setup, scenario)[0].nodes if node.ready]
    if by == "node":
        return dict.fromkeys(sorted(node.name for node in nodes), 1)
    keys = {key for node in nodes for key in node.labels}
    key = by if by != "zone" else _OLD_ZONE if ZONE not in keys and _OLD_ZONE in keys else ZONE
    if key not in keys:
        raise InputError(f"no node has the label {key:.300}{suggest(key, sorted(keys))}", place="by")
    return dict(Counter(sorted(f"{key}={node.labels[key]}" for node in nodes if key in node.labels)))


def with_failure(scenario: Scenario | None, target: str, nodes: int = 1) -> Scenario:
    """The scenario, and then the failure of `target`, which has so many nodes."""
    scenario = scenario or Scenario()
    if scenario.trace:
        raise InputError("a drill fails nodes after a scenario's last event, so it cannot follow a trace")
    at = max((each.at for each in scenario.events), default=0.0) + _LEAD_SECONDS
    events = (*scenario.events, TimedEvent(at=at, action="fail", target=target))
    return structs.replace(scenario, events=events, until=at + _SECONDS_A_NODE * (nodes - 1) + _SECONDS_AFTER)


def rehearse_failure(
    cluster: Cluster, setup: Setup, target: str, nodes: int = 1, *, scenario: Scenario | None = None, seed: int = 0
) -> Failure:
    """The jobs that it leaves down and those that are down anyway add up to those of the failure's own timeline."""

    def play(events: Scenario) -> tuple[History, list[Unmodelled]]:
        result = simulate(cluster, setup, scenario=events, seed=seed, diagnosed=False).result
        assert result.history
        return result.history, result.unmodelled

    failing = with_failure(scenario, target, nodes)
    at = failing.events[-1].at
    past, unmodelled = play(failing)
    down = [recovery for recovery in past.recoveries if recovery.outcome in NOT_BACK]
    down_anyway: set[str] = set()
    if any(recovery.since != at for recovery in down):
        # An event that sets no node's usage does nothing, but keeps the run a timed one.
        unharmed = structs.replace(failing, events=(*failing.events[:-1], TimedEvent(at=at, action="usage")))
        down_anyway = set(jobs_not_back(play(unharmed)[0].recoveries))
    hit = {stay.job for stay in past.stays if stay.stopped is not None and stay.stopped >= at}
    # It may also take away the room that a job was about to recover in.
    hit |= set(jobs_not_back(down)) - down_anyway
    return Failure(
        target=target,
        nodes=nodes,
        # A job that was already short of pods has one record for both troubles.
        recoveries=[
            recovery
            for recovery in past.recoveries
            if recovery.job in hit and (recovery.outcome in NOT_BACK or recovery.since + recovery.seconds >= at)
        ],
        unmodelled=[entry.feature for entry in unmodelled],
        down_anyway=[job for job in jobs_not_back(down) if job in down_anyway],
    )
