"""What the plugin keeps from one cycle to the next. Jobs go by their PodGroup's key, and pods by theirs."""

from collections import defaultdict
from dataclasses import dataclass, field

from scheduler.model.state import State


@dataclass
class Memory:
    faulted: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each job whose fault record lasts, the node of each pod that had the fault."""
    previous: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    """For each job, the node that each of its pods was last on."""
    sub_healthy: set[str] = field(default_factory=set)


def recall(state: State) -> Memory:
    found: Memory = state.memory.setdefault("ascend", Memory())
    return found
