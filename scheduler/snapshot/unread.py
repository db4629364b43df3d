"""Objects of kinds that are not read: which of them may make pods, and what a run must say of those."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import field

from scheduler import limits
from scheduler.model.cluster import Manifest, Unmodelled
from scheduler.snapshot.builders.metadata import Object, Written
from scheduler.snapshot.draft import Draft
from scheduler.snapshot.kinds import UNREAD, note
from scheduler.snapshot.validation import title

_BUILT_IN = re.compile(r"[a-z]*|.*\.k8s\.io")
# API groups, with their subgroups, that route, watch, permit, store or queue what others make.
_HARMLESS_GROUPS = re.compile(
    r"(?:.*\.)?(?:cert-manager\.io|cilium\.io|projectcalico\.org|(?:networking|security|telemetry)\.istio\.io"
    r"|linkerd\.io|traefik\.io|containo\.us|projectcontour\.io|konghq\.com|metallb\.io|cni\.cncf\.io|k8s\.aws"
    r"|(?:networking|cloud)\.(?:gke\.io|google\.com)|kyverno\.io|gatekeeper\.sh|wgpolicyk8s\.io|aquasecurity\.github\.io"
    r"|external-secrets\.io|bitnami\.com|velero\.io|karpenter\.sh|(?:source|notification|image)\.toolkit\.fluxcd\.io"
    r"|(?:kueue|scheduling|cluster|csi|networking)\.x-k8s\.io|(?:scheduling|bus|nodeinfo|topology)\.volcano\.sh"
    r"|crossplane\.io|upbound\.io|azure\.com|getambassador\.io|monitoring\.googleapis\.com"
    r"|(?:route|image|config|security|authorization|project|quota|user)\.openshift\.io)"
)
# Others make pods from these.
_TEMPLATES = re.compile(r".*(?:Template|Runtime|Definition|Revision)|(?:Cluster)?Task|Pipeline|PodDefault")
_SETTINGS = re.compile(
    r".*(?:Policy|Config|Configuration|Settings|Rules?|Role|Binding|Class|Monitor|Probe|Route|Secret|Issuer|Certificate"
    r"|Authentication|Project|Report|Profile|Flavor|Queue|Quota|Topic|User|Dashboard|Datasource|Instrumentation"
    r"|Scrape|Monitoring|Middleware|Mapping|Bucket)"
)
_JOBS = re.compile(r".*(?:Job|JobSet|Workflow|Run|WorkerSet)")
_TRIGGERED = re.compile(r".*(?:Cron|Scheduled|Recurring).*|ScaledJob|Sensor")
# These run in pods that something else has made.
_HOSTED_JOBS = re.compile(r".*SessionJob|AnalysisRun")
# What a chart's values or a patch say of containers is no pod template.
_OPAQUE_FIELDS = frozenset({"values", "valuesObject", "patch", "patches"})
_COUNTS = ("replicas", "instances", "minReplicas", "minRunners", "parallelism")
_POD_FIELDS = frozenset({"containers", "container", "podSpec", "podTemplate", "jobTemplate"})
_SIZE_FIELDS = frozenset({"image", "replicas", "instances", "nodeSelector", "tolerations"})
_ENDED = re.compile(
    r"succe(?:eded|ssful|ss)|failed|error|completed?|finished|stopped|suspended|cancell?ed|aborted|terminated|skipped",
    re.IGNORECASE,
)
_LEAST_REPLICAS = {"HorizontalPodAutoscaler": "minReplicas", "ScaledObject": "minReplicaCount"}
_NAMED = 10


class UnreadSpec(Written, omit_defaults=True):
    """The defaults are those of a note that was stored with only its name."""

    live: bool = False
    idle: bool = False
    """Whether it is not known to want pods at this moment, as when it is suspended or has ended."""
    scales: str = ""
    """For an autoscaler, `Kind/name` of its target, which it keeps at `least` replicas or more."""
    least: int = 0


class UnreadNote(Object):
    """Its name is the object's title."""

    spec: UnreadSpec = field(default_factory=UnreadSpec)

    @property
    def subject(self) -> tuple[str, str, str]:
        """The object's kind, namespace and name."""
        kind, _, key = self.metadata.name.partition(" ")
        namespace, _, name = key.rpartition("/")
        return kind, namespace or "default", name

    def manifest(self) -> Manifest:
        spec = msgspec.to_builtins(self.spec)
        return note(UNREAD, self.metadata.name) | ({"spec": spec} if spec else {})


def no_pods_for(name: str) -> str:
    return f"No pods are made for {name}: its controller is not modelled"


