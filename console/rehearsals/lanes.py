"""The timeline of pods on nodes, as rows of bars.

It stays readable on a large cluster by leaving out the nodes where nothing happened, drawing pods that fared alike as
one bar, and paging the rest.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from math import ceil, inf
from typing import NamedTuple

from scheduler.model.durations import format_duration
from scheduler.model.result import History, NodeSpell, Stay

MOST_LANES, MOST_BARS = 12, 300
# In percent of the width: what a bar is drawn as at the least, so that it can be seen and clicked.
_THINNEST = 0.5
_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400)
_TICKS = 8


class Span(NamedTuple):
    """The seconds that the picture shows."""

    first: float
    last: float

    def place(self, since: float, until: float | None) -> tuple[float, float] | None:
        """Left and width in percent, or None if it is out of sight."""
        until = inf if until is None else until
        if until < self.first or since >= self.last:
            return None
        left, right = (
            100 * (min(max(each, self.first), self.last) - self.first) / self.size for each in (since, until)
        )
        return round(min(left, 100 - _THINNEST), 3), round(max(right - left, _THINNEST), 3)

    @property
    def size(self) -> float:
        return self.last - self.first

    def ticks(self) -> list[tuple[float, float, str]]:
        """Each one's seconds, percent and label."""
        step = next((each for each in _STEPS if each * _TICKS >= self.size), 86400 * ceil(self.size / 86400 / _TICKS))
        times = range(ceil(self.first / step) * step, ceil(self.last - self.size / 30), step)
        return [(each, round(100 * (each - self.first) / self.size, 3), format_duration(each)) for each in times]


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
    """None for the pods that wait for one."""
    stays: list[Stay] = field(default_factory=list)
    spells: list[NodeSpell] = field(default_factory=list)


class Drawn(NamedTuple):
    node: str | None
    spells: list[Bar]
    lanes: list[list[Bar]]
    left_out: int


def whole_span(past: History, evicted: Iterable[float] = ()) -> Span:
    """To a little after the last change, so that how things ended has room to show.

    A pod on a dead node stopped long before it is evicted, so its stay does not hold that time.
    """
    times = [time for each in past.stays for time in (each.created, each.placed, each.stopped, each.gone) if time]
    times += [time for each in past.spells for time in (each.since, each.until) if time]
    last = max((*times, *evicted), default=0.0)
    return Span(0.0, max(last * 1.2, 10.0) if past.ended == "settled" else max(past.seconds, last * 1.05, 1.0))


def rows(past: History, search: str = "") -> list[Row]:
    """Waiting pods first, then the nodes in trouble, then by how much happened."""
    found: dict[str | None, Row] = {}
    for stay in past.stays:
        if search in f"{stay.pod}\n{stay.job}\n{stay.node or ''}".lower():
            if stay.created is not None and stay.placed != stay.created:
                found.setdefault(None, Row(None)).stays.append(stay)
            if stay.node:
                found.setdefault(stay.node, Row(stay.node)).stays.append(stay)
    for spell in past.spells:
        if spell.node in found or search in spell.node.lower():
            found.setdefault(spell.node, Row(spell.node)).spells.append(spell)
    return sorted(found.values(), key=lambda row: (bool(row.node), not row.spells, -len(row.stays), row.node))


def draw(row: Row, span: Span) -> Drawn:
    alike: dict[tuple[object, ...], list[Stay]] = defaultdict(list)
    for stay in row.stays:
        times = (stay.placed, stay.stopped, stay.gone) if row.node else (stay.created, stay.placed, stay.gone)
        alike[stay.job, stay.placeholder, *times].append(stay)
    groups = [(bars, len(each)) for each in alike.values() if (bars := list(_bars(each, span, waiting=not row.node)))]
    lanes: list[list[Bar]] = []
    left_out = 0
    for drawn, (bars, pods) in enumerate(sorted(groups, key=lambda each: each[0][0].left)):
        lane = next((each for each in lanes if each[-1].left + each[-1].width <= bars[0].left + 0.002), None)
        if drawn >= MOST_BARS or (lane is None and len(lanes) == MOST_LANES):
            left_out += pods
        elif lane is None:
            lanes.append(bars)
        else:
            lane += bars
    return Drawn(row.node, list(_spells(row.spells, span)), lanes, left_out)


def _bars(stays: Sequence[Stay], span: Span, *, waiting: bool) -> Iterator[Bar]:
    stay = stays[0]
    name = stay.pod.partition("/")[2] if len(stays) == 1 else f"{len(stays):,} of {stay.job.partition('/')[2]}"
    if stay.placeholder:
        name = "placeholder" if len(stays) == 1 else f"{len(stays):,} placeholders"
    if waiting:
        since, until = stay.created or 0.0, stay.gone if stay.placed is None else stay.placed
        if place := span.place(since, until):
            # Just before it ended, so that the decision shown is one that left it waiting.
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
        title = f"{name} holds its room without working {_during(stopped, stay.gone)}: {stay.cause}"
        yield Bar(*place, "stopped", name, title, *decision)


def _spells(spells: Iterable[NodeSpell], span: Span) -> Iterator[Bar]:
    for spell in spells:
        if place := span.place(spell.since, spell.until):
            yield Bar(
                *place, spell.kind, spell.kind, f"{spell.node} is {spell.kind} {_during(spell.since, spell.until)}"
            )


def _during(since: float, until: float | None) -> str:
    return f"from {format_duration(since)} " + ("on" if until is None else f"to {format_duration(until)}")
