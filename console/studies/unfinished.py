"""What can be said of a study that was stopped before its end."""

from statistics import fmean

from console.packing import unpack
from console.studies.models import Study
from console.studies.records import Means, UnjudgedSeeds
from console.work.models import State
from scheduler.analysis.differences import JUDGED_BY_DEFAULT
from scheduler.analysis.sampling import Sample
from scheduler.analysis.search import Search
from scheduler.simulation.metrics import over_same_time

_DIGITS = 9


def unjudged_seeds(study: Study) -> UnjudgedSeeds | None:
    """The finished pairs of a comparison's present round. Their number was not set beforehand, so none is judged."""
    done = study.runs.filter(state=State.DONE)
    positions = set(done.values_list("position", flat=True))
    # A seed's baseline is at an even position, and its candidate at the next.
    paired = done.filter(position__in=[position for position in positions if position ^ 1 in positions])
    figures: list[dict[str, float]] = []
    unmodelled: dict[str, None] = {}
    for packed in paired.values_list("packed_sample", flat=True).iterator(chunk_size=10):
        assert packed
        sample = unpack(packed, Sample)
        figures.append(sample.metrics)
        unmodelled |= dict.fromkeys(sample.unmodelled)
    if not figures:
        return None
    figures = over_same_time(figures)
    return UnjudgedSeeds(
        scenario=study.question.cases[len(study.answer.comparisons)].name,
        seeds=len(figures) // 2,
        metrics={
            name: _means([run[name] for run in figures])
            for name in JUDGED_BY_DEFAULT
            if all(name in run for run in figures)
        },
        unmodelled=list(unmodelled),
    )


def search_caveats(study: Study) -> dict[str, list[str]]:
    """What the finished trials of a stopped search did not model."""
    if study.is_active or not study.packed_search:
        return {}
    return {"unmodelled": unpack(study.packed_search, Search).unmodelled}


def _means(values: list[float]) -> Means:
    a, b = values[0::2], values[1::2]
    changes = [round(after - before, _DIGITS) for before, after in zip(a, b, strict=True)]
    return Means(a=round(fmean(a), _DIGITS), b=round(fmean(b), _DIGITS), least=min(changes), most=max(changes))
