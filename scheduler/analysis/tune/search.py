"""A weight search, a round at a time. All that it knows is in `Search`, so that it can be stored between rounds.

| Stage      | Runs                                                                            |
|------------|---------------------------------------------------------------------------------|
| baseline   | The setup as it is                                                              |
| trials     | Presets and single changes, then variations of the best, and Optuna's proposals |
| trimming   | The best point with parts of its change taken back                              |
| confirming | The leading points on more seeds, as one may lead by the luck of a tie          |
| checking   | The chosen point, the front and the baseline on seeds that no choice has seen   |

Where a limit bars some points, each new leader gets the confirming seeds at once, before others are built upon it.
"""

import random
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, islice
from typing import Literal

from msgspec import Struct

from scheduler import limits
from scheduler.analysis.sampling import Sample, SampleRequest, StudyInputs
from scheduler.analysis.tune.goals import Goal
from scheduler.analysis.tune.ranking import Point, Ranking
from scheduler.analysis.tune.space import Changes, SearchSpace
from scheduler.analysis.uncertainty import CERTAIN, Uncertainty, widest
from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.simulation.timeline.history import RUN_SECONDS

# A round's size is fixed, so that the answer does not depend on how many workers there are.
_ROUND = 4
_MAX_MISSES = 40
_FINALISTS, _FRONT_CHECKED, _VARIED = 3, 5, 3
_MANY_PODS = 2000
HELD_OUT_SEED_OFFSET = 10 * limits.SEEDS.most
"""The seeds of the final check begin this far above the search's first seed."""

Stage = Literal["baseline", "trials", "trimming", "confirming", "checking", "done"]


