"""`python -m benchmarks [NAME...]` prints the figures of docs/performance.md."""

import argparse
from importlib import import_module
from pathlib import Path

from benchmarks import shapes
from benchmarks.fleets import SCHEDULER_NAMES
from benchmarks.shape_cases import SHAPES

NAMES = [
    *("shapes", "throughput", "start_up", "peer", "week", "drill"),
    *("slider", "pages", "moments", "fan_out", "upload", "filler", "waiters"),
]


def main() -> None:
    args = _arguments()
    for name in args.names or NAMES:
        if name == "shapes":
            schedulers = args.scheduler or list(SCHEDULER_NAMES)
            for line in shapes.table(args.shape or list(SHAPES), schedulers, args.nodes, args.limit):
                print(line, flush=True)
        else:
            _show(name, import_module(f"benchmarks.{name}").measure())
    if args.openb:
        _show("openb", import_module("benchmarks.openb").measure(args.openb))


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Run on an otherwise idle machine.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)} (default: all)")
    parser.add_argument("--openb", type=Path, metavar="FOLDER", help="also run the openb trace, from its two CSV files")
    add = parser.add_argument_group("options of shapes").add_argument
    add("--nodes", type=int, default=shapes.NODES, help="run at this size and ten times it (default: %(default)s)")
    add("--shape", action="append", choices=SHAPES, metavar="SHAPE", help="only this, of %(choices)s; repeatable")
    add("--scheduler", action="append", choices=SCHEDULER_NAMES, help="only this; repeatable")
    add("--limit", type=int, default=shapes.LIMIT_SECONDS, help="processor seconds for each run (default: %(default)s)")
    args = parser.parse_args()
    if unknown := set(args.names) - set(NAMES):
        parser.error(f"there is no benchmark {unknown.pop()}")
    if args.nodes < shapes.FEWEST_NODES or args.limit < 1:
        parser.error(f"--nodes must be at least {shapes.FEWEST_NODES}, and --limit at least 1")
    return args


def _show(name: str, figures: dict[str, float]) -> None:
    print(name)
    for label, value in figures.items():
        print(f"  {label:<78}{value:>12,.{0 if value >= 1000 else 3}f}", flush=True)


if __name__ == "__main__":
    main()
