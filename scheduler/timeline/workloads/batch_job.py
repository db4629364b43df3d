"""A Kubernetes Job: completions, and the backoff after pods that fail or are deleted."""

from collections import Counter
from functools import cached_property
from math import inf
from typing import Any

from scheduler.model.durations import format_duration
from scheduler.model.pods import Pod
from scheduler.snapshot.builders.metadata import Condition, Count, Seconds, Time, Written
from scheduler.snapshot.controllers import replaces_only_failed
from scheduler.snapshot.job_policies import JobRetries
from scheduler.timeline.clock import Timer
from scheduler.timeline.workloads.base import PAST_DEADLINE, SCALED_DOWN, Workload, is_active
from scheduler.timeline.workloads.replicated import least_wanted

_FIRST_BACKOFF, _LONGEST_BACKOFF = 10.0, 600.0
_ENDED = ("Complete", "Failed", "FailureTarget", "SuccessCriteriaMet")


class _Spec(JobRetries):
    parallelism: Count | None = None
    completions: Count | None = None
    active_deadline_seconds: Seconds | None = None
    success_policy: dict[str, Any] | None = None
    suspend: bool = False


class _Status(Written):
    succeeded: Count = 0
    failed: Count = 0
    start_time: Time | None = None
    conditions: tuple[Condition, ...] = ()


class BatchJob(Workload):
    is_job = True

    def start(self) -> None:
        status, pods = self.read("status", _Status), self.members.values()
        self._active = {pod.key for pod in pods if is_active(pod)}
        self._leaving: set[str] = set()
        """Terminating pods that it waits for."""
        self._succeeded = max(status.succeeded, sum(pod.phase == "Succeeded" for pod in pods))
        self._failed, self._in_a_row = status.failed, 0
        self._last_failure = (-inf, -inf)
        """When it last lost pods, and the latest time at which one of those stopped."""
        self.waits_for_going = replaces_only_failed(self.manifest)
        self._lost: list[Pod] = []
        self._restarts: Counter[str] = Counter()
        self._backoff: Timer | None = None
        self.replicas = max(self.replicas, self._spec.parallelism or 0) if self._spec.completions else self.replicas
        ended = any(condition.type in _ENDED and condition.status == "True" for condition in status.conditions)
        if not ended and not self._spec.suspend:
            self._take_up_failures(has_started=status.start_time is not None)
            if (self._active or self._leaving or self._backoff) and self._spec.active_deadline_seconds is not None:
                self.fail_after(self._spec.active_deadline_seconds, status.start_time, PAST_DEADLINE)

    @property
    def wanted(self) -> int:
        """Without completions it is a work queue, which starts no more pods once one has succeeded."""
        if self._spec.completions is None:
            return len(self._active) if self._succeeded else self.replicas
        return min(self.replicas, self._spec.completions - self._succeeded)

    def created(self, pod: Pod) -> None:
        self._active.add(pod.key)

    def restarted(self, pod: Pod) -> None:
        """Under `restartPolicy: OnFailure`, the restarts of the pods that it has count against the same limit."""
        self._restarts[pod.key] += 1
        if sum(self._restarts[key] for key in self._active) >= self._spec.most_failures:
            self._pass_backoff_limit()

    def deleted(self, pod: Pod) -> None:
        if pod.key not in self._active:
            return
        self._active.remove(pod.key)
        if self.waits_for_going:
            self._leaving.add(pod.key)
        else:
            self._lose(pod, self._stopped_at(pod))

    def gone(self, pod: Pod) -> None:
        if pod.key in self._leaving:
            self._leaving.remove(pod.key)
            # A kubelet that answers has just reported the end of its containers.
            stopped = self._stopped_at(pod) if pod.node in self.timeline.nodes.silent else self.timeline.now
            self._lose(pod, stopped, self._failure_action(pod))

    def finished(self, pod: Pod) -> None:
        self._active.discard(pod.key)
        if pod.phase == "Failed":
            self._lose(pod, self.timeline.now, self._failure_action(pod))
            return
        if self._spec.success_policy:
            self.timeline.assume("A Job's successPolicy, which may end it sooner", self.members, decisive=True)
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

    def _pass_backoff_limit(self) -> None:
        self.end("failed", f"Job has reached the specified backoff limit ({self._spec.most_failures})")

    def _take_up_failures(self, *, has_started: bool) -> None:
        """Go on from the snapshot: its failures in a row, the pods that it waits for, and a backoff that is running."""
        pods = [pod for pod in self.members.values() if not is_active(pod)]
        if self.waits_for_going:
            self._leaving = {pod.key for pod in pods if not pod.finished}
            self.replicas = max(self.replicas, len(self._active) + len(self._leaving))
        success = max((self._stopped_at(pod) for pod in pods if pod.phase == "Succeeded"), default=-inf)
        failed = (pod for pod in pods if pod.phase != "Succeeded" and pod.key not in self._leaving)
        in_a_row = sorted((pod for pod in failed if self._stopped_at(pod) > success), key=self._stopped_at)
        self._in_a_row = max(len(in_a_row), 0 if self._succeeded else self._failed)
        if has_started and in_a_row:
            self.replicas = 1 if self._spec.parallelism is None else self._spec.parallelism
            if (short := self.wanted - len(self._active) - len(self._leaving)) > 0:
                self._lost = in_a_row[-short:]
                self._back_off(self._stopped_at(in_a_row[-1]))

    def _stopped_at(self, pod: Pod) -> float:
        """What the backoff counts from, for a pod whose containers have not just ended."""
        if not pod.ready and pod.ready_changed is not None:
            return pod.ready_changed
        if pod.deleted is not None:
            return pod.deleted
        return pod.created if pod.finished else self.timeline.now

    def _failure_action(self, pod: Pod) -> str:
        """That of the first rule of its podFailurePolicy to match."""
        disrupted = (pod.key, pod.uid) in self.timeline.pods.disrupted
        for rule in self._spec.rules:
            if rule.on_exit_codes and pod.node not in self.timeline.nodes.silent:
                feature = "A Job's podFailurePolicy by exit code: a scenario's failures have no exit code."
                self.timeline.assume(feature, [pod.key], decisive=True)
            elif disrupted and rule.is_on_disruption:
                return rule.action
        return ""

    def _lose(self, pod: Pod, stopped: float, action: str = "") -> None:
        if self.manifest is None:
            self.timeline.assume("The snapshot lacks these pods' Job, which is taken to have the defaults.", [pod.key])
        if self._spec.backoff_limit_per_index is not None:
            feature = "A Job's backoffLimitPerIndex: its failures are counted together."
            self.timeline.assume(feature, [pod.key], decisive=True)
        self._lost.append(pod)
        self._failed += action != "Ignore"
        self._in_a_row += 1
        if action == "FailJob":
            self.end("failed", f"Pod {pod.key} has condition DisruptionTarget matching FailJob rule")
        elif self._failed > self._spec.most_failures:
            self._pass_backoff_limit()
        else:
            self._back_off(stopped)

    def _back_off(self, stopped: float) -> None:
        """Of pods that are lost together, the last to stop counts."""
        self._last_failure = max(self._last_failure, (self.timeline.now, stopped))
        seconds = min(_FIRST_BACKOFF * 2 ** min(self._in_a_row - 1, 10), _LONGEST_BACKOFF)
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
        elif not self._backoff or not self._in_a_row:
            for _ in range(self.wanted - len(self._active) - len(self._leaving)):
                lost = self._lost.pop(0) if self._lost else None
                self.timeline.pods.create(self.generated(lost or self.model), lost)
