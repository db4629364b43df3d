"""The state at a step of a plain run's log, without playing the steps of most pods one by one."""

from collections.abc import Mapping, Sequence
from functools import cache

from msgspec.structs import replace

from scheduler.config.resolved import Resolved
from scheduler.engines import start_engine
from scheduler.model.cluster import Cluster
from scheduler.model.log import Op, Step
from scheduler.model.pods import GROUP_ANNOTATION, Pod, Template
from scheduler.placement.engine import Engine, Options
from scheduler.snapshot.draft import group_key

# After these alone, all that matters of a pod is where it ended up.
_SIMPLE = frozenset({Op.CYCLE, Op.CREATE, Op.BIND, Op.UNBIND, Op.FAIL})


def fold(cluster: Cluster, config: Resolved, options: Options, steps: Sequence[Step], key: str) -> Engine:
    """A scheduler that gives the pod the verdict that it would after these steps. It is good for nothing else.

    It knows only the *cast*: the pod's own job, and pods whose history leaves more than their requests on a node.
    Every other pod is only counted where it ended up.
    """
    unborn = {pod.key: pod for group in cluster.groups for pod in group.unborn}
    pods = [*cluster.pods, *unborn.values()]
    own = next((pod for pod in reversed(pods) if pod.key == key), None)
    cast = _cast(cluster, pods, steps, own)
    staged = replace(
        cluster,
        pods=[pod for pod in cast.values() if pod.key not in unborn],
        groups=[group for group in cluster.groups if own and group.key == group_key(own)],
    )
    engine = start_engine(staged, config, options)
    state, rows = engine.state, engine.state.nodes.row
    templates = {pod.key: pod.template for pod in pods}
    running = (pod for pod in cluster.pods if pod.node and pod.node in rows and not pod.finished)
    homes = {pod.key: rows[pod.node] for pod in running if pod.key not in cast}
    # Looking up an enum's member is slow enough to matter here.
    bind, unbind, create, cycle = Op.BIND, Op.UNBIND, Op.CREATE, Op.CYCLE
    last_cycle = next((index for index in reversed(range(len(steps))) if steps[index][0] is cycle), 0)
    # What a cycle finds as it opens counts too, so the others are put in place before it, and again after.
    for stretch in (steps[:last_cycle], steps[last_cycle:]):
        for op, name, row, _, _ in stretch:
            if name in cast or op is cycle:
                _play(engine, op, name, row, unborn)
            elif op is bind:
                homes[name] = row
            elif op is unbind:
                del homes[name]
            elif op is create and unborn[name].node in rows:
                homes[name] = rows[unborn[name].node]
        state.suppose_all(list(map(templates.__getitem__, homes)), list(homes.values()))
        homes = {}
    if key in unborn and key not in state.pods:
        state.create(unborn[key])
    return engine


def _cast(cluster: Cluster, pods: Sequence[Pod], steps: Sequence[Step], own: Pod | None) -> dict[str, Pod]:
    if cluster.manifests.get("Numatopology"):
        return {pod.key: pod for pod in pods}
    named = {step[1] for step in steps if step[0] not in _SIMPLE} | ({own.key} if own else set())
    group = own.annotations.get(GROUP_ANNOTATION) if own else None
    has_cards = any(name.startswith("volcano.sh/") for node in cluster.nodes for name in node.allocatable)
    shares_cards = cache(_shares_cards)
    return {
        pod.key: pod
        for pod in pods
        if pod.key in named
        or pod.nominated
        or (group and pod.annotations.get(GROUP_ANNOTATION) == group)
        or (has_cards and shares_cards(pod.template))
    }


def _shares_cards(template: Template) -> bool:
    return any(name.startswith("volcano.sh/") for name in template.requests)


def _play(engine: Engine, op: Op, key: str, row: int, unborn: Mapping[str, Pod]) -> None:
    state = engine.state
    if op is Op.CYCLE:
        engine.open_cycle(state.cluster.now)
    elif op is Op.CREATE:
        state.create(unborn[key])
    elif op in (Op.BIND, Op.PIPELINE, Op.NOMINATE):
        {Op.BIND: state.bind, Op.PIPELINE: state.pipeline, Op.NOMINATE: state.nominate}[op](state.pods[key], row)
    elif op is not Op.FAIL:
        simple = {Op.UNBIND: state.unbind, Op.EVICT: state.evict, Op.RESTORE: state.restore, Op.DELETE: state.delete}
        simple[op](state.pods[key])
