"""The part of a drill that its failures have in common: the run up to the moment at which one of them strikes."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from threading import Lock
from typing import NamedTuple

from msgspec import structs

from scheduler.config.setup import Setup
from scheduler.framework.scheduler import Options, Report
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
from scheduler.simulation.timeline.recoveries import needs_reasons, recoveries

# Each holds a whole run. A thread takes its own out of the list, so more threads than this can each keep one busy.
_MOST_IDLE = 2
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
        timeline.nodes.publish()
        scheduler = timeline.scheduler
        report = scheduler.brief_report() if needs_reasons(timeline) else Report(pending={})
        report = simulation.final_report(timeline, replace(report, unmodelled=scheduler.unmodelled()))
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


_idle: deque[SharedStart] = deque(maxlen=_MOST_IDLE)
_lock = Lock()


@contextmanager
def shared_start(cluster: Cluster, setup: Setup, scenario: Scenario, seed: int) -> Iterator[SharedStart]:
    """The start of every scenario that differs from this one in no more than which nodes its last event fails.

    No other thread has it meanwhile. It is kept for the next call, unless an error may have left it half changed.
    """
    # An event that sets no node's usage does nothing, but keeps the run a timed one.
    nothing = TimedEvent(at=scenario.events[-1].at, action="usage")
    inputs = setup, structs.replace(scenario, events=(*scenario.events[:-1], nothing)), seed
    with _lock:
        if start := next((start for start in _idle if start.cluster is cluster and start.inputs == inputs), None):
            _idle.remove(start)
    start = start or SharedStart(cluster, *inputs)
    yield start
    with _lock:
        _idle.append(start)
