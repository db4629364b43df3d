"""What time costs: `python -m benchmarks.timeline [SCHEDULER...]`. Figures are CPU seconds, with the cluster parsed."""

import random
import sys
from collections.abc import Callable
from time import process_time
from typing import TypeVar

from msgspec import structs

import console  # noqa: F401  It sets the garbage collector as a worker has it.
import scheduler
from benchmarks.fleets import SCHEDULER_NAMES, fleet
from scheduler.formats.objects.templates import replace_template
from scheduler.model.pods import Owner

NODES, PODS = 5_000, 150_000
TRACE_NODES, TRACE_JOBS, DAY = 100, 2_000, 86_400

T = TypeVar("T")


def timed(label: str, work: Callable[[], T]) -> T:
    started = process_time()
    answer = work()
    sys.stdout.write(f"{label}: {process_time() - started:.2f} s\n")
    sys.stdout.flush()
    return answer


def large(name: str) -> None:
    cluster, setup = scheduler.load(fleet(name, NODES, PODS)), scheduler.default_setup(name)
    run = scheduler.simulate(cluster, setup, diagnosed=False)
    placements = run.result.placements
    last = next(key for key in reversed(placements) if placements[key])
    timed(f"{name}, why the last pod went to its node", lambda: scheduler.explain(cluster, setup, run.log, last))
    owned = {
        template: replace_template(template, owner=Owner("ReplicaSet", template.labels["app"]))
        for template in {pod.template for pod in cluster.pods}
    }
    pods = [
        structs.replace(pod, template=owned[pod.template], node=node, phase="Running", ready=True)
        for pod in cluster.pods
        if (node := placements[pod.key])
    ]
    groups = [structs.replace(group, phase="Running", min_member=1) for group in cluster.groups]
    running = structs.replace(cluster, pods=pods, groups=groups)
    timed(f"{name}, one node fails", lambda: scheduler.rehearse_failure(running, setup, pods[0].node))


def trace(name: str) -> None:
    """A day's jobs, which ask for about nine tenths of the GPUs."""
    chance = random.Random(1)
    rows = (
        f"{chance.randrange(DAY)},{chance.randint(600, 6000)},"
        f"{chance.choice((1, 1, 2, 4))},2,{chance.choice((2, 4, 8))}"
        for _ in range(TRACE_JOBS)
    )
    scenario = scheduler.Scenario(trace="\n".join(("arrival,duration,pods,cpu,gpu", *rows)))
    cluster, setup = scheduler.load(fleet(name, TRACE_NODES, 0)), scheduler.default_setup(name)
    timed(f"{name}, a trace of {TRACE_JOBS:,} jobs", lambda: scheduler.simulate(cluster, setup, scenario=scenario))


if __name__ == "__main__":
    for family in sys.argv[1:] or SCHEDULER_NAMES:
        trace(family)
        large(family)
