"""A Volcano Job: its policies, which answer what happens to a pod by restarting or ending more of the job."""

from collections import Counter
from functools import cached_property, partial
from typing import NamedTuple

from msgspec.structs import replace

from scheduler.errors import InputError
from scheduler.model.durations import parse_duration
from scheduler.model.pods import Pod
from scheduler.snapshot.builders.metadata import Count, Written
from scheduler.snapshot.draft import group_key
from scheduler.snapshot.job_policies import LifecyclePolicy, VolcanoJobPolicies, role_of
from scheduler.timeline.clock import Timer
from scheduler.timeline.workloads.base import SCALED_DOWN, is_active, ordinal
from scheduler.timeline.workloads.training import Training

_RESTARTS = ("RestartJob", "RestartTask", "RestartPod")
_ENDINGS = ("AbortJob", "TerminateJob", "CompleteJob")
# `Ignore` is MindCluster's addition.
_NOTHING = ("SyncJob", "Ignore")


class _Status(Written):
    retry_count: Count = 0


class _Timeout(NamedTuple):
    """A policy's action that is yet to fall due."""

    event: str
    action: str
    role: str
    timer: Timer


class VolcanoJob(Training):
    def start(self) -> None:
        self._retries = self.read("status", _Status).retry_count
        self._killed: set[tuple[str, str]] = set()
        """The pods that it deleted itself, whose going is no event."""
        self._unwanted: set[str] = set()
        self._timeouts: dict[str, _Timeout] = {}
        """By pod. One whose place another takes still falls due, and nothing can cancel it."""
        self._phase = ""
        self._ended = sum(pod.finished for pod in self.members.values())
        self.replicas = len(self.members)
        if self._policy("Unknown", ""):
            self.timeline.workloads.watching[self] = None
        for pod in self.live():
            self._take_up_timeout(pod)

    def created(self, pod: Pod) -> None:
        self._react("PodPending", pod)

    def ready(self, pod: Pod) -> None:
        self._cancel(pod, "PodPending", "PodFailed", "PodEvicted")

    def finished(self, pod: Pod) -> None:
        self._ended += 1
        if pod.phase == "Failed":
            if any(each.exit_code is not None for each in self._spec.of_role(role_of(pod))):
                feature = "Policies by exitCode: a scenario's failures have no exit code."
                self.timeline.assume(feature, [pod.key], decisive=True)
            self._cancel(pod, "PodPending")
            self._react("PodFailed", pod)
        elif self._policy("TaskCompleted", role_of(pod)):
            peers = (self.state.pods.get(key) for key, each in self.members.items() if role_of(each) == role_of(pod))
            if all(each and each.phase == "Succeeded" for each in peers):
                self._react("TaskCompleted", pod)
        if not self.outcome and (self._ended >= self.replicas or self._spec.min_success):
            self._conclude()

    def gone(self, pod: Pod) -> None:
        self._ended -= pod.finished
        self._cancel(pod, "PodPending")
        if self.manifest is None:
            self.timeline.assume("The snapshot lacks these pods' Volcano Job, so it has no policies.", [pod.key])
        if (pod.key, pod.uid) not in self._killed:
            self._react("PodEvicted", pod)
        if not self.outcome and pod.key not in self._unwanted:
            self.recreate(pod)

    def cycled(self) -> None:
        group = self.state.groups.get(group_key(self.model))
        before, self._phase = self._phase, group.phase if group else ""
        if self._phase == "Unknown" != before and not self.outcome:
            self._react("Unknown", None)

    def scale(self, replicas: int) -> None:
        """The replicas of its last task."""
        pods = sorted(self.members.values(), key=ordinal)
        role = self._spec.tasks[-1].name if self._spec.tasks and self._spec.tasks[-1].name else role_of(self.model)
        own = [pod for pod in pods if role_of(pod) == role and pod.key not in self._unwanted]
        group = self.state.groups.get(group_key(self.model))
        total = self.replicas - len(own) + replicas
        if group and (total < group.min_member or replicas < group.min_task_member.get(role, 0)):
            raise InputError("that is below the job's minAvailable, which Volcano refuses", place="scale")
        self.resize(total)
        for number in range(len(own), replicas):
            new = self.numbered(own[-1] if own else self.model, number)
            self._unwanted.discard(new.key)
            if new.key not in self.state.pods:
                self.members[new.key] = new
                self.timeline.pods.create_once_admitted(new)
        self._unwanted.update(pod.key for pod in own[replicas:])
        if group and (group := self.state.groups[group.key]).unborn:
            unborn = tuple(pod for pod in group.unborn if pod.key not in self._unwanted)
            self.state.groups[group.key] = replace(group, unborn=unborn)
        self._kill([found for pod in own[replicas:] if (found := self.state.pods.get(pod.key))], SCALED_DOWN)

    @cached_property
    def _spec(self) -> VolcanoJobPolicies:
        return self.read("spec", VolcanoJobPolicies)

    def _policy(self, event: str, role: str) -> LifecyclePolicy | None:
        return next((policy for policy in self._spec.of_role(role) if policy.answers(event)), None)

    def _take_up_timeout(self, pod: Pod) -> None:
        """Go on with one that was running when the snapshot was taken."""
        if pod.phase == "Pending" and not pod.template.terminating:
            self._react("PodPending", pod, 0 if pod.recreated else self.timeline.now - pod.created)
        elif pod.phase == "Failed" and pod.ready_changed is not None:
            policy, elapsed = self._policy("PodFailed", role_of(pod)), self.timeline.now - pod.ready_changed
            if policy and policy.timeout and elapsed < parse_duration(policy.timeout):
                self._react("PodFailed", pod, elapsed)

    def _cancel(self, pod: Pod, *events: str) -> None:
        if pod.key in self._timeouts and self._timeouts[pod.key].event in events:
            self._timeouts.pop(pod.key).timer.cancel()

    def _react(self, event: str, pod: Pod | None, elapsed: float = 0.0) -> None:
        policy = self._policy(event, role_of(pod) if pod else "")
        if policy is None:
            return
        act, key = partial(self._act, policy.action, event, pod), pod.key if pod else ""
        seconds = parse_duration(policy.timeout) if policy.timeout else 0
        if not seconds:
            act()
        elif key not in self._timeouts or self._timeouts[key].action != policy.action:
            timer = self.after(seconds - elapsed, act)
            self._timeouts[key] = _Timeout(event, policy.action, role_of(pod) if pod else "", timer)

    def _act(self, action: str, event: str, pod: Pod | None) -> None:
        if self.outcome:
            return
        cause = f"{action}, on {event}" + (f" of {pod.name}" if pod else "")
        if action not in _NOTHING:
            self._cancel_like(action, pod)
        if action in _ENDINGS:
            self.end("finished" if action == "CompleteJob" else "failed", f"Its policy: {cause}.")
        elif action in _RESTARTS:
            self._restart(action, pod, cause)
        elif action not in _NOTHING:
            self.timeline.assume(
                f"The action {action} of a Volcano Job's policy is not modelled.", self.members, decisive=True
            )

    def _cancel_like(self, action: str, pod: Pod | None) -> None:
        """An action cancels those that wait to act on the same pod, on the same task, or on the job."""

        def scope(action: str, key: str, role: str) -> tuple[str, ...]:
            return {"RestartPod": ("pod", key), "RestartTask": ("task", role)}.get(action, ())

        done = scope(action, pod.key if pod else "", role_of(pod) if pod else "")
        for key, timeout in list(self._timeouts.items()):
            if scope(timeout.action, key, timeout.role) == done:
                self._timeouts.pop(key).timer.cancel()

    def _restart(self, action: str, pod: Pod | None, cause: str) -> None:
        self._retries += 1
        most = self._spec.max_retry or 3
        if self._retries >= most:
            self.end("failed", f"{cause} used up its maxRetry of {most}.")
            return
        self.timeline.note("job-restarted", detail=f"{self.key}: {cause}")
        # Every restart deletes the PodGroup, so the job must be admitted again, as a new one.
        key, pods = group_key(self.model), self.timeline.pods
        unborn = group.unborn if (group := self.state.groups.get(key)) else ()
        self.timeline.workloads.drop_group(key)
        self.restore_group()
        for each in unborn:
            pods.create_once_admitted(each)
        doomed = self.live()
        if action != "RestartJob" and pod:
            doomed = [each for each in doomed if role_of(each) == role_of(pod)]
            doomed = doomed if action == "RestartTask" else [each for each in doomed if each.key == pod.key]
        self._kill(doomed, cause)

    def _kill(self, pods: list[Pod], cause: str) -> None:
        self._killed.update((pod.key, pod.uid) for pod in pods)
        for pod in pods:
            self.timeline.pods.delete(pod, cause)

    def _conclude(self) -> None:
        pods, spec = self.live(), self._spec
        succeeded = Counter(role_of(pod) for pod in pods if pod.phase == "Succeeded")
        if spec.min_success and succeeded.total() >= spec.min_success:
            self.end("finished")
        elif len(pods) >= self.replicas and not any(map(is_active, pods)):
            sizes = Counter(map(role_of, pods))
            written = {each.name: each.min_available for each in spec.tasks if each.min_available is not None}
            minimums = {role: written.get(role, size) for role, size in sizes.items()}
            least = spec.min_available or sum(minimums.values())
            short = least >= sum(minimums.values()) and any(succeeded[role] < each for role, each in minimums.items())
            if short or spec.min_success or succeeded.total() < least:
                self.end("failed", f"Only {succeeded.total()} of its {self.replicas} pods succeeded.")
            else:
                self.end("finished")
