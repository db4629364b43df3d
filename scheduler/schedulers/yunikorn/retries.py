"""When failed asks are tried again, and what the real scheduler would have spent on them meanwhile."""

from math import inf

from scheduler.model.pods import Template
from scheduler.schedulers.yunikorn.applications import Application, Ask
from scheduler.schedulers.yunikorn.partition import PartitionContext

PREEMPTION_INTERVAL = 15.0


class Retries:
    def __init__(self, partition: PartitionContext) -> None:
        self._partition = partition
        self.skipped: dict[Application, None] = {}
        """The applications with an ask that failed or was skipped."""
        self.placement_sensitive: dict[Application, None] = {}
        """The applications whose failed asks could become feasible when another pod is placed."""
        self.reserved_due = False
        """Whether the reserved asks must be tried after the next change, even if that frees no room."""
        self.would_preempt: dict[Ask, None] = {}
        self.wake_time = inf
        self.budget = 0
        self.decisions = 0
        self._repeats: dict[Application, dict[int, int]] = {}
        """The attempts of each application's failed asks, by the number of decisions made when they failed."""

    def reset(self, app: Application) -> None:
        """Let the application's next visit begin at its first ask."""
        self.budget -= app.cursor + 1
        self.count_skipped_attempts(app)
        self.skipped.pop(app, None)
        self.placement_sensitive.pop(app, None)
        app.cursor = app.failures = 0

    def repeat(self, app: Application, attempts: int, since: int) -> None:
        """Note attempts that the real scheduler would make again after every later decision."""
        repeats = self._repeats.setdefault(app, {})
        repeats[since] = repeats.get(since, 0) + attempts

    def count_skipped_attempts(self, app: Application) -> None:
        skipped = 0
        for since, attempts in self._repeats.pop(app, {}).items():
            skipped += attempts * self.cycles_after(since)
        self._partition.count_attempts(app, skipped)

    def count_all_skipped_attempts(self) -> None:
        for app in list(self._repeats):
            self.count_skipped_attempts(app)

    def cycles_after(self, since: int) -> int:
        """How many more cycles have tried an ask that failed after that many decisions."""
        return max(self.decisions - since - 1, 0)

    def has_passed(self, time: float) -> bool:
        """Whether that time has been reached. If not, schedule a wake-up for it."""
        if self._partition.now < time < self.wake_time:
            self.wake_time = time
        return self._partition.now >= time

    def next_preemption(self, after: float) -> float:
        """Return when preemption is next due. A failed attempt is repeated only if something has changed since."""
        tries = (ask.preemption_tried for ask in self.would_preempt if ask.pending)
        times = (at + PREEMPTION_INTERVAL for at, changes in tries if changes != self._partition.changes)
        return min((time for time in times if time > after), default=inf)


def depends_on_others(pod: Template) -> bool:
    """Whether placing other pods can make a node feasible for this one."""
    return bool(pod.affinity or (pod.spread and any(constraint.hard for constraint in pod.spread)))
