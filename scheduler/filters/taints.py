from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from scheduler.filters.base import Check, fixed
from scheduler.model.columns import Mask, Nodes, Rows
from scheduler.model.nodes import Taint
from scheduler.model.pods import Template
from scheduler.model.state import State


@dataclass(frozen=True)
class TaintToleration:
    """Keep pods off nodes with a NoSchedule or NoExecute taint that they do not tolerate."""

    names_taint: bool = False
    """Whether the reason names the taint, as it did up to Kubernetes 1.34.1."""

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        if not state.nodes.taint_sets:
            return
        if not self.names_taint:
            yield fixed("node(s) had untolerated taint(s)", tolerated_nodes(pod, state.nodes))
            return
        for taint, rows in _first_untolerated(pod, state.nodes).items():
            yield fixed(f"node(s) had untolerated taint {{{taint.key}: {taint.value}}}", _all_but(rows, state.nodes))


def tolerated_nodes(pod: Template, nodes: Nodes) -> Mask:
    return nodes.memo(
        ("tolerated", pod.tolerations),
        lambda: _all_but([rows for each in _first_untolerated(pod, nodes).values() for rows in each], nodes),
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
