"""Checks for bin packing that ignores accelerators, and for pods without any that fill accelerator nodes."""

from collections import defaultdict
from collections.abc import Iterator

from scheduler.dra import gpus
from scheduler.findings import room
from scheduler.findings.base import MAX_PER_CHECK, finding
from scheduler.framework.finished_run import FinishedRun
from scheduler.framework.interface import Scorer
from scheduler.model.pods import Pod, Template
from scheduler.model.quantities import is_accelerator
from scheduler.model.result import Finding
from scheduler.model.words import counted, listed
from scheduler.plugins.binpack import Binpack
from scheduler.plugins.noderesources import AllocationScorer
from scheduler.plugins.resourcestrategyfit import MOST, ResourceStrategyFit
from scheduler.setups import get_spec

UNPACKED = "gpu-not-packed"
CURED_WEIGHT = 10


def packs(run: FinishedRun, resource: str, pod: Template) -> bool:
    """Whether the scorers that prefer nodes full of the resource outweigh those that prefer empty ones."""
    return sum(_packing_weight(scorer, resource) for scorer in run.scheduler.scorers(pod).values()) > 0


def unpacked_accelerators(run: FinishedRun) -> Iterator[Finding]:
    yield from _unpacked_resources(run)
    yield from _unpacked_claims(run)


def _unpacked_claims(run: FinishedRun) -> Iterator[Finding]:
    """No scorer counts the devices of a pod's DRA claims."""
    claiming = [
        template
        for template in run.served
        if template.resource_claims
        and any(
            count < gpus.allocatable(run.state, name).max() for name, count in gpus.asked(run.state, template).items()
        )
        and any(packs(run, resource, template) for resource in ("cpu", "memory"))
    ]
    if claiming:
        message = (
            "Pods get GPUs from DRA claims, which bin packing cannot score. It fills nodes by its other resources "
            "alone, so free devices can end up scattered over many nodes."
        )
        cure = (
            "Have these pods request CPU and memory in proportion to their GPUs, so that packing those packs GPUs too."
        )
        yield finding(UNPACKED, "note", message, [pod.key for own in claiming for pod in run.served[own]], cure)


def _unpacked_resources(run: FinishedRun) -> Iterator[Finding]:
    requesters: dict[str, list[Template]] = defaultdict(list)
    unpacked: dict[tuple[str, str], bool] = {}
    accelerators = set(filter(is_accelerator, {name for template in run.served for name in template.requests}))
    for template in run.served if accelerators else ():
        for name in accelerators.intersection(template.requests):
            if (key := (template.scheduler, name)) not in unpacked:
                scorers = run.scheduler.scorers(template).values()
                packed = any(_packing_weight(scorer, name) > 0 for scorer in scorers)
                unpacked[key] = any(map(_is_packer, scorers)) and not packed
            if unpacked[key]:
                requesters[name].append(template)
    if not requesters:
        return
    names = sorted(requesters)
    templates = [template for name in names for template in requesters[name]]
    message = (
        f"Pods ask for {listed(names)}, which bin packing does not list. It fills nodes by its other resources alone, "
        "so free devices can end up scattered over many nodes."
    )
    stuck = [pod for name in names for pod in _stuck(run, name, requesters[name])]
    if stuck:
        message += f" {_waiting(stuck)}, although as many devices as it asks for are free in all."
    # Stock Volcano has binpack on, but too weak to matter. That is only a note until a pod waits because of it.
    intended = any(packs(run, resource, templates[0]) for resource in ("cpu", "memory"))
    intended = intended and any(_shares_nodes(run, name, template) for name in names for template in requesters[name])
    objects = [*names, *(pod.key for pod in stuck or run.served[templates[0]])]
    packing_cure = get_spec(run.config.id.name).packing_cure
    cure = packing_cure(run, names, templates) if packing_cure else f"Add {listed(names)} to bin packing's resources."
    yield finding(UNPACKED, "warning" if stuck or intended else "note", message, objects, cure)


