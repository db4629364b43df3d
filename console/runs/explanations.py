"""The page that explains one pod's placement, limited to what fits on it."""

from itertools import islice
from typing import Any

from console.pages import units
from console.pages.palette import scorer_colour
from scheduler.framework.ties import TOLERANCE
from scheduler.model.result import Explanation

BEST_NODES = 10
REASONS = 50


def page_context(explanation: Explanation, asked_node: str) -> dict[str, Any]:
    """Shows the best nodes, plus the chosen node and the one that the user asked about, wherever they rank."""
    shown = {*islice(explanation.nodes, BEST_NODES), explanation.node, asked_node}
    ranked = [(_rank(explanation, name), name, score) for name, score in explanation.nodes.items() if name in shown]
    scorers = list(dict.fromkeys(name for *_, score in ranked for name, value in score.scores.items() if value))
    series = {scorer: [score.scores.get(scorer, 0) for *_, score in ranked] for scorer in scorers}
    # Scores that are the same everywhere go first, so that the bars differ only at their ends.
    series = dict(sorted(series.items(), key=lambda item: len(set(item[1])) > 1))
    return {
        "scorers": list(series),
        "rows": [
            {"rank": rank, "node": name, "total": score.total, "scores": [score.scores.get(s, 0) for s in series]}
            for rank, name, score in ranked
        ],
        "chart": {
            "rows": [f"{name} (chosen)" if name == explanation.node else name for _, name, _ in ranked],
            "series": [{"name": name, "colour": scorer_colour(name), "values": row} for name, row in series.items()],
            "axis": "Weighted score",
        },
        "refused": sorted(explanation.refused.items(), key=lambda item: -len(item[1]))[:REASONS],
        "more_reasons": max(len(explanation.refused) - REASONS, 0),
        "verdict": _describe_node(explanation, asked_node) if asked_node else "",
    }


def _rank(explanation: Explanation, node: str) -> int:
    """Nodes that tie share a rank."""
    total = explanation.nodes[node].total
    return 1 + sum(score.total > total + TOLERANCE for score in explanation.nodes.values())


def _describe_rank(explanation: Explanation, node: str) -> str:
    if node == explanation.node:
        return f"{node} is the node that it went to."
    if node in explanation.ties:
        return f"{node} is feasible, and ties for the best total."
    leader, best = next(iter(explanation.nodes.items()))
    own, rank = explanation.nodes[node], _rank(explanation, node)
    text = f"{node} is feasible, and ranks {rank:,} of {len(explanation.nodes):,}."
    if rank == 1:
        return text
    losses = {scorer: value - own.scores.get(scorer, 0) for scorer, value in best.scores.items()}
    worst = max(losses, key=losses.__getitem__)
    behind = units.score(best.total - own.total)
    return f"{text} It is {behind} behind {leader}, and loses most on {worst}: {units.score(losses[worst])}."


def _describe_node(explanation: Explanation, node: str) -> str:
    if node in explanation.nodes:
        return _describe_rank(explanation, node)
    if reasons := [reason for reason, nodes in explanation.refused.items() if node in nodes]:
        return f"{node} was refused: {'; '.join(reasons)}"
    if node in explanation.unscored:
        return f"{node} is feasible, but the scheduler did not score it."
    return f"No node named {node} was considered for this pod."
