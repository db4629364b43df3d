"""`python -m benchmarks [NAME...]` prints the figures of docs/performance.md."""

import argparse
from importlib import import_module
from pathlib import Path

NAMES = ["throughput", "start_up", "slider", "pages", "fan_out", "upload", "filler", "waiters"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Run on an otherwise idle machine.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)} (default: all)")
    parser.add_argument("--openb", type=Path, metavar="FOLDER", help="also run the openb trace, from its two CSV files")
    args = parser.parse_args()
    if unknown := set(args.names) - set(NAMES):
        parser.error(f"there is no benchmark {unknown.pop()}")
    for name in args.names or NAMES:
        _show(name, import_module(f"benchmarks.{name}").measure())
    if args.openb:
        _show("openb", import_module("benchmarks.openb").measure(args.openb))


def _show(name: str, figures: dict[str, float]) -> None:
    print(name)
    for label, value in figures.items():
        print(f"  {label:<78}{value:>12,.{0 if value >= 1000 else 3}f}", flush=True)


if __name__ == "__main__":
    main()
