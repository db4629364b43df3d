"""Spares preempt and reclaim the jobs for which no node in the whole cluster is promising."""

from collections.abc import Callable, Hashable, Iterable, Iterator

from scheduler.model.columns import Rows
from scheduler.schedulers.volcano.actions.promising_nodes import PromisingNodes
from scheduler.schedulers.volcano.jobs import Task
from scheduler.schedulers.volcano.session import Session
from scheduler.schedulers.volcano.waiting_jobs import WaitingJob

# In place of the nodes that a futile search samples from: the task may not search, or its search could succeed.
_NO_SEARCH, _WORTH_A_TRY = "no search", "worth a try"


class FutileSearches:
    """For one action. Such a job's searches only move the sampler and count as attempts."""

    def __init__(
        self,
        session: Session,
        promising: PromisingNodes,
        may_try: Callable[[Task], bool],
        is_barred: Callable[[Task], bool | None] | None = None,
    ) -> None:
        """`may_try` answers alike for the tasks of jobs of one kind.

        Only preempt gives `is_barred`, which says whether a nomination keeps a task from searching, or None if unsure.
        """
        self._session, self._promising, self._may_try, self._is_barred = session, promising, may_try, is_barred
        self._preempts = is_barred is not None
        self._applies = not (session.selection.predicates or (self._preempts and session.selection.scorers))

    def others(self, jobs: Iterable[WaitingJob], *, own_job: bool = False) -> Iterator[WaitingJob]:
        """Pass over the futile jobs, and yield each other one at its turn. `own_job` is as in `PromisingNodes`."""
        state, selection = self._session.state, self._session.selection
        # A verdict takes a search of every node, so none is sought while each job changes the cluster.
        verdicts: dict[Hashable, Rows | str] | None = None
        for waiting in jobs:
            job = waiting.job
            if verdicts is not None and len(job.pending) == len(job.tasks) and (kind := waiting.kind(selection)):
                if (verdict := verdicts.get(kind)) is None:
                    verdict = verdicts[kind] = self._verdict(waiting.tasks[0], own_job=own_job)
                if verdict is not _WORTH_A_TRY and (tasks := self._searchers(waiting, own_job=own_job)) is not None:
                    if tasks and not isinstance(verdict, str):
                        selection.pass_searches(tasks, verdict)
                    continue
            before = len(state.pipelined), len(state.evicted)
            self._session.tried.add(job)
            yield waiting
            if before != (len(state.pipelined), len(state.evicted)):
                verdicts = None
            elif verdicts is None and self._applies:
                verdicts = {}

    def _searchers(self, waiting: WaitingJob, *, own_job: bool) -> list[Task] | None:
        """The tasks that search if every search fails. None if a nomination makes the job's turn do more."""
        is_barred = self._is_barred
        if is_barred is None or self._session.state.nominated.keys().isdisjoint(waiting.job.pending):
            return waiting.tasks[:1] if own_job else waiting.searchers
        if own_job:
            barred = is_barred(waiting.tasks[0])
            return None if barred is None else [] if barred else waiting.tasks[:1]
        return waiting.searchers if all(is_barred(task) is False for task in waiting.tasks) else None

    def _verdict(self, task: Task, *, own_job: bool) -> Rows | str:
        session, selection = self._session, self._session.selection
        if not self._may_try(task):
            return _NO_SEARCH
        # Preempt scores the sample, which shows which scorers are idle.
        if self._preempts and selection.ranker.scores(task.pod.template).varying:
            return _WORTH_A_TRY
        rows = selection.resolvable_nodes(task)
        return _WORTH_A_TRY if len(self._promising.among(rows, task, session.statement(), own_job=own_job)) else rows
