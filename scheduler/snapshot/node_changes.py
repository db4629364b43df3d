"""Adding copies of a node, and removing nodes."""

from collections.abc import Collection
from itertools import count, islice

from msgspec import structs

from scheduler.errors import InputError
from scheduler.model.nodes import HOSTNAME, Node
from scheduler.model.pods import Pod
from scheduler.snapshot.builders.metadata import made_uid
from scheduler.snapshot.controllers import TRAINING_JOBS
from scheduler.snapshot.draft import Draft
from scheduler.snapshot.moving import is_running, is_tied_to_node, replacement, unbind
from scheduler.snapshot.scenario import NodeCopies
from scheduler.snapshot.validation import suggest

# Taints that tell of a node's health or of its being taken away, which a new node would not have.
_PASSING_TAINTS = ("node.kubernetes.io/", "ToBeDeletedByClusterAutoscaler", "DeletionCandidateOfClusterAutoscaler")


def node_named(draft: Draft, name: str) -> Node:
    if name not in draft.nodes:
        raise InputError(f"the snapshot has no node {name:.300}{suggest(name, draft.nodes)}")
    return draft.nodes[name]


def add_nodes(draft: Draft, wanted: NodeCopies) -> None:
    """Add healthy, empty copies named `NAME-copy-N`, each with the DaemonSet pods that its original runs."""
    like = node_named(draft, wanted.like)
    daemons = [
        pod
        for pod in draft.pods.values()
        if pod.node == like.name and is_running(pod) and is_tied_to_node(pod) and not pod.template.terminating
    ]
    draft.count_made(len(daemons) * wanted.count)
    numa = next((item for item in draft.manifests("Numatopology").items() if item[0][2] == like.name), None)
    free = (name for name in (f"{like.name}-copy-{number}" for number in count(1)) if name not in draft.nodes)
    for name in islice(free, wanted.count):
        draft.nodes[name] = structs.replace(
            like,
            name=name,
            labels={**like.labels, HOSTNAME: name},
            taints=tuple(each for each in like.taints if not each.key.startswith(_PASSING_TAINTS)),
            unschedulable=False,
            ready=True,
            images={},
            usage=None,
        )
        for pod in daemons:
            key = f"{pod.key}-{name}"
            draft.pods[key] = structs.replace(
                pod,
                key=key,
                name=f"{pod.name}-{name}",
                uid=made_uid("Pod", key),
                node=name,
                template=replacement(pod).template,
            )
        if numa:
            draft.manifests("Numatopology")[(*numa[0][:2], name)] = numa[1] | {"metadata": {"name": name}}
    if numa:
        draft.assume(f"Copies of {like.name} have only the CPUs free that its Numatopology shows as free")
    if draft.manifests("HyperNode"):
        draft.assume("An added node joins a HyperNode only if its name or labels match that one's selector")


def remove_nodes(draft: Draft, names: Collection[str]) -> list[Pod]:
    """Remove nodes, and return the pods that controllers would recreate, now pending."""
    gone = {node_named(draft, name).name for name in names}
    for name in gone:
        del draft.nodes[name]
    recreated, lost = [], []
    for pod in list(draft.pods.values()):
        if pod.nominated in gone:
            draft.pods[pod.key] = structs.replace(pod, nominated="")
        if pod.node not in gone or pod.finished:
            continue
        if is_tied_to_node(pod) or (pod.template.terminating and not _is_awaited(pod)):
            del draft.pods[pod.key]
        elif pod.template.owner is None:
            lost.append(draft.pods.pop(pod.key))
        else:
            recreated.append(pod)
    draft.assume_of("Pods on removed nodes that no controller would recreate are lost", lost)
    return unbind(draft, recreated)


def _is_awaited(pod: Pod) -> bool:
    """Whether its controller replaces a Terminating pod only once that is gone."""
    owner = pod.template.owner
    return owner is not None and (owner.is_volcano_job or owner.kind in ("StatefulSet", *TRAINING_JOBS))
