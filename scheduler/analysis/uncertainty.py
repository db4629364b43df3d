"""Deciding when an answer is withheld, because something that is not modelled could change it."""

import math
from collections.abc import Collection, Iterable

from msgspec import Struct

from scheduler.model.cluster import Unmodelled
from scheduler.model.quantities import count_devices
from scheduler.model.result import Result

NO_ANSWER = "No answer: something that is not modelled could change it."


class Uncertainty(Struct, frozen=True):
    """How far a run's metrics could be off because of what is not modelled."""

    reasons: tuple[str, ...] = ()
    """If there are none, every metric is certain."""
    bounds: dict[str, float] = {}
    """The largest error, by metric. A metric that is absent could be off by any amount."""

    def of(self, metric: str) -> float:
        return self.bounds.get(metric, math.inf) if self.reasons else 0.0


CERTAIN = Uncertainty()


def reasons_to_withhold(*results: Result, about: Collection[str] | None = None) -> list[str]:
    """The decisive features that these runs did not model.

    With `about`, only features that affect one of those pods count. Otherwise all do, since pods compete for room.
    """
    entries = (entry for result in results for entry in result.unmodelled if entry.decisive)
    found = (entry for entry in entries if about is None or not entry.pods or any(key in about for key in entry.pods))
    return list(dict.fromkeys(entry.feature for entry in found))


def uncertain_pods(unmodelled: Iterable[Unmodelled], pods: Collection[str]) -> set[str]:
    """Those of `pods` that some decisive entry touches."""
    return {key for entry in unmodelled if entry.decisive for key in entry.pods or pods if key in pods}


def uncertainty_of(result: Result) -> Uncertainty:
    reasons = tuple(reasons_to_withhold(result))
    stakes = [entry.pods_at_stake for entry in result.unmodelled if entry.decisive]
    if not reasons or None in stakes or result.history:
        return Uncertainty(reasons)
    pods = sum(filter(None, stakes))
    # At worst, each pod at stake takes one whole node.
    bounds: dict[str, float] = dict.fromkeys(("pods_pending", "nodes_used", "nodes_empty"), pods)
    bounds["gangs_pending"] = min(pods, sum(job.minimum > 1 for job in result.jobs.values()))
    bounds["large_jobs_placed"] = min(pods, result.metrics.get("large_jobs_total", pods))
    sizes = [node.allocatable for node in result.nodes.values()]
    gpus = list(map(count_devices, sizes))
    for metric, amounts in (
        ("cpu_allocated", [size.get("cpu", 0.0) for size in sizes]),
        ("memory_allocated", [size.get("memory", 0.0) for size in sizes]),
        ("gpu_allocated", gpus),
    ):
        bounds[metric] = pods * max(amounts) / sum(amounts) if any(amounts) else 0.0
    bounds |= dict.fromkeys(("gpus_stranded", "largest_job_gpus"), 2 * pods * max(gpus, default=0.0))
    bounds["usage_imbalance"] = 0.0
    return Uncertainty(reasons, bounds)


def widest(uncertainties: Iterable[Uncertainty]) -> Uncertainty:
    """The smallest uncertainty that covers all of these."""
    uncertain = [uncertainty for uncertainty in uncertainties if uncertainty.reasons]
    if not uncertain:
        return CERTAIN
    bounds = {metric: max(uncertainty.of(metric) for uncertainty in uncertain) for metric in uncertain[0].bounds}
    return Uncertainty(
        tuple(dict.fromkeys(reason for uncertainty in uncertain for reason in uncertainty.reasons)),
        {metric: bound for metric, bound in bounds.items() if bound < math.inf},
    )
