"""A Kubernetes Job: completions, and the backoff after pods that fail or are deleted."""

from functools import cached_property

from scheduler.model.durations import format_duration
from scheduler.model.pods import Pod
from scheduler.snapshot.builders.metadata import Count, Written
from scheduler.snapshot.controllers import replaces_only_failed
from scheduler.timeline.clock import Timer
from scheduler.timeline.workloads.base import SCALED_DOWN, Workload, is_active
from scheduler.timeline.workloads.replicated import least_wanted

_FIRST_BACKOFF, _LONGEST_BACKOFF = 10.0, 600.0


class _Condition(Written):
    type: str = ""


class _Rule(Written):
    action: str = ""
    on_pod_conditions: tuple[_Condition, ...] = ()


class _FailurePolicy(Written):
    rules: tuple[_Rule, ...] = ()


class _Spec(Written):
    parallelism: Count | None = None
    completions: Count | None = None
    backoff_limit: Count = 6
    backoff_limit_per_index: Count | None = None
    active_deadline_seconds: Count | None = None
    pod_failure_policy: _FailurePolicy | None = None


class _Status(Written):
    succeeded: Count = 0
    failed: Count = 0


class BatchJob(Workload):
    is_job = True

    def start(self) -> None:
        status, pods = self.read("status", _Status), self.members.values()
        self._active = {pod.key for pod in pods if is_active(pod)}
        self._leaving: set[str] = set()
        """Terminating pods that it waits for."""
        self._succeeded = max(status.succeeded, sum(pod.phase == "Succeeded" for pod in pods))
        self._failed, self._in_a_row = status.failed, 0
        self.waits_for_going = replaces_only_failed(self.manifest)
        self._lost: list[Pod] = []
        self._backoff: Timer | None = None
        self.replicas = max(self.replicas, self._spec.parallelism or 0) if self._spec.completions else self.replicas
        if self._active and (seconds := self._spec.active_deadline_seconds):
            now = self.timeline.now
            left = min((pod.created for pod in pods if pod.node), default=now) + seconds - now
            self.after(left, lambda: self.end("failed", "Job was active longer than specified deadline"))
        if self._active and self._spec.backoff_limit_per_index is not None:
            self.timeline.assume("A Job's backoffLimitPerIndex: its failures are counted together.", self._active)

    @property
    def wanted(self) -> int:
        """Without completions it is a work queue, which starts no more pods once one has succeeded."""
        if self._spec.completions is None:
            return len(self._active) if self._succeeded else self.replicas
        return min(self.replicas, self._spec.completions - self._succeeded)

    def created(self, pod: Pod) -> None:
        self._active.add(pod.key)

    def deleted(self, pod: Pod) -> None:
        if pod.key not in self._active:
            return
        self._active.remove(pod.key)
        if self.waits_for_going:
            self._leaving.add(pod.key)
        else:
            self._lose(pod)

    def gone(self, pod: Pod) -> None:
        if pod.key in self._leaving:
            self._leaving.remove(pod.key)
            self._lose(pod, self._on_disruption() if (pod.key, pod.uid) in self.timeline.pods.disrupted else "")

    def finished(self, pod: Pod) -> None:
        self._active.discard(pod.key)
        if pod.phase == "Failed":
            self._lose(pod)
            return
        self._succeeded, self._in_a_row = self._succeeded + 1, 0
        self._sync()

    def scale(self, replicas: int) -> None:
        """Its parallelism."""
        self.resize(replicas)
        active = [pod for pod in self.live() if pod.key in self._active]
        for pod in least_wanted(self, active)[: max(len(active) - replicas, 0)]:
            self._active.remove(pod.key)
            self.timeline.pods.delete(pod, SCALED_DOWN)
        self._sync()

    @cached_property
    def _spec(self) -> _Spec:
        return self.read("spec", _Spec)

    def _on_disruption(self) -> str:
        rules = self._spec.pod_failure_policy.rules if self._spec.pod_failure_policy else ()
        matching = (rule for rule in rules if any(each.type == "DisruptionTarget" for each in rule.on_pod_conditions))
        return next((rule.action for rule in matching), "")

    def _lose(self, pod: Pod, action: str = "") -> None:
        if self.manifest is None:
            self.timeline.assume("The snapshot lacks these pods' Job, which is taken to have the defaults.", [pod.key])
        self._lost.append(pod)
        self._failed += action != "Ignore"
        self._in_a_row += 1
        if action == "FailJob":
            self.end("failed", f"Pod {pod.key} has condition DisruptionTarget matching FailJob rule")
        elif self._failed > self._spec.backoff_limit:
            self.end("failed", f"Job has reached the specified backoff limit ({self._spec.backoff_limit})")
        else:
            seconds = min(_FIRST_BACKOFF * 2 ** min(self._in_a_row - 1, 10), _LONGEST_BACKOFF)
            if self._backoff:
                self._backoff.cancel()
            self.delayed = f"The Job backs off for {format_duration(seconds)} after a pod is lost."
            self._backoff = self.after(seconds, self._resume)

    def _resume(self) -> None:
        self._backoff, self.delayed = None, ""
        self._sync()

    def _sync(self) -> None:
        if self._succeeded >= (self._spec.completions or 1) and not self._active:
            self.end("finished")
        elif not self._backoff or not self._in_a_row:
            for _ in range(self.wanted - len(self._active) - len(self._leaving)):
                lost = self._lost.pop(0) if self._lost else None
                self.timeline.pods.create(self.generated(lost or self.model), lost)
