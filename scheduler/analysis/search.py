"""A weight search, a round at a time. All that it knows is in `Search`, so that it can be stored between rounds.

| Stage      | Runs                                                                          |
|------------|-------------------------------------------------------------------------------|
| baseline   | The setup as it is                                                            |
| trials     | Presets and single levers, then what Optuna proposes                          |
| trimming   | The best point with parts of its change taken back                            |
| confirming | The leading points on more seeds, as one may lead by the luck of a tie        |
| checking   | The chosen point, the front and the baseline on seeds that no choice has seen |
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, islice
from typing import Literal

from msgspec import Struct

from scheduler import limits
from scheduler.analysis.goals import Goal
from scheduler.analysis.ranking import Point, Ranking
from scheduler.analysis.sampling import Probe, Sample, Subject
from scheduler.analysis.space import Changes, Space
from scheduler.analysis.withholding import CERTAIN, Uncertainty, widest
from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.timeline.history import SECONDS

# A round's size is fixed, so that the answer does not depend on how many workers there are.
_ROUND = 4
_MOST_MISSES = 40
_FINALISTS, _FRONT_CHECKED = 3, 5
_MANY_PODS = 2000
HELD_OUT = 10 * limits.SEEDS.most
"""How far above the first seed those of the final check begin."""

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
    """Of any one run of the final check."""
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
    def most_trims(self) -> int:
        return max(12, self.goal.trials // 2)

    @property
    def runs_expected(self) -> int:
        """In all, as far as can be told now."""
        ahead = {
            "trials": (self.goal.trials - self.trials + self.most_trims) * self.seeds,
            "trimming": (self.trials + self.most_trims + 1 - len(self.points)) * self.seeds,
            "confirming": (_FINALISTS + 1) * (self.confirming_seeds - self.seeds),
            "checking": 2 * self.check_seeds,
        }
        stages = {"baseline": "trials", "trials": "trials", "trimming": "trimming"}
        later = [stages[self.stage], "confirming"] if self.stage in stages else []
        later += ["checking"] * (self.stage not in ("checking", "done"))
        return self.runs + len(self.asked) + sum(ahead[each] for each in later)


class Searcher:
    """Call `ask`, run its probes, pass their samples to `tell`, and repeat until it asks for none."""

    def __init__(self, subject: Subject, setup: Setup, search: Search) -> None:
        self._subject, self._setup, self.search = subject, setup, search
        self._setups: dict[int, Setup] = {0: setup}

    @cached_property
    def space(self) -> Space:
        """Not before the baseline has run, which tells what is idle."""
        return Space(self._setup, self._subject.cluster, self.search.idle_scorers, self.search.goal.only)

    def ask(self) -> list[Probe]:
        search = self.search
        if not search.points:
            search.points.append(Point({}))
            return self._probes([0], 1)
        if search.stage in ("baseline", "trials"):
            search.stage = "trials"
            if added := self._add(self._trials(), min(_ROUND, search.goal.trials - search.trials)):
                search.trials += len(added)
                return self._probes([0, *added], search.seeds)
            if probes := self._probes([0], search.seeds):
                return probes
            search.stage = "trimming"
        if search.stage == "trimming":
            for trims in self._trims():
                if added := self._add(trims, search.trials + search.most_trims + 1 - len(search.points)):
                    return self._probes(added, search.seeds)
            search.stage = "confirming"
            if finalists := self._finalists():
                return self._probes([0, *finalists], search.confirming_seeds)
        if search.stage == "confirming":
            search.stage = "checking"
            return self._probes([0, *self._choose()], search.check_seeds, held_out=True)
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
                kept = sample.metrics if SECONDS in sample.metrics else sorted(wanted)
                search.points[number].figures.append({name: sample.metrics[name] for name in kept})
        search.runs += len(samples)
        search.asked = []

    def size(self, number: int) -> tuple[int, int]:
        return self.space.size(self.search.points[number].changes)

    def ranking(self) -> Ranking:
        return Ranking(self.search.goal, self.search.points, self.search.seeds)

    def setup_of(self, number: int) -> Setup:
        setup = self._setups.get(number) or self.space.setup_with(self.search.points[number].changes)
        assert setup
        return setup

    def _probes(self, numbers: Iterable[int], seeds: int, *, held_out: bool = False) -> list[Probe]:
        """The runs that these points lack to have so many seeds."""
        search, probes = self.search, []
        first = search.goal.seed + HELD_OUT * held_out
        for number in dict.fromkeys(numbers):
            point, setup = search.points[number], self.setup_of(number)
            for step in range(len(point.held_out if held_out else point.figures), seeds):
                search.asked.append((number, held_out))
                probes.append(Probe(setup, first + step))
        return probes

    def _add(self, candidates: Iterable[Changes], most: int) -> list[int]:
        """Make points of the first few that are new, and that the scheduler would take."""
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
        if not search.pods or not space.knobs:
            return
        if search.trials < max(search.goal.trials // 2, _ROUND) and search.trials < 4 * len(space.knobs):
            yield from space.openings()
        # Points of this round have no figures yet, nor at first has the baseline all of its own.
        ranking = Ranking(search.goal, search.points, min(search.seeds, len(search.points[0].figures)))
        yield from islice(self._blends(ranking), _ROUND // 2)
        # Optuna takes most of a second to import, which only a search should pay.
        from scheduler.analysis.proposing import proposals

        history = [(search.points[number].changes, ranking.scores(number)) for number in ranking.means]
        yield from islice(proposals(space, history, search.goal.seed + len(search.points)), _MOST_MISSES)

    def _blends(self, ranking: Ranking) -> Iterator[Changes]:
        """The best point's changes together with those of another that beats the baseline, where that is new."""
        points, order = self.search.points, ranking.best_first()
        best = points[order[0]].changes
        for number in order[1 : min(order.index(0), 2 * _ROUND)]:
            blend = self.space.tidy(points[number].changes | best)
            if all(blend != point.changes for point in points):
                yield blend

    def _trims(self) -> Iterator[list[Changes]]:
        """Ways to make the leading point's change smaller, the boldest first."""
        ranking, points, space = self.ranking(), self.search.points, self.space
        leaders = ranking.leaders()
        if not leaders:
            return
        changes = points[min(leaders, key=self.size)].changes

        def without(names: Iterable[str]) -> Changes:
            return space.tidy({name: changes[name] for name in changes.keys() - names})

        # A setting that made no difference when taken from one leader will likely make none to this one.
        spare = {
            name
            for one in leaders
            for other in leaders[-_MOST_MISSES:]
            if points[other].changes.items() <= points[one].changes.items()
            for name in points[one].changes.keys() - points[other].changes.keys()
        }
        yield [without(spare)]
        yield [without([name]) for name in changes]
        for part in (0.5, 0.99):
            yield [space.tidy(changes | {name: space.knobs[name].back(changes[name], part)}) for name in changes]

    def _finalists(self) -> list[int]:
        """The smallest changes among the leaders, and the largest, which is the least likely to hang on a tie."""
        leaders = sorted(self.ranking().leaders(), key=self.size)
        return [] if 0 in leaders else list(dict.fromkeys(chain(leaders[: _FINALISTS - 1], leaders[-1:])))

    def _choose(self) -> list[int]:
        """Settle on a point and a front, and return those to check."""
        search = self.search
        if len(search.points[0].figures) >= search.confirming_seeds:
            leaders = Ranking(search.goal, search.points, search.confirming_seeds).leaders(allow_for_ties=True)
            search.chosen = min(leaders, key=self.size, default=0)
        front = search.front = self.ranking().front(self.size) if len(search.goal.objectives) > 1 else []
        steps = min(len(front), _FRONT_CHECKED)
        return [search.chosen, *(front[step * (len(front) - 1) // max(steps - 1, 1)] for step in range(steps))]
