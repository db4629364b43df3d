"""A weight search from its goal to its report."""

from msgspec import Struct

from scheduler.analysis.compare.comparison import leave_out_redone_work, unequal_load_notes
from scheduler.analysis.compare.differences import JUDGED_BY_DEFAULT, Difference, differences
from scheduler.analysis.sampling import Runner, StudyInputs, serial_runner
from scheduler.analysis.tune.goals import LARGE_JOBS, Goal
from scheduler.analysis.tune.search import HELD_OUT_SEED_OFFSET, Search, Searcher
from scheduler.analysis.tune.space import Changes
from scheduler.analysis.uncertainty import CERTAIN
from scheduler.config.setup import Setup
from scheduler.masking.cures import cure_between
from scheduler.model.cluster import Cluster
from scheduler.scenario.schema import Scenario
from scheduler.setups import edit
from scheduler.simulation.metrics import METRICS
from scheduler.simulation.run import Progress

_NO_VERDICT = "No verdict: something that is not modelled could change which config is best."


class Trial(Struct, kw_only=True):
    number: int
    """0 is the setup as it is."""
    changes: Changes
    """The changed values by control id, as `edit` takes them."""
    metrics: dict[str, float]
    """The goal's metrics on the search's own seeds. The leaders' look too good, since they were chosen on these."""
    within_limits: bool
    on_front: bool
    held_out: dict[str, Difference] | None = None
    """Against the setup as it is, on seeds that the search did not use. Only for the chosen point and the front."""


class Tuning(Struct, kw_only=True):
    schema: int = 1
    objective: str
    before: float
    after: float
    """The first objective, on seeds that the search did not use."""
    improved: bool
    """If false, `setup` is the one that was given."""
    message: str
    best: int
    """The number of the trial that `setup` is."""
    changes: Changes
    diff: str
    setup: Setup
    metrics: dict[str, Difference]
    """Every metric of `setup` against the one given, on those seeds."""
    held_out_seeds: list[int]
    trials: list[Trial]
    notes: list[str]
    unmodelled: list[str]
    withheld: list[str] = []
    """Why there is no verdict on whether any config is better. Empty if there is one."""


def tune(
    cluster: Cluster,
    setup: Setup,
    goal: Goal,
    *,
    scenario: Scenario | None = None,
    inflate: float | None = None,
    runner: Runner | None = None,
    progress: Progress | None = None,
) -> Tuning:
    """Search the weights. `progress` gets the runs done and an estimate of their total, and may raise to cancel."""
    goal.check()
    inputs = StudyInputs(cluster, scenario, inflate)
    searcher, run = Searcher(inputs, setup, Search(goal=goal.with_default_limit())), runner or serial_runner(inputs)
    while requests := searcher.ask():
        if progress:
            progress(searcher.search.runs, searcher.search.runs_expected)
        searcher.tell(run(requests))
    return report(inputs, searcher)


def trials_of(searcher: Searcher) -> list[Trial]:
    """The trials that have been run so far."""
    search = searcher.search
    if not search.points or len(search.points[0].figures) < search.seeds:
        return []
    ranking, today = searcher.ranking(), search.points[0].held_out
    front = set(ranking.front(searcher.size) if len(search.goal.objectives) > 1 else ())
    trials = []
    for number, means in ranking.means.items():
        point, within, on_front = search.points[number], not ranking.overrun(number), number in front
        trial = Trial(number=number, changes=point.changes, metrics=means, within_limits=within, on_front=on_front)
        if number and point.held_out:
            trial.held_out = differences(today, point.held_out, means, uncertainty=search.uncertainty)
        trials.append(trial)
    return trials


