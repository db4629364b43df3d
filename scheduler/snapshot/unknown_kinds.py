"""Objects of kinds that are not modelled: which of them may make pods, and what a run reports about those."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from msgspec import field

from scheduler import limits
from scheduler.formats.objects.metadata import ApiStruct, Object
from scheduler.formats.validation import mapping_at, object_title
from scheduler.model.cluster import Manifest, Unmodelled
from scheduler.snapshot.draft import ClusterDraft
from scheduler.snapshot.notes import UNREAD, note
from scheduler.workloads.registry import KINDS

# Most runs need none of these patterns, so `re` compiles each on first use.
_BUILT_IN = r"[a-z]*|.*\.k8s\.io"
# API groups, with their subgroups, that make no pods: networking, monitoring, policy, storage and queues.
_HARMLESS_GROUPS = (
    r"(?:.*\.)?(?:cert-manager\.io|cilium\.io|projectcalico\.org|(?:networking|security|telemetry)\.istio\.io"
    r"|linkerd\.io|traefik\.io|containo\.us|projectcontour\.io|konghq\.com|metallb\.io|cni\.cncf\.io|k8s\.aws"
    r"|(?:networking|cloud)\.(?:gke\.io|google\.com)|kyverno\.io|gatekeeper\.sh|wgpolicyk8s\.io|aquasecurity\.github\.io"
    r"|external-secrets\.io|bitnami\.com|velero\.io|karpenter\.sh|(?:source|notification|image)\.toolkit\.fluxcd\.io"
    r"|(?:kueue|scheduling|cluster|csi|networking)\.x-k8s\.io|(?:scheduling|bus|nodeinfo|topology)\.volcano\.sh"
    r"|crossplane\.io|upbound\.io|azure\.com|getambassador\.io|monitoring\.googleapis\.com"
    r"|(?:route|image|config|security|authorization|project|quota|user)\.openshift\.io)"
)
# Templates, from which other objects make pods.
_TEMPLATES = r".*(?:Template|Runtime|Definition|Revision)|(?:Cluster)?Task|Pipeline|PodDefault"
_SETTINGS = (
    r".*(?:Policy|Config|Configuration|Settings|Rules?|Role|Binding|Class|Monitor|Probe|Route|Secret|Issuer|Certificate"
    r"|Authentication|Project|Report|Profile|Flavor|Queue|Quota|Topic|User|Dashboard|Datasource|Instrumentation"
    r"|Scrape|Monitoring|Middleware|Mapping|Bucket)"
)
_JOBS = r".*(?:Job|JobSet|Workflow|Run|WorkerSet)"
_TRIGGERED = r".*(?:Cron|Scheduled|Recurring).*|ScaledJob|Sensor"
# Jobs that run in pods which something else has made.
_HOSTED_JOBS = r".*SessionJob|AnalysisRun"
# Containers in a chart's values or in a patch are not a pod template.
_OPAQUE_FIELDS = frozenset({"values", "valuesObject", "patch", "patches"})
_COUNTS = ("replicas", "instances", "minReplicas", "minRunners", "parallelism")
_POD_FIELDS = frozenset({"containers", "container", "podSpec", "podTemplate", "jobTemplate"})
_SIZE_FIELDS = frozenset({"image", "replicas", "instances", "nodeSelector", "tolerations"})
_ENDED = (
    r"(?i)succe(?:eded|ssful|ss)|failed|error|completed?|finished|stopped|suspended|cancell?ed|aborted|terminated"
    r"|skipped"
)
_LEAST_REPLICAS = {"HorizontalPodAutoscaler": "minReplicas", "ScaledObject": "minReplicaCount"}
_MAX_LISTED = 10
# An earlier release stored only a note of these kinds.
_MODELLED = {kind.resource.kind for kind in KINDS.values() if kind.resource.optional} - {"Job"}


class UnreadSpec(ApiStruct, omit_defaults=True):
    """The defaults apply to older notes, which were stored with only a name."""

    live: bool = False
    idle: bool = False
    """Whether the object is not known to need pods now, as when it is suspended or has ended."""
    scales: str = ""
    """For an autoscaler, `Kind/name` of its target, which it keeps at `least` replicas or more."""
    least: int = 0


class UnreadNote(Object):
    """The note that replaces an object of an unknown kind. Its name is the object's title."""

    spec: UnreadSpec = field(default_factory=UnreadSpec)

    @property
    def subject(self) -> tuple[str, str, str]:
        """The object's kind, namespace and name."""
        kind, _, key = self.metadata.name.partition(" ")
        namespace, _, name = key.rpartition("/")
        return kind, namespace or "default", name


def no_pods_for(name: str) -> str:
    return f"No pods are made for {name}: its controller is not modelled"


