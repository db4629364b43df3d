"""Why a run's pods and jobs still wait, grouped so that each reason is shown once."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from console.runs import result_rows, results
from console.runs.models import Run
from scheduler.model.result import JobReport

# YuniKorn names the pod in each reason, which would keep similar pods in separate groups.
_REQUEST_ID = re.compile(r"[Rr]equest '[^']*'")


class Obstacle(NamedTuple):
    """A waiting job with its pending pods, or other pending pods that share a reason."""

    pods: list[str]
    reason: str
    """In the scheduler's words."""
    job: str = ""
    arithmetic: str = ""


def of_run(run: Run) -> list[Obstacle]:
    return group_obstacles(results.jobs(run), results.pending(run), results.workloads(run))


def group_obstacles(
    jobs: Mapping[str, JobReport], pending: Mapping[str, str], workloads: Mapping[str, Sequence[str]]
) -> list[Obstacle]:
    """The obstacles with the most pods come first."""
    obstacles = [
        Obstacle([pod for pod in workloads.get(name, ()) if pod in pending], job.reason, name, job.arithmetic)
        for name, job in result_rows.held_jobs(jobs)
    ]
    covered = {pod for obstacle in obstacles for pod in obstacle.pods}
    by_reason: dict[str, Obstacle] = {}
    for pod, reason in pending.items():
        if pod not in covered:
            by_reason.setdefault(_REQUEST_ID.sub("", reason), Obstacle([], reason)).pods.append(pod)
    obstacles += by_reason.values()
    return sorted(obstacles, key=lambda obstacle: -len(obstacle.pods))
