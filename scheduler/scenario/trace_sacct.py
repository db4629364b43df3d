"""Slurm's `sacct --parsable2` as the rows of a job trace. A job has a pod for each of its nodes."""

import re
from collections.abc import Iterable, Iterator
from math import ceil

from scheduler.errors import InputError
from scheduler.formats.validation import errors_at

HEADER = ("name", "arrival", "duration_s", "pods", "cpu", "memory", "gpu")

_FIELDS = {
    "id": ("jobid", "jobidraw"),
    "submit": ("submit",),
    "elapsed": ("elapsed", "elapsedraw"),
    "node": ("nnodes", "allocnodes", "reqnodes"),
    "cpu": ("ncpus", "alloccpus", "reqcpus"),
    "mem": ("reqmem",),
    "tres": ("alloctres", "reqtres"),
}
_AMOUNT = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,9})?)([KMGTP]?)([nc?]?)")


def is_sacct(header: list[str]) -> bool:
    names = {name.lower() for name in header}
    return all(names.intersection(_FIELDS[field]) for field in ("id", "submit", "elapsed"))


def unread(header: list[str]) -> tuple[str, ...]:
    return tuple(name for name in header if name and not any(name.lower() in names for names in _FIELDS.values()))


def rows(header: list[str], written: Iterable[tuple[int, list[str]]]) -> Iterator[tuple[int, list[str]]]:
    """The rows, with the columns of `HEADER`. A job's steps, such as 101.batch, run inside it and are left out."""
    for line, cells in written:
        with errors_at(f"line {line}"):
            if len(cells) != len(header):
                raise InputError(f"it has {len(cells)} cells, and the header {len(header)}")
            by_name = {name.lower(): cell for name, cell in zip(header, cells, strict=True)}
            fields = {field: [by_name[name] for name in names if by_name.get(name)] for field, names in _FIELDS.items()}
            name, submit, elapsed = (next(iter(fields[field]), "") for field in ("id", "submit", "elapsed"))
            shape = None if "." in name else _shape(fields)
        if shape:
            # Slurm leaves the hours off a short time.
            yield line, [name, submit, f"0:{elapsed}" if elapsed.count(":") == 1 else elapsed, *shape]


def _shape(fields: dict[str, list[str]]) -> list[str]:
    """A job's pod count and each pod's requests. Slurm gives totals, except for memory per node (n) or CPU (c)."""
    tres = dict(entry.partition("=")[::2] for text in fields["tres"][:1] for entry in text.split(","))

    def total(resource: str) -> tuple[float, str]:
        amounts = (_amount(text, resource) for text in (tres.get(resource, "0"), *fields.get(resource, ())))
        return next((amount for amount in amounts if amount[0]), (0, ""))

    nodes, cpus, (memory, per) = max(round(total("node")[0]), 1), total("cpu")[0], total("mem")
    memory *= {"n": nodes, "c": cpus}.get(per, 1)
    gpus = total("gres/gpu")[0] or sum(total(name)[0] for name in tres if name.startswith("gres/gpu:"))
    return [str(nodes), f"{ceil(cpus * 1000 / nodes)}m", f"{ceil(memory / nodes / 2**20)}Mi", str(ceil(gpus / nodes))]


def _amount(text: str, resource: str) -> tuple[float, str]:
    """Parse a Slurm amount and its suffix n or c. Units are powers of 1024, and memory with no unit is in MiB."""
    if not (found := _AMOUNT.fullmatch(text)):
        raise InputError(f"{text!r:.60} is not an amount of Slurm's", place=resource)
    number, unit, per = found.groups()
    return float(number) * 1024 ** " KMGTP".index(unit or ("M" if resource == "mem" else " ")), per
