"""A run, from its inputs to its result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from time import perf_counter

from scheduler.config.setup import Setup
from scheduler.diagnosis import diagnose
from scheduler.model.cluster import Cluster
from scheduler.model.log import Log
from scheduler.model.result import Result
from scheduler.placement.engine import Options
from scheduler.simulation.performing import Performance
from scheduler.simulation.preparing import prepare_run
from scheduler.snapshot.scenario import Scenario
from scheduler.timeline.loop import Timeline

_PODS_BETWEEN_REPORTS = 250

Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Run:
    result: Result
    log: bytes
    """What `explain` needs, beside the run's inputs."""


def simulate(
    cluster: Cluster,
    setup: Setup,
    *,
    scenario: Scenario | None = None,
    seed: int = 0,
    prefer: Mapping[str, str] | None = None,
    progress: Progress | None = None,
    diagnosed: bool = True,
    compared: Sequence[Setup] = (),
) -> Run:
    """Schedule the pending pods, and play the scenario's events.

    `progress` is told how much of how much is done, and may raise to cancel. Unless `diagnosed`, the findings that take
    further work are left out. Runs that are to be compared face the same demand if each is given all their setups as
    `compared`, the baseline first.
    """
    started = perf_counter()
    cluster, config, demand = prepare_run(cluster, setup, scenario, compared)
    meter = _Meter(cluster, progress)
    options = Options(seed=seed, prefer=prefer, demand=demand, tick=meter.tick if progress else lambda: None)
    performance = Performance(cluster, config, scenario, options)
    meter.timeline = performance.timeline
    performance.run()
    result = performance.result()
    if diagnosed:
        result.findings += diagnose(performance.engine, setup, config, result)
    log = Log(performance.state.log, performance.state.narrowings, performance.times).encode()
    result.seconds = {"load": 0.0, "schedule": perf_counter() - started}
    return Run(result, log)


class _Meter:
    """Progress is in pods tried or, where there are events, in events played."""

    def __init__(self, cluster: Cluster, progress: Progress | None) -> None:
        self.timeline: Timeline | None = None
        self._progress, self._ticks, self._pods = progress, count(), 0
        if progress:
            self._pods = sum(not pod.node for pod in cluster.pods) + sum(len(each.unborn) for each in cluster.groups)

    def tick(self) -> None:
        done = next(self._ticks)
        if self._progress and done % _PODS_BETWEEN_REPORTS == 0:
            if self.timeline:
                self._progress(self.timeline.played, self.timeline.scripted + 1)
            else:
                self._progress(min(done, self._pods), self._pods)
