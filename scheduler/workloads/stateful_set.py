"""StatefulSets."""

from collections.abc import Sequence
from itertools import islice
from math import inf

from msgspec import field

from scheduler.allow_lists.workloads import REPLICATED
from scheduler.formats.api_resources import Resource
from scheduler.formats.objects.metadata import ApiStruct, Count
from scheduler.formats.objects.storage import ClaimTemplate
from scheduler.framework.clock import Timer
from scheduler.model.cluster import Manifest
from scheduler.model.pods import Pod
from scheduler.workloads.base import SCALED_DOWN, WorkloadController, WorkloadKind, is_active, ordinal, parse_part
from scheduler.workloads.claim_templates import claims_for, without_volumes_named
from scheduler.workloads.plans import INDEX, Context, Plan, Role, owner_of, parse_workload, short_hash
from scheduler.workloads.replica_set import ReplicaSetSpec

SUBMITTED_TOGETHER = "A StatefulSet's pods are submitted together, though its controller waits for each to be ready"
_ENDED = "it has ended"
CLAIMS_DELETED = "A StatefulSet deletes the claims of a replica that is scaled away. Here it gets them back"


class Ordinals(ApiStruct):
    start: Count = 0


class StatefulSetSpec(ReplicaSetSpec, kw_only=True):
    volume_claim_templates: tuple[ClaimTemplate, ...] = ()
    pod_management_policy: str = "OrderedReady"
    ordinals: Ordinals = field(default_factory=Ordinals)


def plan(manifest: Manifest, context: Context) -> Plan:
    meta, spec = parse_workload(manifest, StatefulSetSpec)
    name = f"{meta.name}-{INDEX}"
    role = Role(
        name=name,
        count=spec.replicas,
        first=spec.ordinals.start,
        template=without_volumes_named(spec.template, spec.volume_claim_templates),
        owner=owner_of(manifest, meta),
        labels={"controller-revision-hash": f"{meta.name}-{short_hash(meta.key)}"},
        numbered={"statefulset.kubernetes.io/pod-name": name, "apps.kubernetes.io/pod-index": INDEX},
        claim_templates=claims_for(spec.volume_claim_templates, name),
    )
    is_ordered = spec.pod_management_policy != "Parallel" and spec.replicas > 1
    return Plan(roles=[role], assumptions=[SUBMITTED_TOGETHER] if is_ordered else [])


class _Retention(ApiStruct):
    when_scaled: str = "Retain"


class _Spec(ApiStruct):
    persistent_volume_claim_retention_policy: _Retention | None = None
    replicas: Count | None = None
    ordinals: Ordinals | None = None
    min_ready_seconds: Count = 0
    pod_management_policy: str = "OrderedReady"


