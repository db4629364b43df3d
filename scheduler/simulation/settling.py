"""A plain run: cycles repeat until nothing changes. Evicted pods leave at once, and no running pod ends."""

from bisect import bisect_right
from math import inf
from typing import NamedTuple

from scheduler.model.log import Op
from scheduler.model.result import Ending, Event
from scheduler.placement.engine import Engine
from scheduler.simulation.victims import Victims

# Far more than a run needs: kube-scheduler takes a cycle for each preemption, the others a handful in all.
MOST_IDLE_CYCLES = 10_000


class Settling(NamedTuple):
    times: list[tuple[int, float]]
    """For each cycle, where it begins in the state's log, and when."""
    ended: Ending


def settle(engine: Engine, victims: Victims, now: float, until: float | None = None) -> Settling:
    """`until` is in seconds from now. It cuts short what waits on a timer, but never a run of busy cycles."""
    state, idle, start = engine.state, 0, now
    times: list[tuple[int, float]] = []
    end = inf if until is None else now + until
    while idle < MOST_IDLE_CYCLES:
        placed = len(state.where)
        times.append((len(state.log), min(now, end) - start))
        busy = engine.cycle(now)
        idle += placed == len(state.where) and not state.evicted
        victims.start_replacements(now)
        if state.evicted:
            victims.remove(now + 1)
            busy = True
        later = now + 1 if busy else engine.wakes_at(now)
        if later is None:
            return Settling(times, "settled")
        if not busy and later > end:
            return Settling(times, "until")
        now = later
    return Settling(times, "limit")


def plain_events(engine: Engine, times: list[tuple[int, float]]) -> list[Event]:
    """The bindings and evictions that stood, and what the scheduler itself had to say."""
    state, starts = engine.state, [index for index, _ in times]
    kinds, undoes = {Op.BIND: "placed", Op.EVICT: "evicted"}, {Op.UNBIND: Op.BIND, Op.RESTORE: Op.EVICT}
    names = state.nodes.names
    said = [
        Event(each.at - state.cluster.now, each.kind, each.pod, each.node, each.detail)
        for each in getattr(engine, "events", ())
    ]
    standing: dict[int, tuple[str, str, int]] = {}
    latest: dict[tuple[Op, str], int] = {}
    for index, (op, key, row, _, _) in enumerate(state.log):
        if kind := kinds.get(op):
            standing[index], latest[op, key] = (kind, key, row), index
        elif op in undoes:
            standing.pop(latest.pop((undoes[op], key), -1), None)
        elif op is Op.DELETE:
            # A later step is its replacement's.
            latest.pop((Op.BIND, key), None)
    done = [
        Event(times[bisect_right(starts, index) - 1][1], kind, key, names[row])
        for index, (kind, key, row) in standing.items()
    ]
    return sorted(said + done, key=lambda each: each.at) if said else done
