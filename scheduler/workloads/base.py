"""What a workload kind implements: `WorkloadKind`, and the base class of its controller."""

import hashlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, partial
from typing import Literal, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from scheduler import limits
from scheduler.allow_lists.filters import Filter
from scheduler.errors import InputError
from scheduler.formats.api_resources import Resource
from scheduler.formats.objects.metadata import ApiStruct, Count
from scheduler.formats.objects.templates import replace_template
from scheduler.formats.validation import object_title, parse_as
from scheduler.framework.clock import Action, Timer
from scheduler.framework.controller import Outcome
from scheduler.framework.handle import Handle
from scheduler.model.cluster import Manifest, ObjectKey
from scheduler.model.pods import Pod, group_key
from scheduler.workloads.claim_templates import with_own_claims
from scheduler.workloads.plans import Context, Plan

# Causes of an intended deletion, which is not recorded as a loss of the pod.
WITHDRAWN, SCALED_DOWN, JOB_ENDED = "it is no longer wanted", "scaled down", "its job has ended"
_PAST_DEADLINE = "Job was active longer than specified deadline"

# The API server's alphabet for generated names.
_LETTERS = "bcdfghjklmnpqrstvwxz2456789"
_NAME_LABELS = ("statefulset.kubernetes.io/pod-name",)
_INDEX_LABELS = ("apps.kubernetes.io/pod-index", "volcano.sh/task-index")

S = TypeVar("S", bound=Struct)
Siblings = Literal["nothing", "partition", "task", "job"]
Manifests = Callable[[str], Mapping[ObjectKey, Manifest]]


@dataclass(frozen=True)
class EvictionResponse:
    recreates: bool
    deletes: Siblings = "nothing"
    """Which of the victim's siblings are deleted with it. They are recreated if it is."""
    cause: str = ""
    within: Mapping[str, str] = field(default_factory=dict)
    """If set, the siblings are the pods with these labels in the victim's set, whichever of its parts owns them."""
    unmodelled: str = ""
    """What had to be assumed, and can decide the outcome."""


RECREATED = EvictionResponse(recreates=True)


class ScaleSpec(ApiStruct):
    replicas: Count | None = None


