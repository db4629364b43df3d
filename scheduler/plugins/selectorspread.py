"""Kubernetes' former SelectorSpread plugin (`selectorspread/selector_spread.go`), which older Volcano and CCE use."""

from typing import Annotated, ClassVar

import numpy as np
from msgspec import Struct

from scheduler.config.controls import Slider
from scheduler.framework.interface import MAX_NODE_SCORE, Reads, Scope, Score
from scheduler.model.columns import Domains, Rows, Vector
from scheduler.model.pods import Template
from scheduler.model.state import State
from scheduler.plugins.podtopologyspread import spread_tally

_ZONE_SHARE = 2.0 / 3.0
# Not 1/3, which is one bit smaller and would turn a score of 100 into 99.
_NODE_SHARE = 1.0 - _ZONE_SHARE


class SelectorSpread(Struct, frozen=True):
    """Prefer the nodes and zones with the fewest pods of the same Services and owner."""

    reads: ClassVar[Reads] = Reads.TERMS
    weight: Annotated[int, Slider("Selector spread", 0, 100)]

    def score(self, pod: Template, state: State) -> Score | float:
        if pod.spread:
            return 0.0
        nodes = state.nodes
        tally = spread_tally(state.cluster.default_selector(pod), pod, state, nodes.node_domains)
        names = ("/".join(node.zone) if any(node.zone) else None for node in nodes.list)
        zones = nodes.lasting("zones", lambda: Domains.of(names))

        def of(rows: Rows) -> Vector:
            counts, codes, zoned = tally.counts()[rows], zones.codes[rows], zones.present[rows]
            by_node = _emptiness(counts)
            by_zone = _emptiness(np.bincount(codes, counts * zoned).astype(float))[codes]
            return np.floor(np.where(zoned, by_node * _NODE_SHARE + _ZONE_SHARE * by_zone, by_node))

        return Score(of, Scope.CLUSTER)


def _emptiness(counts: Vector) -> Vector:
    most = float(counts.max())
    return MAX_NODE_SCORE * ((most - counts) / most) if most else np.full(len(counts), MAX_NODE_SCORE)
