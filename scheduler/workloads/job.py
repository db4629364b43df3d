"""Kubernetes Jobs."""

from collections import Counter
from math import inf
from typing import Any

from scheduler.allow_lists.metadata import object_with
from scheduler.allow_lists.workloads import JOB_SPEC, JOB_STATUS
from scheduler.formats.api_resources import Resource
from scheduler.formats.objects.metadata import ApiStruct, Condition, Count, Seconds, Time
from scheduler.formats.objects.templates import PodTemplate
from scheduler.formats.validation import mapping_at
from scheduler.framework.clock import Timer
from scheduler.model.cluster import Manifest
from scheduler.model.durations import format_duration
from scheduler.model.pods import Pod
from scheduler.workloads import base
from scheduler.workloads.base import RECREATED, SCALED_DOWN, EvictionResponse, WorkloadController, is_active
from scheduler.workloads.common import in_deletion_order
from scheduler.workloads.plans import INDEX, SUSPENDED, Context, Plan, Role, owner_of, parse_workload

_DEFAULT_BACKOFF_LIMIT = 6
_FIRST_BACKOFF, _LONGEST_BACKOFF = 10.0, 600.0
_ENDED = ("Complete", "Failed", "FailureTarget", "SuccessCriteriaMet")


class JobSpec(ApiStruct):
    template: PodTemplate
    parallelism: Count = 1
    completions: Count | None = None
    completion_mode: str = "NonIndexed"
    suspend: bool = False


def plan(manifest: Manifest, context: Context) -> Plan:
    meta, spec = parse_workload(manifest, JobSpec)
    if spec.suspend:
        return SUSPENDED
    owner = owner_of(manifest, meta)
    labels = {"job-name": owner.name, "controller-uid": owner.uid}
    role = Role(
        name=f"{meta.name}-{INDEX}",
        count=spec.parallelism if spec.completions is None else min(spec.parallelism, spec.completions),
        template=spec.template,
        owner=owner,
        labels=labels | {f"batch.kubernetes.io/{key}": value for key, value in labels.items()},
        numbered={"batch.kubernetes.io/job-completion-index": INDEX} if spec.completion_mode == "Indexed" else {},
    )
    return Plan(roles=[role])


def replaces_only_failed(job: Manifest | None) -> bool:
    """Whether the Job leaves a Terminating pod unreplaced until it has ended."""
    spec = mapping_at(job or {}, "spec")
    return spec.get("podReplacementPolicy") == "Failed" or spec.get("podFailurePolicy") is not None


class FailureRule(ApiStruct):
    action: str = ""
    on_pod_conditions: tuple[Condition, ...] = ()
    on_exit_codes: dict[str, Any] | None = None

    @property
    def is_on_disruption(self) -> bool:
        return any(condition.type == "DisruptionTarget" for condition in self.on_pod_conditions)


class FailurePolicy(ApiStruct):
    rules: tuple[FailureRule, ...] = ()


class JobRetries(ApiStruct):
    """The part of a Job's spec that says what to do about failed pods."""

    backoff_limit: Count | None = None
    backoff_limit_per_index: Count | None = None
    pod_failure_policy: FailurePolicy | None = None

    @property
    def rules(self) -> tuple[FailureRule, ...]:
        return self.pod_failure_policy.rules if self.pod_failure_policy else ()

    @property
    def max_failures(self) -> float:
        if self.backoff_limit is not None:
            return self.backoff_limit
        return _DEFAULT_BACKOFF_LIMIT if self.backoff_limit_per_index is None else inf

    def ends_job(self, action: str, failures: int) -> bool:
        """Whether a failed pod fails the Job. `failures` includes that pod, unless `action` ignores it."""
        return action == "FailJob" or failures > self.max_failures


class _FailedCount(ApiStruct):
    failed: Count = 0


class _Spec(JobRetries):
    parallelism: Count | None = None
    completions: Count | None = None
    active_deadline_seconds: Seconds | None = None
    success_policy: dict[str, Any] | None = None
    suspend: bool = False


class _Status(_FailedCount):
    succeeded: Count = 0
    start_time: Time | None = None
    conditions: tuple[Condition, ...] = ()


