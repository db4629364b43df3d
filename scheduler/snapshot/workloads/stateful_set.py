"""StatefulSets."""

from msgspec import field

from scheduler.model.cluster import Manifest
from scheduler.snapshot.builders.metadata import Count, Object, Written
from scheduler.snapshot.validation import typed
from scheduler.snapshot.workloads.plans import INDEX, Context, Plan, Role, owner_of, short_hash
from scheduler.snapshot.workloads.replica_set import ReplicaSetSpec

_IN_TURN = "A StatefulSet's pods are submitted together, though its controller waits for each to be ready"


class Ordinals(Written):
    start: Count = 0


class StatefulSetSpec(ReplicaSetSpec, kw_only=True):
    volume_claim_templates: tuple[Object, ...] = ()
    pod_management_policy: str = "OrderedReady"
    ordinals: Ordinals = field(default_factory=Ordinals)


class StatefulSet(Object, kw_only=True):
    spec: StatefulSetSpec


def plan(manifest: Manifest, context: Context) -> Plan:
    written = typed(manifest, StatefulSet)
    meta, spec = written.metadata, written.spec
    name = f"{meta.name}-{INDEX}"
    role = Role(
        name=name,
        count=spec.replicas,
        first=spec.ordinals.start,
        template=spec.template,
        owner=owner_of(manifest, meta),
        labels={"controller-revision-hash": f"{meta.name}-{short_hash(meta.key)}"},
        numbered={"statefulset.kubernetes.io/pod-name": name, "apps.kubernetes.io/pod-index": INDEX},
        claims=tuple(f"{each.metadata.name}-{name}" for each in spec.volume_claim_templates),
    )
    in_turn = spec.pod_management_policy != "Parallel" and spec.replicas > 1
    return Plan(roles=[role], assumptions=[_IN_TURN] if in_turn else [])