def some_names(names: list[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else "")


def unread_note(manifest: Manifest) -> Manifest | None:
    """The note that stands for an object of a kind that we do not read. None if the kind makes no pods.

    An operator can make pods of any custom resource, so a kind counts unless something shows it to be harmless.
    """
    kind, spec = manifest["kind"], _mapping(manifest, "spec")
    live = bool(_mapping(manifest, "metadata").get("uid"))
    fields = _field_names(spec)
    if kind in _LEAST_REPLICAS:
        if live:
            return None
        target, least = _mapping(spec, "scaleTargetRef"), spec.get(_LEAST_REPLICAS[kind])
        scales = f"{target.get('kind', 'Deployment')!s:.60}/{target.get('name')!s:.253}"
        about = UnreadSpec(scales=scales, least=min(least, 2**31) if type(least) is int else 0)
    elif _is_harmless(manifest, fields):
        return None
    elif live:
        idle = not _wants_pods(manifest, fields) or _is_stopped(spec) or _has_ended(manifest)
        about = UnreadSpec(live=True, idle=idle)
    else:
        about = UnreadSpec(idle=_is_stopped(spec))
    return note(UNREAD, title(manifest)) | ({"spec": written} if (written := msgspec.to_builtins(about)) else {})


def unread_entries(draft: Draft, notes: list[UnreadNote], *, adding: bool) -> Iterator[Unmodelled]:
    """An entry for the objects of each kind. It is decisive for those whose pods the cluster lacks."""
    if not notes:
        return
    offspring = _Offspring(draft)
    names: dict[tuple[str, bool], list[str]] = defaultdict(list)
    for unread in notes:
        (kind, namespace, name), spec = unread.subject, unread.spec
        if spec.scales:
            yield _autoscaler(draft, unread)
            continue
        present = not adding and (kind, namespace, name) in offspring.owners
        present = present or (spec.live and not adding and offspring.bear_name(namespace, name))
        names[kind, not (spec.idle or present)].append(unread.metadata.name.partition(" ")[2])
    for (kind, lacking), keys in names.items():
        listed = f"{kind} {some_names(keys)}"
        if lacking:
            yield Unmodelled(no_pods_for(listed), decisive=True)
        else:
            yield Unmodelled(f"Any pods that {listed} may make later: its controller is not modelled")


class _Offspring:
    """What tells that an object's pods are in a snapshot, though they may belong to controllers that it made."""

    def __init__(self, draft: Draft) -> None:
        templates = {pod.template for pod in draft.pods.values()}
        self.owners = {(spec.owner.kind, spec.namespace, spec.owner.name) for spec in templates if spec.owner}
        self._labels = {(spec.namespace, value) for spec in templates for value in spec.labels.values()}
        self._keys = sorted(draft.pods)
        for kind in ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "RayCluster"):
            for (_, namespace, _), manifest in draft.manifests(kind).items():
                references = manifest["metadata"].get("ownerReferences") or ()
                self.owners |= {(owner["kind"], namespace, owner["name"]) for owner in references}

    def bear_name(self, namespace: str, name: str) -> bool:
        """Whether a pod has this name as a label's value, or at the start of its own."""
        prefix = f"{namespace}/{name}-"
        at = bisect_left(self._keys, prefix)
        return (namespace, name) in self._labels or any(key.startswith(prefix) for key in self._keys[at : at + 1])


def _autoscaler(draft: Draft, unread: UnreadNote) -> Unmodelled:
    kind, _, name = unread.spec.scales.partition("/")
    target = draft.manifests(kind).get(("apps", unread.subject[1], name))
    replicas = _mapping(target, "spec").get("replicas", 1) if target else None
    if isinstance(replicas, int) and 0 < replicas < unread.spec.least:
        feature = f"{unread.metadata.name} would raise {kind} {name} from {replicas} to {unread.spec.least} replicas"
        return Unmodelled(f"{feature}; write that number in its manifest", decisive=True)
    return Unmodelled("Autoscalers are not modelled: each workload keeps the replicas that it has")


def _is_harmless(manifest: Manifest, fields: set[str]) -> bool:
    kind, api_version = manifest["kind"], manifest.get("apiVersion")
    group = str(api_version).rpartition("/")[0]
    if _TEMPLATES.fullmatch(kind) or _HARMLESS_GROUPS.fullmatch(group[-253:]):
        return True
    if fields & _POD_FIELDS or _JOBS.fullmatch(kind):
        return False
    if not api_version or _BUILT_IN.fullmatch(group):
        return True
    return not fields & _SIZE_FIELDS and bool(_SETTINGS.fullmatch(kind))


def _wants_pods(manifest: Manifest, fields: set[str]) -> bool:
    """Whether a cluster's own object should have pods at this moment, unless it has stopped."""
    kind, spec = manifest["kind"], _mapping(manifest, "spec")
    if _TRIGGERED.fullmatch(kind) or _HOSTED_JOBS.fullmatch(kind) or spec.get("schedule"):
        return False
    if _JOBS.fullmatch(kind):
        return True
    if not fields & _POD_FIELDS:
        return False
    if any(type(count := spec.get(name)) is int and count > 0 for name in _COUNTS):
        return True
    # A status shows that its controller has had its turn, and many keep no pod until there is work. An object with no
    # namespace sets up an operator or patches others' pods.
    return not _mapping(manifest, "status") and bool(_mapping(manifest, "metadata").get("namespace"))


def _is_stopped(spec: dict[str, Any]) -> bool:
    suspended = any(part.get("suspend") is True for part in (spec, _mapping(spec, "runPolicy")))
    return suspended or spec.get("replicas") == 0


def _has_ended(manifest: Manifest) -> bool:
    status = _mapping(manifest, "status")
    states = [status.get(key) for key in ("phase", "state", "terminalState")]
    if isinstance(conditions := status.get("conditions"), list):
        known = [(item.get("type"), item.get("status")) for item in conditions if isinstance(item, dict)]
        # Tekton's one condition is Unknown while it runs, and False once it has failed.
        states += [name for name, value in known if value == "True" or (name, value) == ("Succeeded", "False")]
    ended_at = status.get("completionTime") or status.get("finishedAt")
    return bool(ended_at) or any(isinstance(state, str) and _ENDED.fullmatch(state) for state in states)


def _field_names(spec: dict[str, Any]) -> set[str]:
    names: set[str] = set()
    level: list[Any] = [spec]
    for _ in range(limits.NESTING.most):
        names.update(key for value in level if isinstance(value, dict) for key in value)
        nested = (
            [child for key, child in value.items() if key not in _OPAQUE_FIELDS] if isinstance(value, dict) else value
            for value in level
        )
        if not (level := [child for children in nested for child in children if isinstance(child, dict | list)]):
            break
    return names


def _mapping(parent: dict[str, Any], key: str) -> dict[str, Any]:
    return value if isinstance(value := parent.get(key), dict) else {}
