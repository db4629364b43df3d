"""Drills: which jobs would not recover if a node, or all nodes with some label value, failed."""

from collections import Counter

from msgspec import structs

from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.formats.validation import did_you_mean
from scheduler.model.cluster import Cluster
from scheduler.model.events import TimedEvent
from scheduler.model.nodes import OLD_ZONE, ZONE
from scheduler.model.result import NOT_BACK, Failure, jobs_not_back
from scheduler.scenario.schema import Scenario
from scheduler.simulation.inputs import prepare
from scheduler.simulation.shared_start import shared_start

# Pending pods get the lead time to be placed. The run then lasts an hour beyond the slowest rate of tainting nodes.
_LEAD_SECONDS, _SECONDS_A_NODE, _SECONDS_AFTER = 60.0, 100.0, 3600.0


def drill_targets(
    cluster: Cluster, setup: Setup, by: str = "node", *, scenario: Scenario | None = None
) -> dict[str, int]:
    """The targets to fail in turn, with the number of nodes in each. `by` is `node`, `zone` or a label's key."""
    nodes = [node for node in prepare(cluster, setup, scenario)[0].nodes if node.ready]
    if by == "node":
        return dict.fromkeys(sorted(node.name for node in nodes), 1)
    keys = {key for node in nodes for key in node.labels}
    key = by if by != "zone" else OLD_ZONE if ZONE not in keys and OLD_ZONE in keys else ZONE
    if key not in keys:
        raise InputError(f"no node has the label {key:.300}{did_you_mean(key, sorted(keys))}", place="by")
    return dict(Counter(sorted(f"{key}={node.labels[key]}" for node in nodes if key in node.labels)))


def with_failure(scenario: Scenario | None, target: str, nodes: int = 1) -> Scenario:
    """The scenario followed by the failure of `target`, which has `nodes` nodes."""
    scenario = scenario or Scenario()
    if scenario.trace:
        raise InputError("a drill fails nodes after a scenario's last event, so it cannot follow a trace")
    at = max((event.at for event in scenario.events), default=0.0) + _LEAD_SECONDS
    events = (*scenario.events, TimedEvent(at=at, action="fail", target=target))
    return structs.replace(scenario, events=events, until=at + _SECONDS_A_NODE * (nodes - 1) + _SECONDS_AFTER)


def rehearse_failure(
    cluster: Cluster, setup: Setup, target: str, nodes: int = 1, *, scenario: Scenario | None = None, seed: int = 0
) -> Failure:
    """Fail one target. Jobs that would be down without the failure too are listed apart, as `down_anyway`.

    Calls that differ only in the target share the run up to the failure, so all but the first few are cheap.
    """
    failing = with_failure(scenario, target, nodes)
    at = failing.events[-1].at
    with shared_start(cluster, setup, failing, seed) as start:
        outcome = start.play(failing.events[-1])
        down = [recovery for recovery in outcome.recoveries if recovery.outcome in NOT_BACK]
        down_anyway = start.down_anyway if any(recovery.since != at for recovery in down) else frozenset()
    affected = {job for job, stopped in outcome.stops if stopped >= at}
    # The failure may also take the nodes on which a job was about to recover.
    affected |= set(jobs_not_back(down)) - down_anyway
    return Failure(
        target=target,
        nodes=nodes,
        # A job that was already short of pods has one record for both causes.
        recoveries=[
            recovery
            for recovery in outcome.recoveries
            if recovery.job in affected and (recovery.outcome in NOT_BACK or recovery.since + recovery.seconds >= at)
        ],
        unmodelled=outcome.unmodelled,
        down_anyway=[job for job in jobs_not_back(down) if job in down_anyway],
    )
