"""The volumes that a run's placements bind or have provisioned (`AssumePodVolumes` in `volumebinding/binder.go`)."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from scheduler.model.claims import Binding, PodClaim, PodClaims
from scheduler.model.cluster import Cluster
from scheduler.model.log import Op
from scheduler.model.pods import Pod, Template
from scheduler.model.selectors import NodeSelectorTerm, Requirement
from scheduler.model.state import State
from scheduler.model.static_volumes import NONE, StaticVolumes
from scheduler.model.storage import PersistentVolume, StorageClass
from scheduler.model.volume_topology import ReportedCapacity, topology_keys


class BoundClaim(Struct):
    claim: PodClaim
    volume: PersistentVolume
    static: int
    """The volume's number among the static ones, or `NONE` if it was provisioned."""
    row: int
    """The node of the claim's first pod."""
    placements: int = 1
    """How many placements of its pods have not been undone."""
    contended: bool = False
    """Whether a second pod of the claim was placed while its volume was being provisioned."""


class VolumeBindings:
    """A ledger that follows the state's log, so its contents do not depend on when it was created.

    Only undoing a placement gives a volume back: a claim stays bound when its pod is evicted or deleted. Provisioning
    takes until the next cycle, or until the pod starts. Until then the claim's other pods must join the first.
    """

    def __init__(self, state: State) -> None:
        self._state, self._cluster, self._nodes = state, state.cluster, state.nodes
        self._pods = {pod.key: pod for pod in state.cluster.pods if not pod.node and uses_claims(pod.template)}
        self._claims, self._read, state.reads_cycles = state.ledger(PodClaims), 0, True
        self._capacities: dict[str, ReportedCapacity] = {}
        self._topology_keys: dict[str, frozenset[str] | None] = {}
        self._held: dict[str, list[str]] = {}
        """By pod, the keys in `bound` that its placement uses."""
        self.static = StaticVolumes(state.cluster, state.nodes)
        self.bound: dict[str, BoundClaim] = {}
        """By the claim's key or, for the claim of a new ephemeral volume, by its pod's key and a number."""
        self.provisioning: set[str] = set()
        self.released: set[str] = set()
        """The classes of the static volumes whose ephemeral claims were deleted with their pods."""
        self.conflicting: set[str] = set()
        """The pods that their scheduler put, without asking, on a node that their volumes rule out."""
        self.version = 0
        """Incremented with each change."""

    def shift(self, pod: Pod, row: int, sign: int) -> None:
        """Counting a pod binds nothing. Moves are in the log, and are read before a timed run adds volumes."""
        if uses_claims(pod.template):
            self.current()

    def current(self) -> "VolumeBindings":
        """Apply the log's unread steps."""
        state = self._state
        if state.cluster is not self._cluster or state.nodes is not self._nodes:
            self._reload()
        while self._read < len(state.log):
            op, key, row, _, _ = state.log[self._read]
            self._read += 1
            if op is Op.BIND or op is Op.PIPELINE:
                if (pod := state.created.get(key) or self._pods.get(key)) and uses_claims(pod.template):
                    self._place(pod, row)
            elif op is Op.CYCLE:
                self._finish_provisioning(list(self.provisioning))
            elif key in self._held:
                self._follow(op, key)
        return self

    def assume(self, pod: Pod, row: int, sign: int) -> None:
        """Bind the pod's claims (1) in a dry run of a gang, which the log does not show, or undo that (-1)."""
        if sign > 0:
            self.current()
            self._place(pod, row)
        elif pod.key in self._held:
            self._follow(Op.UNBIND, pod.key)

    def capacity(self, storage_class: StorageClass) -> ReportedCapacity:
        if storage_class.name not in self._capacities:
            reports = self._cluster.storage.capacities.values()
            own = (report for report in reports if report.storage_class == storage_class.name)
            self._capacities[storage_class.name] = ReportedCapacity(self._nodes, own)
        return self._capacities[storage_class.name]

    def topology_keys(self, storage_class: StorageClass) -> frozenset[str] | None:
        if storage_class.name not in self._topology_keys:
            self._topology_keys[storage_class.name] = topology_keys(storage_class, self._cluster)
        return self._topology_keys[storage_class.name]

    def _reload(self) -> None:
        """A timed run has changed nodes, or submitted objects."""
        cluster, nodes = self._state.cluster, self._state.nodes
        relabelled = nodes is not self._nodes and any(
            old.labels is not new.labels for old, new in zip(self._nodes.list, nodes.list, strict=True)
        )
        resubmitted = cluster.volumes is not self._cluster.volumes or cluster.storage is not self._cluster.storage
        self._cluster, self._nodes = cluster, nodes
        if resubmitted:
            self.static = StaticVolumes(cluster, nodes)
            numbers = {volume.name: number for number, volume in enumerate(self.static.volumes)}
            for bound in self.bound.values():
                if bound.static != NONE:
                    bound.static = numbers.get(bound.volume.name, NONE)
                    self.static.take(bound.static)
        elif relabelled:
            self.static.locate(nodes)
        if resubmitted or relabelled:
            self._capacities, self._topology_keys = {}, {}
            self.version += 1

    def _follow(self, op: Op, pod: str) -> None:
        if op is Op.UNBIND:
            for key in self._held.pop(pod):
                bound = self.bound[key]
                bound.placements -= 1
                if not bound.placements:
                    self._unbind(key)
        elif op is Op.START:
            self._finish_provisioning(self._held[pod])
        elif op is Op.DELETE:
            keys = self._held.pop(pod)
            self._finish_provisioning(keys)
            for key in keys:
                if not (bound := self.bound[key]).claim.key:
                    self._release(key, bound)

    def _place(self, pod: Pod, row: int) -> None:
        held, unbound = [], []
        for claim in self._claims.of(pod.template):
            if claim.binding is not Binding.DELAYED:
                continue
            if bound := self.bound.get(claim.key):
                bound.placements += 1
                bound.contended |= claim.key in self.provisioning
                held.append(claim.key)
            else:
                unbound.append(claim)
        if not held and not unbound:
            return
        self._held[pod.key] = held
        selected, matching = in_binding_order(unbound)
        numbers = [NONE] * len(selected) + self.static.matches_at(matching, row)
        for index, (claim, number) in enumerate(zip(selected + matching, numbers, strict=True)):
            key = claim.key or f"{pod.key}/{index}"
            if number != NONE:
                self.static.take(number)
                volume = self.static.volumes[number]
            elif claim.storage_class and claim.storage_class.provisions:
                volume = self._provision(key, claim.storage_class, row)
                self.provisioning.update([key] if claim.key else [])
            else:
                continue
            self.bound[key] = BoundClaim(claim, volume, number, row)
            held.append(key)
        self.version += 1

    def _provision(self, key: str, storage_class: StorageClass, row: int) -> PersistentVolume:
        labels, keys = self._nodes.list[row].labels, self.topology_keys(storage_class)
        rules = tuple(Requirement(label, "In", (labels[label],)) for label in sorted(keys or ()) if label in labels)
        return PersistentVolume(
            name=f"pvc-{key}",
            node_terms=(NodeSelectorTerm(rules),) if rules else storage_class.topologies if keys is None else None,
            driver=storage_class.provisioner,
            attachment=(storage_class.driver, key),
            storage_class=storage_class.name,
        )

    def _finish_provisioning(self, keys: list[str]) -> None:
        if not self.provisioning.isdisjoint(keys):
            self.provisioning.difference_update(keys)
            self.version += 1

    def _unbind(self, key: str) -> None:
        if (number := self.bound.pop(key).static) != NONE:
            self.static.give_back(number)
        self.provisioning.discard(key)
        self.version += 1

    def _release(self, key: str, bound: BoundClaim) -> None:
        """A static volume is not available again once its claim is deleted, so it stays under a key of its own."""
        del self.bound[key]
        if bound.static != NONE:
            self.bound[bound.volume.name] = bound
            self.released.add(bound.volume.storage_class)

    def volumes_of(self, pod: str) -> list[BoundClaim]:
        """What the run has bound for a placed pod."""
        return [self.bound[key] for key in self._held.get(pod, ())]


