"""A run, from its inputs to its result."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import count
from time import perf_counter

from scheduler.config.resolved import Resolved
from scheduler.config.setup import Setup
from scheduler.diagnosis import diagnose
from scheduler.engines import start_engine
from scheduler.model.cluster import Cluster, Unmodelled
from scheduler.model.log import Log
from scheduler.model.pods import Pod
from scheduler.model.result import Amounts, JobReport, Result
from scheduler.placement.engine import Engine, Options
from scheduler.simulation import metrics
from scheduler.simulation.caveats import caveats, merged
from scheduler.simulation.preparing import prepare
from scheduler.simulation.settling import MOST_IDLE_CYCLES, settle
from scheduler.snapshot.scenario import Scenario

# Raise it with any change that can alter a result: stored runs are reused only by the engine that made them.
ENGINE_VERSION = "0.1.0"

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
) -> Run:
    """Schedule the pending pods. `progress` is told how many of how many have been tried, and may raise to cancel."""
    started = perf_counter()
    cluster, config = prepare(cluster, setup, scenario)
    engine = start_engine(cluster, config, Options(seed=seed, prefer=prefer, tick=_ticker(cluster, progress)))
    state = engine.state
    before = metrics.by_node(state.requested, metrics.resources_of(state), len(state.nodes))
    settled = settle(engine, cluster.now)
    result = _result(engine, config, before)
    if not settled:
        result.unmodelled.append(Unmodelled(f"The run had not settled after {MOST_IDLE_CYCLES:,} idle cycles."))
    result.findings += diagnose(engine, setup, config, result)
    log = Log(state.log, state.narrowings).encode()
    result.seconds = {"load": 0.0, "schedule": perf_counter() - started}
    return Run(result, log)


def _ticker(cluster: Cluster, progress: Progress | None) -> Callable[[], None]:
    if progress is None:
        return lambda: None
    total = sum(not pod.node for pod in cluster.pods) + sum(len(group.unborn) for group in cluster.groups)
    tried = count()

    def tick() -> None:
        done = next(tried)
        if done % _PODS_BETWEEN_REPORTS == 0:
            progress(min(done, total), total)

    return tick


def _result(engine: Engine, config: Resolved, before: list[Amounts]) -> Result:
    state, report = engine.state, engine.report()
    cluster, names = state.cluster, state.nodes.names
    pods = _to_place(engine)
    placements = {pod.key: names[state.where[pod.key]] if pod.key in state.where else None for pod in pods}
    evicted = {each.pod: f"It was placed, and then evicted for {each.by}." for each in state.evictions}
    workloads = defaultdict(list)
    for pod in pods:
        workloads[pod.workload].append(pod.key)
    held = {name: JobReport(state="waiting", queue="", reason=why) for name, why in cluster.held.items()}
    return Result(
        engine=ENGINE_VERSION,
        scheduler=config.id,
        placements=placements,
        pending={key: report.pending.get(key) or evicted.get(key, "") for key, node in placements.items() if not node},
        jobs=report.jobs | held,
        evictions=state.evictions,
        queues=report.queues,
        metrics=metrics.totals(state, placements),
        allocation=metrics.allocation(state),
        nodes=metrics.node_reports(state, before),
        workloads=dict(workloads),
        idle_scorers=report.idle_scorers,
        findings=[*config.findings, *report.findings],
        unmodelled=merged(
            [*config.unmodelled, *cluster.assumptions, *report.unmodelled, *caveats(state, pods, config.id.name)]
        ),
    )


def _to_place(engine: Engine) -> list[Pod]:
    """The scheduler's pods that were pending at the start or made since, and those that await their job's admission."""
    state = engine.state
    made = (pod for key, pod in state.created.items() if key in state.pods)
    unborn = (pod for group in state.groups.values() for pod in group.unborn)
    return [
        pod
        for pods in (state.cluster.pods, made, unborn)
        for pod in pods
        if not pod.node and not pod.finished and not pod.template.terminating and engine.serves(pod)
    ]
