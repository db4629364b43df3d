"""Volcano Jobs, as their controller runs them."""

from collections import Counter
from functools import partial
from typing import NamedTuple

from msgspec import structs

from scheduler.allow_lists.filters import only
from scheduler.allow_lists.metadata import CONDITIONS, object_with
from scheduler.allow_lists.workloads import VOLCANO_JOB_SPEC
from scheduler.errors import InputError
from scheduler.formats.api_resources import Resource
from scheduler.formats.objects.metadata import ApiStruct, Count, Int32
from scheduler.framework.clock import Timer
from scheduler.model.annotations import TASK_SPEC
from scheduler.model.cluster import Manifest
from scheduler.model.durations import parse_duration
from scheduler.model.pods import Pod, group_key
from scheduler.workloads import base
from scheduler.workloads.base import RECREATED, SCALED_DOWN, EvictionResponse, Siblings, is_active, ordinal
from scheduler.workloads.common import TrainingJobController
from scheduler.workloads.volcano_job_plan import PARTITION_ID, plan

_RESTARTS: dict[str, Siblings] = {
    "RestartJob": "job",
    "RestartTask": "task",
    "RestartPartition": "partition",
    "RestartPod": "nothing",
}
_ENDINGS = ("AbortJob", "TerminateJob", "CompleteJob")
# `Ignore` is MindCluster's addition.
_NO_OPS = ("SyncJob", "Ignore")


class LifecyclePolicy(ApiStruct):
    action: str = ""
    event: str = ""
    events: tuple[str, ...] = ()
    timeout: str | None = None
    exit_code: int | None = None

    def matches(self, event: str) -> bool:
        named = not {event, "*"}.isdisjoint((self.event, *self.events))
        return named and (event != "PodPending" or self.timeout is not None)


class TaskPolicies(ApiStruct):
    name: str = ""
    min_available: Count | None = None
    policies: tuple[LifecyclePolicy, ...] = ()


class _Spec(ApiStruct):
    """The part of a Volcano Job's spec that its controller reads."""

    tasks: tuple[TaskPolicies, ...] = ()
    policies: tuple[LifecyclePolicy, ...] = ()
    min_available: Count = 0
    min_success: Count | None = None
    max_retry: Int32 = 0

    def of_task(self, name: str) -> list[LifecyclePolicy]:
        """The task's own policies, and then the job's."""
        own: list[LifecyclePolicy] = []
        for index, task in enumerate(self.tasks):
            if task.policies and (task.name or f"default{index}") == name:
                own += task.policies
        return [*own, *self.policies]

    def policy_for(self, event: str, task: str) -> LifecyclePolicy | None:
        """The policy that applies, as `applyPolicies` in pkg/controllers/job/job_controller_util.go chooses it."""
        policies = self.of_task(task)
        return next((policy for policy in policies if policy.matches(event)), None) if policies else None

    @property
    def retry_limit(self) -> int:
        """The restart that brings the job's retries to this number fails it instead."""
        return self.max_retry or 3


class _Status(ApiStruct):
    retry_count: Count = 0


class _Timeout(NamedTuple):
    """A policy's action that waits for its timeout."""

    event: str
    action: str
    pod: Pod | None
    timer: Timer


