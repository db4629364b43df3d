"""What the controllers of all workloads have in common."""

import hashlib
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, Literal, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from scheduler import limits
from scheduler.errors import InputError
from scheduler.model.cluster import Manifest
from scheduler.model.pods import Pod
from scheduler.snapshot.builders.metadata import Count, Written
from scheduler.snapshot.builders.templates import changed
from scheduler.snapshot.draft import group_key
from scheduler.snapshot.expansion import NEW_VOLUMES
from scheduler.snapshot.validation import title, typed
from scheduler.timeline.clock import Timer

if TYPE_CHECKING:
    from scheduler.timeline.loop import Timeline

# Causes of a deletion after which nobody misses the pod.
WITHDRAWN, SCALED_DOWN, JOB_ENDED = "it is no longer wanted", "scaled down", "its job has ended"
PAST_DEADLINE = "Job was active longer than specified deadline"

# The API server's alphabet for generated names.
_LETTERS = "bcdfghjklmnpqrstvwxz2456789"
_NAME_LABELS = ("statefulset.kubernetes.io/pod-name",)
_INDEX_LABELS = ("apps.kubernetes.io/pod-index", "volcano.sh/task-index")

S = TypeVar("S", bound=Struct)
Outcome = Literal["", "finished", "failed", "deleted"]


class ScaleSpec(Written):
    replicas: Count | None = None