def crowded_accelerators(run: FinishedRun) -> Iterator[Finding]:
    """A pod waits for a node whose devices are free, but whose CPU or memory went to pods that ask for none."""
    state = run.state
    if not run.result.pending:
        return
    stalled = (template for template, pods in run.served.items() if run.any_pending(pods))
    if not (waiting := [template for template in stalled if _uses_accelerators(run, template)]):
        return
    plain = [
        template for template in run.served if not template.is_tied_to_node and not _uses_accelerators(run, template)
    ]
    others = [pod for template in plain for pod in run.served[template] if run.result.placements.get(pod.key)]
    free, freed = room.free_now(state), room.free_now(state, without=others)
    for template in waiting[:MAX_PER_CHECK]:
        allowed = room.allowed_now(template, state.nodes) & gpus.nodes_with_devices(state, template)
        now, then = (room.copies(template, columns, state.nodes) * allowed for columns in (free, freed))
        if not now.any() and then.any():
            pods = [pod.key for pod in others if then[state.where[pod.key]]]
            stuck = [pod for pod in run.served[template] if pod.key in run.result.pending]
            message = (
                f"{_waiting(stuck)}, as {counted(len(pods), 'pod')} without accelerators took the room beside free "
                "devices. Listing a device in the scores does not keep other pods away from it."
            )
            cure = "Taint the nodes that have accelerators, and let only the pods that use them tolerate it."
            yield finding("gpu-nodes-crowded", "note", message, [stuck[0].key, *pods], cure)
            return


def _shares_nodes(run: FinishedRun, resource: str, pod: Template) -> bool:
    """A pod that takes all of a node's devices leaves none scattered."""
    offered = run.state.nodes.allocatable[resource]
    return not offered.any() or bool(pod.requests[resource] < offered.max())


def _waiting(pods: list[Pod]) -> str:
    return f"{pods[0].key} waits" + (f" (as do {len(pods) - 1:,} more)" if len(pods) > 1 else "")


def wants_accelerators(pod: Template) -> bool:
    return any(map(is_accelerator, pod.requests))


def _uses_accelerators(run: FinishedRun, pod: Template) -> bool:
    return wants_accelerators(pod) or bool(gpus.asked(run.state, pod))


def _is_packer(scorer: Scorer) -> bool:
    is_binpack = isinstance(scorer, Binpack) and scorer.weight > 0
    return is_binpack or any(_packing_weight(scorer, resource) > 0 for resource in ("cpu", "memory"))


def _packing_weight(scorer: Scorer, resource: str) -> float:
    """The scorer's weight: positive if it prefers nodes full of the resource, negative if it prefers empty ones."""
    if isinstance(scorer, Binpack):
        return scorer.weight * bool(scorer.resources.get(resource))
    if isinstance(scorer, AllocationScorer) and scorer.resources.get(resource):
        rises = len(scorer.shape) > 1 and scorer.shape[-1][1] > scorer.shape[0][1]
        return scorer.weight if scorer.strategy == MOST or rises else -scorer.weight
    if isinstance(scorer, ResourceStrategyFit):
        keys = [key for key in scorer.resources if key.endswith("*") and resource.startswith(key[:-1])]
        if key := resource if resource in scorer.resources else max(keys, key=len, default=""):
            return scorer.fit_weight if scorer.resources[key][0] == MOST else -scorer.fit_weight
    return 0


def _stuck(run: FinishedRun, resource: str, templates: list[Template]) -> Iterator[Pod]:
    """The pending pods that would fit if the free devices were on fewer nodes."""
    nodes, free = run.state.nodes, room.free_now(run.state)[resource].clip(0)
    for template in templates if run.result.pending else ():
        asked = template.requests[resource]
        if asked > 1 and (pods := [pod for pod in run.served[template] if pod.key in run.result.pending]):
            usable = free[room.allowed_now(template, nodes) & (nodes.allocatable[resource] >= asked)]
            if (usable // asked).sum() < min(len(pods), usable.sum() // asked):
                yield from pods
