"""Two setups over paired seeds: which differences are real, and large enough to matter."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal

import numpy as np
from msgspec import Struct

from scheduler import limits
from scheduler.analysis.movement import SEEDS_TRACED, movement
from scheduler.analysis.sampling import Probe, Runner, Sample, Subject, metric_named, one_by_one
from scheduler.analysis.statistics import half_width
from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster
from scheduler.simulation.metrics import METRICS
from scheduler.snapshot.scenario import Scenario

DEFAULT_SEEDS = 20
_FEW_SEEDS = 10
# Shares are sums of floats, whose last digits depend on the order of the terms.
_DIGITS = 9

Verdict = Literal["better", "worse", "same"]
Figures = Sequence[Mapping[str, float]]


class Difference(Struct, kw_only=True):
    a: float
    b: float
    """The means over the seeds."""
    verdict: Verdict
    """B's."""
    low: float
    high: float
    """The interval for B less A."""
    margin: float

    @property
    def change(self) -> float:
        return self.b - self.a

    @property
    def is_undecided(self) -> bool:
        """Called the same, though the interval leaves room for a difference that matters."""
        return self.verdict == "same" and max(-self.low, self.high) >= self.margin


class Comparison(Struct, kw_only=True):
    schema: int = 1
    seeds: int
    metrics: dict[str, Difference]
    moved: dict[str, int]
    """By workload, the pods that the change moves, beyond what ties would."""
    moved_by_ties: dict[str, int]
    """By workload, the pods that move between two seeds of A."""
    notes: list[str] = []
    unmodelled: list[str] = []

    def named(self, verdict: Verdict) -> list[str]:
        return [name for name, each in self.metrics.items() if each.verdict == verdict]


def compare(
    cluster: Cluster,
    a: Setup,
    b: Setup,
    *,
    scenario: Scenario | None = None,
    inflate: float | None = None,
    seeds: int = DEFAULT_SEEDS,
    seed: int = 0,
    metrics: Collection[str] = (),
    runner: Runner | None = None,
) -> Comparison:
    """Run both setups on each of `seeds` seeds from `seed`, and judge `b` on the named metrics, or on all."""
    subject = Subject(cluster, scenario, inflate)
    for name in metrics:
        metric_named(name, "metric")
    samples = (runner or one_by_one(subject))(probes(a, b, seeds, seed, with_homes=inflate is None))
    return judge(subject, samples[0::2], samples[1::2], metrics=metrics)


def probes(a: Setup, b: Setup, seeds: int, seed: int, *, with_homes: bool = True) -> list[Probe]:
    """A's and B's in turn."""
    check_seeds(seeds)
    return [Probe(each, seed + step, with_homes and step < SEEDS_TRACED) for step in range(seeds) for each in (a, b)]


def check_seeds(seeds: int, place: str = "seeds") -> None:
    limits.SEEDS.check(seeds, place=place)
    if seeds < 2:
        raise InputError("it takes at least 2 seeds to tell a difference from chance", place=place)


def judge(
    subject: Subject, a: Sequence[Sample], b: Sequence[Sample], *, metrics: Collection[str] = (), among: int = 1
) -> Comparison:
    """The samples are paired in order. `among` is how many comparisons are read together, and so share the risk."""
    found = differences([each.metrics for each in a], [each.metrics for each in b], metrics, among)
    traced = [[each for each in side if each.homes is not None] for side in (a, b)]
    moved, by_ties = movement(traced[0], traced[1], subject.cluster.nodes) if traced[0] else ({}, {})
    notes = subject.notes
    if not any(each.metrics["pods_placed"] + each.metrics["pods_pending"] for each in (*a, *b)):
        notes.append("No pod waits for this scheduler, so nothing can differ. A scenario can add workloads.")
    notes += unlike_loads(found)
    if subject.inflate is not None:
        notes.append("Each seed draws other pods, so no workload is followed from run to run.")
    if len(a) < _FEW_SEEDS:
        notes.append(f"With only {len(a)} seeds, a tie that seldom falls the other way may not have shown.")
    return Comparison(
        seeds=len(a),
        metrics=found,
        moved=moved,
        moved_by_ties=by_ties,
        notes=notes,
        unmodelled=list(dict.fromkeys(feature for each in (*a, *b) for feature in each.unmodelled)),
    )


def unlike_loads(found: Mapping[str, Difference]) -> list[str]:
    """A note if one config places more, so that what it has left is not comparable."""
    if "pods_pending" not in found or found["pods_pending"].verdict == "same":
        return []
    which = "more" if found["pods_pending"].verdict == "better" else "fewer"
    return [f"The change places {which} pods, which by itself alters how many nodes are used and what room is left."]


def differences(a: Figures, b: Figures, metrics: Collection[str] = (), among: int = 1) -> dict[str, Difference]:
    """The risk of a false verdict is shared among the metrics that differ on some seed: the others can give none."""
    names = [name for name in METRICS if (not metrics or name in metrics) and all(name in each for each in (*a, *b))]
    first, second = (np.array([[each[name] for name in names] for each in side], float) for side in (a, b))
    changes = (second - first).round(_DIGITS)
    widths = half_width(changes, int(changes.any(0).sum()) * among).round(_DIGITS)
    found = {}
    for column, name in enumerate(names):
        metric, change, width = METRICS[name], float(changes[:, column].mean()), float(widths[column])
        before, after = (round(float(side[:, column].mean()), _DIGITS) for side in (first, second))
        margin = metric.margin_at(before)
        verdict: Verdict = "same"
        if abs(change) > width and abs(change) >= margin:
            verdict = "better" if change * metric.sign > 0 else "worse"
        found[name] = Difference(
            a=before, b=after, verdict=verdict, low=change - width, high=change + width, margin=margin
        )
    return found
