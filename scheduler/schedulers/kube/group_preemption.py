"""Making room for a whole PodGroup, from 1.37 (`framework/preemption/podgrouppreemption.go`)."""

from collections import defaultdict
from collections.abc import Callable

from msgspec import Struct

from scheduler.framework.interface import Scope
from scheduler.model.pods import Pod
from scheduler.schedulers.kube.group_attempt import Attempt, GroupTrial, Step, assuming
from scheduler.schedulers.kube.nominator import Nominator
from scheduler.schedulers.kube.victims import Victim, VictimFinder

NO_VICTIMS = "No preemption victims found for incoming preemptor"
ONGOING = "ongoing preemption on nominated nodes"


class GroupCandidate(Struct, frozen=True):
    nominations: list[Step]
    victims: list[Pod]
    violations: int


def find_room(trial: GroupTrial, finder: VictimFinder, schedule: Callable[[], Attempt]) -> GroupCandidate | str:
    """Place the group as if no pod of lower priority ran, then spare each one that leaves those places free.

    Return the scheduler's message if that does not help.
    """
    state, template = trial.state, trial.pods[0].template
    if not template.preempts:
        return "not eligible due to preemptionPolicy=Never."
    nominated = {state.nominated[pod.key] for pod in trial.pods if pod.key in state.nominated}
    if any(finder.is_vacating(row, template.priority) for row in nominated):
        return ONGOING
    if not (rows := finder.occupied(template.priority).nonzero()[0].tolist()):
        return NO_VICTIMS
    lower = finder.below(template.priority, rows)
    finder.count(lower, -1)
    attempt = schedule()
    if attempt.failure:
        finder.count(lower, 1)
        return attempt.failure
    return GroupCandidate(attempt.assumed, *finder.reprieve(lower, _room_test(trial, attempt.assumed)))


def _room_test(trial: GroupTrial, steps: list[Step]) -> Callable[[Victim], bool]:
    """A test of whether the pods still fit their nodes, once a victim is put back."""
    state, fit = trial.state, trial.algorithm.fit
    templates = {step.pod.template for step in steps}
    is_local = all(check.scope is not Scope.CLUSTER for template in templates for check in fit(template).all)
    by_row = defaultdict(list)
    for step in steps:
        by_row[step.row].append(step)

    def still_fits(victim: Victim) -> bool:
        rows = {state.where[pod.key] for pod in victim.pods}
        affected = [step for row in rows for step in by_row.get(row, ())] if is_local else steps
        if not affected:
            return True
        with assuming(state) as assume:
            for step in affected:
                state.attempts += 1
                if not Nominator(step.pod, state).admits(fit(step.pod.template), step.row):
                    return False
                assume(step.pod, step.row)
        return True

    return still_fits
