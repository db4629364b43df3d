from scheduler.volcano.jobs import Task
from scheduler.volcano.policies.base import Policy


class Conformance(Policy):
    """The cluster's own pods are never victims."""

    def preempt_victims(self, task: Task, candidates: list[Task]) -> list[Task]:
        return [
            each
            for each in candidates
            if each.pod.template.namespace != "kube-system"
            and each.pod.template.priority_class not in ("system-cluster-critical", "system-node-critical")
        ]

    reclaim_victims = preempt_victims
