"""A plain run: cycles repeat until nothing changes. Evicted pods vanish at once, and no running pod ends."""

from scheduler.placement.engine import Engine

# Far more than a run needs: kube-scheduler takes a cycle for each preemption, the others a handful in all.
MOST_IDLE_CYCLES = 10_000


def settle(engine: Engine, now: float) -> bool:
    """Return whether it settled before the limit of cycles that neither bind nor evict a pod."""
    state, idle = engine.state, 0
    while idle < MOST_IDLE_CYCLES:
        placed = len(state.where)
        busy = engine.cycle(now)
        idle += placed == len(state.where) and not state.evicted
        for key in list(state.evicted):
            state.delete(state.pods[key])
            busy = True
        later = now + 1 if busy else engine.wakes_at(now)
        if later is None:
            return True
        now = later
    return False
