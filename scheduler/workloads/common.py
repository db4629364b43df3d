"""Controllers that several workload kinds share."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from math import log2

from scheduler.formats.objects.metadata import ApiStruct, Seconds, Time
from scheduler.formats.validation import errors_at
from scheduler.model.pods import Pod, group_key, workload_name
from scheduler.workloads.base import SCALED_DOWN, ScaleSpec, WorkloadController, is_active, parse_part

_COST = "controller.kubernetes.io/pod-deletion-cost"
_LEADERS = ("master", "launcher", "chief")


class ReplicaController(WorkloadController):
    """Replaces a pod under a new name as soon as it is Terminating or has finished, as a ReplicaSet does."""

    waits_for_deletion = False
    _shrinking = False

    def scale_subresource(self) -> tuple[str, int]:
        """A Deployment's replicas stand for all its ReplicaSets, which together have more pods during a rollout."""
        if (name := workload_name(self.sample)) == self.key:
            return super().scale_subresource()
        replica_sets = self.handle.workloads.named(name)
        if self._deployment_replicas is None or any(replica_set.is_scaled for replica_set in replica_sets):
            return name, sum(replica_set.replicas for replica_set in replica_sets)
        return name, self._deployment_replicas

    def deleted(self, pod: Pod) -> None:
        if not pod.finished and not self._shrinking:
            self.replace(pod)

    def finished(self, pod: Pod) -> None:
        self.replace(pod)

    def replace(self, pod: Pod) -> None:
        self.handle.pods.create(self.generate_pod(pod), pod)

    def scale(self, replicas: int) -> None:
        self.resize(replicas)
        active = [pod for pod in self.live() if is_active(pod)]
        if replicas > len(active):
            self.handle.workloads.restore_group(group_key(self.sample))
        for _ in range(replicas - len(active)):
            self.handle.pods.create(self.generate_pod(self.sample))
        self.shrink(self._in_deletion_order(active)[: max(len(active) - replicas, 0)], SCALED_DOWN)
        if not replicas:
            self.drop_own_group()

    def shrink(self, pods: Sequence[Pod], cause: str) -> None:
        """Delete the pods without replacing them."""
        self._shrinking = True
        for pod in pods:
            self.handle.pods.delete(pod, cause)
        self._shrinking = False

    def _in_deletion_order(self, pods: Sequence[Pod]) -> list[Pod]:
        """Kubernetes' `ActivePodsWithRanks`. Ages count as equal within a power of two of nanoseconds."""
        node_of = self.handle.pods.node_of
        crowd = Counter(map(node_of, self._related_pods()))

        def rank(pod: Pod) -> tuple[object, ...]:
            cost = pod.annotations.get(_COST, "")
            age = self.handle.now - ((pod.ready_changed or pod.started or pod.created) if pod.ready else pod.created)
            return (
                *by_progress(self, pod),
                int(cost) if len(cost) < 12 and cost.removeprefix("-").isdecimal() else 0,
                -crowd[node_of(pod)],
                int(log2(age * 1e9)) if age > 0 else -1,
                pod.uid,
            )

        return sorted(pods, key=rank)

    def _related_pods(self) -> list[Pod]:
        """The active pods of all its Deployment's ReplicaSets. One with no owner has none, not even its own."""
        if self.manifest and not self.manifest["metadata"].get("ownerReferences"):
            return []
        replica_sets = self.handle.workloads.named(workload_name(self.sample))
        return [pod for replica_set in replica_sets for pod in replica_set.live() if is_active(pod)]

    @cached_property
    def _deployment_replicas(self) -> int | None:
        namespace, _, name = workload_name(self.sample).partition("/")
        manifest = self.handle.submissions.manifests("Deployment").get(("apps", namespace, name), {})
        with errors_at(f"Deployment {namespace}/{name}: spec"):
            return parse_part(manifest, "spec", ScaleSpec).replicas


def by_progress(workload: WorkloadController, pod: Pod) -> tuple[bool, bool, bool]:
    """How the order of a scale-down begins: unbound pods, then those not running, then those not ready."""
    return workload.handle.pods.node_of(pod) is not None, pod.phase == "Running", pod.ready


class _RunPolicy(ApiStruct):
    active_deadline_seconds: Seconds | None = None


class _Spec(ApiStruct):
    run_policy: _RunPolicy | None = None


class _Status(ApiStruct):
    start_time: Time | None = None


class TrainingJobController(WorkloadController):
    """Recreates a pod under its own name once it is gone and the group is admitted, as Kubeflow's operators do."""

    is_job = keeps_pod_names = owns_group = True
    _has_begun = False

    def scale_subresource(self) -> tuple[str, int]:
        """A PyTorchJob's scale subresource counts its workers."""
        return self.key, sum(not _is_leader(pod) for pod in self.members.values())

    def start(self) -> None:
        if pod := next(filter(is_active, self.live()), None):
            self.created(pod)

    def created(self, pod: Pod) -> None:
        """The job's deadline counts from its first pod, which is created when the job is admitted."""
        if not self._has_begun:
            self._has_begun, policy = True, self.read("spec", _Spec).run_policy
            if policy and policy.active_deadline_seconds is not None:
                self.set_deadline(policy.active_deadline_seconds, self.read("status", _Status).start_time)

    def gone(self, pod: Pod) -> None:
        new = self.members[pod.key] = self.handle.pods.like(pod)
        self.handle.pods.create_once_admitted(new, pod)

    def finished(self, pod: Pod) -> None:
        if pod.phase == "Failed":
            self.end("failed", f"{pod.name} failed, and its restartPolicy is Never.")
        elif _is_leader(pod) or not self.has_active_pods():
            self.end("finished")


class UnknownController(TrainingJobController):
    """Stands in for a controller that is not modelled, and marks each replacement as decisive."""

    is_job = owns_group = False

    def scale_subresource(self) -> tuple[str, int]:
        return self.key, self.replicas

    def gone(self, pod: Pod) -> None:
        if not pod.finished:
            feature = f"The controller of a {self.owner.kind} is not modelled."
            self.handle.assume(f"{feature} It is taken to recreate a pod that has gone.", [pod.key], decisive=True)
            self.handle.pods.create(self.handle.pods.like(pod), pod)

    def finished(self, pod: Pod) -> None:
        """Do nothing, since what the real controller would do is unknown."""


def _is_leader(pod: Pod) -> bool:
    return pod.name.rstrip("-0123456789").endswith(_LEADERS)
