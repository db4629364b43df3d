"""What `compare`, `capacity` and `tune` share: a scenario, and many runs on several cores."""

import argparse
import multiprocessing
import os
import signal
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from time import perf_counter

from console.cli import inputs
from console.cli.output import section
from scheduler.analysis.compare.differences import Difference
from scheduler.analysis.sampling import Runner, Sample, SampleRequest, StudyInputs
from scheduler.errors import InputError
from scheduler.simulation.metrics import METRICS

SCENARIO_HELP = "what to change in the snapshot first"
NO_VERDICT = 2
"""The exit status when something that is not modelled could change the answer."""

# Runs quicker than this gain less from other processes than it takes to start them.
_MIN_PARALLEL_SECONDS = 0.05

_inherited: list[StudyInputs] = []


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_arguments(parser)
    parser.add_argument("--scenario", metavar="FILE", help=SCENARIO_HELP)
    parser.add_argument(
        "--inflate", type=float, metavar="R", help="on each seed, draw pods until they ask for R times the GPUs"
    )
    parser.add_argument("--jobs", type=int, metavar="N", help="runs at once (default: the cores, up to 4)")


def read_subject(args: argparse.Namespace) -> StudyInputs:
    scenario = inputs.read_scenario(args.scenario)
    return StudyInputs(inputs.read_cluster(args), scenario, args.inflate)


@contextmanager
def runner(subject: StudyInputs, jobs: int | None) -> Iterator[Runner]:
    """Forked processes inherit the parsed cluster, which would take longer to send than to run."""
    if jobs is not None and not 1 <= jobs <= 256:
        raise InputError("it must be from 1 to 256", place="--jobs")
    processes = jobs or min(os.cpu_count() or 1, 4)
    pool: ProcessPoolExecutor | None = None

    def run(probes: list[SampleRequest]) -> list[Sample]:
        nonlocal pool
        samples: list[Sample] = []
        while pool is None and len(samples) < len(probes):
            began = perf_counter()
            samples.append(subject.sample(probes[len(samples)]))
            if processes > 1 and perf_counter() - began > _MIN_PARALLEL_SECONDS:
                pool = ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), _init_process, (subject,))
                stack.callback(pool.shutdown, cancel_futures=True)
        return [*samples, *(pool.map(_sample, probes[len(samples) :]) if pool else ())]

    with ExitStack() as stack:
        yield run


def table(differences: Mapping[str, Difference], a: str, b: str) -> Iterator[str]:
    """Metrics that are 0 on both sides, such as GPU metrics in a cluster without GPUs, are left out."""
    rows = [("", a, b, "Change", "Interval", "")]
    for name, difference in differences.items():
        if difference.a or difference.b or name == "pods_pending":
            show = METRICS[name].format
            interval = f"{show(difference.low, signed=True)} to {show(difference.high, signed=True)}" * (
                difference.low != difference.high
            )
            verdict: str = "same, as far as these seeds tell" if difference.is_undecided else difference.verdict
            rows.append(
                (name, show(difference.a), show(difference.b), show(difference.change, signed=True), interval, verdict)
            )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *figures, verdict in rows:
        cells = (cell.rjust(width) for cell, width in zip(figures, widths[1:], strict=False))
        yield f"{name:{widths[0]}}  {'  '.join(cells)}  {verdict}".rstrip()


def caveats(withheld: Sequence[str], unmodelled: Sequence[str]) -> Iterator[str]:
    yield from section("No verdict, because of", withheld)
    yield from section("Not modelled, or assumed", [feature for feature in unmodelled if feature not in withheld])


def _init_process(subject: StudyInputs) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _inherited.append(subject)


def _sample(probe: SampleRequest) -> Sample:
    return _inherited[0].sample(probe)