class JobController(WorkloadController):
    """Counts completions and backs off after failures, as `syncJob` in pkg/controller/job/job_controller.go does."""

    is_job = True

    @staticmethod
    def respond_to_eviction(victim: Pod, manifest: Manifest, failures: Counter[str]) -> EvictionResponse:
        spec, status = base.parse_part(manifest, "spec", JobRetries), base.parse_part(manifest, "status", _FailedCount)
        action = next((rule.action for rule in spec.rules if rule.is_on_disruption), "Count")
        if action == "Ignore":
            return RECREATED
        failures[victim.key] += 1
        if spec.ends_job(action, status.failed + failures.total()):
            by_rule = "its Job's podFailurePolicy fails it on a disruption"
            cause = by_rule if action == "FailJob" else f"its Job passed its backoffLimit of {spec.max_failures}"
            return EvictionResponse(recreates=False, deletes="job", cause=cause)
        per_index = spec.backoff_limit_per_index
        if action == "FailIndex" or (per_index is not None and failures[victim.key] > per_index):
            return EvictionResponse(recreates=False, cause="its Job does not retry this index")
        return RECREATED

    def start(self) -> None:
        status, pods = self.read("status", _Status), self.members.values()
        self._spec = self.read("spec", _Spec)
        self._active = {pod.key for pod in pods if is_active(pod)}
        self._terminating: set[str] = set()
        """Terminating pods that are replaced only once they have gone."""
        self._succeeded = max(status.succeeded, sum(pod.phase == "Succeeded" for pod in pods))
        self._failed, self._consecutive_failures = status.failed, 0
        self._last_failure = (-inf, -inf)
        """When pods last failed, and the latest time at which one of those stopped."""
        self.waits_for_deletion = replaces_only_failed(self.manifest)
        self._lost: list[Pod] = []
        self._restarts: Counter[str] = Counter()
        self._backoff: Timer | None = None
        self.replicas = max(self.replicas, self._spec.parallelism or 0) if self._spec.completions else self.replicas
        ended = any(condition.type in _ENDED and condition.status == "True" for condition in status.conditions)
        if not ended and not self._spec.suspend:
            self._restore_failures(has_started=status.start_time is not None)
            if (self._active or self._terminating or self._backoff) and self._spec.active_deadline_seconds is not None:
                self.set_deadline(self._spec.active_deadline_seconds, status.start_time)

    @property
    def wanted(self) -> int:
        """A Job without `completions` is a work queue, which starts no more pods once one has succeeded."""
        if self._spec.completions is None:
            return len(self._active) if self._succeeded else self.replicas
        return min(self.replicas, self._spec.completions - self._succeeded)

    def created(self, pod: Pod) -> None:
        self._active.add(pod.key)

    def restarted(self, pod: Pod) -> None:
        """Restarts of active pods count against `backoffLimit`, as in `pastBackoffLimitOnFailure`."""
        self._restarts[pod.key] += 1
        if sum(self._restarts[key] for key in self._active) >= self._spec.max_failures:
            self._fail_at_backoff_limit()

    def deleted(self, pod: Pod) -> None:
        if pod.key not in self._active:
            return
        self._active.remove(pod.key)
        if self.waits_for_deletion:
            self._terminating.add(pod.key)
        else:
            self._count_failure(pod, self._stopped_at(pod))

    def gone(self, pod: Pod) -> None:
        if pod.key in self._terminating:
            self._terminating.remove(pod.key)
            # If the kubelet answers, it has just reported that the containers ended.
            stopped = self._stopped_at(pod) if pod.node in self.handle.nodes.silent else self.handle.now
            self._count_failure(pod, stopped, self._failure_action(pod))

    def finished(self, pod: Pod) -> None:
        self._active.discard(pod.key)
        if pod.phase == "Failed":
            self._count_failure(pod, self.handle.now, self._failure_action(pod))
            return
        if self._spec.success_policy:
            self.handle.assume("A Job's successPolicy, which may end it sooner", self.members, decisive=True)
        self._succeeded, self._consecutive_failures = self._succeeded + 1, 0
        self._sync()

    def scale(self, replicas: int) -> None:
        """Set the Job's parallelism."""
        self.resize(replicas)
        active = [pod for pod in self.live() if pod.key in self._active]
        for pod in in_deletion_order(self, active)[: max(len(active) - replicas, 0)]:
            self._active.remove(pod.key)
            self.handle.pods.delete(pod, SCALED_DOWN)
        self._sync()

    def _fail_at_backoff_limit(self) -> None:
        self.end("failed", f"Job has reached the specified backoff limit ({self._spec.max_failures})")

    def _restore_failures(self, *, has_started: bool) -> None:
        """Read from the snapshot's pods the consecutive failures, the Terminating pods, and a running backoff."""
        pods = [pod for pod in self.members.values() if not is_active(pod)]
        if self.waits_for_deletion:
            self._terminating = {pod.key for pod in pods if not pod.finished}
            self.replicas = max(self.replicas, len(self._active) + len(self._terminating))
        success = max((self._stopped_at(pod) for pod in pods if pod.phase == "Succeeded"), default=-inf)
        failed = (pod for pod in pods if pod.phase != "Succeeded" and pod.key not in self._terminating)
        consecutive = sorted((pod for pod in failed if self._stopped_at(pod) > success), key=self._stopped_at)
        self._consecutive_failures = max(len(consecutive), 0 if self._succeeded else self._failed)
        if has_started and consecutive:
            self.replicas = 1 if self._spec.parallelism is None else self._spec.parallelism
            if (short := self.wanted - len(self._active) - len(self._terminating)) > 0:
                self._lost = consecutive[-short:]
                self._back_off(self._stopped_at(consecutive[-1]))

    def _stopped_at(self, pod: Pod) -> float:
        """The time from which the backoff counts, as `getFinishedTime` in backoff_utils.go falls back to it."""
        if not pod.ready and pod.ready_changed is not None:
            return pod.ready_changed
        if pod.deleted is not None:
            return pod.deleted
        return pod.created if pod.finished else self.handle.now

    def _failure_action(self, pod: Pod) -> str:
        """The action of the first matching rule of the podFailurePolicy (`matchPodFailurePolicy`)."""
        disrupted = (pod.key, pod.uid) in self.handle.pods.disrupted
        for rule in self._spec.rules:
            if rule.on_exit_codes and pod.node not in self.handle.nodes.silent:
                feature = "A Job's podFailurePolicy by exit code: a scenario's failures have no exit code."
                self.handle.assume(feature, [pod.key], decisive=True)
            elif disrupted and rule.is_on_disruption:
                return rule.action
        return ""

    def _count_failure(self, pod: Pod, stopped: float, action: str = "") -> None:
        if self.manifest is None:
            self.handle.assume("The snapshot lacks these pods' Job, which is taken to have the defaults.", [pod.key])
        if self._spec.backoff_limit_per_index is not None:
            feature = "A Job's backoffLimitPerIndex: its failures are counted together."
            self.handle.assume(feature, [pod.key], decisive=True)
        self._lost.append(pod)
        self._failed += action != "Ignore"
        self._consecutive_failures += 1
        if not self._spec.ends_job(action, self._failed):
            self._back_off(stopped)
        elif action == "FailJob":
            self.end("failed", f"Pod {pod.key} has condition DisruptionTarget matching FailJob rule")
        else:
            self._fail_at_backoff_limit()

    def _back_off(self, stopped: float) -> None:
        """If several pods fail together, the backoff counts from the last of them to stop."""
        self._last_failure = max(self._last_failure, (self.handle.now, stopped))
        seconds = min(_FIRST_BACKOFF * 2 ** min(self._consecutive_failures - 1, 10), _LONGEST_BACKOFF)
        if self._backoff:
            self._backoff.cancel()
        self.delayed = f"The Job backs off for {format_duration(seconds)} after a pod is lost."
        self._backoff = self.at(self._last_failure[1] + seconds, self._resume)

    def _resume(self) -> None:
        self._backoff, self.delayed = None, ""
        self._sync()

    def _sync(self) -> None:
        if self._succeeded >= (self._spec.completions or 1) and not self._active:
            self.end("finished")
        elif not self._backoff or not self._consecutive_failures:
            for _ in range(self.wanted - len(self._active) - len(self._terminating)):
                lost = self._lost.pop(0) if self._lost else None
                self.handle.pods.create(self.generate_pod(lost or self.sample), lost)


_ALLOW_LIST = object_with(spec=JOB_SPEC, status=JOB_STATUS)
KIND = base.WorkloadKind(Resource("Job", "batch/v1", "jobs"), plan, JobController, _ALLOW_LIST, made_by_operators=True)
