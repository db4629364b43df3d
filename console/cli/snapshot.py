"""`weighbridge snapshot`: capture a live cluster, redacted and with its configs' credentials masked."""

import argparse
import gzip
import os
import sys
from collections import Counter
from collections.abc import Iterable
from io import BufferedIOBase
from typing import BinaryIO

import msgspec

from console.cli.output import counted, print_lines
from console.live.capture import capture
from console.live.connection import Connection
from console.live.prometheus import Prometheus
from scheduler.config.credentials import MASK
from scheduler.errors import InputError
from scheduler.formats.validation import object_title
from scheduler.masking.documents import mask_config_map
from scheduler.model.cluster import Manifest


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", required=True, metavar="FILE", help="JSON, gzipped if it ends in .gz; - is standard output")
    add("--context", metavar="NAME", help="(default: the current one)")
    add("--kubeconfig", metavar="FILE", help="(default: $KUBECONFIG, else ~/.kube/config)")
    add("--prometheus", metavar="URL", help="take node load from here; $PROMETHEUS_TOKEN may hold a bearer token")


def run(args: argparse.Namespace) -> int:
    prometheus = Prometheus(args.prometheus, os.environ.get("PROMETHEUS_TOKEN", "")) if args.prometheus else None
    with Connection.from_context(args.context, args.kubeconfig) as connection:
        taken = capture(connection, prometheus)
    for note in taken.notes:
        print(f"weighbridge: {note}", file=sys.stderr)
    if args.out == "-":
        _write(taken.manifests(), sys.stdout.buffer)
        return 0
    try:
        with gzip.open(args.out, "wb", 6) if args.out.endswith(".gz") else open(args.out, "wb") as stream:
            kinds = _write(taken.manifests(), stream)
    except OSError as error:
        raise InputError(f"it cannot be written: {error.strerror}", args.out) from error
    size = f"{counted(kinds['Node'], 'node')} and {counted(kinds['Pod'], 'pod')}"
    print_lines([f"Captured {size} from {connection.address} into {args.out}."])
    return 0


def _write(manifests: Iterable[Manifest], stream: BinaryIO | BufferedIOBase) -> Counter[str]:
    kinds: Counter[str] = Counter()
    stream.write(b'{"apiVersion": "v1", "kind": "List", "items": [')
    for manifest in manifests:
        shown = mask_config_map(manifest) if manifest["kind"] == "ConfigMap" else manifest
        if shown is not manifest and shown != manifest:
            print(f"weighbridge: Credentials in {object_title(manifest)} are written as {MASK}.", file=sys.stderr)
        stream.write((b",\n" if kinds else b"\n") + msgspec.json.encode(shown))
        kinds[manifest["kind"]] += 1
    stream.write(b"\n]}\n")
    return kinds
