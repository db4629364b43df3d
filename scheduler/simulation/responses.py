"""What a pod's controller does about its eviction, as far as that does not depend on time."""

from collections import Counter
from dataclasses import dataclass
from functools import cache
from typing import Literal, TypeVar

from msgspec import Struct

from scheduler.model.cluster import Cluster, Manifest
from scheduler.model.pods import Pod
from scheduler.snapshot.builders.metadata import Count, Written
from scheduler.snapshot.draft import ObjectKey, object_key
from scheduler.snapshot.job_policies import JobRetries, VolcanoJobPolicies, role_of
from scheduler.snapshot.validation import typed, within
from scheduler.yunikorn.metadata import is_placeholder

S = TypeVar("S", bound=Struct)


@dataclass(frozen=True)
class Response:
    recreates: bool
    deletes: Literal["nothing", "task", "job"] = "nothing"
    """Which of the victim's siblings go with it. They are recreated if it is."""
    cause: str = ""


_GONE, _RECREATED = Response(recreates=False), Response(recreates=True)


class _Status(Written):
    failed: Count = 0
    retry_count: Count = 0


class Responses:
    """It counts each job's failures, so ask once for each eviction."""

    def __init__(self, cluster: Cluster) -> None:
        self._manifests = cache(lambda: {object_key(job): job for job in cluster.manifests.get("Job", ())})
        self._failures: Counter[tuple[str, str]] = Counter()

    def to(self, victim: Pod) -> Response:
        owner = victim.template.owner
        if victim.template.terminating or is_placeholder(victim):
            return _GONE
        if victim.template.labels.get("spark-role") == "driver":
            return Response(recreates=False, deletes="job", cause="a Spark application ends with its driver")
        if not owner or owner.kind == "Node":
            return _GONE
        if owner.is_volcano_job:
            return self._of_volcano_job(victim)
        if owner.kind == "Job":
            return self._of_job(victim)
        # A pod is no controller, unless it is Spark's driver.
        return _GONE if owner.kind == "Pod" and "spark-role" not in victim.template.labels else _RECREATED

    def _of_job(self, victim: Pod) -> Response:
        spec, status = self._read(victim, "batch", JobRetries)
        action = next((rule.action for rule in spec.rules if rule.is_on_disruption), "Count")
        if action == "Ignore":
            return _RECREATED
        if action == "FailJob":
            return Response(recreates=False, deletes="job", cause="its Job's podFailurePolicy fails it on a disruption")
        self._failures.update([("Job", victim.workload), ("index", victim.key)])
        per_index, limit = spec.backoff_limit_per_index, spec.most_failures
        if status.failed + self._failures["Job", victim.workload] > limit:
            return Response(recreates=False, deletes="job", cause=f"its Job passed its backoffLimit of {limit}")
        if action == "FailIndex" or (per_index is not None and self._failures["index", victim.key] > per_index):
            return Response(recreates=False, cause="its Job does not retry this index")
        return _RECREATED

    def _of_volcano_job(self, victim: Pod) -> Response:
        spec, status = self._read(victim, "batch.volcano.sh", VolcanoJobPolicies)
        policy = next((policy for policy in spec.of_role(role_of(victim)) if policy.answers("PodEvicted")), None)
        # No time passes in a plain run, so an action with a timeout never falls due.
        if policy is None or policy.timeout:
            return _RECREATED
        cause = f"its job's policy is {policy.action} on PodEvicted"
        if policy.action in ("AbortJob", "TerminateJob", "CompleteJob"):
            return Response(recreates=False, deletes="job", cause=cause)
        if policy.action not in ("RestartJob", "RestartTask", "RestartPod"):
            return _RECREATED
        self._failures["retries", victim.workload] += 1
        if status.retry_count + self._failures["retries", victim.workload] >= (most := spec.max_retry or 3):
            return Response(recreates=False, deletes="job", cause=f"its job used up its maxRetry of {most}")
        if policy.action == "RestartPod":
            return _RECREATED
        return Response(recreates=True, deletes="job" if policy.action == "RestartJob" else "task", cause=cause)

    def _read(self, pod: Pod, api_group: str, spec: type[S]) -> tuple[S, _Status]:
        """With their defaults, if the snapshot lacks the job."""
        namespace, _, name = pod.workload.partition("/")
        key: ObjectKey = api_group, namespace, name
        manifest: Manifest = self._manifests().get(key, {})
        with within(f"Job {pod.workload}"):
            return typed(manifest.get("spec") or {}, spec), typed(manifest.get("status") or {}, _Status)
