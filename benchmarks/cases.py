"""A cluster and a question about it, written as the files of a `weighbridge` command."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

import msgspec

from benchmarks.apps import NAMESPACE, PRIORITIES, App
from benchmarks.fleets import GPU, VOLCANO_API, kube_object, ready_node
from scheduler.model.cluster import Manifest

CORES = 32

_NODE = {"cpu": str(CORES), "memory": "256Gi", GPU: "8", "pods": "110"}
_EVICTING = {
    "actions": "enqueue, allocate, preempt, reclaim, backfill",
    "tiers": [
        {"plugins": [{"name": name} for name in ("priority", "gang", "conformance")]},
        {"plugins": [{"name": name} for name in ("drf", "predicates", "proportion", "nodeorder", "binpack")]},
    ],
}


@dataclass(frozen=True)
class Case:
    nodes: int
    """Each has 32 cores, 256 GiB and 8 GPUs."""
    apps: Sequence[App] = ()
    _: KW_ONLY
    storage: Callable[[], Iterable[Manifest]] = tuple
    queues: Sequence[str] = ()
    """They have equal shares, under the schedulers that have queues."""
    evicts: bool = False
    """Whether Volcano runs preempt and reclaim. The others preempt as they ship."""
    volcano_flags: Sequence[str] = ()
    has_room: bool = True
    """Whether every pending pod fits as the cluster stands."""
    scenario: Manifest | None = None
    capacity: Sequence[str] = ()
    """The options of `weighbridge capacity`. Without any, the command is `simulate`."""

    @property
    def pending(self) -> int:
        return sum(app.replicas for app in self.apps if not app.runs_on)

    @property
    def only_places(self) -> bool:
        return self.has_room and self.pending > 0

    def write(self, scheduler: str, folder: Path) -> list[str]:
        """Write the files, and return the command's arguments."""
        cluster = folder / "cluster.json"
        # One object at a time: a command's peak memory starts from that of the process that runs it.
        with cluster.open("wb") as file:
            file.write(b'{"apiVersion":"v1","kind":"List","items":[')
            for position, manifest in enumerate(self._objects(scheduler)):
                file.write(b"," * bool(position) + msgspec.json.encode(manifest))
            file.write(b"]}")
        arguments = ["capacity" if self.capacity else "simulate", str(cluster), "--scheduler", scheduler]
        for option, content in {"config": self._config(scheduler), "scenario": self.scenario}.items():
            if content:
                (path := folder / f"{option}.json").write_bytes(msgspec.json.encode(content))
                arguments += [f"--{option}", str(path)]
        flags = [f"--flag={flag}" for flag in self.volcano_flags if scheduler == "volcano"]
        return [*arguments, *flags, *self.capacity]

    def _objects(self, scheduler: str) -> Iterator[Manifest]:
        for namespace in dict.fromkeys([NAMESPACE, *(app.namespace for app in self.apps)]):
            yield kube_object("v1", "Namespace", namespace)
        yield from (ready_node(index, _NODE) for index in range(self.nodes))
        for name, value in PRIORITIES.items():
            yield kube_object("scheduling.k8s.io/v1", "PriorityClass", name, value=value)
        for name in ("default", *self.queues) if scheduler == "volcano" else ():
            spec = {"weight": 1, "reclaimable": True}
            yield kube_object(VOLCANO_API, "Queue", name, spec=spec, status={"state": "Open"})
        yield from self.storage()
        rng = random.Random(1)
        for app in self.apps:
            yield from app.objects(scheduler, rng)

    def _config(self, scheduler: str) -> Manifest | None:
        """None leaves the scheduler its stock config."""
        if scheduler == "volcano":
            return _EVICTING if self.evicts else None
        if scheduler != "yunikorn" or not self.queues:
            return None
        resources = {"guaranteed": {"vcore": str(self.nodes * CORES // len(self.queues))}}
        children = [{"name": name, "resources": resources} for name in self.queues]
        queues = [{"name": "root", "submitacl": "*", "queues": children}]
        return {"partitions": [{"name": "default", "queues": queues, "placementrules": [{"name": "provided"}]}]}
