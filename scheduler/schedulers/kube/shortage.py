"""Which waiting pods still lack room on every node, so that trying them again can only fail."""

from array import array
from collections.abc import Callable
from math import inf

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from scheduler.model.columns import Mask, Rows, Vector
from scheduler.model.pods import Template
from scheduler.model.state import State
from scheduler.schedulers.kube.demand import PlacedDemand
from scheduler.schedulers.kube.nominator import Nominations
from scheduler.schedulers.kube.resource_checks import ResourceChecks, allocatable

_MOST_MASKS = 256
_ROWS_AT_ONCE = 32


class Shortage:
    """For the templates of one priority that have waiting pods, how many nodes have room for each.

    Room is what is neither requested nor nominated. For pods that preempt, it includes what pods of lower priority
    hold. Each template has a slot in the arrays. It is valid until the state's nodes, or the lowest priority, change.
    """

    def __init__(self, state: State, priority: int, *, preempts: bool) -> None:
        self._state, self.priority, self._preempts = state, priority, preempts
        self._placed, nodes = state.ledger(PlacedDemand), len(state.nodes)
        self._slots: dict[Template, int] = {}
        self._templates: dict[int, Template] = {}
        self._unused: list[int] = []
        self._waiting: list[int] = []
        """The number of pods in each slot."""
        self._resources: list[str] = []
        self._asked = np.empty((0, 0))
        """By resource and slot."""
        self._mask_of = np.empty(0, np.intp)
        self._roomy = np.empty(0, np.intp)
        self._failed_at = np.empty(0, np.intp)
        """The queue's count of changes at each slot's last failure."""
        self._mask_numbers: dict[bytes, int] = {}
        self._masks = np.empty((nodes, 0), np.int8)
        """By node and mask, whether the pods may use the node."""
        self._tried = np.empty(0, np.intp)
        """For each mask, the number of its nodes on which a failed preemption looks for victims."""
        self._room, self._occupied = np.empty((0, nodes)), np.zeros(nodes, np.int8)
        self._seen: tuple[int, int] | None = None

    def enter(self, pod: Template, checks: Callable[[], ResourceChecks | None]) -> int | None:
        """Count one more waiting pod, and return its slot. None if it waits for something other than room."""
        self._catch_up()
        slot = self._slots.get(pod)
        if slot is None and (found := checks()):
            slot = self._add(pod, found)
        if slot is None or self._roomy[slot]:
            return None
        self._waiting[slot] += 1
        return slot

    def leave(self, slot: int) -> None:
        self._waiting[slot] -= 1
        if not self._waiting[slot]:
            del self._slots[self._templates.pop(slot)]
            self._unused.append(slot)

    def count_lacking(self, slots: "array[int]") -> int:
        """How many of these pods, from the first on, have no room."""
        self._catch_up()
        if self._roomy[slots[0]]:
            return 0
        return int((self._roomy > 0).take(np.asarray(slots)).argmax()) or len(slots)

    def fail(self, slots: "array[int]", changes: int) -> int:
        """Note that these pods have failed again, and return the pod-on-node checks that this would have taken.

        Preemption is counted once for a template, until the cluster changes.
        """
        attempts, at = len(slots) * len(self._occupied), np.asarray(slots)
        if np.count_nonzero(self._tried):
            first = np.zeros(len(self._waiting), bool)
            first[at] = True
            attempts += int(self._tried.take(self._mask_of[first & (self._failed_at != changes)]).sum())
        self._failed_at[at] = changes
        return attempts

    def fail_preemption(self, slot: int, changes: int) -> int:
        """`fail` for one pod whose filters have been counted."""
        is_first, self._failed_at[slot] = self._failed_at[slot] != changes, changes
        return int(self._tried[self._mask_of[slot]]) if is_first else 0

    def _catch_up(self) -> None:
        state = self._state
        seen = self._placed.changes, state.ledger(Nominations).current().changes if state.nominated else -1
        if seen == self._seen:
            return
        self._seen = seen
        if self._preempts:
            before, self._occupied = self._occupied, self._placed.occupied(self.priority).view(np.int8)
            if len(rows := (before != self._occupied).nonzero()[0]):
                self._tried += (self._occupied[rows] - before[rows]).astype(np.intp) @ self._masks[rows]
        if self._resources:
            room, self._room = self._room, self._room_now()
            changed = (room != self._room).any(0).nonzero()[0]
            for first in range(0, len(changed), _ROWS_AT_ONCE):
                rows = changed[first : first + _ROWS_AT_ONCE]
                gained = self._fitting(self._room, rows) - self._fitting(room, rows)
                self._roomy += (gained * self._masks.take(rows, 0).take(self._mask_of, 1)).sum(0)

    def _add(self, pod: Template, checks: ResourceChecks) -> int | None:
        nodes = checks.nodes_to_preempt_on if self._preempts else checks.nodes_to_wait_for
        if nodes is None or (mask := self._mask_number(nodes)) is None:
            return None
        if added := [name for name in checks.resources if name not in self._resources]:
            self._resources += added
            self._asked = np.vstack((self._asked, np.full((len(added), len(self._waiting)), -inf)))
            self._room = self._room_now()
        asked = np.array([pod.demand[name] if name in checks.resources else -inf for name in self._resources])
        if np.count_nonzero(nodes & (asked[:, None] <= self._room).all(0)):
            return None
        slot = self._slots[pod] = self._unused.pop() if self._unused else self._grow()
        self._templates[slot], self._asked[:, slot], self._mask_of[slot], self._roomy[slot] = pod, asked, mask, 0
        self._failed_at[slot] = -1
        return slot

    def _fitting(self, room: Vector, rows: Rows) -> NDArray[np.int8]:
        """By node and slot, 1 if the node has room."""
        fitting: Mask = np.logical_and.reduce(self._asked[:, None, :] <= room.take(rows, 1)[:, :, None])
        return fitting.view(np.int8)

    def _room_now(self) -> Vector:
        state, resources = self._state, self._resources
        staying = self._placed.at_least(self.priority if self._preempts else -inf, resources)
        room = allocatable(state.nodes, resources) - staying
        if state.nominated:
            room -= state.ledger(Nominations).demand.at_least(self.priority, resources)
        return room

    def _mask_number(self, nodes: Mask) -> int | None:
        key = nodes.tobytes()
        if key not in self._mask_numbers and len(self._mask_numbers) < _MOST_MASKS:
            self._mask_numbers[key] = len(self._mask_numbers)
            self._masks = np.column_stack((self._masks, nodes))
            self._tried = np.append(self._tried, np.count_nonzero(self._occupied[nodes]))
        return self._mask_numbers.get(key)

    def _grow(self) -> int:
        """Add slots, and return one of them."""
        size = len(self._waiting)
        more = size // 2 + 8
        self._asked = np.pad(self._asked, ((0, 0), (0, more)))
        self._mask_of, self._roomy, self._failed_at = (
            np.pad(column, (0, more)) for column in (self._mask_of, self._roomy, self._failed_at)
        )
        self._waiting += [0] * more
        self._unused += range(size + 1, size + more)
        return size


class Backlog(Struct, eq=False):
    """Pods that are next to one another in the queue, and that lacked room when they were last tried."""

    shortage: Shortage
    keys: list[str] = field(default_factory=list)
    slots: "array[int]" = field(default_factory=lambda: array("q"))

    def take(self, count: int) -> "Backlog":
        """Remove the first pods, and return them."""
        front = Backlog(self.shortage, self.keys[:count], self.slots[:count])
        del self.keys[:count], self.slots[:count]
        return front

    def release(self) -> str:
        """Remove the first pod for good, and return its key."""
        self.shortage.leave(self.slots.pop(0))
        return self.keys.pop(0)