class StatefulSetController(WorkloadController):
    """Recreates a pod under its own name once it is gone, as `updateStatefulSet` in stateful_set_control.go does."""

    keeps_pod_names = True

    @classmethod
    def awaiting_replacement(cls, pods: Sequence[Pod], manifest: Manifest) -> list[Pod]:
        """A pod beyond `replicas` is being scaled away."""
        spec = parse_part(manifest, "spec", _Spec)
        end = inf if spec.replicas is None else spec.replicas + (spec.ordinals.start if spec.ordinals else 0)
        return [pod for pod in pods if pod.template.terminating and ordinal(pod) < end]

    def start(self) -> None:
        spec = self.read("spec", _Spec)
        self._is_ordered, self._min_ready_seconds = spec.pod_management_policy != "Parallel", spec.min_ready_seconds
        retention = spec.persistent_volume_claim_retention_policy
        self._deletes_claims = retention is not None and retention.when_scaled == "Delete"
        lowest = 0 if self.manifest else min(map(ordinal, self.members.values()))
        self._first = spec.ordinals.start if spec.ordinals else lowest
        self._slots = {
            ordinal(pod): pod
            for pod in sorted(self.members.values(), key=ordinal)
            if is_active(pod) or spec.replicas is None or ordinal(pod) < self._first + spec.replicas
        }
        """By ordinal, the last known state of each wanted pod."""
        self._past: dict[int, Pod] = {}
        self._new: set[str] = set()
        self._available: Timer | None = None
        self._keys = {pod.key for pod in self._slots.values()}
        self._checked, self._checked_at = 0, 0
        """How many of the first slots were found to have an available pod, and `PodApi.setbacks` at the time."""
        self.replicas = len(self._slots)
        if self._is_ordered and spec.replicas is not None and spec.replicas > self.replicas:
            # The snapshot was taken while the controller waited for one pod before creating the next.
            self.scale(spec.replicas)

    def held_back(self) -> Sequence[str]:
        self._new = {pod.key for pod in list(self._slots.values())[1:]} if self._is_ordered else set()
        return list(self._new)

    def ready(self, pod: Pod) -> None:
        if self._is_ordered:
            self._sync()

    def finished(self, pod: Pod) -> None:
        if self._is_ordered:
            self._sync()
        else:
            self.handle.pods.delete(pod, _ENDED)

    def gone(self, pod: Pod) -> None:
        self._past[ordinal(pod)] = pod
        self._sync()

    def scale(self, replicas: int) -> None:
        self.resize(replicas)
        known = {ordinal(pod): pod for pod in self.live()} | self._past | self._slots
        before, self._slots = self._slots, {}
        for number in range(self._first, self._first + replicas):
            self._slots[number] = known.get(number) or self.number_pod(self.sample, number)
            if number not in known:
                self._new.add(self._slots[number].key)
            elif number not in before and self._deletes_claims:
                self.handle.assume(CLAIMS_DELETED, [self._slots[number].key], decisive=True)
        self._keys, self._checked = {pod.key for pod in self._slots.values()}, 0
        self._sync()

    def _sync(self) -> None:
        """Under `OrderedReady`, stop at the first pod that is missing, Terminating or not yet available."""
        pods = self.handle.pods
        if self._checked_at != pods.setbacks:
            self._checked, self._checked_at = 0, pods.setbacks
        for number, pod in islice(self._slots.items(), self._checked, None):
            found = self.state.pods.get(pod.key)
            if found is None:
                before = self._past.get(number, pod)
                pods.create(pods.like(before), None if pod.key in self._new else before)
                self._new.discard(pod.key)
            elif self._is_ordered and found.finished:
                pods.delete(found, _ENDED)
            if self._is_ordered and (found is None or not self._is_available(found)):
                return
            self._checked += self._is_ordered
        others = (found for key in self.members if key not in self._keys and (found := self.state.pods.get(key)))
        condemned = sorted((pod for pod in others if ordinal(pod) not in self._slots), key=ordinal, reverse=True)
        if self._is_ordered and condemned:
            # As in `processCondemned`, an unavailable pod is deleted only if no pod before it is unavailable too.
            last, *rest = condemned
            condemned = [last] if self._is_available(last) or all(map(self._is_available, rest)) else []
        for pod in condemned:
            pods.delete(pod, SCALED_DOWN)

    def _is_available(self, pod: Pod) -> bool:
        """If the pod lacks only `minReadySeconds`, this also sets a timer to sync again when they have passed."""
        if not pod.ready or not is_active(pod):
            return False
        seconds = self._min_ready_seconds
        if not seconds or pod.ready_changed is None or round(pod.ready_changed + seconds - self.handle.now, 3) <= 0:
            return True
        if self._available:
            self._available.cancel()
        self.delayed = f"The StatefulSet waits until {pod.name} has been ready for its minReadySeconds."
        self._available = self.at(pod.ready_changed + seconds, self._resume)
        return False

    def _resume(self) -> None:
        self.delayed = ""
        self._sync()


_RESOURCE = Resource("StatefulSet", "apps/v1", "statefulsets")
KIND = WorkloadKind(
    _RESOURCE, plan, StatefulSetController, REPLICATED, has_scale=True, keeps_replicas=True, made_by_operators=True
)
