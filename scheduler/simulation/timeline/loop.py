"""The loop that runs a scenario's events, the controllers' timers and the scheduler's cycles in order of time."""

from bisect import insort
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from math import ceil, floor, inf
from operator import attrgetter
from typing import cast

from scheduler.config.resolved import Resolved
from scheduler.controllers.disruption import DisruptionController
from scheduler.controllers.node_lifecycle import NodeLifecycle
from scheduler.controllers.pod_lifecycle import PodLifecycle
from scheduler.controllers.registry import CONTROLLERS
from scheduler.controllers.submissions import Submissions
from scheduler.controllers.workloads import WorkloadManager
from scheduler.framework.clock import Clock, Timer
from scheduler.framework.controller import Controller
from scheduler.framework.handle import C
from scheduler.framework.scheduler import Options, Scheduler
from scheduler.model.cluster import Unmodelled
from scheduler.model.result import Ending, Event, QueueReport
from scheduler.scenario.schema import Scenario
from scheduler.setups import get_spec, start_scheduler
from scheduler.simulation.timeline.meter import Meter, ends_its_jobs
from scheduler.simulation.timeline.recorder import Recorder
from scheduler.simulation.timeline.script import Script

# A step is a cycle, or a moment at which timers run. The count restarts at each of the scenario's events.
MAX_STEPS = 10_000
MAX_EVENTS = 1_000_000


def _controller_property(cls: type[C]) -> cached_property[C]:
    return cached_property(lambda timeline: timeline.controller(cls))


