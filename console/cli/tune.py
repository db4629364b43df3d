"""`weighbridge tune`: a search for better weights."""

import argparse
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import scheduler
from console.cli import inputs, studies
from console.cli.output import counted, print_result, section
from scheduler.analysis.tune.goals import DEFAULT_TRIALS, LARGE_JOBS, Goal, read_limit
from scheduler.analysis.tune.tuning import Tuning, tune
from scheduler.config.wrappers import find_objects
from scheduler.errors import InputError
from scheduler.simulation.metrics import METRICS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    studies.add_arguments(parser)
    add = parser.add_argument
    add("--objective", action="append", required=True, metavar="METRIC", help=f"one or two of {', '.join(METRICS)}")
    add(
        "--limit",
        action="append",
        default=[],
        metavar="METRIC[<=V]",
        help="a metric that may get no worse than it is today, or than V; repeatable. "
        f"{LARGE_JOBS} is held by default, and '{LARGE_JOBS}>=0' lifts that",
    )
    add("--trials", type=int, default=DEFAULT_TRIALS, metavar="N", help=f"configs to try (default: {DEFAULT_TRIALS})")
    add("--seeds", type=int, metavar="N", help="for each trial (default: 3, or 1 from 2,000 pods)")
    add("--check-seeds", type=int, metavar="N", help="for the final check (default: 20, or 8 from 2,000 pods)")
    add("--only", action="append", default=[], metavar="WEIGHT", help="change no other weight; repeatable")
    add("--out", metavar="FILE", help="where to write the best config, which is the given one if none is better")


def run(args: argparse.Namespace) -> int:
    goal = Goal(
        objectives=tuple(args.objective),
        limits=dict(map(read_limit, args.limit)),
        trials=args.trials,
        seed=args.seed,
        seeds=args.seeds,
        check_seeds=args.check_seeds,
        only=tuple(args.only),
    )
    goal.check()
    out = Path(args.out) if args.out else None
    if out and (out.is_dir() or not os.access(out if out.exists() else out.parent, os.W_OK)):
        raise InputError("it cannot be written", args.out)
    setup, subject = inputs.read_setup(args), studies.read_subject(args)
    with inputs.with_file_names(scenario=args.scenario), studies.runner(subject, args.jobs) as runner:
        tuning = tune(
            subject.cluster,
            setup,
            goal,
            scenario=subject.scenario,
            inflate=subject.inflate,
            runner=runner,
            progress=_show_progress if sys.stderr.isatty() else None,
        )
    if sys.stderr.isatty():
        print("\r\x1b[K", end="", file=sys.stderr)
    print_result(tuning, report(tuning), as_json=args.json)
    if out:
        try:
            out.write_text(_config_text(tuning.setup, subject.cluster), encoding="utf-8", newline="")
        except OSError as error:
            raise InputError(f"it cannot be written: {error.strerror}", args.out) from error
    return studies.NO_VERDICT if tuning.withheld else 0


def report(tuning: Tuning) -> Iterator[str]:
    yield tuning.message
    if tuning.improved:
        yield f"It is the smallest change among the best of {counted(len(tuning.trials) - 1, 'config')}."
        yield from ("", *tuning.diff.splitlines(), "")
        yield from studies.table(tuning.metrics, "Before", "After")
    front = [
        ", ".join(f"{name} {METRICS[name].format(value)}" for name, value in trial.metrics.items())
        + ": "
        + (", ".join(f"{name}={value}" for name, value in trial.changes.items()) or "as it is")
        for trial in tuning.trials
        if trial.on_front
    ]
    yield from section("The trade-off, on the search's own seeds", front)
    yield from section("Notes", tuning.notes)
    yield from studies.caveats(tuning.withheld, tuning.unmodelled)


def _config_text(setup: scheduler.Setup, cluster: scheduler.Cluster) -> str:
    """The document with the weights. Any others hold Queue objects, which a search does not change."""
    with_queues = {located.layer.document for located in find_objects(setup, "Queue")}
    named = {setting.file for setting in scheduler.effective(setup, cluster) if setting.key == "actions"}
    documents = enumerate(setup.documents)
    return min(documents, key=lambda document: (document[0] in with_queues, document[1].name not in named))[1].text


def _show_progress(done: int, total: int) -> None:
    print(f"\r{done:,} of about {total:,} runs\x1b[K", end="", file=sys.stderr, flush=True)
