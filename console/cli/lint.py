"""`weighbridge lint`: what is wrong with a config, and with workloads under it."""

import argparse
from collections.abc import Iterator

import scheduler
from console.cli import inputs
from console.cli.output import counted, finding_line, print_result, section
from scheduler.analysis.lint import LintReport, lint_report
from scheduler.model.cluster import Unmodelled

FOUND_AN_ERROR = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_arguments(parser, files_required=False)
    parser.add_argument("--scenario", metavar="FILE", help="also check the workloads that this scenario submits")


def run(args: argparse.Namespace) -> int:
    cluster = inputs.read_cluster(args) if args.files else None
    scenario = inputs.read_scenario(args.scenario)
    if scenario and cluster is None:
        cluster = scheduler.Cluster()
    with inputs.with_file_names(scenario=args.scenario):
        report = lint_report(inputs.read_setup(args), cluster, scenario=scenario, seed=args.seed)
    print_result(report, _lines(report), as_json=args.json)
    return FOUND_AN_ERROR if any(finding.severity == "error" for finding in report.findings) else 0


def _lines(report: LintReport) -> Iterator[str]:
    unchecked = [_line(entry) for entry in report.unmodelled if entry.decisive]
    yield from map(finding_line, report.findings)
    if not report.findings:
        yield "No findings in what was checked." if unchecked else "No findings."
    yield from section("Not checked", unchecked)
    yield from section("Assumed", [_line(entry) for entry in report.unmodelled if not entry.decisive])


def _line(entry: Unmodelled) -> str:
    return f"{entry.feature} ({counted(len(entry.pods), 'pod')})" if entry.pods else entry.feature