class Workload:
    """An owner of pods. It wants as many as it had at the start, whatever its manifest says, until it is scaled."""

    is_job = False
    waits_for_going = True
    """Whether it replaces a pod only once that is gone."""

    def __init__(self, timeline: "Timeline", pods: Sequence[Pod]) -> None:
        self.timeline, self.state = timeline, timeline.state
        self.model = next((pod for pod in reversed(pods) if is_active(pod)), pods[-1])
        """The pod that new ones are like."""
        assert self.model.template.owner
        self.owner, self.key = self.model.template.owner, self.model.workload
        self.members = {pod.key: pod for pod in pods}
        """Its pods that exist, and those that await admission."""
        self.replicas = sum(map(is_active, pods))
        self.is_scaled = False
        self.outcome: Outcome = ""
        self.reason = ""
        self.delayed = ""
        """What a timer of its own holds back, if one does."""
        self._serial = count()
        self._timers: list[Timer] = []

    @cached_property
    def manifest(self) -> Manifest | None:
        return self.timeline.submissions.manifest(*self._address)

    def read(self, part: Literal["spec", "status"], kind: type[S]) -> S:
        """Those fields of its manifest, with their defaults if the snapshot lacks it."""
        return self.read_of(self.manifest, part, kind)

    def read_of(self, manifest: Manifest | None, part: Literal["spec", "status"], kind: type[S]) -> S:
        """A cluster's object that cannot be read is set aside. One that someone wrote is refused, to be mended."""
        manifest = manifest or {}
        try:
            return typed(manifest.get(part) or {}, kind)
        except InputError as error:
            place = f"{part}.{error.place}"
            if not manifest["metadata"].get("uid"):
                raise InputError(error.cause, place=f"{title(manifest)}: {place}") from None
            feature = f"{title(manifest)} cannot be read, and is set aside: {place}: {error.cause}"
            self.timeline.assume(feature, self.members, decisive=True)
            return typed({}, kind)

    @property
    def wanted(self) -> int:
        """The most pods that it would now run."""
        return self.replicas

    def scale_subresource(self) -> tuple[str, int]:
        """The object that a disruption budget asks for its replicas, and the answer, which counts missing pods too."""
        return self.key, self.replicas if self.is_scaled or self._written_replicas is None else self._written_replicas

    def live(self) -> list[Pod]:
        """Its pods that exist, as they now are."""
        return [found for key in self.members if (found := self.state.pods.get(key))]

    def after(self, seconds: float, action: Callable[[], object]) -> Timer:
        """A timer that ends with the workload."""
        self._timers.append(self.timeline.clock.after(seconds, action))
        return self._timers[-1]

    def at(self, time: float, action: Callable[[], object]) -> Timer:
        """The same, at a time in seconds since 1970, or at once if that is past."""
        return self.after(time - self.timeline.now, action)

    def fail_after(self, seconds: float, start_time: datetime | None, reason: str) -> None:
        self.set_deadline(seconds, start_time, lambda: self.end("failed", reason))

    def set_deadline(self, seconds: float, start_time: datetime | None, action: Callable[[], object]) -> None:
        """Without a `status.startTime` it counts from its oldest bound pod, or else from now."""
        oldest = min((pod.created for pod in self.members.values() if pod.node), default=self.timeline.now)
        time = (start_time.timestamp() if start_time else oldest) + seconds
        timer = self.at(time, action)
        if start_time:
            self.timeline.snapshot_deadlines.add(timer)

    def start(self) -> None: ...

    def held_back(self) -> Sequence[str]:
        """Of a new workload's pods, those that it will create later."""
        return ()

    def created(self, pod: Pod) -> None: ...

    def ready(self, pod: Pod) -> None: ...

    def finished(self, pod: Pod) -> None: ...

    def restarted(self, pod: Pod) -> None:
        """The kubelet has restarted its containers."""

    def deleted(self, pod: Pod) -> None: ...

    def gone(self, pod: Pod) -> None: ...

    def cycled(self) -> None: ...

    def scale(self, replicas: int) -> None:
        raise InputError(f"scaling a {self.owner.kind} is not modelled", place="scale")

    def end(self, outcome: Outcome, reason: str = "", cause: str = JOB_ENDED) -> None:
        self.outcome, self.reason, self.delayed = outcome, reason, ""
        if outcome != "deleted":
            self.timeline.note(f"job-{outcome}", detail=f"{self.key}: {reason}" if reason else self.key)
        for timer in self._timers:
            timer.cancel()
        self.timeline.recorder.ended(self)
        for pod in self.live():
            if outcome == "deleted" or not pod.finished:
                self.timeline.pods.delete(pod, cause)
        if self.owns_group:
            self.timeline.workloads.drop_group(group_key(self.model))

    def delete(self) -> None:
        self.end("deleted", cause=WITHDRAWN)
        self.timeline.submissions.forget(*self._address)

    @property
    def owns_group(self) -> bool:
        """Whether its PodGroup goes with it. One that a user wrote does not."""
        return "/podgroup-" in group_key(self.model)

    def restore_group(self) -> None:
        """A PodGroup that is made again must be admitted again."""
        if group := self.timeline.workloads.dropped.pop(group_key(self.model), None):
            self.state.groups[group.key] = replace(group, phase="Pending", created=self.timeline.stamp, unborn=())
            self.timeline.wake()

    def generated(self, like: Pod, prefix: str = "") -> Pod:
        """A pod with a name as `generateName` gives one. It is the same in every run of a seed."""
        prefix = (prefix or f"{self.owner.name}-")[:58]
        while True:
            drawn = hashlib.sha256(f"{self.timeline.options.seed}/{self.key}/{next(self._serial)}".encode()).digest()
            name = prefix + "".join(_LETTERS[each % len(_LETTERS)] for each in drawn[:5])
            key = f"{like.template.namespace}/{name}"
            if key not in self.state.pods and key not in self.state.created:
                return self.timeline.pods.like(like, name)

    def numbered(self, like: Pod, number: int) -> Pod:
        """Its sibling whose name ends in this number. It gets volumes of its own."""
        pod = self.timeline.pods.like(like, f"{like.name.rpartition('-')[0]}-{number}")
        own = dict.fromkeys(_NAME_LABELS, pod.name) | dict.fromkeys(_INDEX_LABELS, str(number))
        labels = {key: own.get(key, value) for key, value in pod.template.labels.items()}
        claims = [each.removesuffix(like.name) + pod.name for each in pod.template.claims if each.endswith(like.name)]
        kept = [each for each in claims if f"{pod.template.namespace}/{each}" in self.state.cluster.claims]
        shared = [each for each in pod.template.claims if not each.endswith(like.name)]
        if len(kept) < len(claims):
            self.timeline.assume(NEW_VOLUMES, [pod.key], decisive=True)
        return replace(pod, template=changed(pod.template, labels=labels, claims=(*shared, *kept)))

    def resize(self, replicas: int) -> None:
        limits.REPLICAS.check(replicas, place="scale")
        self.replicas, self.is_scaled = replicas, True

    @cached_property
    def _written_replicas(self) -> int | None:
        return self.read("spec", ScaleSpec).replicas

    @property
    def _address(self) -> tuple[str, str, str, str]:
        usual = "batch" if self.owner.kind == "Job" else "apps"
        group = self.owner.api_version.rpartition("/")[0] if self.owner.api_version else usual
        return self.owner.kind, group, self.model.template.namespace, self.owner.name


def is_active(pod: Pod) -> bool:
    return not pod.finished and not pod.template.terminating


def ordinal(pod: Pod) -> int:
    """The number that ends its name, or 0."""
    last = pod.name.rpartition("-")[2]
    return int(last) if last.isascii() and last.isdigit() and len(last) < 10 else 0
