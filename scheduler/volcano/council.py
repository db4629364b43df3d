"""How the plugins' answers combine, tier by tier."""

from collections.abc import Callable, Iterable, Sequence
from functools import cmp_to_key
from typing import Any, Literal, TypeVar

from scheduler.model.cluster import Queue
from scheduler.volcano.jobs import Hold, Job, Task
from scheduler.volcano.policies import policy_of
from scheduler.volcano.policies.base import FLAGS, Opening, Policy
from scheduler.volcano.policies.capacity import Capacity
from scheduler.volcano.tiers import Plugin

P = TypeVar("P", bound=Policy)
Voter = tuple[str, Callable[..., Any]]


class Council:
    def __init__(self, tiers: Sequence[Sequence[Plugin]], opening: Opening) -> None:
        self._opening, self._ties = opening, opening.ties
        self._tiers = [[kind(p, opening) for p in tier if (kind := policy_of(p.name))] for tier in tiers]
        questions = [name for name in vars(Policy) if not name.startswith("_")]
        self._by_tier = {question: [_voters(tier, question) for tier in self._tiers] for question in questions}
        self.voters = {question: [each for tier in tiers for each in tier] for question, tiers in self._by_tier.items()}
        """For each question, the name and method of each plugin that answers it."""
        self.queue_key = cmp_to_key(self._queue_order)
        if capacity := self.find(Capacity):
            capacity.in_victim_order = self.in_victim_order

    def find(self, kind: type[P]) -> P | None:
        return next((each for tier in self._tiers for each in tier if isinstance(each, kind)), None)

    def job_key(self, job: Job) -> tuple[Any, ...]:
        return (*self._keys("job_key", job), job.group.created, job.sort_name)

    def in_order(self, tasks: Iterable[Task]) -> list[Task]:
        tasks = list(tasks)
        if len(tasks) < 2:
            return tasks
        numbered = sum(task.index is not None for task in tasks)
        if 0 < numbered < len(tasks):
            return sorted(tasks, key=cmp_to_key(self._task_order))
        return sorted(tasks, key=lambda task: (self._keys("task_key", task), task.index, *self._age(task)))

    def in_victim_order(self, claimant: Task, victims: list[Task]) -> list[Task]:
        queues = self._opening.queues
        mine = queues[claimant.job.group.queue]

        def order(one: Task, other: Task) -> float:
            first, second = queues[one.job.group.queue], queues[other.job.group.queue]
            if first is not second:
                nearness = (self._keys("victim_queue_key", each, mine) for each in (first, second))
                return _compare(*nearness) or -self._queue_order(first, second)
            return _compare(self._keys("job_key", other.job), self._keys("job_key", one.job)) or -self._task_order(
                one, other
            )

        return sorted(victims, key=cmp_to_key(order))  # type: ignore[arg-type]

    def hold(self, question: Literal["invalid", "overused", "over_quota"], subject: Job | Queue | Task) -> Hold | None:
        """The first plugin's objection."""
        for _, ask in self.voters[question]:
            if found := ask(subject):
                return found  # type: ignore[no-any-return]
        return None

    def all_agree(self, question: Literal["ready", "may_reclaim"], subject: Job | Task) -> bool:
        return all(ask(subject) for _, ask in self.voters[question])

    def tell(self, news: Literal["admitted", "charge"], *details: object) -> None:
        for _, hear in self.voters[news]:
            hear(*details)

    def pipelined(self, job: Job) -> bool:
        return self._vote("pipelined", job) is True

    def refuses_admission(self, job: Job) -> Hold | None:
        outcome = self._vote("admits", job)
        return outcome if isinstance(outcome, Hold) else None

    def starving(self, job: Job) -> bool:
        tier = next(filter(None, self._by_tier["starving"]), [])
        return bool(tier) and all(ask(job) for _, ask in tier)

    def victims(
        self, question: Literal["preempt_victims", "reclaim_victims"], task: Task, candidates: list[Task]
    ) -> tuple[list[Task], str]:
        """Those on whom the first tier with any agrees, and that tier's plugins. An empty list is no veto."""
        replaces = self._opening.behaviour.replaces_empty_victims
        victims: list[Task] | None = None
        for tier in self._by_tier[question]:
            for _, ask in tier:
                offered = ask(task, candidates)
                if not offered:
                    victims = None if replaces or victims is None else []
                    break
                victims = offered if victims is None else [each for each in victims if each in offered]
                if replaces and not victims:
                    victims = None
            if victims:
                return victims, ", ".join(name for name, _ in tier)
        return [], ""

    def _vote(self, question: str, job: Job) -> Hold | bool:
        """The first tier that votes decides, and in it one no wins."""
        for tier in self._by_tier[question]:
            voted = False
            for _, ask in tier:
                vote: Hold | bool | None = ask(job)
                if vote is not None and vote is not True:
                    return vote
                voted |= bool(vote)
            if voted:
                break
        return True

    def _keys(self, question: str, *subject: object) -> list[float]:
        return [ask(*subject) for _, ask in self.voters[question]]

    def _queue_order(self, one: Queue, other: Queue) -> int:
        for _, ask in self.voters["queue_order"]:
            if order := ask(one, other):
                return -1 if order < 0 else 1
        return _compare((one.created, one.name), (other.created, other.name))

    def _age(self, task: Task) -> tuple[float, str]:
        pod = task.pod
        if self._opening.behaviour.orders_by_uid and not pod.recreated:
            return pod.created, self._ties.uid(pod.uid)
        # A pod that stands for its replacement still has the old UID.
        attempt = 0 if self._opening.behaviour.orders_by_uid else task.job.redraws
        return pod.created, self._ties.draw(pod.uid, str(attempt)).hex()

    def _task_order(self, one: Task, other: Task) -> int:
        by_number = 0 if one.index is None or other.index is None else one.index - other.index
        by_age = _compare(self._age(one), self._age(other))
        return _compare(self._keys("task_key", one), self._keys("task_key", other)) or by_number or by_age


def _voters(tier: Sequence[Policy], question: str) -> list[Voter]:
    return [
        (each.plugin.name, getattr(each, question))
        for each in tier
        if getattr(type(each), question) is not getattr(Policy, question)
        and (question not in FLAGS or FLAGS[question] in each.plugin.flags)
    ]


def _compare(one: Any, other: Any) -> int:
    return int(one > other) - int(one < other)
