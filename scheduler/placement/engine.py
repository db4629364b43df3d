"""What a run, the timeline and an explanation ask of a scheduler."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from scheduler.model.cluster import Unmodelled
from scheduler.model.columns import Mask, Rows, Vector
from scheduler.model.pods import Pod
from scheduler.model.result import Finding, JobReport, QueueReport
from scheduler.model.state import State
from scheduler.placement.demand import Demand
from scheduler.placement.refusals import Refusal


@dataclass(frozen=True, kw_only=True)
class Options:
    seed: int = 0
    prefer: Mapping[str, str] | None = None
    """The node that wins each pod's ties."""
    demand: Demand = field(default_factory=Demand)
    tick: Callable[[], None] = lambda: None
    """Called for each pod that is tried. It may raise, to end the run."""


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """What the filters and scorers say of one pod, as things stand."""

    feasible: Rows
    candidates: Rows
    """Those of the feasible nodes that are scored."""
    scores: Mapping[str, Vector]
    """Weighted, for each candidate."""
    refusals: list[Refusal]
    message: str = ""
    """The scheduler's sentence, if no node is feasible."""
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Report:
    """The scheduler's part of a result."""

    pending: dict[str, str]
    """Why each of its unbound pods waits."""
    jobs: dict[str, JobReport] = field(default_factory=dict)
    queues: dict[str, QueueReport] = field(default_factory=dict)
    idle_scorers: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    unmodelled: list[Unmodelled] = field(default_factory=list)


class Engine(Protocol):
    """One scheduler process. Its constructor takes a cluster, its config and `Options`, and makes the state."""

    state: State

    def serves(self, pod: Pod) -> bool:
        """Whether the pod is this scheduler's to place."""

    def cycle(self, now: float) -> bool:
        """Schedule once. Return whether another cycle, with nothing else changed, might do more.

        Victims are left in `state.evicted`, and noted in `state.evictions`. Whoever drives the cycles removes them.
        """

    def wakes_at(self, now: float) -> float | None:
        """When, after an idle cycle, the mere passing of time next lets it do more."""

    def open_cycle(self, now: float) -> None:
        """Begin a cycle and do nothing in it, so that `verdict` sees what a decision in that cycle saw."""

    def verdict(self, pod: Pod, start: int | None = None, within: Mask | None = None) -> Verdict:
        """Filter and score without placing, on all nodes or those `within`.

        The search for nodes begins at row `start`; with None, every feasible node is scored.
        """

    def queues(self) -> dict[str, QueueReport]:
        """The queues of `report`, without the cost of the rest."""

    def report(self) -> Report: ...
