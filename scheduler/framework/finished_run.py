"""The input of every check: a finished run, with its pods grouped by template."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from msgspec import Struct

from scheduler.config.resolved import Resolved
from scheduler.config.setup import Setup
from scheduler.framework.gang import Gang
from scheduler.framework.scheduler import Scheduler
from scheduler.model.pods import Pod, Template
from scheduler.model.result import Result
from scheduler.model.state import State


class FinishedRun(Struct, frozen=True, dict=True):
    scheduler: Scheduler
    setup: Setup
    config: Resolved
    result: Result

    @property
    def state(self) -> State:
        return self.scheduler.state

    @cached_property
    def all_pods(self) -> dict[Template, list[Pod]]:
        """The running and pending pods of every scheduler, and those that await their job's admission."""
        found = defaultdict(list)
        for pod in (*self.state.pods.values(), *self.state.uncreated_pods):
            if not pod.finished:
                found[pod.template].append(pod)
        return {template: pods for template, pods in found.items() if not template.terminating}

    @cached_property
    def served(self) -> dict[Template, list[Pod]]:
        """The pods of `all_pods` that the run's scheduler serves."""
        return {template: pods for template, pods in self.all_pods.items() if self.scheduler.serves(pods[0])}

    @cached_property
    def gangs(self) -> list[Gang]:
        return self.scheduler.gangs(pod for pods in self.served.values() for pod in pods)

    def any_to_place(self, pods: Iterable[Pod]) -> bool:
        return any(pod.key in self.result.placements for pod in pods)

    def any_pending(self, pods: Iterable[Pod]) -> bool:
        return any(pod.key in self.result.pending for pod in pods)
