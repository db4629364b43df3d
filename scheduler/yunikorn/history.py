"""What a run's report needs of every scheduler process so far. No decision reads it, except that Failed is final."""

from collections import Counter

from scheduler.model.pods import Pod
from scheduler.model.result import Amounts
from scheduler.model.state import State
from scheduler.yunikorn.applications import Application


class History:
    """It is kept as one of the state's ledgers, so that it outlives a restart."""

    def __init__(self, state: State) -> None:
        self.apps: dict[str, Application] = {}
        """The latest under each key."""
        self.attempts: Counter[str] = Counter()
        self.alike_failures: dict[str, int] = {}
        """The most asks of one kind that each application has had refused by every node."""
        self.failed: dict[str, str] = {}
        """Why YuniKorn set each pod's phase to Failed."""
        self.allocated_before: dict[str, Amounts] | None = None
        self.pending_before: dict[str, Amounts] = {}
        self.opted_out_victims: list[str] = []
        self.retried_late = False
        """Whether a failed ask was tried again later than the real scheduler would try it."""
        self._failed_pods: dict[str, Pod] = {}

    def shift(self, pod: Pod, row: int, sign: int) -> None:
        pass

    def fail(self, pod: Pod, reason: str) -> None:
        self.failed[pod.key], self._failed_pods[pod.key] = reason, pod

    def has_failed(self, pod: Pod) -> bool:
        return self._failed_pods.get(pod.key) is pod

    def forget_failure(self, key: str) -> None:
        """A new pod has taken the name."""
        self.failed.pop(key, None)
        self._failed_pods.pop(key, None)
