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
from scheduler.analysis.differences import Difference
from scheduler.analysis.sampling import Probe, Runner, Sample, Subject
from scheduler.errors import InputError
from scheduler.simulation.metrics import METRICS

NO_VERDICT = 2
"""The exit status when something that is not modelled could change the answer."""

# Runs quicker than this gain less from other processes than it takes to start them.
_WORTH_A_PROCESS = 0.05

_inherited: list[Subject] = []


def add_scenario(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scenario", metavar="FILE", help="what to change in the snapshot first")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_arguments(parser)
    add_scenario(parser)
    parser.add_argument(
        "--inflate", type=float, metavar="R", help="on each seed, draw pods until they ask for R times the GPUs"
    )
    parser.add_argument("--jobs", type=int, metavar="N", help="runs at once (default: the cores, up to 4)")


def read_subject(args: argparse.Namespace) -> Subject:
    scenario = inputs.read_scenario(args.scenario)
    return Subject(inputs.read_cluster(args), scenario, args.inflate)


@contextmanager
def runner(subject: Subject, jobs: int | None) -> Iterator[Runner]:
    """Forked processes inherit the parsed cluster, which would take longer to send than to run."""
    if jobs is not None and not 1 <= jobs <= 256:
        raise InputError("it must be from 1 to 256", place="--jobs")
    processes = jobs or min(os.cpu_count() or 1, 4)
    pool: ProcessPoolExecutor | None = None

    def run(probes: list[Probe]) -> list[Sample]:
        nonlocal pool
        samples: list[Sample] = []
        while pool is None and len(samples) < len(probes):
            began = perf_counter()
            samples.append(subject.sample(probes[len(samples)]))
            if processes > 1 and perf_counter() - began > _WORTH_A_PROCESS:
                pool = ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), _adopt, (subject,))
                stack.callback(pool.shutdown, cancel_futures=True)
        return [*samples, *(pool.map(_sample, probes[len(samples) :]) if pool else ())]

    with ExitStack() as stack:
        yield run


def table(differences: Mapping[str, Difference], a: str, b: str) -> Iterator[str]:
    """Metrics that are 0 throughout, as GPUs' are where there are none, are left out."""
    rows = [("", a, b, "Change", "Interval", "")]
    for name, each in differences.items():
        if each.a or each.b or name == "pods_pending":
            show = METRICS[name].format
            interval = f"{show(each.low, signed=True)} to {show(each.high, signed=True)}" * (each.low != each.high)
            verdict: str = "same, as far as these seeds tell" if each.is_undecided else each.verdict
            rows.append((name, show(each.a), show(each.b), show(each.change, signed=True), interval, verdict))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *figures, verdict in rows:
        cells = (cell.rjust(width) for cell, width in zip(figures, widths[1:], strict=False))
        yield f"{name:{widths[0]}}  {'  '.join(cells)}  {verdict}".rstrip()


def caveats(withheld: Sequence[str], unmodelled: Sequence[str]) -> Iterator[str]:
    yield from section("No verdict, because of", withheld)
    yield from section("Not modelled, or assumed", [feature for feature in unmodelled if feature not in withheld])


def _adopt(subject: Subject) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _inherited.append(subject)


def _sample(probe: Probe) -> Sample:
    return _inherited[0].sample(probe)