class WorkloadController:
    """Reacts to changes in one owner's pods. Until it is scaled, it wants as many as it had at the start."""

    is_job = False
    keeps_pod_names = False
    """Whether a replacement has the name of the pod that it replaces."""
    owns_group: bool | None = None
    """Whether the PodGroup is deleted with the workload. By default only one that Volcano generated is."""
    waits_for_deletion = True
    """Whether it replaces a pod only once that pod has gone, rather than when it is Terminating."""

    def __init__(self, handle: Handle, pods: Sequence[Pod]) -> None:
        self.handle, self.state = handle, handle.state
        self.sample = next((pod for pod in reversed(pods) if is_active(pod)), pods[-1])
        """The pod from which new ones are copied."""
        assert self.sample.template.owner
        self.owner, self.key = self.sample.template.owner, self.sample.workload
        self.members = {pod.key: pod for pod in pods}
        """The pods that exist, and those that await admission."""
        self.replicas = sum(map(is_active, pods))
        self.is_scaled = False
        self.outcome: Outcome = ""
        self.reason = ""
        self.delayed = ""
        """A sentence that says which of its timers is delaying a pod, if one is."""
        self._names_drawn = 0
        self._timers: list[Timer] = []

    @staticmethod
    def respond_to_eviction(victim: Pod, manifest: Manifest, failures: Counter[str]) -> EvictionResponse:
        """What a plain run does about a victim. It adds to `failures`, which the run keeps for this workload."""
        return RECREATED

    @classmethod
    def awaiting_replacement(cls, pods: Sequence[Pod], manifest: Manifest) -> list[Pod]:
        """Among all of an owner's pods in a snapshot, the Terminating ones that it replaces once they have gone."""
        return [pod for pod in pods if pod.template.terminating and cls.keeps_pod_names]

    @staticmethod
    def widen_eviction(
        victim: Pod, response: EvictionResponse, manifests: Manifests, restarts: Counter[str]
    ) -> EvictionResponse:
        """The response once the operator above the victim's owner has acted too. `restarts` is the whole run's."""
        return response

    @cached_property
    def manifest(self) -> Manifest | None:
        return self.handle.submissions.manifests(self.owner.kind).get(self._object_key)

    def read(self, part: Literal["spec", "status"], kind: type[S]) -> S:
        """Parse part of the owner's manifest. If the snapshot lacks the manifest, every field has its default."""
        return self.read_of(self.manifest, part, kind)

    def read_of(self, manifest: Manifest | None, part: Literal["spec", "status"], kind: type[S]) -> S:
        """An unreadable object with a uid is reported and given the defaults. A user's manifest is refused."""
        manifest = manifest or {}
        try:
            return parse_part(manifest, part, kind)
        except InputError as error:
            place = f"{part}.{error.place}"
            if not manifest["metadata"].get("uid"):
                raise InputError(error.cause, place=f"{object_title(manifest)}: {place}") from None
            feature = f"{object_title(manifest)} cannot be read, and is set aside: {place}: {error.cause}"
            self.handle.assume(feature, self.members, decisive=True)
            return parse_as({}, kind)

    @property
    def wanted(self) -> int:
        """The most pods that the workload would run now."""
        return self.replicas

    def scale_subresource(self) -> tuple[str, int]:
        """The object whose replicas a disruption budget reads, and their number, which includes missing pods."""
        return self.key, self.replicas if self.is_scaled or self._written_replicas is None else self._written_replicas

    def live(self) -> list[Pod]:
        """The current state of each pod that exists."""
        return [found for key in self.members if (found := self.state.pods.get(key))]

    def has_active_pods(self) -> bool:
        # Pods tend to end in their order, so the last is the likeliest to be active.
        return any(pod and is_active(pod) for pod in map(self.state.pods.get, reversed(self.members)))

    def after(self, seconds: float, action: Action) -> Timer:
        """Set a timer that is cancelled when the workload ends."""
        self._timers.append(self.handle.clock.after(seconds, action))
        return self._timers[-1]

    def at(self, time: float, action: Action) -> Timer:
        """Like `after`, for a time in seconds since 1970. A past time is due at once."""
        return self.after(time - self.handle.now, action)

    def set_deadline(self, seconds: float, start_time: datetime | None, action: Action | None = None) -> None:
        """By default it fails the workload. With no `startTime` it counts from the oldest bound pod, or from now."""
        action = action or partial(self.end, "failed", _PAST_DEADLINE)
        oldest = min((pod.created for pod in self.members.values() if pod.node), default=self.handle.now)
        timer = self.at((start_time.timestamp() if start_time else oldest) + seconds, action)
        if start_time:
            self.handle.snapshot_deadlines.add(timer)

    def start(self) -> None: ...

    def held_back(self) -> Sequence[str]:
        """The keys of a new workload's pods that the controller will create later."""
        return ()

    def created(self, pod: Pod) -> None: ...

    def ready(self, pod: Pod) -> None: ...

    def finished(self, pod: Pod) -> None: ...

    def restarted(self, pod: Pod) -> None:
        """The kubelet has restarted the pod's containers."""

    def deleted(self, pod: Pod) -> None: ...

    def gone(self, pod: Pod) -> None: ...

    def scale(self, replicas: int) -> None:
        raise InputError(f"scaling a {self.owner.kind} is not modelled", place="scale")

    def end(self, outcome: Outcome, reason: str = "", cause: str = JOB_ENDED) -> None:
        self.outcome, self.reason, self.delayed = outcome, reason, ""
        if outcome != "deleted":
            self.handle.record_event(f"job-{outcome}", detail=f"{self.key}: {reason}" if reason else self.key)
        for timer in self._timers:
            timer.cancel()
        for controller in self.handle.controllers:
            controller.workload_ended(self)
        self.drop_deferred()
        for pod in self.live():
            if outcome == "deleted" or not pod.finished:
                self.handle.pods.delete(pod, cause)
        self.drop_own_group()

    def delete(self) -> None:
        self.end("deleted", cause=WITHDRAWN)
        self.handle.submissions.manifests(self.owner.kind).pop(self._object_key, None)

    def drop_deferred(self) -> None:
        """Give up the pods that it has yet to create."""
        for key in [key for key in self.members if key in self.state.deferred]:
            del self.state.deferred[key], self.members[key]

    def drop_own_group(self) -> None:
        key = group_key(self.sample)
        if self.owns_group or (self.owns_group is None and "/podgroup-" in key):
            self.handle.workloads.drop_group(key)

    def generate_pod(self, like: Pod, prefix: str = "") -> Pod:
        """A copy of the pod with a name as `generateName` gives one. The same seed gives the same names."""
        prefix = (prefix or f"{self.owner.name}-")[:58]
        while True:
            drawn = hashlib.sha256(f"{self.handle.options.seed}/{self.key}/{self._names_drawn}".encode()).digest()
            self._names_drawn += 1
            name = prefix + "".join(_LETTERS[byte % len(_LETTERS)] for byte in drawn[:5])
            key = f"{like.template.namespace}/{name}"
            if key not in self.state.pods and key not in self.state.created:
                return self.handle.pods.like(like, name)

    def number_pod(self, like: Pod, number: int) -> Pod:
        """A copy of the pod whose name ends in this number, with its own labels and claims."""
        pod = self.handle.pods.like(like, f"{like.name.rpartition('-')[0]}-{number}")
        own = dict.fromkeys(_NAME_LABELS, pod.name) | dict.fromkeys(_INDEX_LABELS, str(number))
        labels = {key: own.get(key, value) for key, value in pod.template.labels.items()}
        template = with_own_claims(pod.template, like, pod.name, self.manifest or {}, self.state.cluster.claims)
        return replace(pod, template=replace_template(template, labels=labels))

    def resize(self, replicas: int) -> None:
        limits.REPLICAS.check(replicas, place="scale")
        self.replicas, self.is_scaled = replicas, True

    @cached_property
    def _written_replicas(self) -> int | None:
        return self.read("spec", ScaleSpec).replicas

    @property
    def _object_key(self) -> ObjectKey:
        usual = "batch" if self.owner.kind == "Job" else "apps"
        group = self.owner.api_version.rpartition("/")[0] if self.owner.api_version else usual
        return group, self.sample.template.namespace, self.owner.name