def report(inputs: StudyInputs, searcher: Searcher) -> Tuning:
    """The report of a finished search."""
    search, trials = searcher.search, trials_of(searcher)
    goal, today = search.goal, search.points[0].held_out
    withheld = [] if _is_decided(search, trials) else list(search.uncertainty.reasons)
    objection = _NO_VERDICT if withheld else _objection(searcher, trials)
    best = 0 if objection else search.chosen
    uncertainty = search.uncertainty if best else CERTAIN
    checked = differences(today, search.points[best].held_out, (*JUDGED_BY_DEFAULT, *goal.objectives), 1, uncertainty)
    redone = leave_out_redone_work(checked, today[0], (*goal.objectives, *goal.all_limits))
    if best:
        # The goal's metrics were named beforehand, so only they share the risk of their verdicts.
        checked |= trials[best].held_out or {}
    first = checked[goal.objectives[0]]
    # With nothing to change, `edit` still fills in a config that comes from the snapshot.
    before, after = (edit(searcher.setup_of(number), {}, inputs.cluster) for number in (0, best))
    gains = "; ".join(_gain(name, checked[name]) for name in goal.objectives)
    worse = [METRICS[name].label for name, difference in checked.items() if difference.verdict == "worse"]
    unsure = [METRICS[name].label for name, difference in checked.items() if difference.may_be_worse]
    return Tuning(
        objective=goal.objectives[0],
        before=first.a,
        after=first.b,
        improved=not objection,
        message=objection or f"{gains}, on {len(today)} seeds that the search did not use.",
        best=best,
        changes=search.points[best].changes,
        diff=cure_between(before, after, "").diff,
        setup=after,
        metrics=checked,
        held_out_seeds=[goal.seed + HELD_OUT_SEED_OFFSET + step for step in range(len(today))],
        trials=trials,
        notes=[
            *([f"It has a cost. These get worse: {'; '.join(worse)}."] if worse else []),
            *([f"Something that is not modelled could make these worse: {'; '.join(unsure)}."] if unsure else []),
            *([] if withheld else _cost_of_large_jobs(goal, trials, best)),
            *unequal_load_notes(checked),
            *redone,
            *inputs.notes,
        ],
        unmodelled=search.unmodelled,
        withheld=withheld,
    )


def _is_decided(search: Search, trials: list[Trial]) -> bool:
    """Whether the goal's metrics have their verdicts, and keep or break their limits, whatever is not modelled."""
    goal, uncertainty = search.goal, search.uncertainty
    checked = trials[search.chosen].held_out
    if checked is None:
        return not any(map(uncertainty.of, (*goal.objectives, *goal.held_limits)))
    return all(checked[name].verdict != "unknown" for name in goal.objectives) and not any(
        checked[name].may_be_worse if worst is None else abs(checked[name].b - worst) < uncertainty.of(name)
        for name, worst in goal.held_limits.items()
    )


def _objection(searcher: Searcher, trials: list[Trial]) -> str:
    """Why no change is proposed, or an empty string if the chosen point stands."""
    search = searcher.search
    goal, checked = search.goal, trials[search.chosen].held_out
    if not search.pods:
        return "Nothing better was found: no pod waits for this scheduler. A scenario can add workloads."
    if not searcher.space.dimensions:
        return "Nothing better was found: no weight of this config tells this cluster's nodes apart."
    if not any(trial.within_limits for trial in trials):
        return f"Nothing better was found: none of {len(trials) - 1:,} configs kept within the limits."
    if checked is None:
        trade = " Some gain in one objective at the other's cost." if set(search.front) - {0} else ""
        return f"Nothing better was found among {len(trials) - 1:,} configs.{trade}"
    fresh = f"on {search.check_seeds} seeds that the search did not use"
    for name, worst in goal.held_limits.items():
        difference = checked[name]
        if difference.verdict == "worse" if worst is None else (difference.b - worst) * METRICS[name].sign < 0:
            return f"Nothing better was found: {fresh}, the best config broke the limit on {name}."
    verdicts = {checked[name].verdict for name in goal.objectives}
    # Where today's config is beyond a limit, to come within it is the gain.
    if trials[0].within_limits and ("better" not in verdicts or "worse" in verdicts):
        return f"Nothing better was found: {fresh}, the best gain was within the noise, or too small to matter."
    return ""


def _cost_of_large_jobs(goal: Goal, trials: list[Trial], best: int) -> list[str]:
    """A note if a config that places fewer large jobs leads on the first objective: the user may not know the limit."""
    if goal.limits.get(LARGE_JOBS, 0) is not None:
        return []
    name, today = goal.objectives[0], trials[0].metrics[LARGE_JOBS]
    metric, chosen = METRICS[name], trials[best].metrics[name]
    barred = (trial for trial in trials if not trial.within_limits and trial.metrics[LARGE_JOBS] < today)
    leader = max(barred, key=lambda trial: metric.sign * trial.metrics[name], default=None)
    if leader is None or metric.sign * (leader.metrics[name] - chosen) < metric.margin_at(chosen):
        return []
    placed, before = map(METRICS[LARGE_JOBS].format, (leader.metrics[LARGE_JOBS], today))
    return [
        f"Trial {leader.number} does better on the search's own seeds ({metric.label}: "
        f"{metric.format(leader.metrics[name])}), but the large jobs that it places fall from {before} to {placed}. "
        f"To allow that, search with the limit {LARGE_JOBS}>=0."
    ]


def _gain(name: str, difference: Difference) -> str:
    metric = METRICS[name]
    aside = " (no real difference)" * (difference.verdict == "same" and difference.a != difference.b)
    return f"{metric.label}: {metric.format(difference.a)} before, {metric.format(difference.b)} after{aside}"
