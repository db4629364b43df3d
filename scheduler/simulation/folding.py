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
    Every other pod is put straight where it ended up.
    """
    unborn = {pod.key: pod for group in cluster.groups for pod in group.unborn}
    pods = {pod.key: pod for pod in cluster.pods} | unborn
    cast = _cast(cluster, pods, steps, key)
    own = group_key(pods[key]) if key in pods else ""
    staged = replace(
        cluster,
        pods=[pod for pod in cluster.pods if pod.key in cast],
        groups=[group for group in cluster.groups if group.key == own],
    )
    engine = start_engine(staged, config, options)
    state, rows = engine.state, engine.state.nodes.row
    running = (pod for pod in cluster.pods if pod.node and pod.node in rows and not pod.finished)
    homes = {pod.key: rows[pod.node] for pod in running if pod.key not in cast}
    last_cycle = next((index for index in reversed(range(len(steps))) if steps[index][0] is Op.CYCLE), -1)
    for index, (op, name, row, _, _) in enumerate(steps):
        if name in cast or op is Op.CYCLE:
            if index == last_cycle:
                state.fill([pods[each] for each in homes], list(homes.values()))
                homes = {}
            _play(engine, op, name, row, unborn)
        elif op is Op.BIND:
            homes[name] = row
        elif op is Op.UNBIND:
            del homes[name]
        elif op is Op.CREATE and unborn[name].node in rows:
            homes[name] = rows[unborn[name].node]
    state.fill([pods[each] for each in homes], list(homes.values()))
    if key in unborn and key not in state.pods:
        state.create(unborn[key])
    return engine


def _cast(cluster: Cluster, pods: Mapping[str, Pod], steps: Sequence[Step], key: str) -> set[str]:
    if cluster.manifests.get("Numatopology"):
        return set(pods)
    cast = {key, *(step[1] for step in steps if step[0] not in _SIMPLE)}
    cast.update(pod.key for pod in cluster.pods if pod.nominated)
    if key in pods and (group := pods[key].annotations.get(GROUP_ANNOTATION)):
        cast.update(name for name, pod in pods.items() if pod.annotations.get(GROUP_ANNOTATION) == group)
    if any(name.startswith("volcano.sh/") for node in cluster.nodes for name in node.allocatable):
        shares_cards = cache(_shares_cards)
        cast.update(name for name, pod in pods.items() if shares_cards(pod.template))
    return cast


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
