"""The figures of a comparison that was cancelled partway through a scenario."""

from collections.abc import Iterable
from statistics import fmean

from console.studies.schema import Case, Means, UnjudgedSeeds
from scheduler.analysis.compare.differences import JUDGED_BY_DEFAULT
from scheduler.analysis.sampling import Sample
from scheduler.simulation.metrics import over_same_time

_DIGITS = 9


def unjudged_seeds(case: Case, samples: Iterable[Sample]) -> UnjudgedSeeds | None:
    """`samples` alternate between baseline and candidate. Their number was not fixed in advance, so none is judged."""
    figures: list[dict[str, float]] = []
    unmodelled: dict[str, None] = {}
    for sample in samples:
        figures.append(sample.metrics)
        unmodelled |= dict.fromkeys(sample.unmodelled)
    if not figures:
        return None
    figures = over_same_time(figures)
    names = [name for name in JUDGED_BY_DEFAULT if all(name in run for run in figures)]
    metrics = {name: _means([run[name] for run in figures]) for name in names}
    return UnjudgedSeeds(scenario=case.name, seeds=len(figures) // 2, metrics=metrics, unmodelled=list(unmodelled))


def _means(values: list[float]) -> Means:
    a, b = values[0::2], values[1::2]
    changes = [round(after - before, _DIGITS) for before, after in zip(a, b, strict=True)]
    return Means(a=round(fmean(a), _DIGITS), b=round(fmean(b), _DIGITS), least=min(changes), most=max(changes))
