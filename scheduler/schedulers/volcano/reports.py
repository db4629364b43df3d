"""Volcano's part of a result: its jobs, its queues, and why each pod waits, in Volcano's own words."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from scheduler.framework.filter_failures import format_reasons
from scheduler.model.cluster import Cluster, Queue
from scheduler.model.pods import GROUP_ANNOTATION, Pod
from scheduler.model.result import JobReport, JobState, QueueReport
from scheduler.model.words import counted
from scheduler.schedulers.volcano.amounts import Amount, add, amount_of, describe, in_units
from scheduler.schedulers.volcano.cluster_info import queue_ancestors
from scheduler.schedulers.volcano.dra import add_claimed
from scheduler.schedulers.volcano.jobs import Job, TaskStatus, WaitReason
from scheduler.schedulers.volcano.plugins.capacity import CapacityPlugin
from scheduler.schedulers.volcano.plugins.dra_quota import capability_of
from scheduler.schedulers.volcano.plugins.quota import QueueAttr, QuotaPlugin
from scheduler.schedulers.volcano.session import Session

# By queue: what is allocated, and what pending pods request.
Totals = tuple[dict[str, Amount], dict[str, Amount]]
_STATUS_NAMES = [status.name for status in TaskStatus]
_WAITS_FOR = {
    TaskStatus.Allocated: "minAvailable is satisfied",
    TaskStatus.Pipelined: "resource is released and minAvailable is satisfied",
}


def job_report(session: Session, job: Job) -> JobReport:
    group = job.group
    reason = _wait_reason(session, job) if job.pending or group.phase in ("Pending", "Inqueue") else WaitReason("")
    return JobReport(
        state=_state(job),
        queue=group.queue,
        reason=reason.message or reason.arithmetic,
        arithmetic=reason.arithmetic if reason.message else "",
        limit=reason.queue,
        pods=len(job.tasks) + len(group.uncreated_pods),
        placed=job.placed,
        minimum=group.min_member,
    )


def pending_reasons(session: Session, jobs: Iterable[Job], served: Iterable[Pod]) -> dict[str, str]:
    reasons: dict[str, str] = {}
    for job in jobs:
        if job.group.queue not in session.queues:
            reasons |= dict.fromkeys(job.pending, _no_queue(job))
        elif job.pending:
            reasons |= _pod_messages(job, session.state.nodes.names)
        if job.group.uncreated_pods:
            reason = f"Not created until its job is admitted: {job_report(session, job).reason}"
            reasons |= {pod.key: reason for pod in job.group.uncreated_pods}
    for pod in served:
        if pod.key not in reasons:
            name = pod.annotations.get(GROUP_ANNOTATION)
            cause = f"its PodGroup {name} does not exist" if name else "it is in no PodGroup"
            reasons[pod.key] = f"Volcano does not see this pod, as {cause}."
    return reasons


def queue_totals(jobs: Iterable[Job], queues: Mapping[str, Queue], cluster: Cluster) -> Totals:
    """A queue's totals include those of its descendants."""
    allocated: dict[str, Amount] = defaultdict(dict)
    pending: dict[str, Amount] = defaultdict(dict)
    jobs = [job for job in jobs if job.group.queue in queues]
    if cluster.dra.claims or cluster.dra.templates:
        add_claimed(jobs, cluster, allocated, pending)
    for job in jobs:
        add(allocated[job.group.queue], job.allocated)
        if job.pending:
            add(pending[job.group.queue], job.pending_amount())
        for pod in job.group.uncreated_pods:
            add(pending[job.group.queue], amount_of(pod.template.demand))
    for table in (allocated, pending):
        for name, own in [(name, dict(amount)) for name, amount in table.items()]:
            for ancestor in queue_ancestors(queues, name):
                add(table[ancestor], own)
    return allocated, pending


