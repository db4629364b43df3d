"""Volcano's words for the jobs and pods that a cycle left waiting."""

from collections import Counter

from scheduler.placement.refusals import listed
from scheduler.volcano.jobs import Job, Status

_WAITS_FOR = {
    Status.Allocated: "minAvailable is satisfied",
    Status.Pipelined: "resource is released and minAvailable is satisfied",
}


def job_line(job: Job) -> str:
    counts = {status.name: job.counts[status] for status in Status if job.counts[status]}
    entries = sorted([f"{job.group.min_member} minAvailable", *(f"{count} {name}" for name, count in counts.items())])
    line = f"pod group is {'ready' if job.is_ready else 'not ready'}, {', '.join(entries)}"
    if job.pending:
        reasons = Counter("Schedulable" if _was_allocated(job, key) else "Unschedulable" for key in job.pending)
        line += f"; Pending: {listed(reasons)}"
    if job.errors:
        key, why = next(iter(job.errors.items()))
        line += f". Origin reason is {key.partition('/')[2]}: {why.words}"
    return line


def gang_line(job: Job) -> str:
    short = job.group.min_member - job.ready - sum(_was_allocated(job, key) for key in job.pending)
    return f"{short}/{len(job.tasks)} tasks in gang unschedulable: {job_line(job)}"


def pod_lines(job: Job, nodes: list[str]) -> dict[str, str]:
    """For each of the job's pods that is not bound."""
    fallback = job_line(job)
    lines = {key: job.errors[key].words if key in job.errors else fallback for key in job.pending}
    for key, attempt in job.attempts.items():
        lines[key] = f"Pod {key} can possibly be assigned to {nodes[attempt.row]}, once {_WAITS_FOR[attempt.status]}"
    for key, task in job.pending.items():
        if task.pod.template.gates:
            lines[key] = "Scheduling is blocked due to non-empty scheduling gates"
    return lines


def _was_allocated(job: Job, key: str) -> bool:
    return key in job.attempts and job.attempts[key].status is Status.Allocated
