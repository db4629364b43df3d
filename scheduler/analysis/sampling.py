"""One run of a study, cut down to what studies keep of it."""

from collections.abc import Callable
from dataclasses import dataclass

from msgspec import Struct

from scheduler.analysis.origins import Origin, origin_of
from scheduler.analysis.withholding import CERTAIN, Uncertainty, uncertainty_of
from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster
from scheduler.model.result import Result
from scheduler.setups import resolve
from scheduler.simulation.demand import UNSERVED, abandoned_names, demand_on
from scheduler.simulation.metrics import METRICS, Metric
from scheduler.simulation.running import simulate
from scheduler.snapshot import traces
from scheduler.snapshot.scenario import Scenario
from scheduler.snapshot.validation import suggest

NO_NODE = -1
RESHUFFLE = (
    "The scenario places running pods afresh, which is a full reshuffle. A change of config moves no running pod, "
    "so the cluster comes to look like this only as they are replaced."
)


class Probe(Struct, frozen=True):
    """A run that a study wants."""

    setup: Setup
    seed: int
    with_homes: bool = False
    compared: tuple[Setup, ...] = ()
    """The sides of its comparison, the baseline first, which must all face the same demand."""


class Sample(Struct, kw_only=True):
    metrics: dict[str, float]
    idle_scorers: list[str] = []
    unmodelled: list[str] = []
    uncertainty: Uncertainty = CERTAIN
    origin: Origin | None = None
    unserved: int = 0
    """The pods that are pending because the config does not serve their `schedulerName`."""
    abandoned: list[str] = []
    """The `schedulerName`s of the cluster's pods that the baseline serves, and this config of it does not."""
    nodes: list[str] = []
    homes: dict[str, list[int]] | None = None
    """For each workload, where its pods ended: indexes of `nodes`, or NO_NODE."""


@dataclass(frozen=True)
class Subject:
    """What a study runs its setups on."""

    cluster: Cluster
    scenario: Scenario | None = None
    inflate: float | None = None
    """If set, each seed draws its own pods, until they ask for so many times the cluster's GPUs."""

    def sample(self, probe: Probe, progress: Callable[[int, int], None] | None = None) -> Sample:
        cluster = self.cluster
        if self.inflate is not None:
            name = demand_on(cluster, probe.setup, resolve(probe.setup, cluster), probe.compared).default_name
            cluster = traces.inflate(cluster, self.inflate, probe.seed, name)
        result = simulate(
            cluster,
            probe.setup,
            scenario=self.scenario,
            seed=probe.seed,
            progress=progress,
            diagnosed=False,
            compared=probe.compared,
        ).result
        sample = Sample(
            metrics=result.metrics,
            idle_scorers=result.idle_scorers,
            unmodelled=[each.feature for each in result.unmodelled],
            uncertainty=uncertainty_of(result),
            unserved=sum(reason.startswith(UNSERVED) for reason in result.pending.values()),
            abandoned=abandoned_names(cluster, probe.compared[0], probe.setup) if probe.compared else [],
            origin=origin_of(probe.setup, result.scheduler, result.findings),
        )
        if probe.with_homes:
            sample.nodes, sample.homes = list(result.nodes), _homes(result)
        return sample

    @property
    def notes(self) -> list[str]:
        return [RESHUFFLE] if self.scenario and self.scenario.afresh else []


Runner = Callable[[list[Probe]], list[Sample]]
"""Samples a subject for each probe, however it likes."""


def one_by_one(subject: Subject) -> Runner:
    return lambda probes: [subject.sample(each) for each in probes]


def metric_named(name: str, place: str) -> Metric:
    if name not in METRICS:
        hint = suggest(name, METRICS) or f"; choose from {', '.join(METRICS)}"
        raise InputError(f"there is no metric {name!r:.60}{hint}", place=place)
    return METRICS[name]


def _homes(result: Result) -> dict[str, list[int]]:
    rows: dict[str | None, int] = {name: row for row, name in enumerate(result.nodes)}
    return {
        workload: [rows.get(result.placements[pod], NO_NODE) for pod in pods]
        for workload, pods in result.workloads.items()
    }