class Timeline:
    """One timed run. It is the `Handle` that its controllers receive."""

    pods = _controller_property(PodLifecycle)
    nodes = _controller_property(NodeLifecycle)
    budgets = _controller_property(DisruptionController)
    submissions = _controller_property(Submissions)
    workloads = _controller_property(WorkloadManager)

    def __init__(self, scheduler: Scheduler, config: Resolved, scenario: Scenario, options: Options) -> None:
        self.scheduler, self.config, self.scenario, self.options = scheduler, config, scenario, options
        self.state = scheduler.state
        self.clock = Clock()
        self.events: list[Event] = []
        self.times: list[tuple[int, float]] = []
        """For each cycle, the index of its first step in the state's log, and its time."""
        self.until = inf
        """When `run` stops. It may be brought forward during the run."""
        self.settled_at = 0.0
        self.horizon = inf
        self.background_jobs: set[str] = set()
        self.snapshot_deadlines: set[Timer] = set()
        self.first_queues: dict[str, QueueReport] = {}
        """The queues as reported before the scheduler's first restart, at which it forgets their initial amounts."""
        self._origin = self.state.cluster.now
        self._period = scheduler.cycle_period
        self._cycle_at, self._cycled_at = 0.0, -inf
        self._steps, self._is_started = 0, False
        self._ends_with_its_jobs = scenario.until is None and ends_its_jobs(scenario)
        self._assumed: dict[tuple[str, bool], list[str]] = defaultdict(list)
        self.controllers: list[Controller] = []
        self._by_class: dict[type[Controller], Controller] = {}
        for create in CONTROLLERS:
            self._add(create(self, scenario))
        self.recorder, self.meter = Recorder(self), Meter(self, scenario)
        for controller in (self.recorder, self.meter, *get_spec(config.id.name).controllers(self, config)):
            self._add(controller)
        self.script = Script(self, self._restart_scheduler)

    def controller(self, cls: type[C]) -> C:
        return cast(C, self._by_class[cls])

    @property
    def now(self) -> float:
        return self._origin + self.clock.now

    @property
    def creation_timestamp(self) -> float:
        return float(floor(self.now))

    def record_event(self, kind: str, pod: str | None = None, node: str | None = None, detail: str = "") -> None:
        self.events.append(Event(self.clock.now, kind, pod, node, detail))

    def assume(self, feature: str, pods: Iterable[str] = (), *, decisive: bool = False) -> None:
        self._assumed[feature, decisive] += pods

    def unmodelled(self) -> list[Unmodelled]:
        own = [Unmodelled(feature, tuple(pods), decisive) for (feature, decisive), pods in self._assumed.items()]
        return own + [entry for controller in self.controllers for entry in controller.unmodelled()]

    def wake(self) -> None:
        self.clock.changed()
        self._request_cycle(self.clock.now)

    def reset_step_limit(self) -> None:
        self._steps = 0

    def run_before(self, end: float) -> None:
        """Do all that is due before `end`, which is the time of one of the scenario's events. `run` does the rest."""
        self._start()
        while (time := min(self.clock.next, self._cycle_at)) < end and not self._is_at_limit:
            self._step(time)

    def run(self, until: float | None) -> Ending:
        clock, self.until = self.clock, inf if until is None else until
        self._start()
        while (time := min(clock.next, self._cycle_at)) < inf:
            if self._cycle_at == inf and self._scenario_jobs_ended():
                break
            if time > self.until:
                self.meter.advance(self.until - clock.now)
                clock.now = self.until
                return "until"
            if self._is_at_limit:
                self.assume("The run reached its limit before it settled, so what follows is not known.", decisive=True)
                return "limit"
            self._step(time)
        self.settled_at, clock.now = clock.now, clock.now if self.until == inf else self.until
        self.meter.advance(clock.now - self.settled_at)
        return "settled"

    def _start(self) -> None:
        if self._is_started:
            return
        self._is_started = True
        self.script.schedule(self.scenario)
        self.horizon = self.script.last_event_at if self.scenario.until is None else inf
        for controller in self.controllers:
            controller.start()

    @property
    def _is_at_limit(self) -> bool:
        return self._steps >= MAX_STEPS or len(self.events) >= MAX_EVENTS

    def _step(self, time: float) -> None:
        """Run the next timer or, if none is due by this time, a cycle."""
        clock = self.clock
        self.meter.advance(time - clock.now)
        if clock.next == time:
            self._steps += time > clock.now
            clock.run_next()
        else:
            self._steps += 1
            clock.now = time
            self._cycle()

    def _add(self, controller: Controller | None) -> None:
        if controller:
            self._by_class[type(controller)] = controller
            insort(self.controllers, controller, key=attrgetter("order"))

    def _restart_scheduler(self) -> None:
        self.record_event("restarted", detail="the scheduler")
        self.first_queues = self.first_queues or self.scheduler.report().queues
        self.state.memory.clear()
        self.nodes.publish()
        self.scheduler = start_scheduler(self.state.cluster, self.config, self.options, self.state)
        for controller in self.controllers:
            controller.scheduler_restarted()
        self.wake()

    def _scenario_jobs_ended(self) -> bool:
        """A trace ends with its own jobs, because waiting days for an unrelated deadline would dilute every mean."""
        if not self.snapshot_deadlines or not self._ends_with_its_jobs:
            return False
        state = self.state
        return (
            self.clock.has_only(self.snapshot_deadlines)
            and not state.refused
            and state.created.keys().isdisjoint(state.unbound)
            and not self.meter.has_uncreated_pods()
        )

    def _cycle(self) -> None:
        state, scheduler = self.state, self.scheduler
        self.nodes.publish()
        self.budgets.publish()
        self._cycle_at, self._cycled_at = inf, self.clock.now
        self.options.tick()
        first, evictions = len(state.log), len(state.evictions)
        self.times.append((first, self.clock.now))
        busy = scheduler.cycle(self.now)
        later = self.now if busy else scheduler.wakes_at(self.now)
        if later is not None:
            self._request_cycle(later - self._origin)
        self.pods.apply_cycle(state.log[first:], state.evictions[evictions:])
        for controller in self.controllers:
            controller.cycled()

    def _request_cycle(self, time: float) -> None:
        """Request a cycle at this time or, if the scheduler has a period, at the next multiple of that."""
        if self._period:
            time = max(ceil(round(time / self._period, 6)) * self._period, self._cycled_at + self._period)
        self._cycle_at = min(self._cycle_at, max(time, self.clock.now))
