"""The interface of a Volcano plugin. Its hooks are named after those of `framework/session_plugins.go`."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from scheduler.config.arguments import SupportLevel
from scheduler.config.entries import PluginEntry
from scheduler.framework.interface import Check
from scheduler.framework.ties import Ties
from scheduler.model.cluster import Queue
from scheduler.model.columns import Mask, Rows, Vector
from scheduler.model.pods import Template
from scheduler.model.state import State
from scheduler.schedulers.volcano.amounts import Amount
from scheduler.schedulers.volcano.behaviour import Behaviour
from scheduler.schedulers.volcano.jobs import Job, SubJob, Task, WaitReason
from scheduler.schedulers.volcano.queue_totals import Totals
from scheduler.schedulers.volcano.resolved import PluginOption, VolcanoConfig

RECORDED, SOURCE, UNMODELLED = SupportLevel.RECORDED, SupportLevel.SOURCE, SupportLevel.UNMODELLED

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class SessionInfo:
    """What a plugin is given when a session opens."""

    state: State
    config: VolcanoConfig
    behaviour: Behaviour
    now: float
    jobs: Collection[Job]
    """The jobs whose queue exists."""
    totals: Mapping[str, Totals]
    """Those jobs' totals as the session opened, for each queue that has any."""
    queues: Mapping[str, Queue]
    present: Mask
    """The nodes that this version of Volcano sees."""
    total: Amount
    """The allocatable resources of those nodes."""
    ties: Ties
    feasible_nodes: Callable[[Template], Mask]
    """The nodes that have room for a pod and pass every `Filter`. `predicate` hooks are not asked."""
    reused: dict[str, tuple[object, Any]] = field(default_factory=dict)
    """Passed on from session to session, for `reuse`."""

    def reuse(self, name: str, inputs: object, make: Callable[[], T]) -> T:
        """What `make` returned when it was last called under this name, if that was for equal inputs."""
        if name not in self.reused or self.reused[name][0] != inputs:
            self.reused[name] = inputs, make()
        found: T = self.reused[name][1]
        return found


class AdmissionLimit(NamedTuple):
    """A plugin refuses a job if its minimum and `taken` are over `bound`. Later admissions change none of the three."""

    taken: Amount
    bound: Amount
    refusal: Callable[[Amount, list[str]], WaitReason]
    """Given the minimum, and the resources in which it is over."""
    reserves: bool = False
    """Whether a job that is within the plugin's limits counts against them, even if a later plugin rejects it."""