def uses_claims(pod: Template) -> bool:
    return bool(pod.claims or pod.storage)


def in_binding_order(claims: list[PodClaim]) -> tuple[list[PodClaim], list[PodClaim]]:
    """The claims that have a selected node, and the others from the smallest up, as `FindPodVolumes` takes them."""
    if len(claims) == 1 and not claims[0].claim.selected_node:
        return [], claims
    others = [claim for claim in claims if not claim.claim.selected_node]
    others.sort(key=lambda claim: claim.claim.spec.size or 0)
    return [claim for claim in claims if claim.claim.selected_node], others


def is_provisioning(state: State) -> bool:
    """Whether a claim's volume is being provisioned. `State.open_cycle` ends that."""
    bindings = state.opened_ledger(VolumeBindings)
    return bindings is not None and bool(bindings.current().provisioning)


def with_claims_bound(cluster: Cluster, placements: Mapping[str, str | None]) -> Cluster:
    """The cluster with the volumes that these placements of its pods bind or have provisioned."""
    pods = (*cluster.pods, *cluster.uncreated_pods)
    placed = {pod.key: replace(pod, node="") for pod in pods if placements.get(pod.key) and uses_claims(pod.template)}
    if not placed:
        return cluster
    state = State(replace(cluster, pods=list(placed.values()), groups=()), cluster.nodes)
    for key, node in placements.items():
        if node and key in placed:
            state.bind(state.pods[key], state.nodes.row[node])
    claims, volumes = dict(cluster.claims), dict(cluster.volumes)
    for key, bound in state.ledger(VolumeBindings).current().bound.items():
        volumes[bound.volume.name] = replace(bound.volume, claim=key, available=False)
        if bound.claim.key:
            claims[key] = replace(bound.claim.claim, volume=bound.volume.name)
    return replace(cluster, claims=claims, volumes=volumes)
