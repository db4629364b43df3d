"""The base of the ledgers that track which parts of a node, such as cards or CPUs, each pod holds."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Any, Generic, TypeVar

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from scheduler.model.columns import Rows, Vector
from scheduler.model.log import Op
from scheduler.model.pods import Pod, Template
from scheduler.model.state import State

_ASKS_KEPT = 128

Ask = TypeVar("Ask", bound=Hashable)


class Offers(Struct):
    """How each node would meet one ask."""

    refusal: NDArray[Any]
    """0 where the ask fits, else a number for the reason."""
    score: Vector
    parts: Vector
    """What the pod would hold there."""


class Holdings(ABC, Generic[Ask]):
    """A ledger that follows the state's log, so its contents do not depend on when it was created.

    `taken` has a row for each node: the sum of what its pods hold.
    """

    freed_by_eviction: bool
    """Whether a pod's parts are freed when it is evicted, or only when it is deleted."""
    taken: Vector

    def __init__(self, state: State) -> None:
        self._state, state.reads_cycles = state, True
        self._held: dict[str, tuple[int, Vector]] = {}
        self._set_aside: dict[str, tuple[int, Vector]] = {}
        """What a pod gets back if its eviction, or its removal in a dry run, is undone."""
        self._asks: dict[Template, Ask | None] = {}
        self._offers: dict[Ask, tuple[int, Offers]] = {}
        self._touched: list[int] = []
        self._read = 0
        self._original = {pod.key: pod for pod in state.cluster.pods}

    @abstractmethod
    def _ask(self, pod: Template) -> Ask | None: ...

    @abstractmethod
    def _offer(self, ask: Ask, rows: Rows) -> Offers:
        """What these nodes would offer now."""

    @abstractmethod
    def _recorded(self, pod: Pod, row: int) -> Vector | None:
        """What a pod holds that was already bound when it appeared."""

    def _rebuild(self) -> None:
        """Bring the ledger to what the scheduler reads as a cycle begins. By default it keeps its own picks."""

    def ask(self, pod: Template) -> Ask | None:
        if pod not in self._asks:
            self._asks[pod] = self._ask(pod)
        return self._asks[pod]

    def offers(self, ask: Ask) -> Offers:
        """Every node's offer, valid until the state next changes."""
        self._catch_up()
        return self._current(ask)

    def shift(self, pod: Pod, row: int, sign: int) -> None:
        if self._catch_up() == pod.key:
            return
        # The move is not in the log, so it is part of a dry run.
        if sign < 0:
            self._release(pod.key, returns=pod.key in self._state.where)
        elif pod.key in self._state.where:
            self._reinstate(pod.key)
        else:
            self._hold(pod.key, row, self._choose(pod, row))

    def _open(self) -> None:
        for pod in self._state.cluster.pods:
            self._arrive(pod)
        self._catch_up()

    def _catch_up(self) -> str:
        """Apply the log's unread steps. Return the pod that the last one moved, if any."""
        log, moved = self._state.log, ""
        while self._read < len(log):
            op, key, row, _, _ = log[self._read]
            self._read += 1
            moved = key if self._follow(op, key, row) else ""
        return moved

    def _follow(self, op: Op, key: str, row: int) -> bool:
        """Apply one step. Return whether it is of a kind that moves a pod or begins a cycle."""
        pod = self._state.created.get(key) or self._original.get(key)
        match op:
            case Op.BIND | Op.PIPELINE if pod:
                self._hold(key, row, self._choose(pod, row))
            case Op.UNBIND | Op.DELETE:
                self._release(key, returns=False)
            case Op.EVICT:
                if self.freed_by_eviction:
                    self._release(key, returns=True)
            case Op.RESTORE:
                self._reinstate(key)
            case Op.CREATE if pod:
                return self._arrive(pod)
            case Op.CYCLE:
                self._rebuild()
            case Op.TERMINATE:
                pass
            case _:
                return False
        return True

    def _arrive(self, pod: Pod) -> bool:
        row = self._state.nodes.row.get(pod.node)
        if row is None or pod.finished:
            return False
        self._hold(pod.key, row, self._recorded(pod, row))
        return True

    def _choose(self, pod: Pod, row: int) -> Vector | None:
        ask = self.ask(pod.template)
        if ask is None:
            return None
        offers = self._current(ask)
        return None if offers.refusal[row] else np.array(offers.parts[row])

    def _hold(self, key: str, row: int, parts: Vector | None) -> None:
        if parts is not None:
            self._held[key] = row, parts
            self.taken[row] += parts
            self._touched.append(row)

    def _release(self, key: str, *, returns: bool) -> None:
        self._set_aside.pop(key, None)
        if held := self._held.pop(key, None):
            row, parts = held
            self.taken[row] -= parts
            self._touched.append(row)
            if returns:
                self._set_aside[key] = held

    def _reinstate(self, key: str) -> None:
        if held := self._set_aside.pop(key, None):
            self._hold(key, *held)

    def _current(self, ask: Ask) -> Offers:
        """Templates with equal asks share one result, in which only the nodes that changed are recomputed."""
        seen, offers = self._offers.get(ask, (0, None))
        changes = len(self._touched)
        if offers is None or changes - seen > len(self.taken):
            offers = self._offer(ask, np.arange(len(self.taken)))
        elif seen == changes:
            return offers
        else:
            rows = np.fromiter(set(self._touched[seen:]), np.intp)
            fresh = self._offer(ask, rows)
            offers.refusal[rows], offers.score[rows], offers.parts[rows] = fresh.refusal, fresh.score, fresh.parts
        self._offers.pop(ask, None)
        self._offers[ask] = changes, offers
        if len(self._offers) > _ASKS_KEPT:
            del self._offers[next(iter(self._offers))]
        return offers
