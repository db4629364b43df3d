"""`weighbridge lint`: what is wrong with a config, and with workloads under it."""

import argparse

import scheduler
from console.cli import inputs
from console.cli.output import finding_line, print_json, print_lines

FOUND_AN_ERROR = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_arguments(parser, files_required=False)
    parser.add_argument("--scenario", metavar="FILE", help="also check the workloads that this scenario submits")


def run(args: argparse.Namespace) -> int:
    cluster = inputs.read_cluster(args) if args.files else None
    scenario = inputs.read_scenario(args.scenario)
    if scenario and cluster is None:
        cluster = scheduler.Cluster()
    with inputs.naming(scenario=args.scenario):
        findings = scheduler.lint(inputs.read_setup(args), cluster, scenario=scenario, seed=args.seed)
    if args.json:
        print_json({"findings": findings})
    else:
        print_lines([finding_line(each) for each in findings] or ["No findings."])
    return FOUND_AN_ERROR if any(each.severity == "error" for each in findings) else 0
