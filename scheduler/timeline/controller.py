"""What a controller hears of."""

from collections.abc import Iterable, Sequence

from scheduler.model.cluster import Unmodelled
from scheduler.model.pods import Pod
from scheduler.model.result import Finding
from scheduler.snapshot.events import Fault


class Controller:
    """Override what matters. News comes just after the change, and a controller may act on it at once.

    A pod is given as it was at that change, so look it up in the state before relying on it later.
    """

    def start(self) -> None:
        """Before the first event."""

    def node_failed(self, node: str) -> None:
        """It has gone silent. Nothing in the cluster knows yet."""

    def node_unready(self, node: str) -> None:
        """The node controller has noticed."""

    def node_recovered(self, node: str) -> None:
        """It answers again, whether or not its silence was noticed, and its devices are sound."""

    def device_failed(self, node: str, fault: Fault, pods: Sequence[Pod]) -> None:
        """`pods` use the devices. Those that no controller claims or deletes now will fail."""

    def pod_created(self, pod: Pod, replaces: Pod | None) -> None: ...

    def pod_placed(self, pod: Pod, node: str) -> None: ...

    def pod_ready(self, pod: Pod) -> None: ...

    def pod_unready(self, pod: Pod) -> None: ...

    def pod_finished(self, pod: Pod, cause: str) -> None:
        """Its phase is Succeeded or Failed."""

    def pod_deleted(self, pod: Pod, cause: str) -> None:
        """It has been told to go. Every pod is, once, before it is gone."""

    def pod_gone(self, pod: Pod) -> None: ...

    def cycled(self) -> None:
        """The scheduler has run a cycle. Cycles that could do nothing are skipped."""

    def scheduler_restarted(self) -> None: ...

    def findings(self) -> Iterable[Finding]:
        return ()

    def unmodelled(self) -> Iterable[Unmodelled]:
        return ()
