"""How many nodes it would take to place all that is pending, and which nodes could go."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from msgspec import Struct, structs

from scheduler import limits
from scheduler.analysis.occupancy import Ground, Progress, boundary, pods_of, why_pending
from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster, Manifest
from scheduler.model.nodes import Node
from scheduler.model.pods import Pod
from scheduler.model.result import NodeReport, Result
from scheduler.model.words import counted
from scheduler.snapshot import moving, node_changes
from scheduler.snapshot.draft import Draft
from scheduler.snapshot.loading import load
from scheduler.snapshot.scenario import NodeCopies, Scenario
from scheduler.snapshot.validation import within

MOST_RUNS = 200
_CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")
_PINNED = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "karpenter.sh/do-not-disrupt": "true"}


class NodesNeeded(Struct, kw_only=True):
    schema: int = 1
    nodes: int
    pending_before: int
    pending_after: int
    """Those that no number of such nodes would place."""
    message: str
    unmodelled: list[str]


class SpareNodes(Struct, kw_only=True):
    schema: int = 1
    nodes: list[str]
    """They can all go together."""
    pods_moved: int
    kept: dict[str, str]
    """Why each other node stays."""
    message: str
    unmodelled: list[str]


def nodes_needed(
    cluster: Cluster,
    setup: Setup,
    like: str | Node,
    *,
    scenario: Scenario | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> NodesNeeded:
    """`like` is a node of the cluster, whose DaemonSet pods its copies get too, or a new shape."""
    ground = Ground.of(cluster, setup, scenario, seed, progress)
    shape = node_changes.node_named(Draft(ground.cluster), like) if isinstance(like, str) else like
    before = len(ground.today.pending)

    def run(count: int) -> Result:
        draft = Draft(ground.cluster)
        name = shape.name if isinstance(like, str) else f"new-{shape.name}"
        draft.nodes.setdefault(name, structs.replace(shape, name=name))
        node_changes.add_nodes(draft, NodeCopies(name, count))
        if not isinstance(like, str):
            del draft.nodes[name]
        return ground.run(draft.freeze())

    @cache
    def pending(count: int) -> int:
        return len(run(count).pending) if count else before

    # A gang gains nothing until its last node comes, and pods before it may take new nodes too. So only a node for
    # every pod shows that more would not help, and then some, as a queue gets only its share of each.
    most, enough = min(2 * len(ground.today.placements), limits.ADDED_NODES.most), 0
    while pending(enough) and enough < most:
        enough = min(max(4 * enough, 1), most)
    left = pending(enough)
    count = boundary(lambda each: pending(each) > left, 0, enough) + 1 if left < before else 0
    result = run(count) if count else ground.today
    more = f"{counted(count, 'more node')} like {shape.name}"
    if not before:
        message = "No pod is left pending, so no node is needed."
    elif not result.pending:
        message = f"{more} would place every pending pod ({before:,})."
    else:
        ample, pods = run(enough), pods_of(ground.cluster)
        first = next(iter(ample.pending))
        why = why_pending(ample, pods[first]) if first in pods else ample.pending[first]
        message = f"{more} would place {before - len(result.pending):,} of {before:,} pending pods. " if count else ""
        message += f"More nodes like {shape.name} would not place {first}. With {enough:,} more: {why}"
    return NodesNeeded(
        nodes=count,
        pending_before=before,
        pending_after=len(result.pending),
        message=message,
        unmodelled=[each.feature for each in result.unmodelled],
    )


def node_shape(manifests: Iterable[Manifest], file: str = "") -> Node:
    """The one Node among manifests."""
    with within("", file):
        nodes = load(manifests).nodes
        if len(nodes) != 1 or not nodes[0].allocatable:
            raise InputError("give one Node, with its `status.allocatable`")
    return nodes[0]


def spare_nodes(
    cluster: Cluster, setup: Setup, *, scenario: Scenario | None = None, seed: int = 0, progress: Progress | None = None
) -> SpareNodes:
    """Take nodes away, the emptiest first, for as long as a run leaves no more pods pending or evicted than today."""
    ground = Ground.of(cluster, setup, scenario, seed, progress)
    residents = defaultdict(list)
    for pod in ground.cluster.pods:
        if moving.is_running(pod) and not moving.is_tied_to_node(pod) and not pod.template.terminating:
            residents[pod.node].append(pod)
    reports, proof = ground.today.nodes, ground.today
    nodes = [node for node in ground.cluster.nodes if node.name in reports]
    kept = {node.name: why for node in nodes if (why := _must_stay(node, residents[node.name], ground.served))}
    waiting = sorted(reports.keys() - kept.keys(), key=lambda name: (_fullness(reports[name]), name))
    gone: list[str] = []
    stride, runs = 1, 0
    while waiting and runs < MOST_RUNS:
        batch, runs = waiting[:stride], runs + 1
        result = ground.run(ground.cluster, Scenario(remove_nodes=(*gone, *batch)))
        if not (harm := ground.harm(result)):
            gone, waiting, proof, stride = gone + batch, waiting[stride:], result, stride * 2
        elif len(batch) > 1:
            stride = len(batch) // 2
        else:
            kept[waiting.pop(0)], stride = f"Without it{' too' * bool(gone)}, {harm}", 1
    kept |= dict.fromkeys(waiting, f"Not tried: the search ends after {MOST_RUNS} runs.")
    moved = sum(len(residents[name]) for name in gone)
    message = "No node can go without leaving a pod pending, or losing one."
    if gone:
        message = f"{len(gone):,} of {len(reports):,} nodes could go together. Running pods to move: {moved:,}."
    if gone and proof.pending:
        message += f" Pods that are pending today stay so: {len(proof.pending):,}."
    if waiting:
        message += f" The fullest {len(waiting):,} were not tried."
    assumed = ["Disruption budgets and local storage may slow or block a drain, and are not checked."] * bool(moved)
    return SpareNodes(
        nodes=sorted(gone),
        pods_moved=moved,
        kept=dict(sorted(kept.items())),
        message=message,
        unmodelled=[*(each.feature for each in proof.unmodelled), *assumed],
    )


def is_pinned(pod: Pod) -> bool:
    """Whether its owner has asked that it not be moved."""
    return any(pod.annotations.get(key) == value for key, value in _PINNED.items())


def _must_stay(node: Node, pods: list[Pod], served: list[str]) -> str:
    if any(label in node.labels for label in _CONTROL_PLANE):
        return "It is part of the control plane."
    for pod in pods:
        if pod.template.owner is None:
            return f"No controller would recreate {pod.key}."
        if pod.template.scheduler not in served:
            return f"{pod.key} is placed by {pod.template.scheduler}, which this config says nothing of."
        if is_pinned(pod):
            return f"{pod.key} is marked as not to be evicted."
    return ""


def _fullness(node: NodeReport) -> float:
    return max((node.requested.get(name, 0) / amount for name, amount in node.allocatable.items()), default=0)
