"""Apache YuniKorn, as a run drives it."""

from math import inf

from scheduler.model.cluster import Cluster
from scheduler.model.columns import Mask
from scheduler.model.pods import Pod
from scheduler.model.result import Event, QueueReport
from scheduler.model.state import State
from scheduler.placement.engine import Options, Report, Verdict
from scheduler.placement.ties import Ties
from scheduler.yunikorn import metadata
from scheduler.yunikorn.books import Books
from scheduler.yunikorn.config import YuniKornConfig
from scheduler.yunikorn.cycle import Cycles
from scheduler.yunikorn.gangs import Gangs
from scheduler.yunikorn.intake import Intake
from scheduler.yunikorn.reporting import queue_reports, report
from scheduler.yunikorn.verdicts import verdict


class YuniKornEngine:
    """One scheduler process. Given the `state` of an earlier one, it is that scheduler after a restart."""

    def __init__(
        self, cluster: Cluster, config: YuniKornConfig, options: Options, *, state: State | None = None
    ) -> None:
        self.state = state or State(cluster, sorted(cluster.nodes, key=lambda node: node.name))
        self._books = Books(self.state, config, Ties((), options.seed))
        self._gangs = Gangs(self._books)
        restarted = self._books.history.allocated_before is not None
        self._intake = Intake(self._books, self._gangs, restarted=restarted)
        self._cycles = Cycles(self._books, self._gangs, options.tick)
        self.events: list[Event] = self._books.events
        """What it has done besides binding and evicting, at times since 1970. Whoever drives it may drain this."""
        self.failed: dict[str, str] = self._books.history.failed
        """The pods whose phase YuniKorn sets to Failed, with why. They are left unbound in the state."""

    def serves(self, pod: Pod) -> bool:
        return pod.template.scheduler == metadata.SCHEDULER

    def cycle(self, now: float) -> bool:
        self._books.now = now
        evictions = len(self.state.evictions)
        self._cycles.roll_backoffs()
        self._intake.catch_up()
        self._gangs.expire()
        self._cycles.run()
        self._intake.skip()
        return len(self.state.evictions) > evictions

    def wakes_at(self, now: float) -> float | None:
        time = min(self._cycles.wakes_at(now), self._gangs.next_deadline())
        return None if time == inf else time

    def open_cycle(self, now: float) -> None:
        self._books.now = now

    def verdict(self, pod: Pod, start: int | None = None, within: Mask | None = None) -> Verdict:
        return verdict(self._books, pod, start, within)

    def queues(self) -> dict[str, QueueReport]:
        return queue_reports(self._books)

    def report(self) -> Report:
        self._intake.catch_up()
        return report(self._books, self._gangs)
