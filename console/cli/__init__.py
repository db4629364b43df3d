"""The `weighbridge` command. Each subcommand is a module with `add_arguments(parser)` and `run(args) -> int`."""

import argparse
import gc
import os
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from itertools import pairwise

from scheduler.errors import InputError

COMMANDS = {
    "serve": "Run the console and its workers",
    "simulate": "Schedule a snapshot's pending pods",
    "replay": "Score given decisions one by one",
    "lint": "Check a scheduler's config, and workloads against it",
    "compare": "Compare two configs over many seeds",
    "capacity": "Count the copies of a workload that still fit",
    "tune": "Search for better weights",
    "snapshot": "Capture a live cluster, redacted",
}

BAD_INPUT, INTERNAL_ERROR = 2, 3
_INTERRUPTED, _PIPE_CLOSED = 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        args = _parser(words[0] if words else "").parse_args(words)
        _refuse_empty(words)
        status: int = args.run(args)
        sys.stdout.flush()
    except InputError as error:
        print(f"weighbridge: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # The reader has closed the pipe, as `head` does. Python would otherwise report that again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except Exception:
        traceback.print_exc()
        print("weighbridge: this is a fault in Weighbridge, not in your input.", file=sys.stderr)
        return INTERNAL_ERROR
    finally:
        # This undoes `read_cluster`'s freeze, for a caller that goes on running.
        gc.unfreeze()
    return status


def _parser(chosen: str) -> argparse.ArgumentParser:
    """Only the chosen command is imported and set up, so that none pays for another's start-up."""
    parser = argparse.ArgumentParser(
        prog="weighbridge", description="See where Volcano, kube-scheduler or YuniKorn would put every pod, and why."
    )
    parser.add_argument("--version", action="version", version=_version() if chosen == "--version" else "")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, purpose in COMMANDS.items():
        if chosen in COMMANDS and name != chosen:
            continue
        command = commands.add_parser(name, help=purpose, description=f"{purpose}.", allow_abbrev=False)
        if name == chosen:
            module = import_module(f"{__name__}.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser


def _refuse_empty(words: list[str]) -> None:
    """An empty argument, such as a script's unset variable, must not pass for an omitted option."""
    for previous, word in pairwise(words):
        if not word:
            raise InputError("it is empty", place=previous if previous.startswith("--") else "FILE")


def _version() -> str:
    return f"weighbridge {import_module('importlib.metadata').version('weighbridge')}"
