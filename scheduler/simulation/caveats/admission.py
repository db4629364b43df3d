"""Admission that is not modelled: Kueue's queues, and the node selector that a namespace adds to new pods."""

import re
from collections.abc import Iterator, Sequence

from scheduler.formats.objects.metadata import synthetic_uid
from scheduler.model.arrivals import arrivals
from scheduler.model.cluster import Cluster, Manifest, Unmodelled
from scheduler.model.pods import Pod, workload_name
from scheduler.model.selectors import Requirement
from scheduler.model.state import State

_KUEUE_QUEUE = "kueue.x-k8s.io/queue-name"
_NODE_SELECTORS = ("openshift.io/node-selector", "scheduler.alpha.kubernetes.io/node-selector")
_GATE_PREFIX = "kueue.x-k8s.io/"
_COPY = re.compile(r"-copy-[0-9]+\Z")
_NOT_ADMITTED = "Kueue is not modelled: these pods are placed as if their queue admitted them at once."


def is_new(pod: Pod, state: State) -> bool:
    """Whether the pod has yet to pass admission: it is from a manifest or a scenario, or the run created it."""
    return pod.key in state.created or pod.uid == synthetic_uid("Pod", pod.key)


def kueue_constraints(state: State, pods: Sequence[Pod]) -> Iterator[tuple[str, str]]:
    """A feature and a pod's key, for each new pod that Kueue has yet to admit."""
    queued = _queued(state.cluster)
    for pod in pods if queued else [pod for pod in pods if _KUEUE_QUEUE in pod.template.labels]:
        name = workload_name(pod)
        # A job that the cluster already has keeps its admission for the pods that it replaces. A copy of it has none.
        is_new_job = name in queued and not _is_live(queued[name])
        is_copy = name not in queued and _COPY.sub("", name) in queued
        if (_KUEUE_QUEUE in pod.template.labels or is_new_job or is_copy) and is_new(pod, state):
            yield _NOT_ADMITTED, pod.key


def held_by_kueue(state: State) -> Iterator[Unmodelled]:
    """Entries for the jobs that Kueue has suspended and the pods that it gates, which stay held in a run."""
    cluster = state.cluster
    queued = _queued(cluster) if cluster.held else {}
    jobs = [name for name in cluster.held if name in queued]
    for name in jobs:
        if not _is_live(queued[name]):
            yield Unmodelled(f"Kueue is not modelled: it may admit {name}, which stays suspended here.", decisive=True)
    gated = any(gate.startswith(_GATE_PREFIX) for pod in state.unbound.values() for gate in pod.template.gates)
    if gated or any(_is_live(queued[name]) for name in jobs):
        # Kueue held these for lack of quota, which does not change until some job finishes.
        frees_quota = any(state.pods.get(pod.key, pod).finished for pod in arrivals(state))
        yield Unmodelled("Kueue is not modelled: the jobs and pods that it holds stay held.", decisive=frees_quota)


def _queued(cluster: Cluster) -> dict[str, Manifest]:
    """The workloads that name a Kueue queue, by `namespace/name`."""
    return {
        f"{meta.get('namespace') or 'default'}/{meta['name']}": manifest
        for manifests in cluster.manifests.values()
        for manifest in manifests
        if _KUEUE_QUEUE in ((meta := manifest["metadata"]).get("labels") or ())
    }


def _is_live(manifest: Manifest) -> bool:
    return bool(manifest["metadata"].get("uid"))


def namespace_constraints(state: State, pods: Sequence[Pod]) -> Iterator[tuple[str, str]]:
    """A feature and a pod's key, for each new pod that does not already have its namespace's selector."""
    added: dict[str, set[Requirement]] = {}
    for manifest in state.cluster.manifests.get("Namespace", ()):
        meta = manifest["metadata"]
        if not (annotations := meta.get("annotations")):
            continue
        written = ",".join(str(annotations.get(name) or "") for name in _NODE_SELECTORS)
        if pairs := [term.partition("=") for term in written.split(",") if term.strip()]:
            added[meta["name"]] = {Requirement(key.strip(), "In", (value.strip(),)) for key, _, value in pairs}
    for pod in pods if added else ():
        namespace, own = pod.template.namespace, pod.template.node_selector.requirements
        if namespace in added and not added[namespace].issubset(own) and is_new(pod, state):
            yield f"The node selector that namespace {namespace} gives to new pods is not modelled.", pod.key
