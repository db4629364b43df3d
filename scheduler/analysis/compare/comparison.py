"""Two setups, run on the same seeds and judged against each other."""

from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct

from scheduler import limits
from scheduler.analysis.compare.differences import Difference, Verdict, differences
from scheduler.analysis.compare.movement import SEEDS_TRACED, movement
from scheduler.analysis.sampling import (
    Runner,
    Sample,
    SampleRequest,
    StudyInputs,
    metric_named,
    origin_of,
    serial_runner,
    unmodelled_versions,
)
from scheduler.analysis.uncertainty import CERTAIN, Uncertainty, widest
from scheduler.config.arguments import OUT_OF_TREE
from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster
from scheduler.model.words import counted
from scheduler.scenario.schema import Scenario
from scheduler.setups import resolve
from scheduler.simulation.caveats import POOLED_GPUS
from scheduler.simulation.metrics import METRICS
from scheduler.simulation.timeline.history import AT_END_SUFFIX
from scheduler.version import ENGINE_VERSION

DEFAULT_SEEDS = 20
_FEW_SEEDS = 10
_ALLOCATED = ("cpu_allocated", "memory_allocated", "gpu_allocated")


class Comparison(Struct, kw_only=True):
    schema: int = 1
    engine: str = ""
    """The engine version that made the comparison. Empty if that was not recorded."""
    seeds: int
    metrics: dict[str, Difference]
    moved: dict[str, int]
    """By workload, the pods that the change moves, beyond what ties would."""
    moved_by_ties: dict[str, int]
    """By workload, the pods that move between two seeds of A."""
    notes: list[str] = []
    unmodelled: list[str] = []
    withheld: list[str] = []
    """Why some verdicts are unknown. Empty if none is."""

    def named(self, verdict: Verdict) -> list[str]:
        return [name for name, difference in self.metrics.items() if difference.verdict == verdict]

    @property
    def may_hide_a_regression(self) -> bool:
        return any(difference.may_be_worse for difference in self.metrics.values())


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
    """Run both setups on `seeds` seeds from `seed`, and judge `b` on the named metrics, or else the default ones."""
    inputs = StudyInputs(cluster, scenario, inflate)
    for name in metrics:
        metric_named(name, "metric")
    # A change of version that cannot be judged is refused before any run.
    first, second = resolve(a, cluster), resolve(b, cluster)
    unmodelled_versions(origin_of(a, first.id, first.findings), origin_of(b, second.id, second.findings))
    samples = (runner or serial_runner(inputs))(sample_requests(a, b, seeds, seed, with_homes=inflate is None))
    return judge(inputs, samples[0::2], samples[1::2], metrics=metrics)


def sample_requests(a: Setup, b: Setup, seeds: int, seed: int, *, with_homes: bool = True) -> list[SampleRequest]:
    """The runs of a comparison, alternating between A and B."""
    check_seeds(seeds)
    return [
        SampleRequest(side, seed + step, with_homes and step < SEEDS_TRACED, (a, b))
        for step in range(seeds)
        for side in (a, b)
    ]


def check_seeds(seeds: int, place: str = "seeds") -> None:
    limits.SEEDS.check(seeds, place=place)
    if seeds < 2:
        raise InputError("it takes at least 2 seeds to tell a difference from chance", place=place)


