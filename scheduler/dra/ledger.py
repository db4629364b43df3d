"""Which claims are allocated, and for which pods, at each step of a run."""

from collections import defaultdict
from functools import cache, partial

from msgspec import Struct, field

from scheduler.dra.claims import NeededClaim, PodClaims, backing_classes, claims_of, spec_refusal
from scheduler.dra.errors import AllocationError, NotModelledError
from scheduler.dra.evictions import EvictingTaints
from scheduler.dra.features import EVERY_FEATURE, EXTENDED_RESOURCE, Features
from scheduler.dra.offers import Ask, Inventory, Offers
from scheduler.dra.pools import PoolId
from scheduler.dra.usage import Usage
from scheduler.model.dra import Allocation, ClaimSpec, DeviceRequest
from scheduler.model.log import Op
from scheduler.model.pods import Pod, Template, is_running
from scheduler.model.state import State

_ASKS_KEPT = 128
_EXTENDED = NeededClaim("", "", ClaimSpec())
"""Stands for the claim that the scheduler makes for a pod's extended resources."""


class HeldClaim(Struct, eq=False):
    """An allocated claim. It is deallocated when its last consumer goes."""

    key: str
    spec: ClaimSpec
    allocation: Allocation
    pods: set[str] = field(default_factory=set)
    other_consumers: int = 0
    cycle: int = -1
    """The cycle in which the scheduler allocated it, or -1 if it was allocated before the run."""


