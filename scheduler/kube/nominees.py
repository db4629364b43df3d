"""Room that preemption has promised to pods that have yet to take it."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from scheduler.filters.base import Check
from scheduler.model.pods import Pod
from scheduler.model.state import State
from scheduler.placement.refusals import refusals_at
from scheduler.placement.view import Fit


class Nominees:
    """The nominated pods that one pod must leave room for: those of its priority or higher."""

    def __init__(self, pod: Pod, state: State) -> None:
        self._state = state
        self.by_row: dict[int, list[Pod]] = defaultdict(list)
        for key, row in state.nominated.items():
            other = state.unbound.get(key)
            if other and key != pod.key and other.template.priority >= pod.template.priority:
                self.by_row[row].append(other)

    def admits(self, fit: Fit, row: int) -> bool:
        """A node must pass both with its nominees and without, as they may never come."""
        if row in self.by_row:
            with self._present(row):
                if not fit.admits(row):
                    return False
        return fit.admits(row)

    def refusals(self, fit: Fit, row: int) -> list[Check]:
        with self._present(row):
            failed = refusals_at(fit.checks, row)
        return failed or refusals_at(fit.checks, row)

    @contextmanager
    def _present(self, row: int) -> Iterator[None]:
        pods = self.by_row.get(row, ())
        for pod in pods:
            self._state.suppose(pod, row, 1)
        yield
        for pod in pods:
            self._state.suppose(pod, row, -1)
