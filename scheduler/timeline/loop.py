"""The loop that runs a scenario's events, the controllers' timers and the scheduler's cycles in order of time."""

from collections import defaultdict
from collections.abc import Iterable
from math import ceil, floor, inf

from scheduler.config.resolved import Resolved
from scheduler.engines import start_engine
from scheduler.model.cluster import Unmodelled
from scheduler.model.durations import parse_duration
from scheduler.model.result import Ending, Event, QueueReport
from scheduler.placement.engine import Engine, Options
from scheduler.snapshot.kinds import VOLCANO
from scheduler.snapshot.scenario import Scenario
from scheduler.snapshot.validation import within
from scheduler.timeline import plugged, script
from scheduler.timeline.budgets import Disruptions
from scheduler.timeline.clock import Clock, Timer
from scheduler.timeline.controller import Controller
from scheduler.timeline.devices import Devices
from scheduler.timeline.drains import Drains
from scheduler.timeline.load import Load
from scheduler.timeline.measuring import Meter, ends_its_jobs
from scheduler.timeline.nodes import NodeLifecycle
from scheduler.timeline.pods import PodLifecycle
from scheduler.timeline.recording import Recorder
from scheduler.timeline.submissions import Submissions
from scheduler.timeline.workloads import Workloads

# A step is a cycle, or a moment at which timers run. The count begins again with each event of the scenario's own.
MOST_STEPS = 10_000
MOST_EVENTS = 1_000_000
_SHORTEST_PERIOD = 0.001


class Timeline:
    def __init__(self, engine: Engine, config: Resolved, scenario: Scenario, options: Options) -> None:
        self.engine, self.config, self.scenario, self.options = engine, config, scenario, options
        self.state = engine.state
        self.clock = Clock()
        self.events: list[Event] = []
        self.times: list[tuple[int, float]] = []
        """For each cycle, where it begins in the state's log, and when."""
        self.settled_at = 0.0
        self.scripted = self.played = 0
        """Counts of the scenario's own events."""
        self.snapshot_deadlines: set[Timer] = set()
        """Those of the workloads that were there at the start."""
        self.first_queues: dict[str, QueueReport] = {}
        """As the scheduler reported them before its first restart, which makes it forget how they began."""
        self._origin = self.state.cluster.now
        self._period = _period(config) if config.id.name == VOLCANO else 0.0
        self._cycle_at, self._cycled_at = 0.0, -inf
        self._steps = 0
        self._ends_with_its_jobs = scenario.until is None and ends_its_jobs(scenario)
        self._assumed: dict[tuple[str, bool], list[str]] = defaultdict(list)
        self.pods = PodLifecycle(self)
        self.nodes = NodeLifecycle(self)
        self.devices = Devices(self)
        self.drains = Drains(self)
        self.load = Load(self)
        self.submissions = Submissions(self)
        self.workloads = Workloads(self)
        self.budgets = Disruptions(self)
        self.recorder = Recorder(self)
        self.meter = Meter(self)
        books = [self.meter, self.recorder, self.budgets, self.load, self.devices, self.nodes, self.drains]
        self.controllers: list[Controller] = [*books, self.submissions, *plugged.controllers(self), self.workloads]

    @property
    def now(self) -> float:
        """Seconds since 1970, as pods and schedulers count. The clock counts from the start."""
        return self._origin + self.clock.now

    @property
    def stamp(self) -> float:
        """A creationTimestamp, which has whole seconds."""
        return float(floor(self.now))

    def note(self, kind: str, pod: str | None = None, node: str | None = None, detail: str = "") -> None:
        self.events.append(Event(self.clock.now, kind, pod, node, detail))

    def assume(self, feature: str, pods: Iterable[str] = (), *, decisive: bool = False) -> None:
        """Something that is not modelled, and the pods that it touches."""
        self._assumed[feature, decisive] += pods

    def unmodelled(self) -> list[Unmodelled]:
        own = [Unmodelled(feature, tuple(pods), decisive) for (feature, decisive), pods in self._assumed.items()]
        return own + [entry for each in self.controllers for entry in each.unmodelled()]

    def wake(self) -> None:
        """Something has changed that the scheduler may act on."""
        self.clock.changed()
        self._cycle_by(self.clock.now)

    def progressed(self) -> None:
        """The scenario has moved on, so the run is not going round in circles."""
        self._steps = 0

    def restart(self) -> None:
        self.note("restarted", detail="the scheduler")
        self.first_queues = self.first_queues or self.engine.report().queues
        self.state.memory.clear()
        self.nodes.publish()
        self.engine = start_engine(self.state.cluster, self.config, self.options, self.state)
        for each in self.controllers:
            each.scheduler_restarted()
        self.wake()

    def run(self, until: float | None) -> Ending:
        clock, until = self.clock, inf if until is None else until
        script.schedule(self)
        self.pods.start()
        for each in self.controllers:
            each.start()
        while (time := min(clock.next, self._cycle_at)) < inf:
            if self._cycle_at == inf and self._has_played_its_jobs():
                break
            if time > until:
                self.meter.hold(until - clock.now)
                clock.now = until
                return "until"
            if self._steps >= MOST_STEPS or len(self.events) >= MOST_EVENTS:
                self.assume("The run reached its limit before it settled, so what follows is not known.", decisive=True)
                return "limit"
            self.meter.hold(time - clock.now)
            if clock.next == time:
                self._steps += time > clock.now
                clock.run_next()
            else:
                self._steps += 1
                clock.now = time
                self._cycle()
        self.settled_at, clock.now = clock.now, clock.now if until == inf else until
        self.meter.hold(clock.now - self.settled_at)
        return "settled"

    def _has_played_its_jobs(self) -> bool:
        """A trace is over with its own jobs. Waiting days for an unrelated deadline would dilute every mean."""
        if not self.snapshot_deadlines or not self._ends_with_its_jobs:
            return False
        state = self.state
        return (
            self.clock.has_only(self.snapshot_deadlines)
            and state.created.keys().isdisjoint(state.unbound)
            and not any(group.unborn for group in state.groups.values())
        )

    def _cycle(self) -> None:
        state, engine = self.state, self.engine
        self.nodes.publish()
        self.budgets.publish()
        self._cycle_at, self._cycled_at = inf, self.clock.now
        self.options.tick()
        first, evictions = len(state.log), len(state.evictions)
        self.times.append((first, self.clock.now))
        busy = engine.cycle(self.now)
        later = self.now if busy else engine.wakes_at(self.now)
        if later is not None:
            self._cycle_by(later - self._origin)
        self.pods.follow(state.log[first:], state.evictions[evictions:])
        for each in self.controllers:
            each.cycled()

    def _cycle_by(self, time: float) -> None:
        """Volcano's cycles keep to their period. The others schedule as soon as there is cause."""
        if self._period:
            time = max(ceil(round(time / self._period, 6)) * self._period, self._cycled_at + self._period)
        self._cycle_at = min(self._cycle_at, max(time, self.clock.now))


def _period(config: Resolved) -> float:
    with within("--schedule-period"):
        return max(parse_duration(config.flags.get("schedule-period", "1s")), _SHORTEST_PERIOD)
