"""The part of a drill that its failures have in common: the run up to the moment at which one of them strikes."""

import gc
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from threading import Lock, Timer
from typing import NamedTuple

from msgspec import structs

from scheduler.config.setup import Setup
from scheduler.framework.scheduler import Options
from scheduler.model.cluster import Cluster, PodDisruptionBudget, PodGroup
from scheduler.model.events import TimedEvent
from scheduler.model.nodes import Node
from scheduler.model.pods import Owner, Pod, Template
from scheduler.model.result import Event, Recovery, jobs_not_back
from scheduler.model.selectors import Selector
from scheduler.scenario.schema import Scenario
from scheduler.simulation.inputs import prepare_run
from scheduler.simulation.savepoint import Savepoint, UnsupportedObjectError
from scheduler.simulation.simulation import Simulation
from scheduler.simulation.timeline.recoveries import recoveries

# Each holds a whole run. A thread takes its own out of the list, so more threads than this can each keep one busy.
_MOST_IDLE = 2
# Long enough for a drill's next batch to arrive. After that, a run only keeps its cluster in memory.
_IDLE_SECONDS = 60.0
# Saving a run costs about as much as two more, which a drill of a few zones would not win back.
_RUNS_BEFORE_SAVING = 3
_CONSTANTS = (Pod, Template, Owner, Node, PodGroup, PodDisruptionBudget, Selector, Event)


class Outcome(NamedTuple):
    recoveries: list[Recovery]
    stops: list[tuple[str, float]]
    """The job of each pod that stopped, and when it did."""
    unmodelled: list[str]


class SharedStart:
    """Plays a scenario several times, each time with another last event."""

    def __init__(self, cluster: Cluster, setup: Setup, scenario: Scenario, seed: int) -> None:
        self.cluster, self.inputs = cluster, (setup, scenario, seed)
        self._saved: tuple[Simulation, Savepoint] | None = None
        self._runs = 0

    def play(self, event: TimedEvent) -> Outcome:
        simulation = self._before_last_event()
        timeline = simulation.timeline
        assert timeline
        timeline.script.replace(len(timeline.scenario.events) - 1, event)
        simulation.run()
        report = simulation.recovery_report(timeline)
        found = recoveries(timeline, report.pending, report.jobs, report.unmodelled)
        stops = [(stay.job, stay.stopped) for stay in timeline.recorder.stays if stay.stopped is not None]
        return Outcome(found, stops, [entry.feature for entry in report.unmodelled])

    @cached_property
    def down_anyway(self) -> frozenset[str]:
        """The jobs that do not recover if the last event does nothing."""
        return frozenset(jobs_not_back(self.play(self.inputs[1].events[-1]).recoveries))

    def _before_last_event(self) -> Simulation:
        if self._saved:
            self._saved[1].roll_back()
            return self._saved[0]
        setup, scenario, seed = self.inputs
        cluster, config, demand = prepare_run(self.cluster, setup, scenario)
        simulation = Simulation(cluster, config, scenario, Options(seed=seed, demand=demand))
        assert simulation.timeline
        simulation.timeline.run_before(scenario.events[-1].at)
        self._runs += 1
        if self._runs == _RUNS_BEFORE_SAVING:
            # The index of labels is built on first use, and would otherwise be rolled back after each failure.
            simulation.state.templates.selected(Selector(), namespaces=())
            with suppress(UnsupportedObjectError):
                self._saved = simulation, Savepoint(simulation, shared=(self.cluster, config), constants=_CONSTANTS)
        return simulation


class _IdleStarts:
    """The starts that no thread is using. They are dropped once none has been used for `_IDLE_SECONDS`."""

    def __init__(self) -> None:
        self._starts: deque[SharedStart] = deque(maxlen=_MOST_IDLE)
        self._lock = Lock()
        self.expiry: Timer | None = None

    def take(self, cluster: Cluster, inputs: tuple[Setup, Scenario, int]) -> SharedStart | None:
        with self._lock:
            if found := next((own for own in self._starts if own.cluster is cluster and own.inputs == inputs), None):
                self._starts.remove(found)
            return found

    def put(self, start: SharedStart) -> None:
        with self._lock:
            self._starts.append(start)
            if self.expiry:
                self.expiry.cancel()
            self.expiry = Timer(_IDLE_SECONDS, self._drop)
            self.expiry.daemon = True
            self.expiry.start()

    def _drop(self) -> None:
        with self._lock:
            self._starts.clear()
        # A run is full of cycles, and an idle worker allocates nothing that would start the collector.
        gc.collect()


_idle = _IdleStarts()


@contextmanager
def shared_start(cluster: Cluster, setup: Setup, scenario: Scenario, seed: int) -> Iterator[SharedStart]:
    """The start of every scenario that differs from this one in no more than which nodes its last event fails.

    No other thread has it meanwhile. It is kept for the next call, unless an error may have left it half changed.
    """
    # An event that sets no node's usage does nothing, but keeps the run a timed one.
    nothing = TimedEvent(at=scenario.events[-1].at, action="usage")
    inputs = setup, structs.replace(scenario, events=(*scenario.events[:-1], nothing)), seed
    start = _idle.take(cluster, inputs) or SharedStart(cluster, *inputs)
    yield start
    _idle.put(start)
