"""A RayCluster, and the RayJob that may take it down."""

from collections.abc import Iterator
from functools import partial

from msgspec import field

from scheduler.model.cluster import Manifest
from scheduler.model.pods import Pod
from scheduler.snapshot.builders.metadata import Count, Object, Seconds, Time, Written
from scheduler.snapshot.validation import typed
from scheduler.timeline.workloads.base import JOB_ENDED, is_active
from scheduler.timeline.workloads.replicated import Replicated

_GROUP, _NODE_TYPE = "ray.io/group", "ray.io/node-type"
_PAST_DEADLINE = "The RayJob has passed its activeDeadlineSeconds"
_MULTI_HOST = "A Ray worker group of several hosts: KubeRay may replace the rest of a replica that loses a pod."
_NO_NEW_HEAD = "ray.io/disable-provisioned-head-restart"
_PRE_RUNNING = "A RayJob's preRunningDeadlineSeconds, which fails it if it does not start in time"


class _Condition(Written):
    job_status: str = ""
    job_deployment_status: str = ""
    ttl_seconds: Count = 0


class _Rule(Written):
    policy: str = ""
    condition: _Condition = field(default_factory=_Condition)


class _Strategy(Written):
    deletion_rules: tuple[_Rule, ...] = ()
    on_success: _Rule | None = None
    on_failure: _Rule | None = None


class _JobSpec(Written):
    active_deadline_seconds: Seconds | None = None
    pre_running_deadline_seconds: Seconds | None = None
    shutdown_after_job_finishes: bool = False
    ttl_seconds_after_finished: Count = 0
    deletion_strategy: _Strategy | None = None


class _JobStatus(Written):
    job_status: str = ""
    job_deployment_status: str = ""
    start_time: Time | None = None
    end_time: Time | None = None


class _Group(Written):
    group_name: str = ""
    replicas: Count = 0
    min_replicas: Count = 0
    num_of_hosts: Count = 1
    suspend: bool = False


class _ClusterSpec(Written):
    worker_group_specs: tuple[_Group, ...] = ()
    suspend: bool = False


class _InlineCluster(Written):
    ray_cluster_spec: _ClusterSpec = field(default_factory=_ClusterSpec)


class Ray(Replicated):
    """KubeRay counts a Terminating pod as one that it has, so it replaces a pod only once that is gone."""

    waits_for_going = True

    def start(self) -> None:
        self._leaving: set[str] = set()
        """Terminating pods that it will replace."""
        if self.owner.kind == "RayJob":
            self._cluster = self.read("spec", _InlineCluster).ray_cluster_spec
        else:
            self._cluster = self.read("spec", _ClusterSpec)
        for pod in self.live():
            if pod.template.terminating and self._is_missed(pod):
                self._leaving.add(pod.key)
                self.replicas += 1
        self._plan_deletions()

    def deleted(self, pod: Pod) -> None:
        if not pod.finished and not self._shrinking:
            self._leaving.add(pod.key)

    def gone(self, pod: Pod) -> None:
        if pod.key in self._leaving:
            self._leaving.remove(pod.key)
            self.replace(pod)

    def replace(self, pod: Pod) -> None:
        annotations = typed(self.manifest, Object).metadata.annotations if self.manifest else {}
        if _is_head(pod) and annotations.get(_NO_NEW_HEAD) == "true":
            return
        if (group := self._group(pod)) and group.num_of_hosts > 1:
            self.timeline.assume(_MULTI_HOST, [pod.key], decisive=True)
        super().replace(pod)

    def scale(self, replicas: int) -> None:
        self._leaving.clear()
        super().scale(replicas)

    def _group(self, pod: Pod) -> _Group | None:
        name = pod.template.labels.get(_GROUP)
        return next((group for group in self._cluster.worker_group_specs if group.group_name == name), None)

    def _is_missed(self, pod: Pod) -> bool:
        """Of a pod that is Terminating in the snapshot. The autoscaler lowers `replicas` before it removes one."""
        if not self.manifest or self._cluster.suspend or self.manifest["metadata"].get("deletionTimestamp"):
            return False
        group = self._group(pod)
        wanted = max(group.replicas, group.min_replicas) * group.num_of_hosts if group and not group.suspend else 0
        peers = (peer for peer in self.live() if peer.template.labels.get(_GROUP) == pod.template.labels.get(_GROUP))
        return sum(is_active(peer) or peer.key in self._leaving for peer in peers) < (1 if _is_head(pod) else wanted)

    def _plan_deletions(self) -> None:
        """The cluster outlasts its job by a TTL, or for ever."""
        job = self._job()
        spec, status = self.read_of(job, "spec", _JobSpec), self.read_of(job, "status", _JobStatus)
        waiting = [pod.key for pod in self.members.values() if not pod.node]
        if spec.pre_running_deadline_seconds is not None and waiting and not status.job_status:
            self.timeline.assume(_PRE_RUNNING, waiting, decisive=True)
        if status.end_time:
            for policy, ttl in _deletions(spec, status.job_status, status.job_deployment_status):
                delete = self._delete_workers if policy == "DeleteWorkers" else partial(self.end, "finished")
                self.at(status.end_time.timestamp() + ttl, delete)
        elif spec.active_deadline_seconds is not None:
            # A deadline fails the deployment, and leaves the job's own status as it is.
            for policy, ttl in _deletions(spec, "", "Failed"):
                delete = (
                    self._delete_workers if policy == "DeleteWorkers" else partial(self.end, "failed", _PAST_DEADLINE)
                )
                self.set_deadline(spec.active_deadline_seconds + ttl, status.start_time, delete)

    def _delete_workers(self) -> None:
        workers = [pod for pod in self.live() if not _is_head(pod)]
        self.resize(len(self.live()) - len(workers))
        self._leaving.difference_update(pod.key for pod in workers)
        self._shrinking = True
        for pod in workers:
            self.timeline.pods.delete(pod, JOB_ENDED)
        self._shrinking = False

    def _job(self) -> Manifest | None:
        if self.manifest and self.owner.kind == "RayCluster":
            meta = typed(self.manifest, Object).metadata
            name = meta.owner.name if meta.owner and meta.owner.kind == "RayJob" else ""
            return self.timeline.submissions.manifest("RayJob", "ray.io", meta.space, name)
        return self.manifest


def _deletions(spec: _JobSpec, job_status: str, deployment_status: str) -> Iterator[tuple[str, int]]:
    """Each policy that applies to a job that ends so, and how many seconds after the end."""
    strategy, ttl = spec.deletion_strategy, spec.ttl_seconds_after_finished
    if strategy is None:
        found = [("DeleteCluster", ttl)] if spec.shutdown_after_job_finishes else []
    elif strategy.deletion_rules:
        found = [
            (rule.policy, rule.condition.ttl_seconds)
            for rule in strategy.deletion_rules
            if (rule.condition.job_status or rule.condition.job_deployment_status)
            == (job_status if rule.condition.job_status else deployment_status)
        ]
    else:
        rule = {"SUCCEEDED": strategy.on_success, "FAILED": strategy.on_failure}.get(job_status)
        found = [(rule.policy, ttl)] if rule else []
    return ((policy, seconds) for policy, seconds in found if policy != "DeleteNone")


def _is_head(pod: Pod) -> bool:
    return pod.template.labels.get(_NODE_TYPE) == "head"
