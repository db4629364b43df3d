"""Bounded caches of one value for each recently used template."""

from collections.abc import Callable, Hashable, Set
from functools import cached_property
from typing import Generic, TypeVar

from scheduler.framework.interface import Reads
from scheduler.model.claims import StandIn
from scheduler.model.pods import Template
from scheduler.model.stand_ins import StandIns
from scheduler.model.state import State

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")

# One template for its base and terms, and one for its claims.
_WithClaims = tuple[Template, Template]

# Each entry holds a few columns, so the bound is on entries times nodes: some tens of megabytes.
_ROWS_KEPT = 1_000_000
_MOST_ENTRIES = 2_000
_NEWEST_ENTRIES = 4


class TemplateCache(Generic[K, T]):
    """Most templates' pods are scheduled consecutively, so only a template that recurs later is kept for long."""

    def __init__(self, state: State, make: Callable[[K], T]) -> None:
        self._state, self._make = state, make
        self._size = min(_MOST_ENTRIES, 8 + _ROWS_KEPT // max(len(state.nodes), 1))
        self._epoch = state.epoch
        self._newest: dict[K, T] = {}
        self._recurring: dict[K, T] = {}
        self._seen: set[K] = set()

    def __call__(self, template: K) -> T:
        if self._epoch != self._state.epoch:
            self._epoch, self._newest, self._recurring = self._state.epoch, {}, {}
        found = self._newest.get(template)
        if found is None and (found := self._recurring.get(template)) is None:
            entries, size = (self._recurring, self._size) if template in self._seen else (self._newest, _NEWEST_ENTRIES)
            self._seen.add(template)
            if len(entries) >= size:
                del entries[next(iter(entries))]
            found = entries[template] = self._make(template)
        return found


class SharingCache(Generic[T]):
    """A template's value extends its base's by the plugins that read terms, and that by those that read claims."""

    def __init__(
        self,
        state: State,
        read: Set[Reads],
        *,
        alone: Callable[[Template], T],
        of_base: Callable[[Template], T],
        extended: Callable[[T, Template, Reads], T],
    ) -> None:
        """`read` is what the plugins read. `alone` makes the value of a template that can share nothing."""
        self._state, self._shares, self._extended = state, Reads.ANYTHING not in read, extended
        self._reads_reach = Reads.CLAIMS in read
        self._reads_claims = self._reads_reach or Reads.UNLOCATED_CLAIMS in read
        self._alone, self._of_base = TemplateCache(state, alone), TemplateCache(state, of_base)
        self._with_terms = TemplateCache(state, self._add_terms)
        self._with_claims = TemplateCache(state, self._add_claims)
        self._with_reach = TemplateCache(state, self._add_reach)
        self._latest: tuple[Template, int, T] | None = None

    def get(self, pod: Template) -> T:
        state, latest = self._state, self._latest
        if latest and latest[0] is pod and latest[1] == state.epoch:
            return latest[2]
        if not self._shares or state.templates.may_use_dra(pod):
            found = self._alone(pod)
        elif self._reads_claims and (pod.claims or pod.storage):
            # A stand-in holds only until its pod is placed, so it is looked up each time.
            key = state.templates.alike_but_for_claims(pod), self._stand_ins.of(pod)
            return self._with_reach(key) if self._reads_reach else self._with_claims(_but_for_reach(key))
        else:
            found = self._with_terms(state.templates.alike_but_for_claims(pod))
        self._latest = pod, state.epoch, found
        return found

    @cached_property
    def _stand_ins(self) -> StandIns:
        return self._state.ledger(StandIns)

    def _add_terms(self, pod: Template) -> T:
        return self._extended(self._of_base(pod.base), pod, Reads.TERMS)

    def _add_claims(self, key: _WithClaims) -> T:
        return self._extended(self._with_terms(key[0]), key[1], Reads.UNLOCATED_CLAIMS)

    def _add_reach(self, key: _WithClaims) -> T:
        return self._extended(self._with_claims(_but_for_reach(key)), key[1], Reads.CLAIMS)


def _but_for_reach(key: _WithClaims) -> _WithClaims:
    terms, claims = key
    return (terms, claims.but_for_reach) if isinstance(claims, StandIn) and claims.but_for_reach else key
