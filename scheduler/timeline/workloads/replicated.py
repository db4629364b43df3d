"""Controllers that replace a pod under a new name."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from scheduler.model.pods import Pod
from scheduler.snapshot.draft import group_key
from scheduler.timeline.workloads.base import SCALED_DOWN, Workload, is_active

_COST = "controller.kubernetes.io/pod-deletion-cost"


class Replicated(Workload):
    """A ReplicaSet replaces a pod as soon as it is Terminating or has ended."""

    has_scale = True
    waits_for_going = False
    _shrinking = False

    def deleted(self, pod: Pod) -> None:
        if not pod.finished and not self._shrinking:
            self.replace(pod)

    def finished(self, pod: Pod) -> None:
        self.replace(pod)

    def replace(self, pod: Pod) -> None:
        self.timeline.pods.create(self.generated(pod), pod)

    def scale(self, replicas: int) -> None:
        self.resize(replicas)
        active = [pod for pod in self.live() if is_active(pod)]
        if replicas > len(active):
            self.restore_group()
        for _ in range(replicas - len(active)):
            self.timeline.pods.create(self.generated(self.model))
        self._shrinking = True
        for pod in least_wanted(self, active)[: max(len(active) - replicas, 0)]:
            self.timeline.pods.delete(pod, SCALED_DOWN)
        self._shrinking = False
        if not replicas and self.owns_group:
            self.timeline.workloads.drop_group(group_key(self.model))


class Executors(Replicated):
    """A Spark driver asks for a new executor in place of one that it loses. Nothing replaces the driver."""

    has_scale = False

    @property
    def owns_group(self) -> bool:
        return True

    def finished(self, pod: Pod) -> None:
        if pod.phase == "Failed":
            self.replace(pod)
        elif _role(pod) == "driver" or not any(map(is_active, self.live())):
            self.end("finished")

    def replace(self, pod: Pod) -> None:
        if _role(pod) == "driver":
            self.end("failed", f"Its driver, {pod.name}, was lost.")
            self.timeline.assume(
                "A SparkApplication's restartPolicy: one that loses its driver stays failed.", [pod.key]
            )
        elif _role(pod) == "executor":
            self.timeline.pods.create(self.generated(pod, f"{pod.name.rpartition('-')[0]}-"), pod)

    def scale(self, replicas: int) -> None:
        Workload.scale(self, replicas)


class Daemons(Workload):
    """A DaemonSet's pod comes back on its own node, once the old one is gone."""

    def gone(self, pod: Pod) -> None:
        if pod.node in self.state.nodes.row and not pod.finished:
            self.timeline.pods.create(replace(self.generated(pod), node=pod.node), pod)


def least_wanted(workload: Workload, pods: Sequence[Pod]) -> list[Pod]:
    """A ReplicaSet's order: unbound, not started, not ready, cheap to delete, crowded on its node, young."""
    nodes = {pod.key: workload.timeline.pods.node_of(pod) for pod in pods}
    crowd = Counter(nodes.values())

    def rank(pod: Pod) -> tuple[object, ...]:
        cost = pod.annotations.get(_COST, "")
        return (
            nodes[pod.key] is not None,
            pod.phase == "Running",
            pod.ready,
            int(cost) if len(cost) < 12 and cost.removeprefix("-").isdecimal() else 0,
            -crowd[nodes[pod.key]],
            -(pod.started or pod.created),
            pod.uid,
        )

    return sorted(pods, key=rank)


def _role(pod: Pod) -> str:
    return pod.template.labels.get("spark-role", "")
