"""The pods and jobs that wait for Kueue's admission, which is not modelled."""

import re
from collections.abc import Iterator, Sequence

from scheduler.model.arrivals import arrivals
from scheduler.model.cluster import Cluster, Manifest, Unmodelled
from scheduler.model.pods import Pod
from scheduler.model.state import State
from scheduler.simulation.caveats.admission import is_new
from scheduler.snapshot.controllers import workload_name

QUEUE_NAME = "kueue.x-k8s.io/queue-name"

_GATE_PREFIX = "kueue.x-k8s.io/"
_COPY = re.compile(r"-copy-[0-9]+\Z")
_NOT_ADMITTED = "Kueue is not modelled: these pods are placed as if their queue admitted them at once."


def constraints(state: State, pods: Sequence[Pod]) -> Iterator[tuple[str, str]]:
    """A feature and a pod's key, for each new pod that Kueue has yet to admit."""
    queued = _queued(state.cluster)
    for pod in pods:
        if not queued and QUEUE_NAME not in pod.template.labels:
            continue
        name = workload_name(pod)
        # A job that the cluster already has keeps its admission for the pods that it replaces. A copy of it has none.
        is_new_job = name in queued and not _is_live(queued[name])
        is_copy = name not in queued and _COPY.sub("", name) in queued
        if (QUEUE_NAME in pod.template.labels or is_new_job or is_copy) and is_new(pod, state):
            yield _NOT_ADMITTED, pod.key


def held(state: State) -> Iterator[Unmodelled]:
    """Suspended jobs and gated pods, which stay so here."""
    cluster = state.cluster
    queued = _queued(cluster) if cluster.held else {}
    jobs = [name for name in cluster.held if name in queued]
    for name in jobs:
        if not _is_live(queued[name]):
            yield Unmodelled(f"Kueue is not modelled: it may admit {name}, which stays suspended here.", decisive=True)
    gated = any(gate.startswith(_GATE_PREFIX) for pod in state.unbound.values() for gate in pod.template.gates)
    if gated or any(_is_live(queued[name]) for name in jobs):
        # Kueue has judged these by the quota that is in use, which stands until some job finishes.
        frees_quota = any(state.pods.get(pod.key, pod).finished for pod in arrivals(state))
        yield Unmodelled("Kueue is not modelled: the jobs and pods that it holds stay held.", decisive=frees_quota)


def _queued(cluster: Cluster) -> dict[str, Manifest]:
    """The workloads that name a queue of Kueue's, by `namespace/name`."""
    return {
        f"{meta.get('namespace') or 'default'}/{meta['name']}": manifest
        for manifests in cluster.manifests.values()
        for manifest in manifests
        if QUEUE_NAME in ((meta := manifest["metadata"]).get("labels") or ())
    }


def _is_live(manifest: Manifest) -> bool:
    return bool(manifest["metadata"].get("uid"))
