"""What a queue may hold in each node group, from Volcano 1.16. Mirrors `checkNodeGroupResourceLimit`."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import lru_cache

import msgspec

from scheduler.errors import InputError
from scheduler.model.nodes import Resources
from scheduler.model.pods import Pod, Template, group_key
from scheduler.model.quantities import parse_resources
from scheduler.model.state import State

LABEL = "volcano.sh/nodegroup-name"


@lru_cache(maxsize=256)
def parse_limits(annotation: str) -> Mapping[str, Resources] | None:
    """The limits by node group, or None if Volcano cannot read them."""
    try:
        written = msgspec.json.decode(annotation, type=dict[str, dict[str, str | int | float] | None] | None)
        return {group: parse_resources(limits) for group, limits in (written or {}).items()}
    except (msgspec.DecodeError, InputError):
        return None


class NodeGroupAllocation:
    """A ledger of what each queue's tasks request in each node group."""

    def __init__(self, state: State) -> None:
        self._state, self._epoch, state.reads_cycles = state, -1, True
        self._allocated: dict[tuple[str, str | None], Counter[str]] = defaultdict(Counter)

    def shift(self, pod: Pod, row: int, sign: int) -> None:
        state = self._state
        if (group := state.groups.get(group_key(pod))) and not pod.template.terminating:
            allocated = self._allocated[group.queue, state.nodes.list[row].labels.get(LABEL)]
            allocated.update({name: amount * sign for name, amount in pod.template.demand.items()})

    def exceeds(self, pod: Template, queue: str, node_group: str, limits: Resources) -> bool:
        """Whether the pod would leave the queue past a limit, even one on a resource that the pod does not ask for."""
        state = self._state
        if self._epoch != state.epoch:
            # PodGroups and the nodes' labels change between cycles.
            self._epoch, self._allocated = state.epoch, defaultdict(Counter)
            for key, row in state.where.items():
                self.shift(state.pods[key], row, 1)
        allocated = self._allocated[queue, node_group]
        return any(allocated[name] + pod.demand.get(name, 0) > limit for name, limit in limits.items())
