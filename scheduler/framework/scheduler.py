"""The interface of a running scheduler, which runs, timelines, explanations and checks use."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from scheduler.framework.filter_failures import FilterFailure
from scheduler.framework.gang import Gang
from scheduler.framework.interface import Filter, Scorer
from scheduler.model.cluster import Unmodelled
from scheduler.model.columns import Mask, Rows, Vector
from scheduler.model.pods import Pod, Template
from scheduler.model.result import Event, Finding, JobReport, QueueReport
from scheduler.model.state import State


@dataclass(frozen=True, kw_only=True)
class Demand:
    """Which pods a run counts. A counted pod that the run's scheduler does not serve stays pending."""

    default_name: str = ""
    """The `schedulerName` of a scenario's workloads that name none."""
    elsewhere: frozenset[str] = frozenset()
    """The `schedulerName`s that are left to other schedulers."""
    adopted: frozenset[str] = frozenset()
    """The `schedulerName`s of the other side, when two different schedulers are compared."""

    def wants(self, pod: Pod) -> bool:
        return pod.template.scheduler not in self.elsewhere


@dataclass(frozen=True, kw_only=True)
class Options:
    seed: int = 0
    prefer: Mapping[str, str] | None = None
    """The node that wins each pod's ties."""
    demand: Demand = field(default_factory=Demand)
    tick: Callable[[], None] = lambda: None
    """Called for each pod that is tried. It may raise, to end the run."""


@dataclass(frozen=True, kw_only=True)
class NodeEvaluation:
    """One pod's feasible nodes and their scores in the current state. No winner is chosen."""

    feasible: Rows
    candidates: Rows
    """The feasible nodes that are scored."""
    scores: Mapping[str, Vector]
    """Weighted, for each candidate."""
    failures: list[FilterFailure]
    message: str = ""
    """The scheduler's message, if no node is feasible."""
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


class Scheduler(ABC):
    """One scheduler process, as `SchedulerSpec.start` returns it."""

    keeps_group_on_restart = False
    """Whether the job controller of its release keeps a job's PodGroup when it restarts only some of the pods."""

    runs_until_settled = False
    """Set by a caller that follows each cycle that binds a pod with another, so that its messages are never read."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.events: list[Event] = []
        """What it has done besides binding and evicting, at times since 1970. The caller of `cycle` may clear it."""

    @abstractmethod
    def serves(self, pod: Pod) -> bool:
        """Whether the pod is this scheduler's to place."""

    @abstractmethod
    def cycle(self, now: float) -> bool:
        """Schedule once. Return whether another cycle, with nothing else changed, might do more.

        Victims are left in `state.evicted`, and noted in `state.evictions`. The caller removes them.
        """

    @abstractmethod
    def evaluate(self, pod: Pod, start: int | None = None, within: Mask | None = None) -> NodeEvaluation:
        """Filter and score without placing, on all nodes or those `within`.

        The search for nodes begins at row `start`; with None, every feasible node is scored.
        """

    @abstractmethod
    def report(self) -> Report: ...

    def brief_report(self) -> Report:
        """The pending pods, jobs and queues of `report`, without the cost of its findings and caveats."""
        return self.report()

    @property
    def cycle_period(self) -> float:
        """The seconds between cycles, or 0 if it schedules as soon as there is cause."""
        return 0.0

    def wakes_at(self, now: float) -> float | None:
        """After an idle cycle, when the passing of time alone next lets it do more."""
        return None

    def open_cycle(self, now: float) -> None:  # noqa: B027
        """Begin a cycle and do nothing in it, so that `evaluate` sees what a decision in that cycle saw."""

    def queues(self) -> dict[str, QueueReport]:
        """At least what each busy queue deserves, holds and waits for, without the cost of `report`."""
        return {}

    def unmodelled(self) -> list[Unmodelled]:
        """The `unmodelled` of `report`. A scheduler may give it without the cost of the rest."""
        return self.report().unmodelled

    def job_of(self, pod: Pod) -> str:
        """The key of the pod's job in `Report.jobs`."""
        return pod.workload

    def gangs(self, pods: Iterable[Pod]) -> list[Gang]:
        """The gangs among `pods`, which are its running and waiting pods."""
        return []

    def filters(self, pod: Template) -> Iterable[Filter] | None:
        """The filters that decide which nodes admit the pod. None if anything else has a say, such as its queue."""
        return None

    def scorers(self, pod: Template) -> Mapping[str, Scorer]:
        """The scorers that rank nodes for the pod, by name."""
        return {}