class Search(Struct, kw_only=True):
    goal: Goal
    stage: Stage = "baseline"
    points: list[Point] = []
    asked: list[tuple[int, bool]] = []
    """For each run of this round: its point, and whether its seed is held out."""
    runs: int = 0
    trials: int = 0
    pods: int = 0
    idle_scorers: list[str] = []
    unmodelled: list[str] = []
    uncertainty: Uncertainty = CERTAIN
    """The uncertainty of any one run of the final check."""
    chosen: int = 0
    front: list[int] = []

    @property
    def seeds(self) -> int:
        return self.goal.seeds or (3 if self.pods < _MANY_PODS else 1)

    @property
    def confirming_seeds(self) -> int:
        return self.seeds + (7 if self.pods < _MANY_PODS else 2)

    @property
    def check_seeds(self) -> int:
        return self.goal.check_seeds or (20 if self.pods < _MANY_PODS else 8)

    @property
    def max_trims(self) -> int:
        return max(12, self.goal.trials // 2)

    @property
    def max_confirmed_early(self) -> int:
        return max(_FINALISTS, self.goal.trials // 4)

    @property
    def runs_expected(self) -> int:
        """An estimate of the total number of runs."""
        ahead = 0 if self.stage in ("checking", "done") else 2 * self.check_seeds
        if self.stage in ("baseline", "trials", "trimming"):
            trials = self.trials + 1 - len(self.points) if self.stage == "trimming" else self.goal.trials - self.trials
            ahead += (trials + self.max_trims) * self.seeds + (_FINALISTS + 1) * (self.confirming_seeds - self.seeds)
        return self.runs + len(self.asked) + ahead


class Searcher:
    """Call `ask`, run its requests, pass their samples to `tell`, and repeat until `ask` returns none."""

    def __init__(self, inputs: StudyInputs, setup: Setup, search: Search) -> None:
        self._inputs, self._setup, self.search = inputs, setup, search
        self._setups: dict[int, Setup] = {0: setup}

    @cached_property
    def space(self) -> SearchSpace:
        """Read this only after the baseline has run, since that shows which scorers are idle."""
        return SearchSpace(self._setup, self._inputs.cluster, self.search.idle_scorers, self.search.goal.only)

    def ask(self) -> list[SampleRequest]:
        search = self.search
        if not search.points:
            search.points.append(Point({}))
            return self._requests([0], 1)
        if search.stage in ("trials", "trimming") and (requests := self._confirm_leader()):
            return requests
        if search.stage in ("baseline", "trials"):
            search.stage = "trials"
            if added := self._add(self._trials(), min(_ROUND, search.goal.trials - search.trials)):
                search.trials += len(added)
                return self._requests([0, *added], search.seeds)
            if requests := self._requests([0], search.seeds):
                return requests
            search.stage = "trimming"
        if search.stage == "trimming":
            for trims in self._trims():
                if added := self._add(trims, search.trials + search.max_trims + 1 - len(search.points)):
                    return self._requests(added, search.seeds)
            search.stage = "confirming"
            finalists = self._finalists()
            if finalists and (requests := self._requests([0, *finalists], search.confirming_seeds)):
                return requests
        if search.stage == "confirming":
            search.stage = "checking"
            return self._requests([0, *self._choose()], search.check_seeds, held_out=True)
        search.stage = "done"
        return []

    def tell(self, samples: list[Sample]) -> None:
        search = self.search
        wanted = {*search.goal.objectives, *search.goal.all_limits}
        if search.stage == "baseline":
            first = samples[0]
            search.pods = int(first.metrics["pods_placed"] + first.metrics["pods_pending"])
            search.idle_scorers = first.idle_scorers
        for (number, held_out), sample in zip(search.asked, samples, strict=True):
            if lacking := sorted(wanted - sample.metrics.keys()):
                cause = f"a run has no {lacking[0]}, which takes a scenario whose timed events always give it a meaning"
                raise InputError(cause, place="objective")
            if held_out:
                search.points[number].held_out.append(sample.metrics)
                search.unmodelled = list(dict.fromkeys([*search.unmodelled, *sample.unmodelled]))
                search.uncertainty = widest([search.uncertainty, sample.uncertainty])
            else:
                kept = sample.metrics if RUN_SECONDS in sample.metrics else sorted(wanted)
                search.points[number].figures.append({name: sample.metrics[name] for name in kept})
        search.runs += len(samples)
        search.asked = []

    def size(self, number: int) -> tuple[int, int]:
        return self.space.size(self.search.points[number].changes)

    def ranking(self) -> Ranking:
        """The points that have been run. At first the baseline has only one seed."""
        search = self.search
        seeds = min(search.seeds, len(search.points[0].figures))
        return Ranking(search.goal, search.points, seeds, self._confirmed())

    def setup_of(self, number: int) -> Setup:
        setup = self._setups.get(number) or self.space.setup_with(self.search.points[number].changes)
        assert setup
        return setup

    def _confirmed(self) -> Ranking | None:
        search = self.search
        is_confirmed = len(search.points[0].figures) >= search.confirming_seeds
        return Ranking(search.goal, search.points, search.confirming_seeds) if is_confirmed else None

    def _confirm_leader(self) -> list[SampleRequest]:
        """The best of many points within a limit is often there by the luck of its seeds."""
        search, ranking = self.search, self.ranking()
        confirmed = sum(len(point.figures) >= search.confirming_seeds for point in search.points[1:])
        if confirmed >= search.max_confirmed_early or not any(map(ranking.overrun, ranking.means)):
            return []
        leader = min(ranking.leaders(), key=self.size, default=0)
        return self._requests([0, leader], search.confirming_seeds) if leader else []

    def _requests(self, numbers: Iterable[int], seeds: int, *, held_out: bool = False) -> list[SampleRequest]:
        """The runs that these points still need in order to have `seeds` seeds."""
        search, requests = self.search, []
        first = search.goal.seed + HELD_OUT_SEED_OFFSET * held_out
        for number in dict.fromkeys(numbers):
            point, setup = search.points[number], self.setup_of(number)
            for step in range(len(point.held_out if held_out else point.figures), seeds):
                search.asked.append((number, held_out))
                requests.append(SampleRequest(setup, first + step))
        return requests

    def _add(self, candidates: Iterable[Changes], most: int) -> list[int]:
        """Add points for the first `most` candidates that are new and that the scheduler would accept."""
        points, added = self.search.points, list[int]()
        tried = {frozenset(point.changes.items()) for point in points}
        for changes in candidates if most > 0 else ():
            if (key := frozenset(changes.items())) not in tried and (setup := self.space.setup_with(changes)):
                self._setups[len(points)] = setup
                added.append(len(points))
                points.append(Point(changes))
                if len(added) == most:
                    break
            tried.add(key)
        return added

    def _trials(self) -> Iterator[Changes]:
        search, space = self.search, self.space
        if not search.pods or not space.dimensions:
            return
        if search.trials < max(search.goal.trials // 2, _ROUND) and search.trials < 4 * len(space.dimensions):
            yield from space.first_trials()
        ranking = self.ranking()
        order = sorted(ranking.means, key=ranking.scores, reverse=True)
        yield from islice(self._blends(order), 1)
        yield from islice(self._variations(order), _ROUND // 2)
        # Optuna takes most of a second to import, which only a search should pay.
        from scheduler.analysis.tune.proposals import proposals

        history = [(search.points[number].changes, ranking.scores(number)) for number in ranking.means]
        yield from islice(proposals(space, history, search.goal.seed + len(search.points)), _MAX_MISSES)

    def _blends(self, order: list[int]) -> Iterator[Changes]:
        """The best point's changes together with those of another that beats the baseline, where that is new."""
        points = self.search.points
        best = points[order[0]].changes
        for number in order[1 : min(order.index(0), 2 * _ROUND)]:
            blend = self.space.effective(points[number].changes | best)
            if all(blend != point.changes for point in points):
                yield blend

    def _variations(self, order: list[int]) -> Iterator[Changes]:
        """New points near the few best, if those beat the baseline."""
        points = self.search.points
        best = order[: min(order.index(0), _VARIED)]
        chance = random.Random(f"{self.search.goal.seed}/{len(points)}")
        for _ in range(_MAX_MISSES if best else 0):
            varied = self.space.vary(points[chance.choice(best)].changes, chance)
            if all(varied != point.changes for point in points):
                yield varied

    def _trims(self) -> Iterator[list[Changes]]:
        """Ways to make the leading point's change smaller, the boldest first."""
        ranking, points, space = self.ranking(), self.search.points, self.space
        leaders = ranking.leaders()
        if not leaders:
            return
        changes = points[min(leaders, key=self.size)].changes

        def without(names: Iterable[str]) -> Changes:
            return space.effective({name: changes[name] for name in changes.keys() - names})

        # A setting that made no difference when taken from one leader will likely make none to this one.
        spare = {
            name
            for leader in leaders
            for other in leaders[-_MAX_MISSES:]
            if points[other].changes.items() <= points[leader].changes.items()
            for name in points[leader].changes.keys() - points[other].changes.keys()
        }
        yield [without(spare)]
        yield [without([name]) for name in changes]
        for part in (0.5, 0.99):
            yield [
                space.effective(changes | {name: space.dimensions[name].back(changes[name], part)}) for name in changes
            ]

    def _finalists(self) -> list[int]:
        """The smallest changes among the leaders, and the largest, which is the least likely to depend on a tie."""
        leaders = sorted(self.ranking().leaders(), key=self.size)
        return [] if 0 in leaders else list(dict.fromkeys(chain(leaders[: _FINALISTS - 1], leaders[-1:])))

    def _choose(self) -> list[int]:
        """Settle on a point and a front, and return those to check."""
        search = self.search
        if confirmed := self._confirmed():
            search.chosen = min(confirmed.leaders(allow_for_ties=True), key=self.size, default=0)
        front = search.front = self.ranking().front(self.size) if len(search.goal.objectives) > 1 else []
        steps = min(len(front), _FRONT_CHECKED)
        return [search.chosen, *(front[step * (len(front) - 1) // max(steps - 1, 1)] for step in range(steps))]
