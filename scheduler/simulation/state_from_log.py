"""Rebuilds the state at a step of a plain run's log, without replaying most pods' steps one by one."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache, cached_property

import numpy as np
from msgspec.structs import replace

from scheduler.config.resolved import Resolved
from scheduler.dra.claims import backing_classes
from scheduler.framework.scheduler import Options, Scheduler
from scheduler.model.cluster import Cluster
from scheduler.model.columns import Mask, Rows
from scheduler.model.dra import DraObjects
from scheduler.model.log import Op
from scheduler.model.pods import Pod, group_key
from scheduler.model.volume_bindings import uses_claims
from scheduler.setups import get_spec, start_scheduler
from scheduler.simulation.log_index import LogIndex

# If a pod has only these steps, its final node is all that matters.
_SIMPLE = (Op.CYCLE, Op.CREATE, Op.BIND, Op.UNBIND, Op.FAIL)


class LoggedStates:
    """The states of one run. Its arrays of pods go by their place in the cluster, followed by the uncreated pods."""

    def __init__(self, cluster: Cluster, config: Resolved, options: Options, log: LogIndex) -> None:
        self._cluster, self._config, self._options, self._log = cluster, config, options, log
        self._uncreated = {pod.key: pod for pod in cluster.uncreated_pods}
        self._pods = list(({pod.key: pod for pod in cluster.pods} | self._uncreated).values())
        self._numbers = {pod.key: number for number, pod in enumerate(self._pods)}
        self._templates = np.fromiter((pod.template for pod in self._pods), object, len(self._pods))
        self._reads_every_pod = get_spec(config.id.name).reads_every_pod(cluster, config)
        self._step_pods = np.array([self._numbers.get(key, -1) for key in log.keys], np.intp)[log.pods]
        """Each step's pod, or -1 if it has none."""

    @cached_property
    def cost(self) -> int:
        """What a state costs to rebuild: each template is counted on its own, and some pods are replayed."""
        return len(set(self._templates.tolist())) + int(self._always_replayed.sum())

    def scheduler_after(self, steps: int, key: str) -> Scheduler:
        """A scheduler that evaluates the pod `key` as it would have after so many steps. It is valid for nothing else.

        Only the pod's own job, and pods that affect a node by more than their requests, are replayed. Every other pod
        is just counted on its final node.
        """
        cluster, log, uncreated = self._cluster, self._log, self._uncreated
        own = self._pods[self._numbers[key]] if key in self._numbers else None
        replayed, own_group = self._pods_to_replay(steps, own), group_key(own) if own else None
        pods = [self._pods[number] for number in np.flatnonzero(replayed).tolist()]
        reduced = replace(
            cluster,
            pods=[pod for pod in pods if pod.key not in uncreated],
            groups=[group for group in cluster.groups if self._reads_every_pod or group.key == own_group],
        )
        scheduler = start_scheduler(reduced, self._config, self._options)
        state = scheduler.state
        named_rows = np.array([state.nodes.row.get(name, -1) for name in self._named_nodes[0]])[self._named_nodes[1]]
        rows = np.where(self._running, named_rows, -1)
        last_cycle = int(np.flatnonzero(log.ops[:steps] == Op.CYCLE).max(initial=0))
        # A cycle reads the state as it opens, so the other pods are counted both before the last cycle and after it.
        for first, end in ((0, last_cycle), (last_cycle, steps)):
            ops, movers, to = log.ops[first:end], self._step_pods[first:end], log.rows[first:end]
            played = (ops == Op.CYCLE) | ((movers >= 0) & replayed[movers] & (ops != Op.FAIL))
            for op, number, row in zip(*(column[played].tolist() for column in (ops, movers, to)), strict=True):
                _play(scheduler, Op(op), self._pods[number].key, row, uncreated)
            moves = ~played & (ops != Op.FAIL)
            # Of a pod's several moves the last one stays. An UNBIND has the row -1.
            rows[movers[moves]] = np.where(ops == Op.CREATE, named_rows[movers], to)[moves]
            counted = (rows >= 0) & ~replayed
            state.count_pods(self._templates[counted].tolist(), rows[counted].tolist())
            rows[:] = -1
        if key in uncreated and key not in state.pods:
            state.create(uncreated[key])
        return scheduler

    def _pods_to_replay(self, steps: int, own: Pod | None) -> Mask:
        replayed = self._always_replayed.copy()
        replayed[self._step_pods[:steps][~np.isin(self._log.ops[:steps], _SIMPLE)]] = True
        if own:
            replayed[self._numbers[own.key]] = True
            if group := group_key(own):
                replayed[self._members[group]] = True
            if uses_claims(own.template):
                replayed |= self._with_claims
        return replayed

    @cached_property
    def _always_replayed(self) -> Mask:
        cluster = self._cluster
        if self._reads_every_pod or cluster.manifests.get("Numatopology"):
            return np.ones(len(self._pods), bool)
        has_cards = any(name.startswith("volcano.sh/") for name in cluster.resource_names)
        has_devices, backed = cluster.dra != DraObjects(), backing_classes(cluster.dra.classes.values()).keys()
        shares_cards = cache(lambda template: any(name.startswith("volcano.sh/") for name in template.requests))
        return _mask(
            pod.nominated
            or (has_devices and (pod.template.resource_claims or not backed.isdisjoint(pod.template.requests)))
            or (has_cards and shares_cards(pod.template))
            for pod in self._pods
        )

    @cached_property
    def _with_claims(self) -> Mask:
        return _mask(uses_claims(pod.template) for pod in self._pods)

    @cached_property
    def _members(self) -> dict[str, list[int]]:
        members = defaultdict(list)
        for number, pod in enumerate(self._pods):
            members[group_key(pod)].append(number)
        return members

    @cached_property
    def _running(self) -> Mask:
        """The pods that hold a node's resources from the start."""
        refused, uncreated = self._cluster.refused, self._uncreated
        return _mask(
            pod.node and not (pod.finished or pod.key in refused or pod.key in uncreated) for pod in self._pods
        )

    @cached_property
    def _named_nodes(self) -> tuple[list[str], Rows]:
        """The distinct values of the pods' `nodeName`, and which of them each pod has."""
        codes: dict[str, int] = {}
        of_pods = np.array([codes.setdefault(pod.node, len(codes)) for pod in self._pods], np.intp)
        return list(codes), of_pods


def _mask(values: Iterable[object]) -> Mask:
    return np.fromiter(map(bool, values), bool)


def _play(scheduler: Scheduler, op: Op, key: str, row: int, uncreated_pods: Mapping[str, Pod]) -> None:
    state = scheduler.state
    if op is Op.CYCLE:
        scheduler.open_cycle(state.cluster.now)
    elif op is Op.CREATE:
        state.create(uncreated_pods[key])
    elif op in (Op.BIND, Op.PIPELINE, Op.NOMINATE):
        {Op.BIND: state.bind, Op.PIPELINE: state.pipeline, Op.NOMINATE: state.nominate}[op](state.pods[key], row)
    else:
        simple = {Op.UNBIND: state.unbind, Op.EVICT: state.evict, Op.RESTORE: state.restore, Op.DELETE: state.delete}
        simple[op](state.pods[key])
