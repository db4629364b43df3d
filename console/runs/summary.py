"""The small part of a result, which lists and page headers show."""

from collections import Counter

from msgspec import Struct

from scheduler.analysis.uncertainty import uncertain_pods
from scheduler.model.result import Result, SchedulerId
from scheduler.simulation.timeline.history import AT_END_SUFFIX

SAMPLE_PODS = 5
HELD_STATES = ("waiting", "admitted")
"""The states of a job that does not run yet."""


class Gap(Struct):
    """Something that is not modelled. A count of 0 means that it may touch any pod."""

    feature: str
    pod_count: int
    pods: list[str]
    """The first few."""
    decisive: bool = False


class Summary(Struct, kw_only=True):
    engine: str
    scheduler: SchedulerId
    placed: int
    pending: int
    nodes: int
    nodes_used: int
    evictions: int
    jobs: dict[str, int]
    """How many are in each state."""
    metrics: dict[str, float]
    allocation: dict[str, float]
    idle_scorers: list[str]
    unmodelled: list[Gap]
    seconds: dict[str, float]
    has_timeline: bool = False
    uncertain: int = 0
    """How many of the run's pods something that is not modelled could decide for."""

    @property
    def is_uncertain(self) -> bool:
        return any(gap.decisive for gap in self.unmodelled)

    @property
    def jobs_held(self) -> int:
        return sum(self.jobs.get(state, 0) for state in HELD_STATES)

    @property
    def had_nothing_to_place(self) -> bool:
        return not (self.placed or self.pending or self.jobs_held)


def summarise(result: Result) -> Summary:
    return Summary(
        engine=result.engine,
        has_timeline=result.history is not None,
        scheduler=result.scheduler,
        placed=sum(node is not None for node in result.placements.values()),
        pending=len(result.pending),
        nodes=len(result.nodes),
        nodes_used=int(result.metrics.get("nodes_used" + AT_END_SUFFIX, result.metrics["nodes_used"])),
        evictions=len(result.evictions),
        jobs=dict(Counter(job.state for job in result.jobs.values())),
        metrics=result.metrics,
        allocation=result.allocation,
        idle_scorers=result.idle_scorers if result.placements else [],
        unmodelled=[
            Gap(gap.feature, len(gap.pods), list(gap.pods[:SAMPLE_PODS]), gap.decisive) for gap in result.unmodelled
        ],
        uncertain=len(uncertain_pods(result.unmodelled, result.placements)),
        seconds=result.seconds,
    )
