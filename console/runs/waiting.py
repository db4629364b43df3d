"""What a run left waiting, each thing told once."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from console.runs import results, tables
from console.runs.models import Run
from scheduler.model.result import JobReport

# YuniKorn names the pod in each reason, which would keep alike pods apart.
_REQUEST_ID = re.compile(r"[Rr]equest '[^']*'")


class Obstacle(NamedTuple):
    """A held job with its pending pods, or pods of no such job that share a reason."""

    pods: list[str]
    reason: str
    """In the scheduler's words."""
    job: str = ""
    arithmetic: str = ""


def of_run(run: Run) -> list[Obstacle]:
    return obstacles(results.jobs(run), results.pending(run), results.workloads(run))


def obstacles(
    jobs: Mapping[str, JobReport], pending: Mapping[str, str], workloads: Mapping[str, Sequence[str]]
) -> list[Obstacle]:
    """Those that hold the most pods come first."""
    found = [
        Obstacle([pod for pod in workloads.get(name, ()) if pod in pending], job.reason, name, job.arithmetic)
        for name, job in tables.held_jobs(jobs)
    ]
    told = {pod for obstacle in found for pod in obstacle.pods}
    by_reason: dict[str, Obstacle] = {}
    for pod, reason in pending.items():
        if pod not in told:
            by_reason.setdefault(_REQUEST_ID.sub("", reason), Obstacle([], reason)).pods.append(pod)
    found += by_reason.values()
    return sorted(found, key=lambda obstacle: -len(obstacle.pods))
