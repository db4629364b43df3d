"""`weighbridge compare`: whether one config is better than another, beyond the noise."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout

from msgspec import structs

from console.cli import inputs, studies
from console.cli.output import counted, print_lines, print_result, section
from scheduler.analysis.compare.comparison import DEFAULT_SEEDS, Comparison, check_seeds, compare
from scheduler.config.setup import Document

FOUND_A_REGRESSION = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    studies.add_arguments(parser)
    add = parser.add_argument
    add("--against", action="append", required=True, metavar="FILE", help="config B; repeat it to add Queue objects")
    add("--against-version", metavar="V", help="B's scheduler version (default: A's)")
    add("--seeds", type=int, default=DEFAULT_SEEDS, metavar="N", help=f"from --seed on (default: {DEFAULT_SEEDS})")
    add("--metric", action="append", default=[], metavar="NAME", help="judge only these; repeatable")
    add(
        "--fail-on-regression",
        action="store_true",
        help="exit with 1 if B is worse on any metric judged, and with 2 if what is not modelled could make it so",
    )


def run(args: argparse.Namespace) -> int:
    check_seeds(args.seeds, "--seeds")
    a = inputs.read_setup(args)
    documents = tuple(Document(path, inputs.read_text(path)) for path in args.against)
    b = structs.replace(a, documents=documents, version=args.against_version or a.version)
    subject = studies.read_subject(args)
    with inputs.with_file_names(scenario=args.scenario), studies.runner(subject, args.jobs) as runner:
        comparison = compare(
            subject.cluster,
            a,
            b,
            scenario=subject.scenario,
            inflate=subject.inflate,
            seeds=args.seeds,
            seed=args.seed,
            metrics=args.metric,
            runner=runner,
        )
    print_result(comparison, report(comparison), as_json=args.json)
    if args.fail_on_regression and comparison.named("worse"):
        return FOUND_A_REGRESSION
    if args.fail_on_regression and comparison.may_hide_a_regression:
        with redirect_stdout(sys.stderr):
            print_lines(section("The gate cannot tell whether B is worse, because of", comparison.withheld))
        return studies.NO_VERDICT
    return 0


def report(comparison: Comparison) -> Iterator[str]:
    better, worse = (len(comparison.named(verdict)) for verdict in ("better", "worse"))
    yield f"Over {comparison.seeds:,} paired seeds, B is better on {counted(better, 'metric')} and worse on {worse}."
    if comparison.withheld:
        yield "Where the verdict is unknown, something that is not modelled could change it."
    yield ""
    yield from studies.table(comparison.metrics, "A", "B")
    for heading, moved in (
        ("Moved by the change", comparison.moved),
        ("Moved by ties anyway", comparison.moved_by_ties),
    ):
        yield from section(heading, [f"{name}: {counted(pods, 'pod')}" for name, pods in moved.items()])
    yield from section("Notes", comparison.notes)
    yield from studies.caveats(comparison.withheld, comparison.unmodelled)
