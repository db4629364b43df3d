"""Volcano's part of a result: its jobs, its queues, and why each pod waits."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from scheduler.model.cluster import Queue
from scheduler.model.pods import GROUP_ANNOTATION, Pod
from scheduler.model.result import JobReport, JobState, QueueReport
from scheduler.model.words import counted
from scheduler.volcano import messages
from scheduler.volcano.amounts import Amount, add, amount_of, in_units, written
from scheduler.volcano.jobs import Hold, Job, Status
from scheduler.volcano.policies.capacity import Capacity
from scheduler.volcano.policies.quota import Account, Quota
from scheduler.volcano.session import Session

# What each queue holds, and what its pending pods ask for.
Totals = tuple[dict[str, Amount], dict[str, Amount]]


def job_report(session: Session, job: Job) -> JobReport:
    group = job.group
    hold = _hold(session, job) if job.pending or group.phase in ("Pending", "Inqueue") else Hold("")
    return JobReport(
        state=_state(job),
        queue=group.queue,
        reason=hold.words or hold.arithmetic,
        arithmetic=hold.arithmetic if hold.words else "",
        limit=hold.queue,
        pods=len(job.tasks) + len(group.unborn),
        placed=job.placed,
        minimum=group.min_member,
    )


def pending_reasons(session: Session, jobs: Iterable[Job], served: Iterable[Pod]) -> dict[str, str]:
    reasons: dict[str, str] = {}
    for job in jobs:
        if job.group.queue not in session.queues:
            reasons |= dict.fromkeys(job.pending, _no_queue(job))
        elif job.pending:
            reasons |= messages.pod_lines(job, session.state.nodes.names)
        if job.group.unborn:
            why = f"Not created until its job is admitted: {job_report(session, job).reason}"
            reasons |= {pod.key: why for pod in job.group.unborn}
    for pod in served:
        if pod.key not in reasons:
            name = pod.annotations.get(GROUP_ANNOTATION)
            cause = f"its PodGroup {name} does not exist" if name else "it is in no PodGroup"
            reasons[pod.key] = f"Volcano does not see this pod, as {cause}."
    return reasons


def queue_totals(jobs: Iterable[Job], queues: Mapping[str, Queue]) -> Totals:
    """A queue's totals include those of the queues below it."""
    held: dict[str, Amount] = defaultdict(dict)
    pending: dict[str, Amount] = defaultdict(dict)
    for job in (each for each in jobs if each.group.queue in queues):
        add(held[job.group.queue], job.held)
        for task in job.pending.values():
            add(pending[job.group.queue], task.amount)
        for pod in job.group.unborn:
            add(pending[job.group.queue], amount_of(pod.template.demand))
    for table in (held, pending):
        for name, own in [(name, dict(amount)) for name, amount in table.items()]:
            for ancestor in _ancestors(queues, name):
                add(table[ancestor], own)
    return held, pending


def queue_reports(session: Session, before: Totals) -> dict[str, QueueReport]:
    held, pending = queue_totals(session.jobs, session.queues)
    quota, capacity = session.council.find(Quota), session.council.find(Capacity)
    is_tree = capacity is not None and capacity.is_tree
    reports = {}
    for name, queue in session.queues.items():
        if name == "root" and not is_tree and not any(job.group.queue == name for job in session.jobs):
            continue
        account = quota.accounts[name] if quota else Account.of(queue)
        reports[name] = QueueReport(
            deserved=in_units(account.deserved),
            allocated=in_units(held[name]),
            before=in_units(before[0][name]),
            pending=in_units(pending[name]),
            pending_before=in_units(before[1][name]),
            guaranteed=in_units(account.guarantee),
            limit=in_units(account.limit) | {resource: 0.0 for resource, each in account.limit.items() if not each},
            parent=(queue.parent or "root") if is_tree and name != "root" else "",
        )
    return reports


def _ancestors(queues: Mapping[str, Queue], name: str) -> list[str]:
    found = [name]
    while name in queues and name != "root" and (name := queues[name].parent or "root") not in found:
        found.append(name)
    return found[1:]


def _state(job: Job) -> JobState:
    if job.group.phase == "Pending":
        return "waiting"
    if job.group.phase == "Completed" and job.tasks and not job.pending:
        return "failed" if job.counts[Status.Failed] else "finished"
    return "running" if job.placed and job.ready >= job.group.min_member else "admitted"


def _no_queue(job: Job) -> str:
    return f"Volcano does not see this job, as its queue {job.group.queue} does not exist."


def _hold(session: Session, job: Job) -> Hold:
    if job.group.queue not in session.queues:
        return Hold("", _no_queue(job))
    if job.group.phase == "Pending":
        return job.hold or Hold("", "No action in the config admits it.")
    if invalid := session.council.hold("invalid", job):
        kept = ", ".join(f"{written(name, each)} {name}" for name, each in job.promised(less_held=True).items() if each)
        return Hold(invalid.words, invalid.arithmetic + (f" It keeps {kept} of its queue's quota." if kept else ""))
    if not job.pending:
        return Hold("")
    words = messages.job_line(job) if job.is_ready else messages.gang_line(job)
    sums = []
    if not job.is_ready:
        found = job.ready + job.excused + len(job.attempts)
        sums.append(f"It needs {counted(job.group.min_member, 'pod')} at once, and there is room for {found}.")
    if job.hold:
        sums.append(job.hold.arithmetic)
    if job.errors:
        key, why = next(iter(job.errors.items()))
        sums.append(f"No node takes {key.partition('/')[2]}. {why.arithmetic}".strip())
    return Hold(words, " ".join(sums), job.hold.queue if job.hold else "")
