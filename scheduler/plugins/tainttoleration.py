"""Kubernetes' TaintToleration plugin (`tainttoleration/taint_toleration.go`)."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Struct

from scheduler.config.controls import Slider
from scheduler.framework.interface import MAX_NODE_SCORE, Check, Reads, Scope, Score, fixed_check, normalize_score
from scheduler.model.columns import Mask, Nodes, Rows, Vector
from scheduler.model.nodes import Taint
from scheduler.model.pods import Template
from scheduler.model.state import State


class TaintTolerationFilter(Struct, frozen=True):
    """Reject nodes with a NoSchedule or NoExecute taint that the pod does not tolerate."""

    reads: ClassVar[Reads] = Reads.BASE
    names_taint: bool = False
    """Whether the reason names the taint, as it did up to Kubernetes 1.34.1."""

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        if not state.nodes.taint_sets:
            return
        if not self.names_taint:
            yield fixed_check("node(s) had untolerated taint(s)", tolerated_nodes(pod, state.nodes))
            return
        for taint, rows in _first_untolerated(pod, state.nodes).items():
            reason = f"node(s) had untolerated taint {{{taint.key}: {taint.value}}}"
            yield fixed_check(reason, _all_but(rows, state.nodes))


def tolerated_nodes(pod: Template, nodes: Nodes) -> Mask:
    return nodes.memo(
        ("tolerated", pod.tolerations),
        lambda: _all_but([rows for groups in _first_untolerated(pod, nodes).values() for rows in groups], nodes),
    )


def _first_untolerated(pod: Template, nodes: Nodes) -> dict[Taint, list[Rows]]:
    found = defaultdict(list)
    for taints, rows in nodes.taint_sets.items():
        for taint in taints:
            if taint.effect in ("NoSchedule", "NoExecute") and not pod.tolerates(taint):
                found[taint].append(rows)
                break
    return found


def _all_but(refused: list[Rows], nodes: Nodes) -> Mask:
    mask = nodes.everywhere.copy()
    for rows in refused:
        mask[rows] = False
    return mask


class TaintTolerationScorer(Struct, frozen=True):
    """Prefer the nodes with the fewest PreferNoSchedule taints that the pod does not tolerate."""

    reads: ClassVar[Reads] = Reads.BASE
    weight: Annotated[int, Slider("Taint toleration", 0, 100)]

    def score(self, pod: Template, state: State) -> Score | float:
        counts = state.nodes.memo(("soft taints", pod.tolerations), lambda: _count_intolerable(pod, state.nodes))
        if counts is None:
            return MAX_NODE_SCORE
        return Score(lambda rows: MAX_NODE_SCORE - normalize_score(counts[rows]), Scope.CLUSTER)


def _count_intolerable(pod: Template, nodes: Nodes) -> Vector | None:
    counts = np.zeros(len(nodes))
    for taints, rows in nodes.taint_sets.items():
        counts[rows] = sum(taint.effect == "PreferNoSchedule" and not pod.tolerates(taint) for taint in taints)
    return counts if counts.any() else None
