"""Pods that preemption has nominated to a node, and that are not bound yet (`backend/queue/nominator.go`)."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from scheduler.framework.evaluation import Fit
from scheduler.framework.filter_failures import failed_checks_at
from scheduler.framework.interface import Check
from scheduler.model.pods import Pod
from scheduler.model.state import State


class Nominator:
    """The nominated pods that one pod must leave room for: those of its priority or higher."""

    def __init__(self, pod: Pod, state: State) -> None:
        self._state = state
        self.by_row: dict[int, list[Pod]] = defaultdict(list)
        for key, row in state.nominated.items():
            other = state.unbound.get(key)
            if other and key != pod.key and other.template.priority >= pod.template.priority:
                self.by_row[row].append(other)

    def admits(self, fit: Fit, row: int) -> bool:
        """As in `RunFilterPluginsWithNominatedPods`, a node must pass both with and without its nominated pods."""
        if row in self.by_row:
            with self._with_nominated(row):
                if not fit.admits(row):
                    return False
        return fit.admits(row)

    def failures(self, fit: Fit, row: int) -> list[Check]:
        with self._with_nominated(row):
            failed = failed_checks_at(fit.checks, row)
        return failed or failed_checks_at(fit.checks, row)

    @contextmanager
    def _with_nominated(self, row: int) -> Iterator[None]:
        pods = self.by_row.get(row, ())
        for pod in pods:
            self._state.count_pod(pod, row, 1)
        yield
        for pod in pods:
            self._state.count_pod(pod, row, -1)
