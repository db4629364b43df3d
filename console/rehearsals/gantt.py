"""The timeline of pods on nodes, as a Gantt chart.

To stay readable on a large cluster, it leaves out the nodes where nothing happened, draws pods with the same history as
one bar, and pages the rest.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from math import ceil, inf
from typing import NamedTuple

from scheduler.model.durations import format_duration
from scheduler.model.result import History, NodeSpell, Stay

MAX_LANES, MAX_BARS = 12, 300
# A bar's minimum width in percent, so that it can be seen and clicked.
_MIN_WIDTH = 0.5
_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400)
_TICKS = 8


class Span(NamedTuple):
    """The range of seconds that the chart shows."""

    first: float
    last: float

    def place(self, since: float, until: float | None) -> tuple[float, float] | None:
        """A bar's left edge and width in percent, or None if it is outside the span."""
        until = inf if until is None else until
        if until < self.first or since >= self.last:
            return None
        left, right = (
            100 * (min(max(time, self.first), self.last) - self.first) / self.size for time in (since, until)
        )
        return round(min(left, 100 - _MIN_WIDTH), 3), round(max(right - left, _MIN_WIDTH), 3)

    @property
    def size(self) -> float:
        return self.last - self.first

    def ticks(self) -> list[tuple[float, float, str]]:
        """Each tick's seconds, percent and label."""
        step = next((step for step in _STEPS if step * _TICKS >= self.size), 86400 * ceil(self.size / 86400 / _TICKS))
        times = range(ceil(self.first / step) * step, ceil(self.last - self.size / 30), step)
        return [(time, round(100 * (time - self.first) / self.size, 3), format_duration(time)) for time in times]


class Bar(NamedTuple):
    left: float
    width: float
    kind: str
    label: str
    title: str
    pod: str = ""
    """The pod whose decision at `at` the bar stands for, if it stands for one."""
    at: float | None = None


@dataclass
class Row:
    node: str | None
    """None for the row of pending pods."""
    stays: list[Stay] = field(default_factory=list)
    spells: list[NodeSpell] = field(default_factory=list)


class DrawnRow(NamedTuple):
    node: str | None
    spells: list[Bar]
    lanes: list[list[Bar]]
    left_out: int


def full_span(history: History, evicted: Iterable[float] = ()) -> Span:
    """The span up to a little after the last change, so that the final state is visible.

    `evicted` are eviction times: a pod on a dead node stops long before its eviction, and its stay lacks that time.
    """
    times = [time for stay in history.stays for time in (stay.created, stay.placed, stay.stopped, stay.gone) if time]
    times += [time for spell in history.spells for time in (spell.since, spell.until) if time]
    last = max((*times, *evicted), default=0.0)
    return Span(0.0, max(last * 1.2, 10.0) if history.ended == "settled" else max(history.seconds, last * 1.05, 1.0))


def rows(history: History, search: str = "") -> list[Row]:
    """Pending pods first, then nodes with problems, then the other nodes by how much happened on them."""
    by_node: dict[str | None, Row] = {}
    for stay in history.stays:
        if search in f"{stay.pod}\n{stay.job}\n{stay.node or ''}".lower():
            if stay.created is not None and stay.placed != stay.created:
                by_node.setdefault(None, Row(None)).stays.append(stay)
            if stay.node:
                by_node.setdefault(stay.node, Row(stay.node)).stays.append(stay)
    for spell in history.spells:
        if spell.node in by_node or search in spell.node.lower():
            by_node.setdefault(spell.node, Row(spell.node)).spells.append(spell)
    return sorted(by_node.values(), key=lambda row: (bool(row.node), not row.spells, -len(row.stays), row.node))


def draw(row: Row, span: Span) -> DrawnRow:
    by_history: dict[tuple[object, ...], list[Stay]] = defaultdict(list)
    for stay in row.stays:
        times = (stay.placed, stay.stopped, stay.gone) if row.node else (stay.created, stay.placed, stay.gone)
        by_history[stay.job, stay.placeholder, *times].append(stay)
    groups = [
        (bars, len(stays))
        for stays in by_history.values()
        if (bars := list(_pod_bars(stays, span, waiting=not row.node)))
    ]
    lanes: list[list[Bar]] = []
    left_out = 0
    for drawn, (bars, pods) in enumerate(sorted(groups, key=lambda group: group[0][0].left)):
        lane = next((lane for lane in lanes if lane[-1].left + lane[-1].width <= bars[0].left + 0.002), None)
        if drawn >= MAX_BARS or (lane is None and len(lanes) == MAX_LANES):
            left_out += pods
        elif lane is None:
            lanes.append(bars)
        else:
            lane += bars
    return DrawnRow(row.node, list(_node_bars(row.spells, span)), lanes, left_out)


def _pod_bars(stays: Sequence[Stay], span: Span, *, waiting: bool) -> Iterator[Bar]:
    stay = stays[0]
    name = stay.pod.partition("/")[2] if len(stays) == 1 else f"{len(stays):,} of {stay.job.partition('/')[2]}"
    if stay.placeholder:
        name = "placeholder" if len(stays) == 1 else f"{len(stays):,} placeholders"
    if waiting:
        since, until = stay.created or 0.0, stay.gone if stay.placed is None else stay.placed
        if place := span.place(since, until):
            # Just before the wait ended, so that the decision shown is one that left the pod pending.
            at = None if until is None else max(until - 0.001, since)
            yield Bar(*place, "waiting", name, f"{name} waits {_during(since, until)}", stay.pod, at)
        return
    since = stay.placed or 0.0
    stopped = stay.gone if stay.stopped is None else stay.stopped
    lingers = stopped is not None and stopped != stay.gone
    decision = (stay.pod, stay.placed) if stay.placed is not None else ("", None)
    if place := span.place(since, stopped):
        kind = "placeholder" if stay.placeholder else "placed" if decision[0] else "resident"
        title = f"{name} {_during(since, stopped)}" + (f", in place of {stay.replaces}" if stay.replaces else "")
        yield Bar(*place, kind, name, title + (f". Then: {stay.cause}" if stay.cause else ""), *decision)
    if lingers and stopped is not None and (place := span.place(stopped, stay.gone)):
        title = f"{name} holds its resources without working {_during(stopped, stay.gone)}: {stay.cause}"
        yield Bar(*place, "stopped", name, title, *decision)


def _node_bars(spells: Iterable[NodeSpell], span: Span) -> Iterator[Bar]:
    for spell in spells:
        if place := span.place(spell.since, spell.until):
            yield Bar(
                *place, spell.kind, spell.kind, f"{spell.node} is {spell.kind} {_during(spell.since, spell.until)}"
            )


def _during(since: float, until: float | None) -> str:
    return f"from {format_duration(since)} " + ("on" if until is None else f"to {format_duration(until)}")
