"""Huawei CCE's nodepoolaffinity plugin, modelled from the vendor's documents."""

from typing import Annotated, ClassVar

from msgspec import Struct

from scheduler.config.controls import Slider
from scheduler.framework.interface import MAX_NODE_SCORE, Reads, Scope, Score
from scheduler.model.pods import Template
from scheduler.model.selectors import Selector
from scheduler.model.state import State


class NodePoolAffinity(Struct, frozen=True):
    """Prefer, for every pod, the nodes that have one label."""

    reads: ClassVar[Reads] = Reads.BASE
    weight: Annotated[int, Slider("Node pool affinity", 0, 10000)]
    label: str = ""
    """`key=value`."""

    def score(self, pod: Template, state: State) -> Score | float:
        key, equals, value = self.label.partition("=")
        if not equals:
            return 0.0
        return Score((state.nodes.selected(Selector.of({key: value})) * MAX_NODE_SCORE).__getitem__, Scope.FIXED)
