"""What the pods on each node add up to."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from scheduler.model.columns import Columns, Rows, Vector
from scheduler.model.pods import Template

Charges = list[tuple[Any, float]]
"""The columns that a pod adds to, as views, and how much. An item of a view changes much faster than an array's."""

_SCORED_AS_NON_ZERO = ("cpu", "memory")


class NodeTotals:
    """Volcano, within a cycle, also has pods that are *pipelined* (promised room that is not yet free) and *evicted*
    (deleted, but still there). The three columns of requests differ in those, and in terminating pods, alone:

    | Column        | Bound | Terminating | Pipelined | Evicted | In Volcano                    |
    |---------------|-------|-------------|-----------|---------|-------------------------------|
    | `requested`   | yes   | yes         | yes       | no      | what Kubernetes' plugins see  |
    | `used`        | yes   | yes         | no        | yes     | allocatable less `Idle`       |
    | `future_used` | yes   | no          | yes       | no      | allocatable less `FutureIdle` |
    """

    def __init__(self, nodes: int) -> None:
        tables = (Columns(lambda _: np.zeros(nodes)) for _ in range(4))
        self.requested, self.used, self.future_used, self.non_zero = tables
        self.with_terms, self.with_anti_affinity = np.zeros(nodes), np.zeros(nodes)
        """How many pods on each node have affinity terms, and how many of those required anti-affinity."""
        self._charges: dict[tuple[Template, bool, bool], Charges] = {}

    def charges(self, template: Template) -> Charges:
        """Those of a pod that is bound."""
        base, has_terms, has_anti_affinity = template.base, bool(template.affinity_terms), bool(template.anti_affinity)
        if (key := (base, has_terms, has_anti_affinity)) not in self._charges:
            tables = [self.requested, self.used] if base.terminating else [self.requested, self.used, self.future_used]
            charges = [(table[name], float(amount)) for table in tables for name, amount in base.demand.items()]
            charges += [(self.non_zero[name], float(base.non_zero.get(name, 0))) for name in _SCORED_AS_NON_ZERO]
            charges += [(self.with_terms, 1.0)] * has_terms + [(self.with_anti_affinity, 1.0)] * has_anti_affinity
            self._charges[key] = [(column.data, amount) for column, amount in charges]
        return self._charges[key]

    def add(self, templates: Sequence[Template], of: Rows, at: Rows) -> None:
        """Add many bound pods. For each, `of` has its place in `templates`, and `at` its row."""

        def total(amounts: Sequence[float]) -> Vector:
            return np.bincount(at, np.array(amounts, float)[of], len(self.with_terms)).astype(float, copy=False)

        for name in dict.fromkeys(name for template in templates for name in template.demand):
            demand = total([own.demand.get(name, 0) for own in templates])
            self.requested[name] += demand
            self.used[name] += demand
            self.future_used[name] += total([0 if own.terminating else own.demand.get(name, 0) for own in templates])
        for name in _SCORED_AS_NON_ZERO:
            self.non_zero[name] += total([own.non_zero.get(name, 0) for own in templates])
        self.with_terms += total([bool(own.affinity_terms) for own in templates])
        self.with_anti_affinity += total([bool(own.anti_affinity) for own in templates])
