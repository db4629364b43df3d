"""Spares allocate a turn that would fail just as that of a like job did, by repeating what that turn left behind."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

from scheduler.framework.interface import Scope
from scheduler.framework.ties import Tie
from scheduler.model.columns import Rows
from scheduler.model.log import Op
from scheduler.schedulers.volcano.jobs import Attempt, Task, WaitReason
from scheduler.schedulers.volcano.plugins.quota import OverBound
from scheduler.schedulers.volcano.session import Session
from scheduler.schedulers.volcano.waiting_jobs import WaitingJob


class _Turn(NamedTuple):
    """All that a failed turn leaves behind. A task is given by its place in `WaitingJob.tasks`."""

    steps: list[tuple[Op, int, int, int, float | None]]
    attempts: list[tuple[int, Attempt]]
    errors: list[tuple[int, WaitReason]]
    refusal: tuple[int, OverBound] | None
    checks: int
    """What it added to `State.attempts`."""


class _Fork(NamedTuple):
    """A tie in a turn, and how the turn went on for each node that has won it."""

    task: int
    rows: Rows
    by_winner: dict[Hashable, "_Fork | _Turn"]


class FailedTurns:
    """For one action. It knows the turns that have failed since one last placed a task or moved the sampler."""

    def __init__(self, session: Session) -> None:
        self._session, self._state, self._selection = session, session.state, session.selection
        hooks = session.plugins.hooks
        voters = {name for name, _ in (*hooks["job_ready"], *hooks["job_pipelined"])}
        self._applies = voters <= {"gang"} and not (self._selection.predicates or self._selection.scorers)
        self._by_kind: dict[Hashable, _Fork | _Turn] = {}

    def repeat(self, waiting: WaitingJob) -> bool:
        """Give the job the outcome of its first turn, if that is known."""
        job = waiting.job
        if not self._by_kind or (turn := self._by_kind.get(waiting.kind(self._selection))) is None:
            return False
        if job.errors or job.attempts or job.wait_reason or self._state.explained in job.tasks:
            return False
        tasks = waiting.tasks
        while isinstance(turn, _Fork):
            turn = turn.by_winner.get(self._selection.ties.pick(tasks[turn.task].pod.key, turn.rows, job.redraws))
        if turn is None or (turn.attempts and self._fits_nomination(tasks)):
            return False
        self._repeat_steps(turn, tasks)
        if turn.refusal:
            job.wait_reason = turn.refusal[1].about(tasks[turn.refusal[0]])
        return True

    def watch(self, waiting: WaitingJob, take_turn: Callable[[], bool]) -> bool:
        """Return `take_turn()`, and keep its outcome if it was the job's first and failed."""
        job, state, selection = waiting.job, self._state, self._selection
        is_fresh = (
            self._applies and len(job.pending) == len(job.tasks) and not (job.errors or job.attempts or job.wait_reason)
        )
        first, checks, start, narrowings = (
            len(state.log),
            state.attempts,
            selection.sampler.start,
            len(state.narrowings),
        )
        pending = len(job.pending)
        selection.ties.watched = ties = list[Tie]()
        is_ready = take_turn()
        selection.ties.watched = None
        if is_ready or len(job.pending) != pending or start != selection.sampler.start:
            self._by_kind.clear()
        elif is_fresh and narrowings == len(state.narrowings) and (kind := waiting.kind(selection)) is not None:
            self._keep(kind, waiting, first, state.attempts - checks, ties)
        return is_ready

    def _keep(self, kind: Hashable, waiting: WaitingJob, first: int, checks: int, ties: list[Tie]) -> None:
        job, tasks, log = waiting.job, waiting.tasks, self._state.log[first:]
        reason = job.wait_reason
        # Any other reason, and the error of a task that was skipped, may have a pod's name in its text.
        if not log or (reason is not None and not isinstance(reason, OverBound)):
            return
        if len(job.errors) != sum(step[0] is Op.FAIL for step in log):
            return
        # With such a check, a nominated node could come to fit during the turn.
        if job.attempts and any(
            check.scope is Scope.CLUSTER for check in self._selection.ranker.fit(tasks[0].pod.template).all
        ):
            return
        places = {task.pod.key: place for place, task in enumerate(tasks)}
        known, key = self._by_kind, kind
        for pod, rows, winner in ties:
            fork = known.setdefault(key, _Fork(places[pod], rows, {}))
            if not isinstance(fork, _Fork):
                return
            known, key = fork.by_winner, winner
        known[key] = _Turn(
            [(op, places[pod], row, start, total) for op, pod, row, start, total in log],
            [(places[pod], attempt) for pod, attempt in job.attempts.items()],
            [(places[pod], error) for pod, error in job.errors.items()],
            (places[reason.task.pod.key], reason) if reason else None,
            checks,
        )

    def _fits_nomination(self, tasks: list[Task]) -> bool:
        nominated = self._state.nominated
        rows = [nominated[task.pod.key] for task in tasks if task.pod.key in nominated]
        return bool(rows) and any(map(self._selection.ranker.fit(tasks[0].pod.template).mask().item, rows))

    def _repeat_steps(self, turn: _Turn, tasks: list[Task]) -> None:
        state, job, prefiltered = self._state, tasks[0].job, self._selection.prefiltered
        steps = [(op, tasks[place].pod.key, row, start, total) for op, place, row, start, total in turn.steps]
        state.attempts += turn.checks
        for place, error in turn.errors:
            job.fail(tasks[place], error)
            prefiltered.add(tasks[place])
        if not turn.attempts:
            state.log += steps
            return
        self._session.cache.log_undone(steps)
        for place, attempt in turn.attempts:
            job.attempts[tasks[place].pod.key] = attempt
            prefiltered.add(tasks[place])
        # A task that is released goes to the end of those that wait.
        for key in reversed(job.attempts):
            job.pending[key], state.unbound[key] = job.pending.pop(key), state.unbound.pop(key)
