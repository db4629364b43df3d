"""One run of a study, reduced to what the study keeps of it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from hashlib import sha256

import msgspec
from msgspec import Struct

from scheduler.analysis.uncertainty import CERTAIN, Uncertainty, uncertainty_of
from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.formats.validation import did_you_mean
from scheduler.model.cluster import Cluster
from scheduler.model.result import Finding, SchedulerId
from scheduler.scenario.schema import Scenario
from scheduler.setups import resolve
from scheduler.simulation.demand import UNSERVED, abandoned_names, demand_on
from scheduler.simulation.metrics import METRICS, Metric
from scheduler.simulation.run import Progress, simulate
from scheduler.snapshot import openb

NO_NODE = -1
RESHUFFLE = (
    "The scenario reschedules running pods, which is a full reshuffle. A change of config moves no running pod, "
    "so the cluster comes to look like this only as they are replaced."
)


class Origin(Struct, frozen=True):
    """The config and version that a sample came from."""

    scheduler: SchedulerId
    """Its version is the modelled one that ran."""
    digest: str
    """A hash of the config's text and flags, without its files' names."""
    stand_in: str = ""
    """If the version asked for is not modelled, the sentence that says so."""


class SampleRequest(Struct, frozen=True):
    """A run that a study asks for."""

    setup: Setup
    seed: int
    with_homes: bool = False
    compared: tuple[Setup, ...] = ()
    """The setups being compared, the baseline first. All must face the same demand."""


class Sample(Struct, kw_only=True):
    metrics: dict[str, float]
    idle_scorers: list[str] = []
    unmodelled: list[str] = []
    uncertainty: Uncertainty = CERTAIN
    origin: Origin | None = None
    unserved: int = 0
    """How many pods are pending because the config does not serve their `schedulerName`."""
    abandoned: list[str] = []
    """The `schedulerName`s of the cluster's pods that the baseline serves and this config does not."""
    nodes: list[str] = []
    homes: dict[str, list[int]] | None = None
    """For each workload, where its pods ended: indexes of `nodes`, or NO_NODE."""


@dataclass(frozen=True)
class StudyInputs:
    """What a study runs its setups on."""

    cluster: Cluster
    scenario: Scenario | None = None
    inflate: float | None = None
    """If set, each seed draws its own pods, until they ask for so many times the cluster's GPUs."""

    def sample(self, request: SampleRequest, progress: Progress | None = None) -> Sample:
        cluster, setup, seed, compared = self.cluster, request.setup, request.seed, request.compared
        if self.inflate is not None:
            name = demand_on(cluster, setup, resolve(setup, cluster), compared).default_name
            cluster = openb.inflate(cluster, self.inflate, seed, name)
        result = simulate(
            cluster, setup, scenario=self.scenario, seed=seed, progress=progress, diagnosed=False, compared=compared
        ).result
        sample = Sample(
            metrics=result.metrics,
            idle_scorers=result.idle_scorers,
            unmodelled=[entry.feature for entry in result.unmodelled],
            uncertainty=uncertainty_of(result),
            unserved=sum(reason.startswith(UNSERVED) for reason in result.pending.values()),
            abandoned=abandoned_names(cluster, compared[0], setup) if compared else [],
            origin=origin_of(setup, result.scheduler, result.findings),
        )
        if request.with_homes:
            rows: dict[str | None, int] = {name: row for row, name in enumerate(result.nodes)}
            sample.nodes, sample.homes = list(result.nodes), {}
            for workload, pods in result.workloads.items():
                sample.homes[workload] = [rows.get(result.placements[pod], NO_NODE) for pod in pods]
        return sample

    @property
    def notes(self) -> list[str]:
        return [RESHUFFLE] if self.scenario and self.scenario.afresh else []


Runner = Callable[[list[SampleRequest]], list[Sample]]
"""Returns a sample for each request, in order. It may compute them in parallel."""


def serial_runner(inputs: StudyInputs) -> Runner:
    return lambda requests: [inputs.sample(request) for request in requests]


def metric_named(name: str, place: str) -> Metric:
    if name not in METRICS:
        hint = did_you_mean(name, METRICS) or f"; choose from {', '.join(METRICS)}"
        raise InputError(f"there is no metric {name!r:.60}{hint}", place=place)
    return METRICS[name]


def origin_of(setup: Setup, scheduler: SchedulerId, findings: Iterable[Finding]) -> Origin:
    written = msgspec.json.encode([[document.text for document in setup.documents], setup.flags], order="sorted")
    stand_in = next((finding.message for finding in findings if finding.code == "version-unmodelled"), "")
    return Origin(scheduler, sha256(written).hexdigest(), stand_in)


def unmodelled_versions(a: Origin, b: Origin) -> tuple[str, ...]:
    """Why a change of version gets no verdict. Raises if both sides would run as the same modelled version."""
    if a.scheduler.name != b.scheduler.name or a.stand_in == b.stand_in:
        return ()
    reasons = tuple(filter(None, (a.stand_in, b.stand_in)))
    if a.scheduler == b.scheduler:
        cause = f"Both sides would run as {a.scheduler.version}, so nothing can be said of this change of version."
        raise InputError(" ".join((*reasons, cause)), place="version")
    return reasons
