"""Printing JSON and reports."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from scheduler.model.result import Finding

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_SHOWN = 10


def print_result(value: object, report: Iterator[str], *, as_json: bool) -> None:
    if as_json:
        sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")
    else:
        print_lines(report)


def print_lines(lines: Iterable[str]) -> None:
    """Names and messages come from users' files, so no control character in them reaches the terminal."""
    encoding = sys.stdout.encoding or "utf-8"
    for line in lines:
        print(_CONTROL.sub(" ", line).encode(encoding, "backslashreplace").decode(encoding))


def section(heading: str, entries: Sequence[str]) -> list[str]:
    """The first few entries under a heading, or nothing if there are none."""
    if not entries:
        return []
    rest = [f"and {len(entries) - _SHOWN:,} more; --json lists all"] if len(entries) > _SHOWN else []
    return ["", heading, *(f"  {entry}" for entry in (*entries[:_SHOWN], *rest))]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def finding_line(finding: Finding) -> str:
    cure = f" Cure: {finding.cure.summary}" if finding.cure else ""
    return f"{finding.severity} [{finding.code}] {finding.message}{cure}"
