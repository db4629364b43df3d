"""What a plugin may be asked about jobs and queues."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from scheduler.filters.base import Check
from scheduler.model.cluster import Queue
from scheduler.model.columns import Mask, Rows, Vector
from scheduler.model.state import State
from scheduler.placement.ties import Ties
from scheduler.volcano.amounts import Amount
from scheduler.volcano.behaviour import Behaviour
from scheduler.volcano.jobs import Hold, Job, Task
from scheduler.volcano.tiers import Plugin


@dataclass(frozen=True, kw_only=True)
class Opening:
    """What a cycle begins with."""

    state: State
    behaviour: Behaviour
    now: float
    jobs: Sequence[Job]
    """Those whose queue exists."""
    queues: Mapping[str, Queue]
    present: Mask
    """The nodes that this version sees."""
    total: Amount
    ties: Ties


class Policy:
    """One plugin, for one cycle. It is asked only the questions that it overrides, and whose flag is on."""

    def __init__(self, plugin: Plugin, opening: Opening) -> None:
        self.plugin, self.opening = plugin, opening

    def job_key(self, job: Job) -> float:
        """Lower goes first."""
        return 0

    def task_key(self, task: Task) -> float:
        return 0

    def queue_order(self, one: Queue, other: Queue) -> float:
        """Negative if the first goes first."""
        return 0

    def victim_queue_key(self, queue: Queue, claimant: Queue) -> float:
        """Lower is taken from first."""
        return 0

    def invalid(self, job: Job) -> Hold | None:
        return None

    def ready(self, job: Job) -> bool:
        return True

    def pipelined(self, job: Job) -> bool | None:
        """None abstains."""
        return None

    def starving(self, job: Job) -> bool:
        return False

    def admits(self, job: Job) -> Hold | bool | None:
        """A hold is a no, and None abstains."""
        return None

    def admitted(self, job: Job) -> None:
        """The job has won the vote."""

    def overused(self, queue: Queue) -> Hold | None:
        return None

    def over_quota(self, task: Task) -> Hold | None:
        return None

    def may_reclaim(self, task: Task) -> bool:
        return True

    def preempt_victims(self, task: Task, candidates: list[Task]) -> list[Task]:
        return candidates

    def reclaim_victims(self, task: Task, candidates: list[Task]) -> list[Task]:
        return candidates

    def charge(self, task: Task, sign: int) -> None:
        """The pod joins (1) or leaves (-1) what its queue holds."""

    def checks(self, task: Task) -> Sequence[Check]:
        """A filter that depends on the pod's job or queue, and so cannot be kept by template."""
        return ()

    def score(self, task: Task, rows: Rows) -> Vector | float:
        """Likewise a weighted score."""
        return 0.0

    def wakes_at(self) -> float | None:
        """When its answers next change with time alone."""
        return None


# The flag that turns each question on. Those not here are always asked.
FLAGS = {
    "job_key": "JobOrder",
    "task_key": "TaskOrder",
    "queue_order": "QueueOrder",
    "ready": "JobReady",
    "pipelined": "JobPipelined",
    "starving": "JobStarving",
    "admits": "JobEnqueued",
    "admitted": "JobEnqueued",
    "overused": "Overused",
    "over_quota": "Allocatable",
    "may_reclaim": "Preemptive",
    "preempt_victims": "Preemptable",
    "reclaim_victims": "Reclaimable",
    "checks": "Predicate",
    "score": "NodeOrder",
}
