"""Operators whose jobs have fixed pods: each comes back under its own name, once it is gone and the job is admitted."""

from scheduler.model.pods import Pod
from scheduler.timeline.workloads.base import Workload, is_active

_LEADERS = ("master", "launcher", "chief")


class Training(Workload):
    """As Kubeflow's operators, and Ascend's, which is built on them."""

    is_job = True

    @property
    def owns_group(self) -> bool:
        return True

    def gone(self, pod: Pod) -> None:
        self.recreate(pod)

    def recreate(self, pod: Pod) -> None:
        new = self.members[pod.key] = self.timeline.pods.like(pod)
        self.timeline.pods.create_once_admitted(new, pod)

    def finished(self, pod: Pod) -> None:
        if pod.phase == "Failed":
            self.end("failed", f"{pod.name} failed, and its restartPolicy is Never.")
        elif pod.name.rstrip("-0123456789").endswith(_LEADERS) or not any(map(is_active, self.live())):
            self.end("finished")


class Unknown(Training):
    is_job = False
    has_scale = True

    @property
    def owns_group(self) -> bool:
        return False

    def gone(self, pod: Pod) -> None:
        if not pod.finished:
            feature = (
                f"The controller of a {self.owner.kind} is not modelled. It is taken to recreate a pod that has gone."
            )
            self.timeline.assume(feature, [pod.key])
            self.timeline.pods.create(self.timeline.pods.like(pod), pod)

    def finished(self, pod: Pod) -> None:
        """Nothing says what it does about a pod that has ended."""