def judge(
    inputs: StudyInputs, a: Sequence[Sample], b: Sequence[Sample], *, metrics: Collection[str] = (), among: int = 1
) -> Comparison:
    """Compare samples that are paired in order. `among` comparisons that are read together share the risk."""
    uncertainty = _uncertainty(a, b)
    found = differences([sample.metrics for sample in a], [sample.metrics for sample in b], metrics, among, uncertainty)
    redone = leave_out_redone_work(found, a[0].metrics, metrics)
    is_withheld = any(difference.verdict == "unknown" for difference in found.values())
    unserved = _withhold_gains_of_unserved(found, a[0].unserved, b[0].unserved)
    traced = [[sample for sample in side if sample.homes is not None] for side in (a, b)]
    moved, by_ties = movement(traced[0], traced[1], inputs.cluster.nodes) if traced[0] else ({}, {})
    notes = inputs.notes
    if not any(sample.metrics["pods_placed"] + sample.metrics["pods_pending"] for sample in (*a, *b)):
        notes.append("No pod waits for this scheduler, so nothing can differ. A scenario can add workloads.")
    for side, sample in (("A", a[0]), ("B", b[0])):
        if sample.unserved:
            pods = counted(sample.unserved, "pod")
            notes.append(f"{side} leaves {pods} pending whose schedulerName it does not serve.")
    notes += unequal_load_notes(found) + redone
    if inputs.inflate is not None:
        notes.append("Each seed draws other pods, so no workload is followed from run to run.")
    if len(a) < _FEW_SEEDS:
        notes.append(f"With only {len(a)} seeds, a tie that seldom falls the other way may not have shown.")
    return Comparison(
        engine=ENGINE_VERSION,
        seeds=len(a),
        metrics=found,
        moved=moved,
        moved_by_ties=by_ties,
        notes=notes,
        unmodelled=list(dict.fromkeys(feature for sample in (*a, *b) for feature in sample.unmodelled)),
        withheld=[*(uncertainty.reasons if is_withheld else ()), *unserved],
    )


def _uncertainty(a: Sequence[Sample], b: Sequence[Sample]) -> Uncertainty:
    """The uncertainty of any one run. A config that is compared with itself has none, whatever is not modelled."""
    first, second = a[0].origin, b[0].origin
    if first and first == second:
        return CERTAIN
    unbounded = unmodelled_versions(first, second) if first and second else ()
    if (POOLED_GPUS in a[0].unmodelled) != (POOLED_GPUS in b[0].unmodelled):
        unbounded += (POOLED_GPUS,)
    # A build that lacks a plugin does not start, even if no pod uses its profile.
    added = (feature for feature in b[0].unmodelled if feature not in a[0].unmodelled)
    unbounded += tuple(feature for feature in added if feature.startswith(OUT_OF_TREE))
    if b[0].abandoned and b[0].unserved <= a[0].unserved:
        names = ", ".join(b[0].abandoned)
        reason = f"B does not serve {names}, which running pods name. None waits now, but the next would for ever."
        unbounded += (reason,)
    return widest([Uncertainty(unbounded), *(sample.uncertainty for sample in (*a, *b))])


def _withhold_gains_of_unserved(found: Mapping[str, Difference], unserved_a: int, unserved_b: int) -> list[str]:
    """Withhold gains that come from not serving some pods. Return the reason, if any verdict changed."""
    side, gain = ("B", "better") if unserved_b > unserved_a else ("A", "worse")
    unearned = [
        difference
        for name, difference in found.items()
        if unserved_a != unserved_b and difference.verdict == gain and not METRICS[name].counts_placed
    ]
    for difference in unearned:
        difference.verdict, difference.may_be_worse = "unknown", side == "B"
    return [f"{side} never tries some pods, as it does not serve their schedulerName."] if unearned else []


def leave_out_redone_work(
    found: dict[str, Difference], figures: Mapping[str, float], named: Collection[str]
) -> list[str]:
    """Drop allocation metrics that rose only because lost work was done again. Return a note if any is dropped."""
    lost = found.get("work_lost")
    if lost is None or lost.low <= 0 <= lost.high:
        return []
    raised = [
        name
        for name in _ALLOCATED
        if name in found and name not in named and name + AT_END_SUFFIX in figures
        if found[name].verdict != "same" and found[name].change * lost.change > 0
    ]
    for name in raised:
        del found[name]
    note = f"Not judged, since work that is lost and done again counts as allocated: {', '.join(raised)}."
    return [note] if raised else []


def unequal_load_notes(found: Mapping[str, Difference]) -> list[str]:
    """A note if one config places more pods, which makes what it leaves free incomparable."""
    if "pods_pending" not in found or found["pods_pending"].verdict not in ("better", "worse"):
        return []
    which = "more" if found["pods_pending"].verdict == "better" else "fewer"
    return [f"The change places {which} pods, which by itself alters how many nodes are used and what room is left."]
