"""What a Job and a Volcano Job say about pods that fail or are evicted. Plain and timed runs both follow it."""

from math import inf
from typing import Any

from scheduler.model.pods import Pod
from scheduler.snapshot.builders.metadata import Condition, Count, Int32, Written
from scheduler.snapshot.workloads.plans import ROLE

_USUAL_BACKOFF_LIMIT = 6


class FailureRule(Written):
    action: str = ""
    on_pod_conditions: tuple[Condition, ...] = ()
    on_exit_codes: dict[str, Any] | None = None

    @property
    def is_on_disruption(self) -> bool:
        return any(condition.type == "DisruptionTarget" for condition in self.on_pod_conditions)


class FailurePolicy(Written):
    rules: tuple[FailureRule, ...] = ()


class JobRetries(Written):
    """Part of a Job's spec."""

    backoff_limit: Count | None = None
    backoff_limit_per_index: Count | None = None
    pod_failure_policy: FailurePolicy | None = None

    @property
    def rules(self) -> tuple[FailureRule, ...]:
        return self.pod_failure_policy.rules if self.pod_failure_policy else ()

    @property
    def most_failures(self) -> float:
        if self.backoff_limit is not None:
            return self.backoff_limit
        return _USUAL_BACKOFF_LIMIT if self.backoff_limit_per_index is None else inf


class LifecyclePolicy(Written):
    action: str = ""
    event: str = ""
    events: tuple[str, ...] = ()
    timeout: str | None = None
    exit_code: int | None = None

    def answers(self, event: str) -> bool:
        named = not {event, "*"}.isdisjoint((self.event, *self.events))
        return named and (event != "PodPending" or self.timeout is not None)


class TaskPolicies(Written):
    name: str = ""
    min_available: Count | None = None
    policies: tuple[LifecyclePolicy, ...] = ()


class VolcanoJobPolicies(Written):
    """Part of a Volcano Job's spec."""

    tasks: tuple[TaskPolicies, ...] = ()
    policies: tuple[LifecyclePolicy, ...] = ()
    min_available: Count = 0
    min_success: Count | None = None
    max_retry: Int32 = 0

    def of_role(self, role: str) -> list[LifecyclePolicy]:
        """The task's own come first."""
        tasks = (task for index, task in enumerate(self.tasks) if (task.name or f"default{index}") == role)
        return [*(policy for task in tasks for policy in task.policies), *self.policies]


def role_of(pod: Pod) -> str:
    """Its task in a Volcano Job."""
    return pod.annotations.get(ROLE) or pod.template.labels.get(ROLE, "")
