"""The cluster as a run changes it."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np
from msgspec.structs import replace

from scheduler.model.cluster import Cluster, PodGroup
from scheduler.model.columns import Columns, Mask, Nodes, Vector
from scheduler.model.index import TemplateIndex
from scheduler.model.log import Narrowing, Op, Step
from scheduler.model.nodes import Node
from scheduler.model.pods import Pod, Template
from scheduler.model.result import Eviction


class Ledger(Protocol):
    """A rule's own books, such as which cards or CPUs each pod holds."""

    def shift(self, pod: Pod, row: int, sign: int) -> None:
        """The pod joins (1) or leaves (-1) the node."""


L = TypeVar("L", bound=Ledger)


class State:
    """Where every pod is, and what that adds up to on each node.

    Volcano, within a cycle, also has pods that are *pipelined* (promised room that is not yet free) and *evicted*
    (told to go, but still there). The three columns of requests differ in those alone:

    | Column      | Bound | Terminating | Pipelined | Evicted | Volcano's name                |
    |-------------|-------|-------------|-----------|---------|-------------------------------|
    | `requested` | yes   | yes         | yes       | no      | what Kubernetes' plugins see  |
    | `used`      | yes   | yes         | no        | yes     | allocatable less idle         |
    | `lasting`   | yes   | no          | yes       | no      | allocatable less future idle  |
    """

    def __init__(
        self, cluster: Cluster, nodes: Sequence[Node], see: Callable[[Template], Template] = lambda each: each
    ) -> None:
        """`nodes` are in the scheduler's order. `see` gives a template as this scheduler's version reads it."""
        self.cluster = cluster
        self.nodes = Nodes(nodes)
        self.templates = TemplateIndex(cluster.namespaces)
        self.pods: dict[str, Pod] = {}
        self.groups: dict[str, PodGroup] = {group.key: group for group in cluster.groups}
        self.unbound: dict[str, Pod] = {}
        """Unfinished pods that no node holds, in order of arrival."""
        self.where: dict[str, int] = {}
        """The row of each pod that is bound or pipelined."""
        self.residents: list[dict[str, Pod]] = [{} for _ in nodes]
        self.pipelined: set[str] = set()
        self.evicted: dict[str, int] = {}
        self.nominated: dict[str, int] = {}
        self.requested, self.used, self.lasting, self.non_zero = (self._zeros() for _ in range(4))
        self.homes: dict[Template, dict[int, int]] = defaultdict(dict)
        """How many pods of each template are on each row."""
        self.journal: list[tuple[int, Template, int]] = []
        """Each row, template and sign since the epoch began. Caches catch up by reading it."""
        self.epoch = 0
        """Rises when caches cannot catch up, and must be dropped."""
        self.listed_anti_affinity: Mask = self.nodes.everywhere
        self.listed_affinity: Mask = self.nodes.everywhere
        self.log: list[Step] = []
        self.narrowings: dict[int, list[Narrowing]] = defaultdict(list)
        self.created: dict[str, Pod] = {}
        """Every pod that was made during the run, gone or not."""
        self.budgets = cluster.budgets
        self.evictions: list[Eviction] = []
        self.attempts = 0
        """About how many pod-on-node checks the real scheduler has made."""
        self.memory: dict[str, Any] = {}
        """What a scheduler's plugins remember from cycle to cycle. A restart clears it."""
        self._terminating = 0
        self._with_terms: list[Template] = []
        self._dying: dict[Template, Template] = {}
        self._see = see
        self._seen: dict[Template, Template] = {}
        self._charges: dict[Template, list[tuple[Vector, float]]] = {}
        self._ledgers: dict[Any, Any] = {}
        for pod in cluster.pods:
            self._admit(pod, counted=False)
        self.suppose_all([self.pods[key].template for key in self.where], list(self.where.values()))
        self.expect(pod for group in cluster.groups for pod in group.unborn)
        self.invalidate()

    def expect(self, pods: Iterable[Pod]) -> None:
        """Learn the templates of pods to come, so that creating them drops no cache."""
        for pod in pods:
            self._as_seen(pod.template)

    def create(self, pod: Pod) -> Pod:
        """Add a pod, which is bound at once if it names a node. Return it as the scheduler sees it."""
        self.log.append((Op.CREATE, pod.key, -1, 0, None))
        self.created[pod.key] = pod
        return self._admit(pod)

    def start(self, pod: Pod, now: float) -> Pod:
        """A bound pod's containers run. Return it as it now is."""
        row = self.where[pod.key]
        self.log.append((Op.START, pod.key, row, 0, now))
        started = replace(pod, node=self.nodes.names[row], phase="Running", ready=True, started=now)
        self.pods[pod.key] = self.residents[row][pod.key] = started
        return started

    def set_ready(self, pod: Pod, ready: bool) -> None:
        """No scheduler reads it, so it is not logged."""
        self.pods[pod.key] = pod = replace(pod, ready=ready)
        if pod.key in self.where:
            self.residents[self.where[pod.key]][pod.key] = pod

    def terminate(self, pod: Pod) -> Pod:
        """A bound or evicted pod is Terminating: it keeps its room until `delete`. Return it as it now is."""
        if pod.key not in self.evicted:
            self.evict(pod)
        row, template = self.evicted.pop(pod.key), pod.template
        self.log.append((Op.TERMINATE, pod.key, row, 0, None))
        self._linger(pod, row, -1)
        if template not in self._dying:
            dying = self._dying[template] = dataclasses.replace(template, terminating=True)
            self._learn(dying)
        self.pods[pod.key] = pod = replace(pod, template=self._dying[template], node=self.nodes.names[row])
        self._join(pod, row)
        return pod

    def finish(self, pod: Pod, phase: str) -> Pod:
        """Its containers have ended, so it holds no room, but it is still listed. Return it as it now is."""
        self.delete(pod)
        self.pods[pod.key] = pod = replace(pod, phase=phase, ready=False)
        return pod

    def delete(self, pod: Pod) -> None:
        """The pod is gone, from wherever it was."""
        self.log.append((Op.DELETE, pod.key, -1, 0, None))
        if pod.key in self.evicted:
            self._linger(pod, self.evicted.pop(pod.key), -1)
        elif pod.key in self.where:
            self._leave(pod)
        self.unbound.pop(pod.key, None)
        self.nominated.pop(pod.key, None)
        del self.pods[pod.key]

    def bind(self, pod: Pod, row: int, start: int = 0, total: float | None = None) -> None:
        self.log.append((Op.BIND, pod.key, row, start, total))
        del self.unbound[pod.key]
        self._join(pod, row)

    def pipeline(self, pod: Pod, row: int, start: int = 0, total: float | None = None) -> None:
        self.log.append((Op.PIPELINE, pod.key, row, start, total))
        del self.unbound[pod.key]
        self._join(pod, row)
        self._linger(pod, row, -1)
        self.pipelined.add(pod.key)

    def unbind(self, pod: Pod) -> None:
        """Undo `bind` or `pipeline`."""
        self.log.append((Op.UNBIND, pod.key, -1, 0, None))
        self._leave(pod)
        self.unbound[pod.key] = pod

    def evict(self, pod: Pod) -> None:
        """Its room is as good as free, but still in use until `delete`."""
        row = self.evicted[pod.key] = self.where[pod.key]
        self.log.append((Op.EVICT, pod.key, row, 0, None))
        self._leave(pod)
        self._linger(pod, row, 1)

    def restore(self, pod: Pod) -> None:
        """Undo `evict`."""
        row = self.evicted.pop(pod.key)
        self.log.append((Op.RESTORE, pod.key, row, 0, None))
        self._linger(pod, row, -1)
        self._join(pod, row)

    def fail(self, pod: Pod) -> None:
        """Note that no node would take the pod at this point."""
        self.log.append((Op.FAIL, pod.key, -1, 0, None))

    def narrow(self, reason: str, passed_over: Mask) -> None:
        """Note that the next step's decision did not consider these nodes."""
        self.narrowings[len(self.log)].append(Narrowing(reason, np.packbits(passed_over).tobytes()))

    def nominate(self, pod: Pod, row: int) -> None:
        """Row -1 takes the nomination back."""
        self.log.append((Op.NOMINATE, pod.key, row, 0, None))
        self.nominated.pop(pod.key, None)
        if row >= 0:
            self.nominated[pod.key] = row

    def open_cycle(self) -> None:
        """List the nodes that hold pods with affinity terms. Volcano does so only as a cycle begins."""
        self.log.append((Op.CYCLE, "", -1, 0, None))
        self.listed_anti_affinity = self._holding(lambda each: bool(each.anti_affinity))
        self.listed_affinity = self._holding(lambda _: True)
        self.invalidate()

    def update_nodes(self, changed: Iterable[Node]) -> None:
        """Replace nodes by name."""
        by_name = {node.name: node for node in changed}
        self.nodes = Nodes([by_name.get(node.name, node) for node in self.nodes.list])
        self.invalidate()

    @property
    def has_leavers(self) -> bool:
        """Whether any node's room now can differ from its room once terminating and evicted pods have left."""
        return bool(self._terminating or self.evicted)

    def invalidate(self) -> None:
        self.epoch += 1
        self.journal = []

    def ledger(self, make: Callable[["State"], L]) -> L:
        """The one ledger of this kind. It starts from the pods placed so far, and hears of each later move."""
        if make not in self._ledgers:
            self._ledgers[make] = make(self)
        found: L = self._ledgers[make]
        return found

    def suppose(self, pod: Pod, row: int, sign: int) -> None:
        """Count the pod onto (1) or off (-1) a node for the rules alone. A dry run must undo what it supposes."""
        template = pod.template
        for column, amount in self._charges.get(template) or self._charge(template):
            column[row] += amount * sign
        homes = self.homes[template]
        homes[row] = homes.get(row, 0) + sign
        if not homes[row]:
            del homes[row]
        self.journal.append((row, template, sign))
        for ledger in self._ledgers.values():
            ledger.shift(pod, row, sign)

    def suppose_all(self, templates: Sequence[Template], rows: Sequence[int]) -> None:
        """Count a pod of each template onto its row, all at once and for the rules alone. No ledger hears of them."""
        if not templates:
            return
        numbers = {each: number for number, each in enumerate(dict.fromkeys(templates))}
        seen, size = [self._as_seen(each) for each in numbers], len(self.nodes)
        at, of = np.array(rows, np.intp), np.fromiter(map(numbers.__getitem__, templates), np.intp, len(templates))
        pairs, counts = np.unique(of * size + at, return_counts=True)
        ends = np.searchsorted(pairs, np.arange(len(seen) + 1) * size).tolist()
        places, pods = (pairs % size).tolist(), counts.tolist()
        for template, first, last in zip(seen, ends, ends[1:], strict=False):
            added, homes = dict(zip(places[first:last], pods[first:last], strict=True)), self.homes[template]
            homes |= added | {row: added[row] + had for row, had in homes.items() if row in added}
        staying = np.array([not each.terminating for each in seen])[of]
        self._terminating += int((~staying).sum())
        for name in dict.fromkeys(name for each in seen for name in each.demand):
            amounts = np.array([each.demand.get(name, 0) for each in seen], float)[of]
            total = np.bincount(at, amounts, size)
            self.requested[name] += total
            self.used[name] += total
            self.lasting[name] += np.bincount(at, amounts * staying, size)
        for name in ("cpu", "memory"):
            self.non_zero[name] += np.bincount(
                at, np.array([each.non_zero.get(name, 0) for each in seen], float)[of], size
            )
        self.invalidate()

    def _admit(self, pod: Pod, *, counted: bool = True) -> Pod:
        template = self._seen.get(pod.template) or self._as_seen(pod.template)
        if template is not pod.template:
            pod = replace(pod, template=template)
        self.pods[pod.key] = pod
        if pod.finished:
            return pod
        if not pod.node:
            self.unbound[pod.key] = pod
            if pod.nominated in self.nodes.row:
                self.nominated[pod.key] = self.nodes.row[pod.nominated]
        elif (row := self.nodes.row.get(pod.node)) is not None:
            if counted:
                self._join(pod, row)
            else:
                self.where[pod.key], self.residents[row][pod.key] = row, pod
        return pod

    def _as_seen(self, template: Template) -> Template:
        if template not in self._seen:
            seen = self._seen[template] = self._see(template)
            self._learn(seen)
        return self._seen[template]

    def _learn(self, seen: Template) -> None:
        self._seen[seen] = seen
        if self.templates.add(seen):
            if seen.affinity or seen.anti_affinity or seen.preferred:
                self._with_terms.append(seen)
            self.invalidate()

    def _join(self, pod: Pod, row: int) -> None:
        self.where[pod.key] = row
        self.residents[row][pod.key] = pod
        self._terminating += pod.template.terminating
        self.suppose(pod, row, 1)

    def _leave(self, pod: Pod) -> None:
        row = self.where.pop(pod.key)
        del self.residents[row][pod.key]
        if pod.key in self.pipelined:
            self.pipelined.remove(pod.key)
            self._linger(pod, row, 1)
        self._terminating -= pod.template.terminating
        self.suppose(pod, row, -1)

    def _linger(self, pod: Pod, row: int, sign: int) -> None:
        """Change `used` alone."""
        for resource, amount in pod.template.demand.items():
            self.used[resource][row] += amount * sign
        self.journal.append((row, pod.template, 0))

    def _charge(self, template: Template) -> list[tuple[Vector, float]]:
        tables = [self.requested, self.used] if template.terminating else [self.requested, self.used, self.lasting]
        charges = [(table[name], float(amount)) for table in tables for name, amount in template.demand.items()]
        charges += [(self.non_zero[name], float(template.non_zero.get(name, 0))) for name in ("cpu", "memory")]
        self._charges[template] = charges
        return charges

    def _holding(self, test: Callable[[Template], bool]) -> Mask:
        mask = ~self.nodes.everywhere
        mask[[row for each in self._with_terms if test(each) for row in self.homes.get(each, ())]] = True
        return mask

    def _zeros(self) -> Columns:
        size = len(self.nodes)
        return Columns(lambda _: np.zeros(size))
