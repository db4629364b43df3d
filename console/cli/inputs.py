"""The options that name a cluster and a scheduler's config, and the reading of their files."""

import argparse
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import BinaryIO, TypeVar

import scheduler
from scheduler.config.setup import Document, Setup
from scheduler.errors import InputError
from scheduler.formats import decoding
from scheduler.formats.validation import did_you_mean, errors_at, parse_as
from scheduler.model.cluster import Cluster
from scheduler.model.result import Result
from scheduler.registry import SCHEDULERS
from scheduler.snapshot.loader import load_parsed
from scheduler.snapshot.reader import check_unpacked, read_parsed

T = TypeVar("T")


def add_arguments(parser: argparse.ArgumentParser, *, files_required: bool = True) -> None:
    add = parser.add_argument
    add(
        "files",
        nargs="+" if files_required else "*",
        metavar="FILE",
        help="kubectl dumps, workload manifests or an openb trace, merged into one cluster; - is standard input",
    )
    add(
        "--config",
        action="append",
        default=[],
        metavar="FILE",
        help="the scheduler's config; repeat it to add Queue objects (default: the config in the snapshot)",
    )
    add(
        "--scheduler",
        choices=list(SCHEDULERS),
        default="",
        help="whose config to take from the snapshot, else its stock one (default: Volcano or YuniKorn if it is there)",
    )
    add("--scheduler-version", default="", metavar="V", help="(default: from the snapshot, else the newest modelled)")
    flavours = {flavour: None for entry in SCHEDULERS.values() for flavour in entry.flavours}
    add("--flavour", choices=list(flavours), default="", help="(default: cce for add-on JSON, else upstream)")
    add("--flag", action="append", default=[], type=_flag, metavar="NAME=VALUE", help="a flag of the scheduler's own")
    add("--seed", type=_seed, default=0, metavar="N", help="decides ties (default: 0)")
    add("--json", action="store_true", help="print JSON in place of the report")


def read_cluster(args: argparse.Namespace) -> Cluster:
    with with_file_names(", ".join(args.files)):
        size = check_unpacked(_sources([path for path in args.files if path != "-" and os.path.isfile(path)]))
        cluster = load_parsed(read_parsed(_sources(args.files), size))
    # The cluster lasts as long as the command, so the garbage collector need not search it for cycles.
    gc.freeze()
    return cluster


def read_setup(args: argparse.Namespace) -> Setup:
    """The engine fills in from the snapshot whatever the options leave out."""
    return Setup(
        documents=tuple(Document(path, read_text(path)) for path in args.config),
        scheduler=args.scheduler,
        flavour=args.flavour,
        version=args.scheduler_version,
        flags=dict(args.flag),
    )


def read_text(path: str) -> str:
    with _opened(path) as stream:
        return decoding.read_text(stream, path)


def read_value(path: str, kind: type[T], empty: object) -> T:
    """The one JSON or YAML document of a file."""
    documents = decoding.parse_documents(read_text(path), path)
    if len(documents) > 1:
        raise InputError(f"expected one document, got {len(documents)}", path)
    with errors_at("", path):
        return parse_as(documents[0] if documents else empty, kind)


def read_scenario(path: str | None) -> scheduler.Scenario | None:
    return scheduler.read_scenario(read_text(path), path) if path else None


def read_prefer(path: str | None) -> dict[str, str] | None:
    if not path:
        return None
    prefer = read_value(path, dict[str, str], {})
    if wrong := next((key for key in prefer if "/" not in key), None):
        raise InputError(f"a key is a pod's namespace/name, not {wrong!r:.60}", path)
    return prefer


def check_prefer(path: str, prefer: dict[str, str], cluster: Cluster, result: Result) -> None:
    """Only a finished run knows all the pods and nodes, since a scenario can add both."""
    pods = {pod.key for pod in chain(cluster.pods, *(group.uncreated_pods for group in cluster.groups))}
    pods.update(result.placements, *result.workloads.values())
    nodes = {node.name for node in cluster.nodes}.union(result.nodes)
    for pod, node in prefer.items():
        if pod not in pods:
            raise InputError(f"there is no pod {pod:.300}{did_you_mean(pod, pods)}", path)
        if node not in nodes:
            raise InputError(f"there is no node {node:.253}{did_you_mean(node, nodes)}", path, pod)


@contextmanager
def with_file_names(default: str = "", **files: str | None) -> Iterator[None]:
    """Put file names in the engine's errors, which name a "scenario", a "workload", or no file at all."""
    try:
        yield
    except InputError as error:
        raise InputError(error.cause, files.get(error.file) or error.file or default, error.place) from None


def _sources(paths: list[str]) -> Iterator[scheduler.Source]:
    for path in paths:
        with _opened(path) as stream:
            yield scheduler.Source("standard input" if path == "-" else path, stream)


@contextmanager
def _opened(path: str) -> Iterator[BinaryIO]:
    try:
        if path == "-":
            yield sys.stdin.buffer
        else:
            with open(path, "rb") as stream:
                yield stream
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}", path) from error


def _flag(text: str) -> tuple[str, str]:
    name, equals, value = text.lstrip("-").partition("=")
    if not name or not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, got {text!r}")
    return name, value


def _seed(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) <= 18):
        raise argparse.ArgumentTypeError(f"expected a whole number from 0, of up to 18 digits, got {text!r}")
    return int(text)