class VolcanoJobController(TrainingJobController):
    """Applies the job's policies, which answer an event on one pod by restarting or ending more of the job."""

    @staticmethod
    def respond_to_eviction(victim: Pod, manifest: Manifest, failures: Counter[str]) -> EvictionResponse:
        spec, status = base.parse_part(manifest, "spec", _Spec), base.parse_part(manifest, "status", _Status)
        policy = spec.policy_for("PodEvicted", task_name(victim))
        # No time passes in a plain run, so an action with a timeout never falls due.
        if policy is None or policy.timeout or policy.action not in (*_ENDINGS, *_RESTARTS):
            return RECREATED
        if policy.action == "RestartPartition" and not _partition(victim):
            return RECREATED
        cause = f"its job's policy is {policy.action} on PodEvicted"
        if policy.action in _RESTARTS:
            failures[victim.key] += 1
            if status.retry_count + failures.total() < spec.retry_limit:
                return EvictionResponse(recreates=True, deletes=_RESTARTS[policy.action], cause=cause)
            cause = f"its job used up its maxRetry of {spec.retry_limit}"
        return EvictionResponse(recreates=False, deletes="job", cause=cause)

    def start(self) -> None:
        self._retries, self._spec = self.read("status", _Status).retry_count, self.read("spec", _Spec)
        self._killed: set[tuple[str, str]] = set()
        """The key and uid of pods that the controller deleted itself, which raise no PodEvicted event."""
        self._unwanted: set[str] = set()
        self._timeouts: dict[str, _Timeout] = {}
        """By pod. An action that a later one overwrites here still falls due, and can no longer be cancelled."""
        self._phase = ""
        self._ended = sum(pod.finished for pod in self.members.values())
        self.replicas = len(self.members)
        if self._spec.policy_for("Unknown", ""):
            self.handle.workloads.after_cycle.append(self._watch_group)
        for pod in self.live():
            self._restore_timeout(pod)

    def created(self, pod: Pod) -> None:
        self._react("PodPending", pod)

    def ready(self, pod: Pod) -> None:
        self._cancel(pod, "PodPending", "PodFailed", "PodEvicted")

    def finished(self, pod: Pod) -> None:
        self._ended += 1
        if pod.phase == "Failed":
            if any(policy.exit_code is not None for policy in self._spec.of_task(task_name(pod))):
                feature = "Policies by exitCode: a scenario's failures have no exit code."
                self.handle.assume(feature, [pod.key], decisive=True)
            self._cancel(pod, "PodPending")
            self._react("PodFailed", pod)
        elif self._spec.policy_for("TaskCompleted", task_name(pod)):
            keys = (key for key, member in self.members.items() if task_name(member) == task_name(pod))
            if all(peer and peer.phase == "Succeeded" for peer in map(self.state.pods.get, keys)):
                self._react("TaskCompleted", pod)
        if not self.outcome and (self._ended >= self.replicas or self._spec.min_success):
            self._conclude()

    def gone(self, pod: Pod) -> None:
        self._ended -= pod.finished
        self._cancel(pod, "PodPending")
        if self.manifest is None:
            self.handle.assume("The snapshot lacks these pods' Volcano Job, so it has no policies.", [pod.key])
        if (pod.key, pod.uid) not in self._killed:
            self._react("PodEvicted", pod)
        if not self.outcome and pod.key not in self._unwanted:
            super().gone(pod)

    def _watch_group(self) -> None:
        group = self.state.groups.get(group_key(self.sample))
        before, self._phase = self._phase, group.phase if group else ""
        if self._phase == "Unknown" != before and not self.outcome:
            self._react("Unknown", None)

    def scale(self, replicas: int) -> None:
        """Set the replicas of the job's last task."""
        pods = sorted(self.members.values(), key=ordinal)
        role = self._spec.tasks[-1].name if self._spec.tasks and self._spec.tasks[-1].name else task_name(self.sample)
        own = [pod for pod in pods if task_name(pod) == role and pod.key not in self._unwanted]
        group = self.state.groups.get(group_key(self.sample))
        total = self.replicas - len(own) + replicas
        if group and (total < group.min_member or replicas < group.min_task_member.get(role, 0)):
            raise InputError("that is below the job's minAvailable, which Volcano refuses", place="scale")
        if group and replicas != len(own) and any(policy.name == role for policy in group.sub_group_policies):
            raise InputError("a task with a partitionPolicy cannot be scaled: Volcano refuses it", place="scale")
        self.resize(total)
        for number in range(len(own), replicas):
            new = self.number_pod(own[-1] if own else self.sample, number)
            self._unwanted.discard(new.key)
            if new.key not in self.state.pods:
                self.members[new.key] = new
                self.handle.pods.create_once_admitted(new)
        self._unwanted.update(pod.key for pod in own[replicas:])
        if group and (group := self.state.groups[group.key]).uncreated_pods:
            uncreated = tuple(pod for pod in group.uncreated_pods if pod.key not in self._unwanted)
            self.state.groups[group.key] = structs.replace(group, uncreated_pods=uncreated)
        self._kill([found for pod in own[replicas:] if (found := self.state.pods.get(pod.key))], SCALED_DOWN)

    def _restore_timeout(self, pod: Pod) -> None:
        """Resume a policy's timeout that was running when the snapshot was taken."""
        if pod.phase == "Pending" and not pod.template.terminating:
            self._react("PodPending", pod, 0 if pod.recreated else self.handle.now - pod.created)
        elif pod.phase == "Failed" and pod.ready_changed is not None:
            policy, elapsed = self._spec.policy_for("PodFailed", task_name(pod)), self.handle.now - pod.ready_changed
            if policy and policy.timeout and elapsed < parse_duration(policy.timeout):
                self._react("PodFailed", pod, elapsed)

    def _cancel(self, pod: Pod, *events: str) -> None:
        if pod.key in self._timeouts and self._timeouts[pod.key].event in events:
            self._timeouts.pop(pod.key).timer.cancel()

    def _react(self, event: str, pod: Pod | None, elapsed: float = 0.0) -> None:
        policy = self._spec.policy_for(event, task_name(pod) if pod else "")
        if policy is None or (event == "PodPending" and pod and pod.key in self.state.refused):
            return
        act, key = partial(self._act, policy.action, event, pod), pod.key if pod else ""
        seconds = parse_duration(policy.timeout) if policy.timeout else 0
        if not seconds:
            act()
        elif key not in self._timeouts or self._timeouts[key].action != policy.action:
            timer = self.after(seconds - elapsed, act)
            self._timeouts[key] = _Timeout(event, policy.action, pod, timer)

    def _act(self, action: str, event: str, pod: Pod | None) -> None:
        if self.outcome or (action == "RestartPartition" and not (pod and _partition(pod))):
            return
        cause = f"{action}, on {event}" + (f" of {pod.name}" if pod else "")
        if action not in _NO_OPS:
            self._cancel_same_scope(action, pod)
        if action in _ENDINGS:
            self.end("finished" if action == "CompleteJob" else "failed", f"Its policy: {cause}.")
        elif action in _RESTARTS:
            self._restart(action, pod, cause)
        elif action not in _NO_OPS:
            feature = f"The action {action} of a Volcano Job's policy is not modelled."
            self.handle.assume(feature, self.members, decisive=True)

    def _cancel_same_scope(self, action: str, pod: Pod | None) -> None:
        """Cancel the waiting actions on the same pod, partition, task or job, as `cleanupDelayActions` does."""

        def scope(action: str, pod: Pod | None) -> tuple[str, ...]:
            names = (pod.key, _partition(pod), task_name(pod)) if pod else ("", "", "")
            by_action = dict(zip(("RestartPod", "RestartPartition", "RestartTask"), names, strict=True))
            return (action, by_action[action]) if action in by_action else ()

        for key, timeout in list(self._timeouts.items()):
            if scope(timeout.action, timeout.pod) == scope(action, pod):
                self._timeouts.pop(key).timer.cancel()

    def _restart(self, action: str, pod: Pod | None, cause: str) -> None:
        self._retries += 1
        if self._retries >= self._spec.retry_limit:
            self.end("failed", f"{cause} used up its maxRetry of {self._spec.retry_limit}.")
            return
        self.handle.record_event("job-restarted", detail=f"{self.key}: {cause}")
        if action == "RestartJob" or not self.handle.scheduler.keeps_group_on_restart:
            # The PodGroup is deleted, so the job must be admitted again, as a new one.
            key, pods = group_key(self.sample), self.handle.pods
            uncreated = group.uncreated_pods if (group := self.state.groups.get(key)) else ()
            self.handle.workloads.drop_group(key)
            self.handle.workloads.restore_group(key)
            for member in uncreated:
                pods.create_once_admitted(member)
        victims = [peer for peer in self.live() if not pod or restarts_with(peer, pod, _RESTARTS[action])]
        self._kill(victims, cause)

    def _kill(self, pods: list[Pod], cause: str) -> None:
        self._killed.update((pod.key, pod.uid) for pod in pods)
        for pod in pods:
            self.handle.pods.delete(pod, cause)

    def _conclude(self) -> None:
        pods, spec = self.live(), self._spec
        succeeded = Counter(task_name(pod) for pod in pods if pod.phase == "Succeeded")
        if spec.min_success and succeeded.total() >= spec.min_success:
            self.end("finished")
        elif len(pods) >= self.replicas and not any(map(is_active, pods)):
            sizes = Counter(map(task_name, pods))
            written = {task.name: task.min_available for task in spec.tasks if task.min_available is not None}
            minimums = {role: written.get(role, size) for role, size in sizes.items()}
            least = spec.min_available or sum(minimums.values())
            short = least >= sum(minimums.values()) and any(succeeded[role] < minimums[role] for role in minimums)
            if short or spec.min_success or succeeded.total() < least:
                self.end("failed", f"Only {succeeded.total()} of its {self.replicas} pods succeeded.")
            else:
                self.end("finished")


def task_name(pod: Pod) -> str:
    return pod.annotations.get(TASK_SPEC) or pod.template.labels.get(TASK_SPEC, "")


def restarts_with(peer: Pod, pod: Pod, siblings: Siblings) -> bool:
    """Whether a restart of the pod and these siblings takes in another pod of its job."""
    if siblings in ("task", "partition"):
        return task_name(peer) == task_name(pod) and (siblings == "task" or _partition(peer) == _partition(pod))
    return siblings == "job" or peer.key == pod.key


def _partition(pod: Pod) -> str:
    return pod.template.labels.get(PARTITION_ID, "")


_KEPT_STATUS = only(
    "minAvailable pending running succeeded failed terminating unknown retryCount version taskStatusCount",
    state=only("phase reason lastTransitionTime"),
    conditions=CONDITIONS,
)
_KEPT = object_with(spec=VOLCANO_JOB_SPEC, status=_KEPT_STATUS)
_RESOURCE = Resource("Job", "batch.volcano.sh/v1alpha1", "jobs", optional=True)
KIND = base.WorkloadKind(_RESOURCE, plan, VolcanoJobController, _KEPT, awaits_admission=True, made_by_operators=True)
