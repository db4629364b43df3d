"""How the cost of each shape of cluster grows with its size, as a Markdown table. Times are processor seconds."""

import math
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.cases import Case
from benchmarks.shape_cases import SHAPES

NODES, LIMIT_SECONDS = 110, 120
FEWEST_NODES = 25
"""A StatefulSet of `stateful_sets` needs a host for each pod."""

_GROWTH = 10
# The targets. That of a pod's time holds from this many nodes.
_MOST_GROWTH, _MOST_GIB, _MOST_A_POD, _A_POD_FROM_NODES = 15, 2, 3, 5_000


class Cost(NamedTuple):
    whole: float
    scheduling: float
    peak_gib: float


def table(shapes: Sequence[str], schedulers: Sequence[str], nodes: int, limit: int) -> Iterator[str]:
    """The lines, each as soon as it has been measured."""
    sizes = nodes, _GROWTH * nodes
    small, large = (f"{size:,}" for size in sizes)
    yield f"Each cell has {' / '.join(schedulers)}. Times are processor seconds, and figures in bold miss their target."
    yield ""
    headings = [f"Process, {small} nodes", large, "Ratio", f"Scheduling, {small}", large, "Ratio"]
    yield _row(["Shape", *headings, "A pod, against `alike`", "Peak GiB"])
    yield "|---|" + "--:|" * (len(headings) + 2)
    alike = SHAPES["alike"](sizes[1])
    of_alike: dict[str, Cost | None] = {}
    for name in shapes:
        cases, columns = [SHAPES[name](size) for size in sizes], []
        for scheduler in schedulers:
            if cases[1].only_places and scheduler not in of_alike:
                of_alike[scheduler] = cost_of(alike, scheduler, limit)
            first = cost_of(cases[0], scheduler, limit)
            second = of_alike[scheduler] if name == "alike" else first and cost_of(cases[1], scheduler, limit)
            a_pod = _a_pod(cases[1], second, alike, of_alike.get(scheduler))
            columns.append([*_growth(first, second, limit), a_pod, _figure(second and second.peak_gib, _MOST_GIB)])
        yield _row([f"`{name}`", *(" / ".join(cells) if any(cells) else "" for cells in zip(*columns, strict=True))])


def cost_of(case: Case, scheduler: str, limit: int) -> Cost | None:
    """Run the command in a process of its own. None if that takes more than `limit` processor seconds."""
    with TemporaryDirectory() as folder:
        clock = Path(folder) / "seconds"
        arguments = [str(clock), str(limit), *case.write(scheduler, Path(folder)), "--json"]
        command = [sys.executable, "-m", "benchmarks.clocked", *arguments]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=Path(__file__).parents[1]) as process:
            _, status, usage = os.wait4(process.pid, 0)
        whole, code = usage.ru_utime + usage.ru_stime, os.waitstatus_to_exitcode(status)
        if -code in (signal.SIGKILL, signal.SIGXCPU) and round(whole) >= limit:
            return None
        if code:
            raise subprocess.CalledProcessError(code, command)
        return Cost(whole, float(clock.read_text()), usage.ru_maxrss / 2**20)


def _growth(first: Cost | None, second: Cost | None, limit: int) -> list[str]:
    over = f"**over {limit}**"
    if first is None:
        return [over, *["-"] * 5]
    if second is None:
        return [_figure(first.whole), over, "-", _figure(first.scheduling), "-", "-"]
    pairs = (first.whole, second.whole), (first.scheduling, second.scheduling)
    return [cell for a, b in pairs for cell in (_figure(a), _figure(b), _figure(b / a, _MOST_GROWTH))]


def _a_pod(case: Case, cost: Cost | None, alike: Case, of_alike: Cost | None) -> str:
    """The time of scheduling a pod, in times that of `alike`. Only a shape that does nothing but place pods has it."""
    if not case.only_places:
        return ""
    ratio = cost and of_alike and (cost.scheduling / case.pending) / (of_alike.scheduling / alike.pending)
    return _figure(ratio, _MOST_A_POD if case.nodes >= _A_POD_FROM_NODES else math.inf)


def _figure(value: float | None, most: float = math.inf) -> str:
    if value is None:
        return "-"
    text = f"{value:.{2 if value < 0.995 else 1 if value < 99.95 else 0}f}"
    return f"**{text}**" if value > most else text


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"
