"""`weighbridge replay`: the verdicts and scores behind decisions that are already made."""

import argparse
from collections.abc import Iterator
from typing import Any

from msgspec import Struct, to_builtins

import scheduler
from console.cli import inputs
from console.cli.output import counted, print_result


class Decision(Struct, omit_defaults=True):
    pod: str
    node: str | None
    cycle: int | str | None = None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_arguments(parser)
    parser.add_argument(
        "--decisions",
        required=True,
        metavar="FILE",
        help='a JSON list of {"pod": "namespace/name", "node": name or null}',
    )


def run(args: argparse.Namespace) -> int:
    decisions = inputs.read_value(args.decisions, list[Decision], [])
    cluster = inputs.read_cluster(args)
    setup = inputs.read_setup(args)
    with inputs.with_file_names(args.decisions):
        answers = scheduler.replay(cluster, setup, to_builtins(decisions))
    print_result({"decisions": answers}, report(decisions, answers), as_json=args.json)
    return 0


def report(decisions: list[Decision], answers: list[dict[str, Any]]) -> Iterator[str]:
    for decision, answer in zip(decisions, answers, strict=True):
        totals = {name: evaluation.get("total", 0) for name, evaluation in answer["nodes"].items()}
        if not totals:
            yield f"{decision.pod}: no feasible node. {answer.get('message', '')}".strip()
            continue
        best = max(totals, key=totals.__getitem__)
        among = f"of {counted(len(totals), 'feasible node')}"
        if decision.node not in totals:
            given = f"{decision.node} is not feasible" if decision.node else "left pending"
        elif totals[decision.node] == totals[best]:
            yield f"{decision.pod}: {decision.node} scores {totals[best]:g}, the best {among}"
            continue
        else:
            given = f"{decision.node} scores {totals[decision.node]:g}"
        yield f"{decision.pod}: {given}; the best {among} is {best}, with {totals[best]:g}"
