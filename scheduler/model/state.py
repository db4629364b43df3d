"""The cluster as a run changes it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np
from msgspec.structs import replace

from scheduler.model.admission import Policies, Refusal
from scheduler.model.cluster import Cluster, PodGroup
from scheduler.model.columns import Mask, Nodes
from scheduler.model.index import TemplateIndex
from scheduler.model.interning import with_changes
from scheduler.model.log import Narrowing, Op, Step
from scheduler.model.memo import Memo
from scheduler.model.node_totals import Charges, NodeTotals
from scheduler.model.nodes import Node
from scheduler.model.pods import Pod, Template
from scheduler.model.result import Eviction
from scheduler.model.watched import WatchedDict

DESCHEDULING = "descheduling"
"""A key of `State.memory`. It is set in a timed run that acts on the config's descheduling."""

_MEMO_SIZE = 512
_LONGEST_JOURNAL = 100_000


class Ledger(Protocol):
    """A plugin's own records, such as which cards or CPUs each pod holds."""

    def shift(self, pod: Pod, row: int, sign: int) -> None:
        """The pod joins (1) or leaves (-1) the node."""


class Admission(Protocol):
    """The API server, which may change or refuse a new pod."""

    def submit(self, pod: Pod) -> Pod:
        """Create the pod, or else keep it among the refused. Return it as the state has it."""

    def submit_once(self, pod: Pod) -> Pod | Refusal:
        """Like `submit`, for a client that does not try again."""

    def refusal(self, key: str) -> Refusal:
        """Why a refused pod would be refused now."""

    def retry(self, now: float) -> list[Pod]: ...

    def used(self, namespace: str) -> Mapping[str, Counter[str]]:
        """What is used of each of the namespace's quotas, by its key, in thousandths."""

    def receive(self, policies: Policies, added: Cluster) -> Cluster:
        """Take up the policies that hold from now on, and return a submission with its pods' defaults."""


L = TypeVar("L", bound=Ledger)


