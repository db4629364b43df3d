"""What a weight search optimises, and the limits that it must keep."""

import math
import re
from collections.abc import Mapping

from msgspec import Struct, structs

from scheduler import limits
from scheduler.analysis.compare.comparison import check_seeds
from scheduler.analysis.sampling import metric_named
from scheduler.errors import InputError
from scheduler.simulation.metrics import METRICS

DEFAULT_TRIALS = 40
LARGE_JOBS = "large_jobs_placed"
"""A search holds this metric at today's value, unless its goal names it."""

_LIMIT = re.compile(r"\s*(\w+)\s*(?:(<=|>=|=)\s*(\S+?)\s*(%?)\s*)?")


class Goal(Struct, frozen=True, kw_only=True):
    objectives: tuple[str, ...]
    """One or two metrics. The first decides which point of their front is called best."""
    limits: Mapping[str, float | None] = {}
    """The worst value that each metric may take. None means its value today, and 0 lifts the limit on large jobs."""
    trials: int = DEFAULT_TRIALS
    seed: int = 0
    seeds: int | None = None
    """Seeds for each trial. If None, 3, or 1 where there are so many pods that ties even out."""
    check_seeds: int | None = None
    """Seeds for the final check. If None, 20, or 8 where there are many pods."""
    only: tuple[str, ...] = ()
    """The ids of the controls that may change; if none, all that weigh nodes."""

    def check(self) -> None:
        if not 1 <= len(self.objectives) <= 2 or len(set(self.objectives)) < len(self.objectives):
            raise InputError("choose one metric, or two that differ", place="objective")
        for name in self.objectives:
            metric_named(name, "objective")
        for name, worst in self.limits.items():
            metric = metric_named(name, "limit")
            is_share = metric.unit in ("share", "index")
            if worst is not None and not (math.isfinite(worst) and 0 <= worst <= (1 if is_share else math.inf)):
                wanted = "from 0 to 1, such as 0.9 for 90%" if is_share else "a number from 0"
                raise InputError(f"{name} is {wanted}", place="limit")
        limits.TRIALS.check(self.trials, place="trials")
        limits.SEEDS.check(self.seeds or 0, place="seeds")
        for place, count in (("trials", self.trials), ("seeds", self.seeds)):
            if count is not None and count < 1:
                raise InputError("it must be at least 1", place=place)
        if self.check_seeds is not None:
            check_seeds(self.check_seeds, "check_seeds")

    def with_default_limit(self) -> "Goal":
        """The limit is written out when a search begins, so that a stored goal lists just what its search held."""
        if LARGE_JOBS in (*self.objectives, *self.limits):
            return self
        return structs.replace(self, limits={**self.limits, LARGE_JOBS: None})

    @property
    def all_limits(self) -> dict[str, float | None]:
        """The limits, with one on pending pods unless an objective counts them: placing fewer flatters most metrics."""
        needs_guard = not any(METRICS[name].counts_placed for name in self.objectives)
        return {"pods_pending": None, **self.limits} if needs_guard else dict(self.limits)

    @property
    def held_limits(self) -> dict[str, float | None]:
        """`all_limits` without those that no run can break. The metric of such a limit is only reported."""
        return {name: worst for name, worst in self.all_limits.items() if worst != 0 or METRICS[name].better == "lower"}


def read_limit(text: str) -> tuple[str, float | None]:
    """`pods_pending` is no worse than today; `pods_pending<=3` and `gpu_allocated>=90%` give the worst allowed."""
    found = _LIMIT.fullmatch(text)
    if not found:
        raise InputError(f"expected METRIC, METRIC<=VALUE or METRIC>=VALUE, got {text!r:.60}", place="limit")
    name, relation, number, percent = found.groups()
    metric = metric_named(name, "limit")
    if not relation:
        return name, None
    proper = ">=" if metric.better == "higher" else "<="
    if relation not in ("=", proper):
        raise InputError(f"{metric.better} is better for {name}, so its limit is written with {proper}", place="limit")
    if percent and metric.unit != "share":
        raise InputError(f"{name} is not a share, so its limit takes no %", place="limit")
    try:
        return name, float(number) / (100 if percent else 1)
    except ValueError:
        raise InputError(f"{number!r:.60} is not a number", place="limit") from None
