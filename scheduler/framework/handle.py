"""The interface through which a controller reads and changes a timed run. The timeline implements it.

The classes in `scheduler.controllers` that implement the smaller protocols document their methods.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol, TypeVar

from scheduler.config.resolved import Resolved
from scheduler.framework.clock import Clock, Timer
from scheduler.framework.controller import Controller, Workload
from scheduler.framework.scheduler import Options, Scheduler
from scheduler.model.cluster import Manifest, ObjectKey
from scheduler.model.nodes import Node
from scheduler.model.pods import Pod
from scheduler.model.state import State

C = TypeVar("C", bound=Controller)


class PodApi(Protocol):
    setbacks: int
    """It rises whenever a pod may have ceased to be ready. While it stays the same, no pod has."""
    disrupted: set[tuple[str, str]]

    def current(self, pod: Pod) -> Pod | None: ...
    def node_of(self, pod: Pod) -> str | None: ...
    def on(self, node: str) -> list[Pod]: ...
    def like(self, pod: Pod, name: str = "") -> Pod: ...
    def create(self, pod: Pod, replaces: Pod | None = None) -> None: ...
    def create_once_admitted(self, pod: Pod, replaces: Pod | None = None) -> None: ...
    def delete(self, pod: Pod, cause: str, *, grace: float | None = None, kind: str = "deleted") -> None: ...
    def remove(self, pod: Pod) -> None: ...
    def finish(self, pod: Pod, phase: str = "Succeeded", cause: str = "") -> None: ...
    def set_ready(self, pod: Pod, ready: bool) -> None: ...
    def after(self, seconds: float, pod: Pod, action: Callable[[], object]) -> Timer: ...
    def after_on_kubelet(self, seconds: float, pod: Pod, node: str, action: Callable[[Pod], None]) -> Timer: ...
    def evict(
        self, pod: Pod, reason: str, *, rule: str = "", budgets: bool = True, grace: float | None = None
    ) -> bool: ...


class NodeApi(Protocol):
    down: set[str]
    silent: set[str]

    def __getitem__(self, name: str) -> Node: ...
    def update(self, name: str, **fields: Any) -> None: ...
    def publish(self) -> None: ...
    def when_responsive(self, name: str, action: Callable[[], None]) -> None: ...
    def on_recovery(self, name: str, action: Callable[[], None]) -> None: ...


class BudgetApi(Protocol):
    def refusal(self, pod: Pod) -> str: ...
    def publish(self) -> None: ...


class SubmissionApi(Protocol):
    def manifests(self, kind: str) -> dict[ObjectKey, Manifest]: ...
    def submit(
        self, manifests: Sequence[Manifest], duration: float | None = None, *, only: Callable[[Pod], bool] | None = None
    ) -> None: ...
    def with_group(self, pod: Pod) -> Pod: ...


class WorkloadApi(Protocol):
    after_cycle: list[Callable[[], None]]

    def named(self, key: str) -> Sequence[Workload]: ...
    def delete(self, key: str) -> None: ...
    def drop_group(self, key: str) -> None: ...
    def restore_group(self, key: str) -> None: ...


class Handle(Protocol):
    clock: Clock
    state: State
    config: Resolved
    options: Options
    horizon: float
    """The `clock` time after which a schedule must stop, or the run would not end. Infinite if `until` ends it."""
    scheduler: Scheduler
    """A restart replaces it, so keep no reference to it."""
    controllers: list[Controller]
    """By `order`. Whoever changes the cluster calls the matching method of each."""
    background_jobs: set[str]
    """The Jobs that the cluster's own CronJobs have started. They are left out of the figures on waiting."""
    snapshot_deadlines: set[Timer]
    """The deadlines of pods and workloads that had started before the run. A trace does not wait for them."""

    @property
    def pods(self) -> PodApi: ...
    @property
    def nodes(self) -> NodeApi: ...
    @property
    def budgets(self) -> BudgetApi: ...
    @property
    def submissions(self) -> SubmissionApi: ...
    @property
    def workloads(self) -> WorkloadApi: ...

    @property
    def now(self) -> float:
        """Seconds since 1970, as pods and schedulers count time. `clock.now` counts from the run's start."""

    @property
    def creation_timestamp(self) -> float:
        """`now` in whole seconds, as the API server writes it on a new object."""

    def controller(self, cls: type[C]) -> C:
        """The run's controller of this class."""

    def record_event(self, kind: str, pod: str | None = None, node: str | None = None, detail: str = "") -> None: ...

    def assume(self, feature: str, pods: Iterable[str] = (), *, decisive: bool = False) -> None:
        """Add an `Unmodelled` entry to the result."""

    def wake(self) -> None:
        """Ask for a cycle, after a change that the scheduler may act on."""

    def reset_step_limit(self) -> None:
        """Tell the timeline that the scenario has advanced, so that a long run is not taken for a loop."""
