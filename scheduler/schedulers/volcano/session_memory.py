"""What one session leaves for the next, so that each looks only at the jobs that wait or have changed."""

from typing import Any

from scheduler.model.state import State
from scheduler.schedulers.volcano.amounts import Amount
from scheduler.schedulers.volcano.cache import SchedulerCache
from scheduler.schedulers.volcano.jobs import Job, TaskStatus
from scheduler.schedulers.volcano.plugins.base import STEADY_HOOKS
from scheduler.schedulers.volcano.plugins.registry import PLUGINS, entry_name
from scheduler.schedulers.volcano.resolved import VolcanoConfig
from scheduler.schedulers.volcano.victim_table import VictimTable
from scheduler.schedulers.volcano.waiting_jobs import AdmittedJobs, UnadmittedJobs


class SessionMemory:
    def __init__(self, state: State, cache: SchedulerCache, config: VolcanoConfig) -> None:
        self.cache = cache
        self.unadmitted, self.admitted = UnadmittedJobs(cache), AdmittedJobs(cache)
        self.changed = cache.watch()
        """The jobs whose phase may be out of date."""
        self.tried: set[Job] = set()
        """The jobs that may have errors, attempts or a wait reason."""
        self.victim_table = VictimTable(state, cache)
        self.reused: dict[str, tuple[object, Any]] = {}
        self.total: Amount = {}
        entries = (PLUGINS[entry_name(plugin.name)] for plugin in config.plugins)
        self.is_steady = all(entry.steady or set(STEADY_HOOKS).isdisjoint(entry.overridden_hooks) for entry in entries)

    def open(self, total: Amount) -> None:
        """Make the jobs ready for a session in a cluster that has this much."""
        if total != self.total:
            self.total = total
            self.unadmitted.forget_answers()
            self.admitted.forget_answers()
        binding = TaskStatus.Binding
        for job in self.tried:
            if job.errors or job.failed_roles:
                job.reset_errors()
            job.attempts, job.wait_reason = {}, None
            if job.counts[binding]:
                for task in job.tasks.values():
                    if task.status is binding:
                        job.relabel(task, TaskStatus.Bound)
                self.changed.add(job)
        self.tried.clear()
