"""Operators whose jobs have fixed pods: each comes back under its own name, once it is gone and the job is admitted."""

from scheduler.model.pods import Pod
from scheduler.snapshot.builders.metadata import Seconds, Time, Written
from scheduler.timeline.workloads.base import PAST_DEADLINE, Workload, is_active

_LEADERS = ("master", "launcher", "chief")


class _RunPolicy(Written):
    active_deadline_seconds: Seconds | None = None


class _Spec(Written):
    run_policy: _RunPolicy | None = None


class _Status(Written):
    start_time: Time | None = None


class Training(Workload):
    """As Kubeflow's operators, and Ascend's, which is built on them."""

    is_job = True
    _has_begun = False

    @property
    def owns_group(self) -> bool:
        return True

    def scale_subresource(self) -> tuple[str, int]:
        """A PyTorchJob's is its workers."""
        return self.key, sum(not _is_leader(pod) for pod in self.members.values())

    def start(self) -> None:
        if pod := next(filter(is_active, self.live()), None):
            self.created(pod)

    def created(self, pod: Pod) -> None:
        """Its time begins once it is admitted and makes its pods."""
        if not self._has_begun:
            self._has_begun, policy = True, self.read("spec", _Spec).run_policy
            if policy and policy.active_deadline_seconds is not None:
                start_time = self.read("status", _Status).start_time
                self.fail_after(policy.active_deadline_seconds, start_time, PAST_DEADLINE)

    def gone(self, pod: Pod) -> None:
        self.recreate(pod)

    def recreate(self, pod: Pod) -> None:
        new = self.members[pod.key] = self.timeline.pods.like(pod)
        self.timeline.pods.create_once_admitted(new, pod)

    def finished(self, pod: Pod) -> None:
        if pod.phase == "Failed":
            self.end("failed", f"{pod.name} failed, and its restartPolicy is Never.")
        elif _is_leader(pod) or not any(map(is_active, self.live())):
            self.end("finished")


class Unknown(Training):
    is_job = False

    @property
    def owns_group(self) -> bool:
        return False

    def scale_subresource(self) -> tuple[str, int]:
        return self.key, self.replicas

    def gone(self, pod: Pod) -> None:
        if not pod.finished:
            feature = (
                f"The controller of a {self.owner.kind} is not modelled. It is taken to recreate a pod that has gone."
            )
            self.timeline.assume(feature, [pod.key], decisive=True)
            self.timeline.pods.create(self.timeline.pods.like(pod), pod)

    def finished(self, pod: Pod) -> None:
        """Nothing says what it does about a pod that has ended."""


def _is_leader(pod: Pod) -> bool:
    return pod.name.rstrip("-0123456789").endswith(_LEADERS)
