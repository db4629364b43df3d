"""The turn of a job that must stay within one HyperNode: try each, and keep the best."""

from collections import deque
from dataclasses import dataclass

from scheduler.placement.ties import TOLERANCE
from scheduler.volcano.actions.turn import take_turn
from scheduler.volcano.hypernodes import HyperNode
from scheduler.volcano.jobs import Hold, Job, Task
from scheduler.volcano.policies.topology import NetworkTopology
from scheduler.volcano.session import Session
from scheduler.volcano.statement import Choice, Statement


@dataclass(frozen=True)
class _Trial:
    hypernode: HyperNode
    placements: list[tuple[Task, Choice]]
    rest: deque[Task]


def take_confined_turn(
    session: Session, job: Job, tasks: deque[Task], topology: NetworkTopology, highest: int
) -> Statement | None:
    tiers = topology.candidates(job, highest)
    if not tiers:
        arithmetic = f"No HyperNode of tier {highest} or lower has room for its minimum and for all its pending pods."
        job.hold = job.hold or Hold("", arithmetic)
    for tier in tiers:
        trials = []
        for hypernode in tier:
            job.forget_errors()
            rest = tasks.copy()
            if hypernode.nodes.any() and (statement := take_turn(session, job, rest, hypernode)):
                trials.append(_Trial(hypernode, statement.placements(), rest))
                statement.discard()
        if trials:
            best = _best(session, job, trials, topology)
            span = topology.tree.common(topology.span(job), best.hypernode)
            job.span = span.name if span else ""
            statement = session.statement()
            for task, choice in best.placements:
                statement.place(task, choice)
            tasks.clear()
            tasks.extend(best.rest)
            return statement
    return None


def _best(session: Session, job: Job, trials: list[_Trial], topology: NetworkTopology) -> _Trial:
    ties = session.search.ties
    scores = topology.rate(job, [each.hypernode for each in trials])

    def draw(trial: _Trial) -> tuple[int, bytes]:
        preferred = sum(ties.preferred.get(task.pod.key) == choice.row for task, choice in trial.placements)
        return -preferred, ties.draw(job.group.key, trial.hypernode.name)

    return min(
        (each for each, score in zip(trials, scores, strict=True) if score >= scores.max() - TOLERANCE), key=draw
    )
