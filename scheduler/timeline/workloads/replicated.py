"""Controllers that replace a pod under a new name."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from msgspec.structs import replace

from scheduler.model.pods import Pod
from scheduler.snapshot.builders.metadata import Written
from scheduler.snapshot.controllers import workload_name
from scheduler.snapshot.draft import group_key
from scheduler.snapshot.validation import typed, within
from scheduler.timeline.nodes import OUT_OF_SERVICE
from scheduler.timeline.workloads.base import SCALED_DOWN, ScaleSpec, Workload, is_active

_COST = "controller.kubernetes.io/pod-deletion-cost"


class _RestartPolicy(Written):
    type: str = "Never"


class _SparkSpec(Written):
    restart_policy: _RestartPolicy | None = None


class Replicated(Workload):
    """A ReplicaSet replaces a pod as soon as it is Terminating or has ended."""

    waits_for_going = False
    _shrinking = False

    def scale_subresource(self) -> tuple[str, int]:
        """A Deployment answers for all its ReplicaSets, which in a rollout have more pods than it wants."""
        name = workload_name(self.model)
        if name == self.key:
            return super().scale_subresource()
        replica_sets = self.timeline.workloads.named(name)
        if self._deployment_replicas is None or any(replica_set.is_scaled for replica_set in replica_sets):
            return name, sum(replica_set.replicas for replica_set in replica_sets)
        return name, self._deployment_replicas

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

    @cached_property
    def _deployment_replicas(self) -> int | None:
        name = workload_name(self.model)
        manifest = self.timeline.submissions.manifest("Deployment", "apps", *name.split("/", 1)) or {}
        with within(f"Deployment {name}: spec"):
            return typed(manifest.get("spec") or {}, ScaleSpec).replicas


class Executors(Replicated):
    """A Spark driver asks for a new executor in place of one that it loses. Nothing replaces the driver."""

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
            policy = self.read("spec", _SparkSpec).restart_policy
            self.timeline.assume(
                "A SparkApplication's restartPolicy: one that loses its driver stays failed.",
                [pod.key],
                decisive=policy is not None and policy.type != "Never",
            )
        elif _role(pod) == "executor":
            self.timeline.pods.create(self.generated(pod, f"{pod.name.rpartition('-')[0]}-"), pod)

    def scale(self, replicas: int) -> None:
        Workload.scale(self, replicas)


class Daemons(Workload):
    """A DaemonSet's pod comes back on its own node, once the old one is gone, if it tolerates the node's taints."""

    def gone(self, pod: Pod) -> None:
        if pod.node not in self.state.nodes.row or pod.finished or self.outcome:
            return
        # Its controller adds tolerations for the taints that tell of a node's condition.
        barring = (
            taint
            for taint in self.timeline.nodes[pod.node].taints
            if taint.effect != "PreferNoSchedule"
            and (taint.key == OUT_OF_SERVICE.key or not taint.key.startswith("node.kubernetes.io/"))
        )
        if all(map(pod.template.tolerates, barring)):
            self.timeline.pods.create(replace(self.generated(pod), node=pod.node), pod)
        else:
            self.timeline.nodes.on_recovery(pod.node, lambda: self.gone(pod))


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
