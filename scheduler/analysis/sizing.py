"""How many nodes it would take to place all that is pending."""

from functools import cache

from scheduler import limits
from scheduler.analysis.answers import NO_ANSWER, Answer, CitedRun, features_of
from scheduler.analysis.occupancy import Ground, Progress, boundary, why_pending
from scheduler.analysis.shapes import daemons_on, manifest_of
from scheduler.analysis.withholding import reasons_to_withhold
from scheduler.config.setup import Setup
from scheduler.model.cluster import Cluster
from scheduler.model.nodes import Node
from scheduler.model.words import counted
from scheduler.snapshot import node_changes
from scheduler.snapshot.draft import Draft
from scheduler.snapshot.scenario import Copies, NodeCopies, Scenario

_QUESTION = "How many such nodes, all there before any pending pod is placed, leave the fewest pods pending?"


class NodesNeeded(Answer, kw_only=True):
    """Its `runs` are those with `nodes` more nodes and with one fewer."""

    nodes: int | None
    """None if it is withheld, as `pending_after` is."""
    pending_before: int
    pending_after: int | None
    """Those that no number of such nodes would place."""


def nodes_needed(
    cluster: Cluster,
    setup: Setup,
    like: str | Node,
    *,
    scenario: Scenario | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> NodesNeeded:
    """`like` is a node of the cluster, or a new shape. Either way, DaemonSets take their part of each."""
    ground = Ground.of(cluster, setup, scenario, seed, progress)
    shape = node_changes.node_named(Draft(ground.cluster), like) if isinstance(like, str) else like
    is_new = not isinstance(like, str) or all(node.name != like for node in cluster.nodes)
    daemons = daemons_on(shape, ground.cluster) if is_new else []
    before = len(ground.today.pending)

    def with_nodes(count: int) -> Scenario:
        if not count:
            return ground.scenario
        if is_new:
            return ground.extended(add_copies=[Copies(count, (manifest_of(shape, daemons),))])
        return ground.extended(add_nodes=[NodeCopies(shape.name, count)])

    @cache
    def pending(count: int) -> int:
        return len(ground.run(with_nodes(count)).pending) if count else before

    # A gang gains nothing until its last node comes, and pods before it may take new nodes too. So only a node for
    # every pod shows that more would not help, and then some, as a queue gets only its share of each.
    added = max(len(ground.cluster.nodes) - len(cluster.nodes), 0)
    most, enough = min(2 * len(ground.today.placements), limits.ADDED_NODES.most - added), 0
    while pending(enough) and enough < most:
        enough = min(max(4 * enough, 1), most)
    left = pending(enough)
    count = boundary(lambda nodes: pending(nodes) > left, 0, enough) + 1 if left < before else 0
    result = ground.run(with_nodes(count)) if count else ground.today
    ample = ground.run(with_nodes(enough)) if result.pending and enough != count else result
    answer = NodesNeeded(
        question=_QUESTION,
        nodes=None,
        pending_before=before,
        pending_after=None,
        message=NO_ANSWER,
        withheld=reasons_to_withhold(ground.today, result, ample),
        unmodelled=features_of([result, ample]),
    )
    if answer.withheld:
        return answer
    answer.nodes, answer.pending_after = count, len(result.pending)
    shown = [count, count - 1] if count else sorted({0, enough})
    answer.runs = [CitedRun.of(f"With {counted(nodes, 'more node')}", with_nodes(nodes)) for nodes in shown]
    more = f"{counted(count, 'more node')} like {shape.name}"
    if not before:
        answer.message = "No pod is left pending, so no node is needed."
    elif not result.pending:
        answer.message = f"{more} would place every pending pod ({before:,})."
    else:
        first = next(iter(ample.pending))
        why = why_pending(ample, ground.pods[first]) if first in ground.pods else ample.pending[first]
        placed = f"{more} would place {before - len(result.pending):,} of {before:,} pending pods. " if count else ""
        answer.message = f"{placed}More nodes like {shape.name} would not place {first}. With {enough:,} more: {why}"
    if daemons and before:
        answer.message += f" The requests of {counted(len(daemons), 'DaemonSet')} are taken off each node."
    return answer