def queue_reports(session: Session, before: Totals) -> dict[str, QueueReport]:
    allocated, pending = queue_totals(session.jobs, session.queues, session.state.cluster)
    quota, capacity = session.plugins.find(QuotaPlugin), session.plugins.find(CapacityPlugin)
    is_tree = capacity is not None and capacity.is_tree
    reports = {}
    for name, queue in session.queues.items():
        if name == "root" and not is_tree and not any(job.group.queue == name for job in session.jobs):
            continue
        attr = quota.attrs[name] if quota else QueueAttr.of(queue)
        reports[name] = QueueReport(
            deserved=in_units(attr.deserved),
            allocated=in_units(allocated[name]),
            before=in_units(before[0][name]),
            pending=in_units(pending[name]),
            pending_before=in_units(before[1][name]),
            guaranteed=in_units(attr.guarantee),
            limit=in_units(attr.limit | (capability_of(queue) if capacity else {}))
            | {resource: 0.0 for resource, value in attr.limit.items() if not value},
            parent=(queue.parent or "root") if is_tree and name != "root" else "",
        )
    return reports


def _state(job: Job) -> JobState:
    if job.group.phase == "Pending":
        return "waiting"
    if job.group.phase == "Completed" and job.tasks and not job.pending:
        return "failed" if job.counts[TaskStatus.Failed] else "finished"
    return "running" if job.placed and job.ready >= job.group.min_member else "admitted"


def _no_queue(job: Job) -> str:
    return f"Volcano does not see this job, as its queue {job.group.queue} does not exist."


def _wait_reason(session: Session, job: Job) -> WaitReason:
    if job.group.queue not in session.queues:
        return WaitReason("", _no_queue(job))
    if job.group.phase == "Pending":
        return job.wait_reason or WaitReason("", "No action in the config admits it.")
    if (invalid := session.plugins.job_valid(job)) is not None:
        kept = ", ".join(describe(job.inqueue(less_allocated=True)))
        note = f" It keeps {kept} of its queue's quota." if kept else ""
        return WaitReason(invalid.message, invalid.arithmetic + note)
    if not job.pending:
        return WaitReason("")
    message, sums = _job_message(job), []
    if not job.is_ready:
        short = job.group.min_member - job.ready - _schedulable(job)
        message = f"{short}/{len(job.tasks)} tasks in gang unschedulable: {message}"
        found = job.ready + job.pending_best_effort + len(job.attempts)
        if not job.policies:
            sums.append(f"It needs {counted(job.group.min_member, 'pod')} at once, and there is room for {found}.")
    if job.wait_reason:
        sums.append(job.wait_reason.arithmetic)
    if job.errors:
        key, error = next(iter(job.errors.items()))
        sums.append(f"No node takes {key.partition('/')[2]}. {error.arithmetic}".strip())
    sums += session.eviction_notes.get(job, ())
    return WaitReason(message, " ".join(sums), job.wait_reason.queue if job.wait_reason else "")


def _job_message(job: Job) -> str:
    """Mirrors `JobInfo.FitError`."""
    counts = [f"{count} {name}" for name, count in zip(_STATUS_NAMES, job.counts, strict=True) if count]
    entries = sorted([f"{job.group.min_member} minAvailable", *counts])
    line = f"pod group is {'ready' if job.is_ready else 'not ready'}, {', '.join(entries)}"
    if job.pending:
        schedulable = _schedulable(job)
        reasons = {"Schedulable": schedulable, "Unschedulable": len(job.pending) - schedulable}
        line += f"; Pending: {format_reasons(reasons)}"
    if job.errors:
        key, reason = next(iter(job.errors.items()))
        line += f". Origin reason is {key.partition('/')[2]}: {reason.message}"
    return line


def _pod_messages(job: Job, nodes: list[str]) -> dict[str, str]:
    """The message of each unbound pod of the job. Mirrors `JobInfo.TaskSchedulingReason`."""
    fallback = _job_message(job)
    lines = {key: job.errors[key].message if key in job.errors else fallback for key in job.pending}
    for key, attempt in job.attempts.items():
        lines[key] = f"Pod {key} can possibly be assigned to {nodes[attempt.row]}, once {_WAITS_FOR[attempt.status]}"
    for key, task in job.pending.items():
        if task.pod.template.gates:
            lines[key] = "Scheduling is blocked due to non-empty scheduling gates"
    return lines


def _schedulable(job: Job) -> int:
    """How many of its pending tasks were allocated a node in this cycle."""
    return sum(attempt.status is TaskStatus.Allocated for key, attempt in job.attempts.items() if key in job.pending)
