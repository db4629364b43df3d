"""`weighbridge capacity`: how many copies fit, how many nodes are needed or spare, and which jobs must move."""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path

import scheduler
from console.cli import inputs, studies
from console.cli.output import counted, print_result, section
from scheduler.analysis.capacity.answers import Answer
from scheduler.analysis.capacity.copies import Capacity, Workload, capacity
from scheduler.analysis.capacity.node_shapes import node_shape
from scheduler.analysis.capacity.nodes_needed import nodes_needed
from scheduler.analysis.capacity.rearrangement import Rearrangement, make_room
from scheduler.analysis.capacity.spare_nodes import SpareNodes, spare_nodes
from scheduler.errors import InputError
from scheduler.model.cluster import Manifest

_FILE_ENDINGS = (".yaml", ".yml", ".json", ".gz")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_arguments(parser)
    parser.add_argument("--scenario", metavar="FILE", help=studies.SCENARIO_HELP)
    parser.add_argument("--save-scenarios", metavar="DIR", help="write the scenarios of the runs that the answer cites")
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--workload", metavar="W", help="count the copies that fit of a file's manifests, or of NAMESPACE/NAME")
    add("--nodes-like", metavar="NODE", help="count the nodes, like this one or a file's, that place all pending pods")
    add("--spare-nodes", action="store_true", help="list the nodes that could go")
    add("--make-room", metavar="GANG", help="find jobs to move so that a file's gang, or NAMESPACE/NAME, fits")


def run(args: argparse.Namespace) -> int:
    given = args.workload or args.make_room or args.nodes_like or ""
    manifests = _manifests(given)
    workload: Workload = given if manifests is None else manifests
    scenario, setup, cluster = inputs.read_scenario(args.scenario), inputs.read_setup(args), inputs.read_cluster(args)
    answer: Answer
    with inputs.with_file_names(scenario=args.scenario, workload=given):
        if args.workload is not None:
            answer = capacity(cluster, setup, workload, scenario=scenario, seed=args.seed)
        elif args.make_room is not None:
            answer = make_room(cluster, setup, workload, scenario=scenario, seed=args.seed)
        elif args.nodes_like is not None:
            like = given if manifests is None else node_shape(manifests, given)
            answer = nodes_needed(cluster, setup, like, scenario=scenario, seed=args.seed)
        else:
            answer = spare_nodes(cluster, setup, scenario=scenario, seed=args.seed)
    paths = _save_scenarios(answer, Path(args.save_scenarios)) if args.save_scenarios else []
    print_result(answer, report(answer, paths), as_json=args.json)
    return studies.NO_VERDICT if answer.withheld else 0


def report(answer: Answer, paths: list[Path]) -> Iterator[str]:
    if isinstance(answer, Capacity) and answer.fits is not None:
        copies = "1 more copy fits" if answer.fits == 1 else f"{answer.fits:,} more copies fit"
        yield f"{copies}, of {counted(answer.pods_per_copy, 'pod')} each."
    yield answer.message
    yield from section("The question", [answer.question])
    if isinstance(answer, SpareNodes):
        yield from section("Could go", answer.nodes)
        yield from section("Must stay", [f"{name}: {why}" for name, why in answer.kept.items()])
    if isinstance(answer, Rearrangement):
        moves = [
            f"{move.job} ({counted(move.pods, 'pod')}): from {', '.join(move.before)} to {', '.join(move.after)}"
            + ("" if move.has_controller else "; no controller recreates its pods")
            for move in answer.moves
        ]
        yield from section("Move", moves)
        yield from section("The gang lands", [f"{pod}: {node}" for pod, node in answer.placements.items()])
    yield from studies.caveats(answer.withheld, answer.unmodelled)
    if paths:
        saved = [f"{cited.title}: --scenario {path}" for cited, path in zip(answer.runs, paths, strict=True)]
        yield from section("To repeat a run, give `weighbridge simulate` the same files, config and seed", saved)
    else:
        titles = [cited.title for cited in answer.runs]
        yield from section("Runs that show it (--save-scenarios DIR writes their scenarios)", titles)


def _save_scenarios(answer: Answer, folder: Path) -> list[Path]:
    """An existing file with other contents is never overwritten."""
    texts = {folder / f"{cited.file_stem}.yaml": cited.scenario.encode() for cited in answer.runs}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if taken := [path for path, text in texts.items() if path.exists() and path.read_bytes() != text]:
            raise InputError("this file holds something else; delete it, or choose another folder", str(taken[0]))
        for path, text in texts.items():
            path.write_bytes(text)
    except OSError as error:
        raise InputError(error.strerror or "it cannot be written", str(folder)) from error
    return list(texts)


def _manifests(given: str) -> list[Manifest] | None:
    """The manifests in a file, or None if `given` names an object in the snapshot."""
    if not (given == "-" or os.path.exists(given) or given.endswith(_FILE_ENDINGS)):
        return None
    scenario = scheduler.read_scenario(inputs.read_text(given), given)
    if scenario != scheduler.Scenario(add=scenario.add):
        raise InputError("it should hold only manifests; give a scenario with --scenario", given)
    if not scenario.add:
        raise InputError("it holds no manifests", given)
    return list(scenario.add)
