"""Huawei CCE's nodepoolaffinity plugin, modelled from the vendor's documents."""

from dataclasses import dataclass
from typing import Annotated

from scheduler.config.controls import Slider
from scheduler.framework.interface import MAX_NODE_SCORE, Scope, Score
from scheduler.model.pods import Template
from scheduler.model.selectors import Selector
from scheduler.model.state import State


@dataclass(frozen=True)
class NodePoolAffinity:
    """Prefer, for every pod, the nodes that have one label."""

    weight: Annotated[int, Slider("Node pool affinity", 0, 10000)]
    label: str = ""
    """`key=value`."""

    def score(self, pod: Template, state: State) -> Score | float:
        key, equals, value = self.label.partition("=")
        if not equals:
            return 0.0
        return Score((state.nodes.selected(Selector.of({key: value})) * MAX_NODE_SCORE).__getitem__, Scope.FIXED)
