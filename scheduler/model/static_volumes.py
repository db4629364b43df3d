"""The volumes that wait for a claim, and those that each node would give a pod (`findMatchingVolumes`)."""

from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter

import numpy as np
from msgspec import Struct

from scheduler.model.claims import PodClaim
from scheduler.model.cluster import Cluster
from scheduler.model.columns import Nodes, Rows
from scheduler.model.selectors import NodeSelectorTerm
from scheduler.model.storage import ClaimSpec, PersistentVolume
from scheduler.model.volume_topology import rows_reaching

NONE = -1
_ASKS_KEPT = 128


class _Wish(Struct, frozen=True):
    storage_class: str
    spec: ClaimSpec
    reserved: int
    """The volume whose claimRef names the claim, which then takes no other."""


class StaticVolumes:
    """Volumes are numbered from the smallest up. Nodes that reach the same volumes share one answer."""

    def __init__(self, cluster: Cluster, nodes: Nodes) -> None:
        delayed = {name for name, storage_class in cluster.storage.classes.items() if storage_class.waits_for_pod}
        bound = {claim.volume for claim in cluster.claims.values()}
        unbound = (volume for volume in cluster.volumes.values() if volume.name not in bound)
        waiting = [volume for volume in unbound if volume.storage_class in delayed]
        self.volumes: list[PersistentVolume] = sorted(waiting, key=attrgetter("size", "name"))
        self.sizes = np.array([*(volume.size for volume in self.volumes), 0], float)
        self.distinct_sizes, codes = np.unique(self.sizes[:-1], return_inverse=True)
        self.size_codes: Rows = np.append(codes, NONE)
        """The place of each volume's size in `distinct_sizes`. Like `sizes`, it ends with an entry for `NONE`."""
        self.nowhere: Rows = np.full(len(nodes), NONE, np.intp)
        self.classes = {volume.storage_class for volume in waiting}
        self._reserved: dict[str, list[int]] = defaultdict(list)
        for number, volume in enumerate(self.volumes):
            if volume.claim:
                self._reserved[volume.claim].append(number)
        self._taken: set[int] = set()
        self.locate(nodes)

    def locate(self, nodes: Nodes) -> None:
        """Work out which volumes each node reaches. Call it again when labels have changed."""
        by_terms: dict[tuple[NodeSelectorTerm, ...] | None, list[int]] = defaultdict(list)
        for number, volume in enumerate(self.volumes):
            by_terms[volume.node_terms].append(number)
        groups = list(by_terms.values())
        reached: list[list[int]] = [[] for _ in range(len(nodes))]
        for group, terms in enumerate(by_terms):
            for row in rows_reaching(nodes, terms):
                reached[row].append(group)
        domains: dict[tuple[int, ...], int] = {}
        self._domain_of = np.array([domains.setdefault(tuple(own), len(domains)) for own in reached], np.intp)
        self._reach = [sorted(number for group in own for number in groups[group]) for own in domains]
        reaching: list[list[int]] = [[] for _ in groups]
        for domain, own in enumerate(domains):
            for group in own:
                reaching[group].append(domain)
        self._domains_reaching = {number: own for own, group in zip(reaching, groups, strict=True) for number in group}
        self._changed: list[int] = []
        self._answers: dict[tuple[_Wish, ...], tuple[int, list[Rows]]] = {}

    def take(self, number: int) -> None:
        self._taken.add(number)
        self._changed += self._domains_reaching[number]

    def give_back(self, number: int) -> None:
        self._taken.remove(number)
        self._changed += self._domains_reaching[number]

    def matches(self, claims: Sequence[PodClaim]) -> list[Rows]:
        """By claim and node, the number of the volume that it would get, or `NONE`. The claims choose in order.

        The arrays are read-only, and valid until a volume is next taken or given back.
        """
        ask = tuple(map(self._wish, claims))
        seen, answers = self._answers.pop(ask, (0, None))
        if answers is not None:
            for domain in set(self._changed[seen:]):
                for numbers, number in zip(answers, self._choose(ask, domain), strict=True):
                    numbers[domain] = number
        elif any(wish.storage_class in self.classes for wish in ask):
            chosen = np.array([self._choose(ask, domain) for domain in range(len(self._reach))], np.intp)
            answers = list(chosen.reshape(len(self._reach), len(ask)).T.copy())
        else:
            return [self.nowhere] * len(ask)
        self._answers[ask] = len(self._changed), answers
        if len(self._answers) > _ASKS_KEPT:
            del self._answers[next(iter(self._answers))]
        # Local volumes make each node a domain.
        return answers if len(self._reach) == len(self._domain_of) else [own.take(self._domain_of) for own in answers]

    def matches_at(self, claims: Sequence[PodClaim], row: int) -> list[int]:
        ask, domain = tuple(map(self._wish, claims)), self._domain_of.item(row)
        if (known := self._answers.get(ask)) and known[0] == len(self._changed):
            return [numbers.item(domain) for numbers in known[1]]
        return self._choose(ask, domain)

    def _wish(self, wanted: PodClaim) -> _Wish:
        name, spec = wanted.storage_class.name if wanted.storage_class else "", wanted.claim.spec
        for number in self._reserved.get(wanted.key, ()):
            volume = self.volumes[number]
            if volume.storage_class == name and volume.claim_uid in ("", wanted.claim.uid) and spec.fits(volume):
                return _Wish(name, spec, number)
        return _Wish(name, spec, NONE)

    def _choose(self, ask: tuple[_Wish, ...], domain: int) -> list[int]:
        chosen: list[int] = []
        for wish in ask:
            if (reserved := wish.reserved) != NONE:
                chosen.append(reserved if domain in self._domains_reaching[reserved] else NONE)
                continue
            for number in self._reach[domain]:
                if number in self._taken or number in chosen:
                    continue
                volume = self.volumes[number]
                if volume.storage_class == wish.storage_class and volume.available and wish.spec.matches(volume):
                    chosen.append(number)
                    break
            else:
                chosen.append(NONE)
        return chosen
