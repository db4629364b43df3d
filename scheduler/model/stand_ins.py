"""Templates that stand in for pods whose claims differ at most in name, so that they share filters and scores.

A claim's name matters to a plugin only while another pod could use the claim or its volume, or once the run has bound
it. Any other claim loses its name in a stand-in, and is then like that of an ephemeral volume yet to be created.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from operator import attrgetter

from msgspec.structs import replace

from scheduler.model.claims import Binding, PodClaim, PodClaims, StandIn, unusable_claim
from scheduler.model.cluster import Cluster
from scheduler.model.log import Op
from scheduler.model.pods import Pod, Template
from scheduler.model.state import State
from scheduler.model.storage import PORTWORX, PersistentVolume, PersistentVolumeClaim, PodStorage, VolumeId
from scheduler.model.volume_bindings import VolumeBindings
from scheduler.model.volume_topology import TOPOLOGY_LABELS

_SEVERAL = ""


class StandIns:
    """A ledger of which pods use each claim, and of each template's stand-in."""

    def __init__(self, state: State) -> None:
        self._state, self._claims = state, state.ledger(PodClaims)
        self._read = len(state.log)
        self._user: dict[str, str] = {}
        """By claim, the key of the one pod that has ever named it, or `_SEVERAL`."""
        self._unclaimed: set[str | VolumeId] = set()
        """The names and attachments of the volumes that pods may use without a claim of the cluster's."""
        self._known: dict[Template, tuple[StandIn, str, list[str]] | None] = {}
        """A template's stand-in, the pod whose claims lose their names there, and those that wait for a consumer."""
        self._version = -1
        self._note(state.pods.values())

    def shift(self, pod: Pod, row: int, sign: int) -> None:
        """Counting a pod changes nothing here. New pods are in the log."""

    def of(self, pod: Template) -> Template:
        """The template's stand-in, or else the template. It is valid until the template's pod is counted on a node."""
        state = self._state
        if self._read < len(state.log):
            for step in state.log[self._read :]:
                if step[0] is Op.CREATE:
                    self._note([state.created[step[1]]])
            self._read = len(state.log)
        if self._version != self._claims.current().version:
            self._reload()
        if pod not in self._known:
            self._known[pod] = self._find(pod)
        if not (known := self._known[pod]):
            return pod
        stand_in, user, delayed = known
        if not user:
            return stand_in
        waiting = state.unbound.get(user)
        if waiting is None or waiting.template is not pod or state.template_counts.get(pod):
            return pod
        if delayed and not state.ledger(VolumeBindings).current().bound.keys().isdisjoint(delayed):
            return pod
        return stand_in

    def _note(self, pods: Iterable[Pod]) -> None:
        users, unclaimed, is_stale = self._user, len(self._unclaimed), False
        for pod in pods:
            template = pod.template
            for name in template.claims:
                key = f"{template.namespace}/{name}"
                if users.setdefault(key, pod.key) not in (pod.key, _SEVERAL):
                    users[key], is_stale = _SEVERAL, True
            if storage := template.storage:
                specs = (*storage.claim_templates.values(), *storage.ephemeral.values())
                self._unclaimed.update(spec.volume for spec in specs if spec.volume)
                self._unclaimed.update(disk.attachment for disk in storage.disks if disk.attachment)
        if is_stale or len(self._unclaimed) > unclaimed:
            self._known = {}

    def _reload(self) -> None:
        cluster = self._state.cluster
        self._version, self._known = self._claims.version, {}
        self._shared = _shared_volumes(cluster)
        self._reserving = {volume.claim for volume in cluster.volumes.values() if volume.claim}
        self._stand_ins: dict[Hashable, StandIn] = {}

    def _find(self, pod: Template) -> tuple[StandIn, str, list[str]] | None:
        claims = self._claims.of(pod)
        may_lack_claim = len(claims) < len(pod.claims) or pod.storage
        if may_lack_claim and ((pod.storage and pod.storage.disks) or unusable_claim(pod, self._state.cluster)):
            return None
        likeness: list[Hashable] = [bool(pod.claims)]
        reach, delayed, user = [], [], ""
        for claim in claims:
            if _needs_own_template(claim):
                return None
            if self._goes_by_name(claim):
                likeness.append((claim.key, claim.claim.spec))
                continue
            likeness.append(_likeness(claim))
            reach.append(claim.volume and claim.volume.node_terms)
            if claim.key:
                if user and user != self._user[claim.key]:
                    return None
                user = self._user[claim.key]
                if claim.binding is Binding.DELAYED:
                    delayed.append(claim.key)
        key = tuple(likeness), tuple(reach)
        if (stand_in := self._stand_ins.get(key)) is None:
            stand_in = self._stand_ins[key] = self._make(pod, claims, self._stand_ins.get(key[0]))
            self._stand_ins.setdefault(key[0], stand_in)
        return stand_in, user, delayed

    def _make(self, pod: Template, claims: Sequence[PodClaim], but_for_reach: StandIn | None) -> StandIn:
        by_name = list(map(self._goes_by_name, claims))
        return StandIn(
            claims=("",) if pod.claims else (),
            storage=PodStorage(),
            wanted=tuple(claim if by_name[index] else _nameless(claim, index) for index, claim in enumerate(claims)),
            is_nameless=not any(by_name),
            but_for_reach=but_for_reach,
        )

    def _goes_by_name(self, claim: PodClaim) -> bool:
        """Whether another pod could use the claim or its volume, or a volume is reserved for it."""
        if not claim.key:
            return claim.volume is not None
        if not self._user.get(claim.key):
            return True
        if volume := claim.volume:
            shared, unclaimed, attachment = self._shared, self._unclaimed, volume.attachment
            return volume.name in shared or attachment in shared or volume.name in unclaimed or attachment in unclaimed
        return claim.binding is Binding.DELAYED and claim.key in self._reserving