class State:
    """Where every pod is, and what that adds up to on each node. `NodeTotals` describes the columns."""

    def __init__(
        self, cluster: Cluster, nodes: Sequence[Node], see: Callable[[Template], Template] = lambda template: template
    ) -> None:
        """`nodes` are in the scheduler's order. `see` returns a template as this scheduler's version reads it."""
        self.cluster = cluster
        self.nodes = Nodes(nodes)
        self.templates = TemplateIndex(lambda: self.cluster)
        self.pods: dict[str, Pod] = {}
        self.groups: WatchedDict[PodGroup] = WatchedDict((group.key, group) for group in cluster.groups)
        self.unbound: dict[str, Pod] = {}
        """Unfinished pods that no node holds, in order of arrival."""
        self.refused: dict[str, Pod] = {}
        """Pods that the API server has refused, as submitted. `pods` has them for their controllers, which still want
        them, but `unbound` does not, and no scheduler may see them."""
        self.admission: Admission | None = None
        """Without it, every pod is created as it is submitted."""
        self.deferred: dict[str, Pod] = {}
        """The pods that await their `start_rule`. They are not in `pods`."""
        self.where: dict[str, int] = {}
        """The row of each pod that is bound or pipelined."""
        self.pods_on_node: list[dict[str, Pod]] = [{} for _ in nodes]
        self.pipelined: set[str] = set()
        self.evicted: dict[str, int] = {}
        self.nominated: dict[str, int] = {}
        self._totals = totals = NodeTotals(len(nodes))
        self.requested, self.used, self.future_used = totals.requested, totals.used, totals.future_used
        self.non_zero = totals.non_zero
        self.template_counts: dict[Template, dict[int, int]] = defaultdict(dict)
        """How many pods of each template are on each row."""
        self.journal: list[tuple[int, Template, int]] = []
        """The row, template and sign of each change in this epoch. Caches catch up by reading it."""
        self.epoch = 0
        """Incremented when caches cannot catch up and must be dropped."""
        self.memo = Memo(_MEMO_SIZE)
        """Caches values for this epoch."""
        self.reads_cycles = False
        """Set by a ledger whose answers change as a cycle begins. Each cycle is then an epoch."""
        self.listed_anti_affinity: Mask = self.nodes.everywhere
        self.listed_affinity: Mask = self.nodes.everywhere
        self.log: list[Step] = []
        self.explained = ""
        """In a rerun, the pod at whose decision it stops. No shortcut may log that pod's steps without taking them."""
        self.narrowings: dict[int, list[Narrowing]] = defaultdict(list)
        self.created: dict[str, Pod] = {}
        """Every pod that was created during the run, deleted ones too."""
        self.budgets = cluster.budgets
        self.evictions: list[Eviction] = []
        self.now = cluster.now
        """When the present cycle began, if its scheduler has plugins that read the time."""
        self.attempts = 0
        """About how many pod-on-node checks the real scheduler has made."""
        self.memory: dict[str, Any] = {}
        """What a scheduler's plugins remember from cycle to cycle. A restart clears it."""
        self.as_terminating: dict[Template, Template] = {}
        """For each template of which the run has terminated a pod, the template that such a pod has."""
        self._terminating = 0
        self._see = see
        self._seen: dict[Template, Template] = {}
        self._charges: dict[Template, Charges] = {}
        self._ledgers: dict[Any, Any] = {}
        for pod in cluster.pods:
            if pod.start_rule and not pod.node:
                self.deferred[pod.key] = pod
            elif pod.key in cluster.refused:
                self._keep_refused(pod)
            else:
                self._admit(pod, counted=False)
        self.count_pods([self.pods[key].template for key in self.where], list(self.where.values()))
        self.expect(self.uncreated_pods)
        self.invalidate()

    def expect(self, pods: Iterable[Pod]) -> None:
        """Index the templates of future pods, so that creating them invalidates no cache."""
        for pod in pods:
            self._as_seen(pod.template)

    def submit(self, pod: Pod) -> Pod:
        """Create a pod through admission, which may leave it in `refused`."""
        return self.admission.submit(pod) if self.admission else self.create(pod)

    def refuse(self, pod: Pod) -> Pod:
        self.log.append((Op.REFUSE, pod.key, -1, 0, None))
        return self._keep_refused(pod)

    def create(self, pod: Pod) -> Pod:
        """Add a pod, which is bound at once if it names a node. Return it as the scheduler sees it."""
        self.log.append((Op.CREATE, pod.key, -1, 0, None))
        self.created[pod.key] = pod
        if pod.template.claims:
            # Results are shared among templates whose claims no other pod names, and that the run has not bound.
            self.invalidate()
        if self.refused:
            self.refused.pop(pod.key, None)
        return self._admit(pod)

    def start(self, pod: Pod, now: float) -> Pod:
        """Mark a bound pod as Running, and return the updated pod."""
        row = self.where[pod.key]
        self.log.append((Op.START, pod.key, row, 0, now))
        started = replace(pod, node=self.nodes.names[row], phase="Running", ready=True, scheduled=now, started=now)
        self.pods[pod.key] = self.pods_on_node[row][pod.key] = started
        return started

    def set_ready(self, pod: Pod, ready: bool) -> None:
        """Readiness is not logged, because no scheduler reads it."""
        self.pods[pod.key] = pod = replace(pod, ready=ready)
        if pod.key in self.where:
            self.pods_on_node[self.where[pod.key]][pod.key] = pod

    def terminate(self, pod: Pod) -> Pod:
        """Mark a bound or evicted pod as Terminating, and return it. It keeps its resources until `delete`."""
        if pod.key not in self.evicted:
            self.evict(pod)
        row, template = self.evicted.pop(pod.key), pod.template
        self.log.append((Op.TERMINATE, pod.key, row, 0, None))
        self._count_used(pod, row, -1)
        if template not in self.as_terminating:
            terminating = self.as_terminating[template] = with_changes(template, {"terminating": True})
            self._index(terminating)
        self.pods[pod.key] = pod = replace(pod, template=self.as_terminating[template], node=self.nodes.names[row])
        self._join(pod, row)
        return pod

    def finish(self, pod: Pod, phase: str) -> Pod:
        """Release a finished pod's resources, keep it listed, and return the updated pod."""
        self.delete(pod)
        self.pods[pod.key] = pod = replace(pod, phase=phase, ready=False)
        return pod

    def delete(self, pod: Pod) -> None:
        self.log.append((Op.DELETE, pod.key, -1, 0, None))
        if pod.key in self.evicted:
            self._count_used(pod, self.evicted.pop(pod.key), -1)
        elif pod.key in self.where:
            self._leave(pod)
        self.unbound.pop(pod.key, None)
        self.refused.pop(pod.key, None)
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
        self._count_used(pod, row, -1)
        self.pipelined.add(pod.key)

    def unbind(self, pod: Pod) -> None:
        """Undo `bind` or `pipeline`."""
        self.log.append((Op.UNBIND, pod.key, -1, 0, None))
        self._leave(pod)
        self.unbound[pod.key] = pod

    def evict(self, pod: Pod) -> None:
        """Release the pod's resources for planning. They stay in `used` until `delete`."""
        row = self.evicted[pod.key] = self.where[pod.key]
        self.log.append((Op.EVICT, pod.key, row, 0, None))
        self._leave(pod)
        self._count_used(pod, row, 1)

    def restore(self, pod: Pod) -> None:
        """Undo `evict`."""
        row = self.evicted.pop(pod.key)
        self.log.append((Op.RESTORE, pod.key, row, 0, None))
        self._count_used(pod, row, -1)
        self._join(pod, row)

    def fail(self, pod: Pod) -> None:
        """Log that no node fits the pod."""
        self.log.append((Op.FAIL, pod.key, -1, 0, None))

    def narrow(self, reason: str, passed_over: Mask) -> None:
        """Log that the next step's decision did not consider these nodes."""
        self.narrowings[len(self.log)].append(Narrowing(reason, np.packbits(passed_over).tobytes()))

    def nominate(self, pod: Pod, row: int) -> None:
        """Row -1 clears the nomination."""
        self.log.append((Op.NOMINATE, pod.key, row, 0, None))
        self.nominated.pop(pod.key, None)
        if row >= 0:
            self.nominated[pod.key] = row

    def open_cycle(self) -> None:
        """List the nodes that hold pods with affinity terms. Volcano does so only as a cycle begins."""
        self.log.append((Op.CYCLE, "", -1, 0, None))
        anti_affinity, affinity = self._totals.with_anti_affinity > 0, self._totals.with_terms > 0
        same = anti_affinity.tobytes() == self.listed_anti_affinity.tobytes()
        same = same and affinity.tobytes() == self.listed_affinity.tobytes()
        if self.reads_cycles or not same or len(self.journal) > _LONGEST_JOURNAL:
            self.listed_anti_affinity, self.listed_affinity = anti_affinity, affinity
            self.invalidate()

    def update_nodes(self, changed: Iterable[Node]) -> None:
        """Replace nodes by name."""
        self.nodes = self.nodes.replaced(changed)
        self.invalidate()

    @property
    def has_releasing_pods(self) -> bool:
        """Whether any terminating or evicted pod still holds resources."""
        return bool(self._terminating or self.evicted)

    @property
    def uncreated_pods(self) -> list[Pod]:
        """The pods that still await their group's admission, or their `start_rule`."""
        return [*(pod for group in self.groups.values() for pod in group.uncreated_pods), *self.deferred.values()]

    def invalidate(self) -> None:
        self.epoch += 1
        self.journal, self.memo = [], Memo(_MEMO_SIZE)
        self.templates.forget_answers()

    def ledger(self, make: Callable[["State"], L]) -> L:
        """The one ledger of this kind. It starts from the pods placed so far, and is told of each later move."""
        if make not in self._ledgers:
            self._ledgers[make] = make(self)
        found: L = self._ledgers[make]
        return found

    def opened_ledger(self, make: Callable[["State"], L]) -> L | None:
        """The ledger of this kind, if anything has asked for it."""
        return self._ledgers.get(make)

    def count_pod(self, pod: Pod, row: int, sign: int) -> None:
        """Add (1) or subtract (-1) the pod in the node totals that plugins read, without binding or logging it.

        A dry run must reverse the call. Upstream: `NodeInfo.AddPod` and `RemovePod`.
        """
        template = pod.template
        for column, amount in self._charges.get(template) or self._charge(template):
            column[row] += amount * sign
        by_row = self.template_counts[template]
        by_row[row] = by_row.get(row, 0) + sign
        if not by_row[row]:
            del by_row[row]
        self.journal.append((row, template, sign))
        for ledger in self._ledgers.values():
            ledger.shift(pod, row, sign)

    def count_pods(self, templates: Sequence[Template], rows: Sequence[int]) -> None:
        """`count_pod` for many pods at once, each given by its template and row. Ledgers are not told."""
        if not templates:
            return
        numbers = {template: number for number, template in enumerate(dict.fromkeys(templates))}
        seen, size = list(map(self._as_seen, numbers)), len(self.nodes)
        at, of = np.array(rows, np.intp), np.fromiter(map(numbers.__getitem__, templates), np.intp, len(templates))
        pairs, counts = np.unique(of * size + at, return_counts=True)
        ends = np.searchsorted(pairs, np.arange(len(seen) + 1) * size).tolist()
        pair_rows, pods = (pairs % size).tolist(), counts.tolist()
        for template, first, last in zip(seen, ends, ends[1:], strict=False):
            added = dict(zip(pair_rows[first:last], pods[first:last], strict=True))
            by_row = self.template_counts[template]
            by_row |= added | {row: added[row] + count for row, count in by_row.items() if row in added}
        self._terminating += int(np.array([template.terminating for template in seen])[of].sum())
        self._totals.add(seen, of, at)
        self.invalidate()

    def _keep_refused(self, pod: Pod) -> Pod:
        self.refused[pod.key] = pod
        kept = self.pods[pod.key] = replace(pod, template=self._as_seen(pod.template), node="")
        return kept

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
                self.where[pod.key], self.pods_on_node[row][pod.key] = row, pod
        return pod

    def _as_seen(self, template: Template) -> Template:
        if template not in self._seen:
            seen = self._seen[template] = self._see(template)
            self._index(seen)
        return self._seen[template]

    def _index(self, seen: Template) -> None:
        self._seen[seen] = seen
        if seen not in self.templates and self.templates.add(seen) and self.epoch:
            self.invalidate()

    def _join(self, pod: Pod, row: int) -> None:
        self.where[pod.key] = row
        self.pods_on_node[row][pod.key] = pod
        self._terminating += pod.template.terminating
        self.count_pod(pod, row, 1)

    def _leave(self, pod: Pod) -> None:
        row = self.where.pop(pod.key)
        del self.pods_on_node[row][pod.key]
        if pod.key in self.pipelined:
            self.pipelined.remove(pod.key)
            self._count_used(pod, row, 1)
        self._terminating -= pod.template.terminating
        self.count_pod(pod, row, -1)

    def _count_used(self, pod: Pod, row: int, sign: int) -> None:
        """Change `used` alone."""
        for resource, amount in pod.template.demand.items():
            self.used[resource][row] += amount * sign
        self.journal.append((row, pod.template, 0))

    def _charge(self, template: Template) -> Charges:
        charges = self._charges[template] = self._totals.charges(template)
        return charges