def abridged_list(names: list[str]) -> str:
    more = len(names) - _MAX_LISTED
    return ", ".join(names[:_MAX_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def unread_note(manifest: Manifest) -> Manifest | None:
    """The note that replaces an object of an unknown kind. None if the kind makes no pods.

    An operator can make pods of any custom resource, so a kind counts unless something shows it to be harmless.
    """
    kind, spec = manifest["kind"], mapping_at(manifest, "spec")
    live = bool(mapping_at(manifest, "metadata").get("uid"))
    fields = _field_names(spec)
    if kind in _LEAST_REPLICAS:
        if live:
            return None
        target, least = mapping_at(spec, "scaleTargetRef"), spec.get(_LEAST_REPLICAS[kind])
        scales = f"{target.get('kind', 'Deployment')!s:.60}/{target.get('name')!s:.253}"
        about = UnreadSpec(scales=scales, least=min(least, 2**31) if type(least) is int else 0)
    elif _is_harmless(manifest, fields):
        return None
    elif live:
        idle = not _wants_pods(manifest, fields) or _is_stopped(spec) or has_ended(manifest)
        about = UnreadSpec(live=True, idle=idle)
    else:
        about = UnreadSpec(idle=_is_stopped(spec))
    return note(UNREAD, object_title(manifest), about)


def unread_entries(draft: ClusterDraft, notes: list[UnreadNote], *, adding: bool) -> Iterator[Unmodelled]:
    """An entry for each unknown kind. It is decisive for objects whose pods are missing from the cluster."""
    if not notes:
        return
    has_pods = _pod_finder(draft)
    names: dict[tuple[str, bool], list[str]] = defaultdict(list)
    for unread in notes:
        (kind, _, key), spec = unread.metadata.name.partition(" "), unread.spec
        if spec.scales:
            yield _autoscaler_entry(draft, unread)
            continue
        names[kind, not spec.idle and (adding or not has_pods(unread))].append(key)
    for (kind, lacking), keys in names.items():
        listed = f"{kind} {abridged_list(keys)}"
        if lacking and kind in _MODELLED:
            yield Unmodelled(
                f"No pods are made for {listed}: it was stored without its spec; load it again", decisive=True
            )
        elif lacking:
            yield Unmodelled(no_pods_for(listed), decisive=True)
        else:
            why = "it was stored without its spec" if kind in _MODELLED else "its controller is not modelled"
            yield Unmodelled(f"Any pods that {listed} may make later: {why}")


def _pod_finder(draft: ClusterDraft) -> Callable[[UnreadNote], bool]:
    """A test of whether an object's pods are in the snapshot, even if they belong to controllers that it created."""
    templates, keys = {pod.template for pod in draft.pods.values()}, sorted(draft.pods)
    owners = {(spec.owner.kind, spec.namespace, spec.owner.name) for spec in templates if spec.owner}
    labels = {(spec.namespace, value) for spec in templates for value in spec.labels.values()}
    for kind in (kind.resource.kind for kind in KINDS.values() if kind.made_by_operators):
        for (_, namespace, _), manifest in draft.manifests(kind).items():
            references = manifest["metadata"].get("ownerReferences") or ()
            owners |= {(owner["kind"], namespace, owner["name"]) for owner in references}

    def has_pods(unread: UnreadNote) -> bool:
        _, namespace, name = unread.subject
        at = bisect_left(keys, prefix := f"{namespace}/{name}-")
        is_namesake = (namespace, name) in labels or any(key.startswith(prefix) for key in keys[at : at + 1])
        return unread.subject in owners or (unread.spec.live and is_namesake)

    return has_pods


def _autoscaler_entry(draft: ClusterDraft, unread: UnreadNote) -> Unmodelled:
    kind, _, name = unread.spec.scales.partition("/")
    target = draft.manifests(kind).get(("apps", unread.subject[1], name))
    replicas = mapping_at(target, "spec").get("replicas", 1) if target else None
    if isinstance(replicas, int) and 0 < replicas < unread.spec.least:
        feature = f"{unread.metadata.name} would raise {kind} {name} from {replicas} to {unread.spec.least} replicas"
        return Unmodelled(f"{feature}; write that number in its manifest", decisive=True)
    return Unmodelled("Autoscalers are not modelled: each workload keeps the replicas that it has")


def _is_harmless(manifest: Manifest, fields: set[str]) -> bool:
    kind, api_version = manifest["kind"], manifest.get("apiVersion")
    group = str(api_version).rpartition("/")[0]
    if re.fullmatch(_TEMPLATES, kind) or re.fullmatch(_HARMLESS_GROUPS, group[-253:]):
        return True
    if fields & _POD_FIELDS or re.fullmatch(_JOBS, kind):
        return False
    if not api_version or re.fullmatch(_BUILT_IN, group):
        return True
    return not fields & _SIZE_FIELDS and bool(re.fullmatch(_SETTINGS, kind))


def _wants_pods(manifest: Manifest, fields: set[str]) -> bool:
    """Whether a live object should have pods now, unless it is stopped or has ended."""
    kind, spec = manifest["kind"], mapping_at(manifest, "spec")
    if re.fullmatch(_TRIGGERED, kind) or re.fullmatch(_HOSTED_JOBS, kind) or spec.get("schedule"):
        return False
    if re.fullmatch(_JOBS, kind):
        return True
    if not fields & _POD_FIELDS:
        return False
    if any(type(count := spec.get(name)) is int and count > 0 for name in _COUNTS):
        return True
    # A status shows that the controller has already acted, and many keep no pod until there is work. An object with no
    # namespace configures an operator or patches other pods.
    return not mapping_at(manifest, "status") and bool(mapping_at(manifest, "metadata").get("namespace"))


def _is_stopped(spec: dict[str, Any]) -> bool:
    suspended = any(part.get("suspend") is True for part in (spec, mapping_at(spec, "runPolicy")))
    return suspended or spec.get("replicas") == 0


def has_ended(manifest: Manifest) -> bool:
    status = mapping_at(manifest, "status")
    states = [status.get(key) for key in ("phase", "state", "terminalState")]
    if isinstance(conditions := status.get("conditions"), list):
        known = [(item.get("type"), item.get("status")) for item in conditions if isinstance(item, dict)]
        # Tekton's one condition is Unknown while it runs, and False once it has failed.
        states += [name for name, value in known if value == "True" or (name, value) == ("Succeeded", "False")]
    ended_at = status.get("completionTime") or status.get("finishedAt")
    return bool(ended_at) or any(isinstance(state, str) and re.fullmatch(_ENDED, state) for state in states)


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
