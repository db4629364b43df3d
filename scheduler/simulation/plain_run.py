"""A plain run: cycles repeat until nothing changes. Evicted pods leave at once, and no running pod ends."""

from bisect import bisect_right
from math import inf

from msgspec.structs import replace

from scheduler.framework.scheduler import Scheduler
from scheduler.model.log import Op
from scheduler.model.result import Ending, Event
from scheduler.simulation.victims import Victims

# Far more than a run needs: kube-scheduler takes a cycle for each preemption, the others a handful in all.
MOST_IDLE_CYCLES = 10_000

# For each cycle, where it begins in the state's log, and when.
Times = list[tuple[int, float]]


def settle(scheduler: Scheduler, victims: Victims, now: float, until: float | None = None) -> tuple[Times, Ending]:
    """Run cycles until nothing changes. `until`, in seconds from now, ends a wait for a timer but not busy cycles."""
    state, idle, start = scheduler.state, 0, now
    scheduler.runs_until_settled = True
    times: Times = []
    end = inf if until is None else now + until
    while idle < MOST_IDLE_CYCLES:
        placed = len(state.where)
        times.append((len(state.log), min(now, end) - start))
        busy = scheduler.cycle(now)
        idle += placed == len(state.where) and not state.evicted
        victims.start_replacements(now)
        if state.evicted:
            victims.remove(now + 1)
            busy = True
        if state.refused and state.admission and state.admission.retry(now + 1):
            busy = True
        if state.deferred:
            for pod in victims.start_order.take_due(now + 1):
                state.submit(pod)
                busy = True
        later = now + 1 if busy else scheduler.wakes_at(now)
        if later is None:
            return times, "settled"
        if not busy and later > end:
            return times, "until"
        now = later
    return times, "limit"


def plain_events(scheduler: Scheduler, times: Times) -> list[Event]:
    """The bindings and evictions that were not undone, and the scheduler's own events."""
    state, starts = scheduler.state, [index for index, _ in times]
    kinds, undoes = {Op.BIND: "placed", Op.EVICT: "evicted"}, {Op.UNBIND: Op.BIND, Op.RESTORE: Op.EVICT}
    names = state.nodes.names
    own = [replace(event, at=event.at - state.cluster.now) for event in scheduler.events]
    kept: dict[int, tuple[str, str, str]] = {}
    latest: dict[tuple[Op, str], int] = {}
    for index, (op, key, row, _, _) in enumerate(state.log):
        if kind := kinds.get(op):
            kept[index], latest[op, key] = (kind, key, names[row]), index
        elif op in undoes:
            kept.pop(latest.pop((undoes[op], key), -1), None)
        elif op is Op.DELETE:
            # Later steps under this key are the replacement's.
            latest.pop((Op.BIND, key), None)
    done = [Event(times[bisect_right(starts, index) - 1][1], *step) for index, step in kept.items()]
    return sorted(own + done, key=lambda event: event.at) if own else done
