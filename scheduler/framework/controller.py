"""The base class of a timed run's controllers: one method for each change in the cluster."""

from collections.abc import Iterable, Sequence
from typing import Literal, Protocol

from scheduler.model.cluster import Manifest, Unmodelled
from scheduler.model.events import Fault
from scheduler.model.pods import Pod
from scheduler.model.result import Finding

Outcome = Literal["", "finished", "failed", "deleted"]


class Workload(Protocol):
    """What other controllers may read of an owner of pods. `WorkloadController` documents the fields."""

    key: str
    sample: Pod
    replicas: int
    is_scaled: bool
    outcome: Outcome
    reason: str

    def live(self) -> list[Pod]: ...


class Controller:
    """Each method is called just after its change, and may act at once through the run's `Handle`.

    A pod is passed as it was at that change, so look it up in the state before relying on it later.
    """

    order: int
    """Controllers with lower numbers are called first, which can change a run's result."""

    def start(self) -> None:
        """Called once, before the first event."""

    def node_failed(self, node: str) -> None:
        """The node has stopped answering, which no component of the cluster knows yet."""

    def node_unready(self, node: str) -> None:
        """The node lifecycle controller has marked the node as not ready."""

    def node_recovered(self, node: str) -> None:
        """The node answers again, whether or not it was marked as not ready, and its devices work."""

    def node_cordoned(self, node: str, cordoned: bool) -> None: ...

    def device_failed(self, node: str, fault: Fault, pods: Sequence[Pod]) -> None:
        """`pods` use the devices. If those are unhealthy, the pods that no controller deletes now will crash."""

    def submitted(self, manifests: Sequence[Manifest], pods: Sequence[Pod], duration: float | None) -> None:
        """`pods` will be created now or once their group is admitted, and each runs for `duration` if it is set."""

    def pod_created(self, pod: Pod, replaces: Pod | None) -> None: ...

    def pod_placed(self, pod: Pod, node: str) -> None: ...

    def pod_ready(self, pod: Pod) -> None: ...

    def pod_unready(self, pod: Pod) -> None: ...

    def pod_finished(self, pod: Pod, cause: str) -> None:
        """The pod's phase is Succeeded or Failed."""

    def pod_deleted(self, pod: Pod, cause: str) -> None:
        """The pod's deletion has begun. This is called once for every pod, before `pod_gone`."""

    def pod_gone(self, pod: Pod) -> None: ...

    def workload_ended(self, workload: Workload) -> None:
        """The workload has its `outcome`, and its remaining pods are about to be deleted."""

    def cycled(self) -> None:
        """The scheduler has run a cycle. Cycles that could do nothing are skipped."""

    def scheduler_restarted(self) -> None: ...

    def findings(self) -> Iterable[Finding]:
        return ()

    def unmodelled(self) -> Iterable[Unmodelled]:
        return ()