class SessionPlugin:
    """One plugin during one session. A hook is called only if the plugin overrides it and its flag is on.

    A hook that returns a `WaitReason` objects. That is truthy, so never test such a result as a boolean.
    """

    def __init__(self, option: PluginOption, info: SessionInfo) -> None:
        self.option, self.info = option, info

    def has_hook(self, hook: str) -> bool:
        """Whether this version of Volcano registers a hook that the plugin overrides."""
        return True

    def job_key(self, job: Job) -> float:
        """JobOrderFn as a sort key: the lowest goes first. `task_key` is the same for TaskOrderFn."""
        return 0

    def task_key(self, task: Task) -> float:
        return 0

    def queue_order(self, left: Queue, right: Queue) -> float:
        """Negative if `left` goes first."""
        return 0

    def queue_key(self, queue: Queue) -> tuple[float, ...]:
        """`queue_order` as a sort key, which is faster. A queue's key changes only with its own allocation."""
        return ()

    def victim_queue_key(self, queue: Queue, preemptor_queue: Queue) -> float:
        """The queue with the lowest key gives up victims first."""
        return 0

    def job_valid(self, job: Job) -> WaitReason | None:
        return None

    def job_ready(self, job: Job) -> bool:
        return True

    def job_pipelined(self, job: Job) -> bool | None:
        """A vote on whether the job may hold room without being bound. None abstains."""
        return None

    def sub_job_key(self, sub_job: SubJob) -> float:
        return 0

    def sub_job_ready(self, sub_job: SubJob) -> bool:
        return True

    def sub_job_pipelined(self, sub_job: SubJob) -> bool | None:
        return None

    def job_starving(self, job: Job) -> bool:
        """A job whose tasks are all ready, and are as many as its `minMember`, never starves."""
        return False

    def job_enqueueable(self, job: Job) -> WaitReason | bool | None:
        """A vote on admission: True permits, a `WaitReason` rejects, and None abstains."""
        return None

    def admission_limits(self, queue: Queue) -> list[AdmissionLimit] | None:
        """The limits by which `job_enqueueable` rejects the queue's jobs, in order. None if it has other causes too.

        Admitting a job never makes a limit looser, and a job that is within all of them is permitted.
        """
        return None

    def job_enqueued(self, job: Job) -> None:
        """Called once the job has been admitted."""

    def overused(self, queue: Queue) -> WaitReason | None:
        return None

    def allocatable(self, task: Task) -> WaitReason | None:
        """It answers alike for a queue's tasks that have the same amount and no resource claims."""
        return None

    def simulate_allocatable(self, task: Task) -> WaitReason | None:
        """`allocatable` in the dry run of topology-aware preemption."""
        return None

    def preemptive(self, tasks: Sequence[Task]) -> bool:
        """Whether these tasks of one job may reclaim."""
        return True

    def preemptable(self, task: Task, candidates: list[Task]) -> list[Task]:
        return candidates

    def reclaimable(self, task: Task, candidates: list[Task]) -> list[Task]:
        return candidates

    def victim_level(self, victim: Task) -> float:
        """`preemptable` and `reclaimable` offer another job's task only if this is at least `least_victim_level`.

        The two only spare the search some nodes. A level goes by the victim's amount, its job and `SessionInfo.total`,
        and no eviction raises it.
        """
        return 0

    def least_victim_level(self, task: Task) -> float:
        return 0

    def lends(self, queue: Queue, victims: Iterable[Amount]) -> bool:
        """False if `reclaimable` offers no task of the queue that has any of these amounts. It only spares a search."""
        return True

    def gang_preemptable(self, task: Task, candidates: list[Task]) -> list[Task]:
        """UnifiedEvictableFn in gangpreempt, for the task's whole job. `gang_reclaimable` is that in gangreclaim."""
        return candidates

    def gang_reclaimable(self, task: Task, candidates: list[Task]) -> list[Task]:
        return candidates

    def count_task(self, task: Task, sign: int) -> None:
        """Called when a task is added to (1) or taken from (-1) its queue's allocation."""

    def predicate(self, task: Task) -> Sequence[Check]:
        """Checks that depend on the task's job or queue, and so cannot be cached by template as a `Filter`'s are."""
        return ()

    def node_order(self, task: Task, rows: Rows) -> Vector | float:
        """A weighted score that depends on the task's job or queue. Any other score is a `Scorer`."""
        return 0.0

    def wakes_at(self) -> float | None:
        """The next time at which the plugin's answers change although the cluster does not."""
        return None


HOOKS = tuple(name for name in vars(SessionPlugin) if not name.startswith("_") and name != "has_hook")
STEADY_HOOKS = ("job_key", "job_valid", "job_starving", "task_key")

# The config flag that turns each hook on. Hooks without one are always on.
HOOK_FLAGS = {
    "job_key": "JobOrder",
    "task_key": "TaskOrder",
    "queue_order": "QueueOrder",
    "queue_key": "QueueOrder",
    "job_ready": "JobReady",
    "job_pipelined": "JobPipelined",
    "sub_job_key": "SubJobOrder",
    "sub_job_ready": "SubJobReady",
    "sub_job_pipelined": "SubJobPipelined",
    "job_starving": "JobStarving",
    "job_enqueueable": "JobEnqueued",
    "admission_limits": "JobEnqueued",
    "job_enqueued": "JobEnqueued",
    "overused": "Overused",
    "allocatable": "Allocatable",
    "simulate_allocatable": "Allocatable",
    "preemptive": "Preemptive",
    "preemptable": "Preemptable",
    "reclaimable": "Reclaimable",
    "predicate": "Predicate",
    "node_order": "NodeOrder",
}


@dataclass(frozen=True, kw_only=True)
class VolcanoPlugin(PluginEntry):
    """An entry of `PLUGINS`. Its `hooks` lists only the flags that its rules and `session_plugin` do not imply."""

    session_plugin: type[SessionPlugin] = SessionPlugin
    steady: bool = False
    """Whether its `STEADY_HOOKS` go by nothing but the job and `SessionInfo.total`, so that answers can be kept."""

    @cached_property
    def overridden_hooks(self) -> list[str]:
        return [hook for hook in HOOKS if getattr(self.session_plugin, hook) is not getattr(SessionPlugin, hook)]

    @cached_property
    def flags(self) -> set[str]:
        """The `enable` flags that change what the plugin does."""
        hooks = (*self.overridden_hooks, *["predicate"] * bool(self.filters), *["node_order"] * bool(self.scorers))
        return {*self.hooks, *(HOOK_FLAGS[hook] for hook in hooks if hook in HOOK_FLAGS)}