@dataclass(frozen=True)
class WorkloadKind:
    """All that the engine knows about one kind of workload. `registry.KINDS` lists them."""

    resource: Resource
    plan: Callable[[Manifest, Context], Plan] | None
    """None if no pods are made from its manifest."""
    controller: type[WorkloadController]
    allow_list: Filter
    """The fields that redaction keeps. It must cover all that `plan` and `controller` read."""
    owners: tuple[str, ...] = ()
    """Further owner kinds whose pods are treated as this kind's, though their manifests are not expanded."""
    has_scale: bool = False
    """Whether it has the scale subresource, from which a disruption budget reads replicas."""
    awaits_admission: bool = False
    """Whether a cluster's own object has no pods until Volcano admits its PodGroup."""
    keeps_replicas: bool = False
    """Whether a snapshot that has the object, with `replicas` above 0, should also have its pods."""
    made_by_operators: bool = False
    """Whether operators create it, so that its ownerReferences lead from an unknown kind to pods."""
    needs_pods: bool = False
    """Whether a snapshot is incomplete if it has the object, unended and not suspended, but none of its pods."""
    starts_in_order: bool = False
    """Whether a cluster's own object may have yet to create some pods, which wait for those that it has."""
    is_periodic: bool = False
    """Whether it starts other workloads on a schedule, which it can do only in a timed run."""


def parse_part(manifest: Manifest, part: Literal["spec", "status"], struct: type[S]) -> S:
    return parse_as(manifest.get(part) or {}, struct)


def is_active(pod: Pod) -> bool:
    return not pod.finished and not pod.template.terminating


def ordinal(pod: Pod) -> int:
    """The number that ends the pod's name, or 0."""
    last = pod.name.rpartition("-")[2]
    return int(last) if last.isascii() and last.isdigit() and len(last) < 10 else 0