class DeviceLedger:
    """It follows the state's log, so its contents do not depend on when it is read.

    Upstream's dry runs of preemption free no device, and an evicted pod keeps its devices until it is gone.
    """

    def __init__(self, state: State) -> None:
        self._state, cluster = state, state.cluster
        self.features: Features | None = None
        """Set by the scheduler's plugin. Without one, a placement allocates nothing."""
        self.schedulers: set[str] = set()
        """The `schedulerName`s whose pods the plugin has filtered."""
        self.usage = Usage(cluster.dra.slices.values())
        self.named: dict[str, HeldClaim] = {}
        self.held: dict[str, list[HeldClaim]] = defaultdict(list)
        """By pod."""
        self.changed: list[PoolId] = []
        """The pool of each device that was taken or given back."""
        self.cycle, state.reads_cycles = 0, True
        self.unknown_holders = set(cluster.dra.unknown_holders)
        """The pods that were running as they appeared, and whose devices are not known."""
        self.awaits_binding: set[str] = set()
        """The pods that were given devices with binding conditions."""
        self.pipelined: set[str] = set()
        """The pods that ended a cycle pipelined, with claims allocated in it."""
        self.deallocatable: dict[str, None] = {}
        """The pods that found no node while they alone could use an allocated claim, before any cycle was opened."""
        self.tainted: set[str] = set()
        """The pods that have held a device whose NoExecute taint would evict them."""
        self.not_modelled: dict[Template, str] = {}
        self._pods = {pod.key: pod for pod in cluster.pods}
        self._inventories: dict[Features, Inventory] = {}
        self._offers: dict[Ask, tuple[int, Offers]] = {}
        self._nodes, self._objects = state.nodes, cluster.dra
        self._read = 0
        self._read_objects()
        self._open()

    def shift(self, pod: Pod, row: int, sign: int) -> None:
        """Nothing: a move counts only once it is in the log."""

    def catch_up(self) -> "DeviceLedger":
        state, log = self._state, self._state.log
        if self._objects is not state.cluster.dra:
            self._read_objects()
        if self._nodes is not state.nodes:
            before, self._nodes = self._nodes.list, state.nodes
            # Most changes to a node, such as to its taints or usage, leave its pools as they are.
            pairs = zip(before, state.nodes.list, strict=True)
            if any(old.labels != new.labels or old.allocatable != new.allocatable for old, new in pairs):
                self._inventories, self._offers = {}, {}
        while self._read < len(log):
            op, key, row, _, _ = log[self._read]
            self._read += 1
            if op is Op.BIND or op is Op.PIPELINE:
                self._place(self._pods[key], row)
            elif op is Op.UNBIND:
                self._undo(key)
            elif op is Op.DELETE:
                self._release(key)
            elif op is Op.CREATE:
                self._pods[key] = state.created[key]
                if state.created[key].phase == "Running":
                    self._arrive(state.created[key])
            elif op is Op.CYCLE:
                self.cycle += 1
            elif op is Op.FAIL and key and not self.cycle:
                self._fail(self._pods[key])
        return self

    def assume(self, pod: Pod, row: int, sign: int) -> None:
        """Allocate the pod's claims (1) in a dry run of a gang, which the log does not show, or undo that (-1)."""
        if sign < 0:
            self._undo(pod.key)
        elif (features := self.catch_up().features) and self._uses_dra(pod.template, row):
            self._allocate(pod, row, features, self.cycle)

    def note_pipelined(self) -> None:
        """Call this as a cycle of Volcano ends."""
        held = self.catch_up().held
        self.pipelined.update(
            key for key in self._state.pipelined for own in held.get(key, ()) if own.cycle == self.cycle
        )

    def inventory(self, features: Features) -> Inventory:
        if features not in self._inventories:
            self._inventories[features] = Inventory(self._state.cluster.dra, self._nodes, features)
        return self._inventories[features]

    def extended(self, pod: Template, features: Features) -> tuple[tuple[str, DeviceRequest], ...]:
        """The pod's requests for extended resources that a class backs."""
        backed = sorted(self.backing.keys() & pod.requests.keys()) if EXTENDED_RESOURCE in features else ()
        return tuple(
            (name, DeviceRequest(name="extended", device_class=self.backing[name], count=pod.requests[name]))
            for name in backed
        )

    def unallocated(self, pod: Template) -> list[NeededClaim]:
        return [claim for claim in self.claims_of(pod).claims if claim.key not in self.named]

    def is_unknown(self, pod: Template, features: Features) -> bool:
        """Whether the snapshot lacks a kind that the pod's allocation depends on."""
        needed: PodClaims = self.claims_of(pod)
        cluster, requests = self._state.cluster, self.ask(pod, features).requests
        lacks_class = any(request.device_class not in cluster.dra.classes for request in requests)
        if lacks_class:
            return "DeviceClass" not in cluster.kinds
        return needed.unknown or (bool(requests) and "ResourceSlice" not in cluster.kinds)

    def ask(self, pod: Template, features: Features) -> Ask:
        return Ask(tuple(claim.spec for claim in self.unallocated(pod)), self.extended(pod, features))

    def offers(self, pod: Template, features: Features) -> Offers | None:
        """Each node's answer to the pod's unallocated claims, or None if PreFilter rejects one of them."""
        ask = self.catch_up().ask(pod, features)
        seen, offers = self._offers.pop(ask, (0, None))
        if offers is not None:
            offers.update(self.changed[seen:])
        elif any(spec_refusal(spec, self._state.cluster, features) for spec in ask.claims):
            return None
        else:
            offers = Offers(ask, self.inventory(features), self.usage)
        self._offers[ask] = len(self.changed), offers
        if len(self._offers) > _ASKS_KEPT:
            del self._offers[next(iter(self._offers))]
        if offers.not_modelled:
            self.not_modelled[pod] = offers.not_modelled
        return offers

    def allocations(self, pod: Template, row: int, features: Features) -> list[Allocation] | None:
        """What the pod's unallocated claims would get on the node, and then its extended resources."""
        ask = self.ask(pod, features)
        if any(spec_refusal(spec, self._state.cluster, features) for spec in ask.claims):
            return None
        try:
            return self.inventory(features).allocate(ask, row, self.usage)
        except (AllocationError, NotModelledError):
            return None

    def _read_objects(self) -> None:
        """A timed run may add classes, claims, templates and taint rules."""
        cluster = self._state.cluster
        before, self._objects = self._objects, cluster.dra
        self.backing = backing_classes(cluster.dra.classes.values())
        self.claims_of = cache(partial(claims_of, cluster=cluster))
        self._taints = EvictingTaints(self.usage.devices.values(), cluster.dra.taint_rules.values())
        for pod, claims in self.held.items():
            if any(self._taints.evict(held.spec, held.allocation) for held in claims):
                self.tainted.add(pod)
        if (before.classes, before.taint_rules) != (cluster.dra.classes, cluster.dra.taint_rules):
            self._inventories, self._offers = {}, {}

    def _open(self) -> None:
        """A claim whose pods have all finished, or that a scenario has moved or removed, is deallocated."""
        for key, claim in self._state.cluster.dra.claims.items():
            if claim.allocation is None:
                continue
            pods = (self._pods.get(name) for name in claim.pods)
            staying = {pod.key for pod in pods if pod and not pod.finished and pod.node == claim.pods[pod.key]}
            if staying or claim.other_consumers or not claim.pods:
                held = self._take(HeldClaim(key, claim.spec, claim.allocation, other_consumers=claim.other_consumers))
                for name in staying:
                    self._reserve(name, held)
        for pod in self._pods.values():
            if is_running(pod) and pod.key not in self._state.cluster.refused:
                self._arrive(pod)

    def _arrive(self, pod: Pod) -> None:
        """A bound pod that no claim is reserved for, as one written by hand, gets the first devices that fit."""
        row = self._nodes.row.get(pod.node)
        if row is None or pod.key in self.held or not self._uses_dra(pod.template, row):
            return
        if not self._allocate(pod, row, EVERY_FEATURE, -1):
            self.unknown_holders.add(pod.key)

    def _place(self, pod: Pod, row: int) -> None:
        if not self.features or not self._uses_dra(pod.template, row):
            return
        self._allocate(pod, row, self.features, self.cycle)
        for held in self.held.get(pod.key, ()):
            if any(device.binding_conditions for device in held.allocation.devices) and held.pods == {pod.key}:
                self.awaits_binding.add(pod.key)

    def _fail(self, pod: Pod) -> None:
        """Note what kube-scheduler's PostFilter may deallocate. Volcano, which opens cycles, has no such step."""
        for claim in self.claims_of(pod.template).claims if pod.template.resource_claims else ():
            held = self.named.get(claim.key)
            if held and held.allocation.reaches and held.pods <= {pod.key} and not held.other_consumers:
                self.deallocatable[pod.key] = None

    def _uses_dra(self, pod: Template, row: int) -> bool:
        allocatable = self._nodes.allocatable
        return bool(pod.resource_claims) or any(
            name in self.backing and not allocatable[name][row] for name in pod.requests
        )

    def _allocate(self, pod: Pod, row: int, features: Features, cycle: int) -> bool:
        needed, missing = self.claims_of(pod.template), self.unallocated(pod.template)
        found = self.allocations(pod.template, row, features)
        for claim in needed.claims:
            if claim.key in self.named:
                self._reserve(pod.key, self.named[claim.key])
        for claim, allocation in zip([*missing, _EXTENDED], found or (), strict=False):
            self._reserve(pod.key, self._take(HeldClaim(claim.key, claim.spec, allocation, cycle=cycle)))
        return found is not None and not needed.unknown and not needed.refusal

    def _take(self, held: HeldClaim) -> HeldClaim:
        if held.key:
            self.named[held.key] = held
        self._count(held.allocation, 1)
        return held

    def _reserve(self, pod: str, held: HeldClaim) -> None:
        if pod not in held.pods:
            held.pods.add(pod)
            self.held[pod].append(held)
            if self._taints.evict(held.spec, held.allocation):
                self.tainted.add(pod)

    def _undo(self, pod: str) -> None:
        """Take back a placement. What was allocated or reserved before the run stays so."""
        self.tainted.discard(pod)
        for held in self.held.pop(pod, ()):
            held.pods.remove(pod)
            if held.cycle >= 0:
                self._deallocate_if_unused(held)
            elif held.key and pod in self._objects.claims[held.key].pods:
                self._reserve(pod, held)

    def _release(self, pod: str) -> None:
        for held in self.held.pop(pod, ()):
            held.pods.remove(pod)
            self._deallocate_if_unused(held)

    def _deallocate_if_unused(self, held: HeldClaim) -> None:
        if not held.pods and not held.other_consumers:
            self.named.pop(held.key, None)
            self._count(held.allocation, -1)

    def _count(self, allocation: Allocation, sign: int) -> None:
        for allocated in allocation.devices:
            self.usage.shift(allocated, sign)
            driver, _, rest = allocated.id.partition("/")
            self.changed.append((driver, rest.rpartition("/")[0]))