def _needs_own_template(claim: PodClaim) -> bool:
    """A message names a claim that is lost or being deleted, and a caveat the pods refused at Portworx's limit."""
    if claim.claim.lost or claim.claim.terminating:
        return True
    if volume := claim.volume:
        return volume.attachment is not None and volume.attachment[0] == PORTWORX
    return claim.storage_class is not None and claim.storage_class.driver == PORTWORX


def _shared_volumes(cluster: Cluster) -> set[str | VolumeId]:
    """The names of the volumes that several claims name, and the attachments that several volumes have."""
    uses = Counter(map(attrgetter("volume"), cluster.claims.values()))
    uses.update(map(attrgetter("attachment"), cluster.volumes.values()))
    return {volume for volume, count in uses.items() if count > 1 and volume}


def _likeness(claim: PodClaim) -> Hashable:
    """All that `_nameless` keeps of a claim, but for the nodes that reach its volume."""
    binding, class_name = claim.binding._name_, claim.storage_class and claim.storage_class.name
    if volume := claim.volume:
        zones = tuple(_zone_labels(volume).items()) if volume.labels else ()
        return binding, class_name, volume.driver, volume.attachment and volume.attachment[0], zones
    if claim.binding is Binding.DELAYED:
        return binding, class_name, claim.claim.spec, claim.claim.selected_node
    return binding, class_name


def _nameless(claim: PodClaim, index: int) -> PodClaim:
    if volume := claim.volume:
        volume = PersistentVolume(
            name="",
            labels=_zone_labels(volume),
            node_terms=volume.node_terms,
            driver=volume.driver,
            attachment=volume.attachment and (volume.attachment[0], f"new/{index}"),
        )
    asked = replace(claim.claim, uid="") if claim.binding is Binding.DELAYED else PersistentVolumeClaim()
    return PodClaim("", asked, claim.binding, claim.storage_class, volume)


def _zone_labels(volume: PersistentVolume) -> dict[str, str]:
    return {key: value for key, value in volume.labels.items() if key in TOPOLOGY_LABELS}
