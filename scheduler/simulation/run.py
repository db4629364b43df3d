"""A run, from its inputs to its result or to any moment in it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from math import isfinite
from time import perf_counter

from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.findings.catalogue import diagnose
from scheduler.framework.finished_run import FinishedRun
from scheduler.framework.scheduler import Options
from scheduler.model.cluster import Cluster
from scheduler.model.log import Log
from scheduler.model.result import Moment, Result
from scheduler.scenario.schema import Scenario
from scheduler.simulation.inputs import prepare_run
from scheduler.simulation.rerun import MomentQuestion, RunInputs, run_again
from scheduler.simulation.simulation import Simulation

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

    `progress(done, total)` may raise to cancel the run. Unless `diagnosed`, the findings that take further work are
    left out. Runs that are to be compared get the same demand if each is given all their setups as `compared`, with the
    baseline first.
    """
    started = perf_counter()
    cluster, config, demand = prepare_run(cluster, setup, scenario, compared)
    pods = sum(not pod.node for pod in cluster.pods) + len(cluster.uncreated_pods) if progress else 0
    ticks = count()

    def tick() -> None:
        """Report progress in pods tried or, where there are events, in events played."""
        if progress and (done := next(ticks)) % _PODS_BETWEEN_REPORTS == 0:
            if timeline := simulation.timeline:
                progress(timeline.script.played, timeline.script.total + 1)
            else:
                progress(min(done, pods), pods)

    simulation = Simulation(cluster, config, scenario, Options(seed=seed, prefer=prefer, demand=demand, tick=tick))
    simulation.run()
    result = simulation.result()
    if diagnosed:
        result.findings += diagnose(FinishedRun(simulation.scheduler, setup, config, result))
    log = Log(simulation.state.log, simulation.state.narrowings, simulation.times).encode()
    result.seconds = {"load": 0.0, "schedule": perf_counter() - started}
    return Run(result, log)


def cluster_at(cluster: Cluster, setup: Setup, seconds: float, *, scenario: Scenario, seed: int = 0) -> Moment:
    """The cluster once everything due at `seconds` from the start has happened. It is run again up to then."""
    if not isfinite(seconds) or seconds < 0:
        raise InputError("a moment is 0 or more seconds from the start", place="at")
    cluster, config, demand = prepare_run(cluster, setup, scenario)
    return run_again(RunInputs(cluster, config, scenario, Options(seed=seed, demand=demand)), MomentQuestion(seconds))
