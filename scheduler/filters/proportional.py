from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from scheduler.filters.base import Check, Reach
from scheduler.model.columns import At, Mask
from scheduler.model.pods import Template
from scheduler.model.state import State


@dataclass(frozen=True)
class Proportional:
    """Keep pods that use no scarce device from taking the cpu and memory that a node's idle devices will need."""

    reserves: Mapping[str, tuple[float, float]]
    """The cores, and the gigabytes (10^9), to leave for each idle device, by its resource."""

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        devices = [name for name in self.reserves if name not in ("cpu", "memory")]
        if not any(name in pod.demand for name in devices):
            for name in devices:
                yield self._check(name, pod, state)

    def _check(self, device: str, pod: Template, state: State) -> Check:
        nodes, (cores, gigabytes) = state.nodes, self.reserves[device]
        lacks = nodes.memo(("lacks", device), lambda: nodes.mask(lambda node: device not in node.allocatable))

        def admits(at: At) -> Mask:
            devices, milli_cpu, memory = (
                nodes.allocatable[name][at] - state.used[name][at] - pod.requests.get(name, 0)
                for name in (device, "cpu", "memory")
            )
            spared = (milli_cpu >= devices * 1000 * cores) & (memory >= devices * 1000 * gigabytes * 1000 * 1000)
            admitted: Mask = lacks[at] | spared
            return admitted

        return Check(f"proportional of resource {device} check failed", admits, Reach.NODE)
