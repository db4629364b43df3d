"""Bin packing that leaves accelerators out of its sum, and pods without any that take their nodes' room."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from msgspec import structs

from scheduler.config.controls import Value
from scheduler.config.resolved import Resolved
from scheduler.diagnosis import room
from scheduler.diagnosis.cures import by_controls
from scheduler.diagnosis.survey import MOST_OF_A_CODE, Survey, finding, listed
from scheduler.kube.profiles import KubeConfig
from scheduler.model.pods import Pod, Template
from scheduler.model.quantities import is_accelerator
from scheduler.model.result import Cure, Finding
from scheduler.model.words import counted
from scheduler.scorers.allocation import Allocation
from scheduler.scorers.base import Scorer
from scheduler.scorers.binpack import Binpack
from scheduler.scorers.strategy import MOST, ResourceStrategyFit
from scheduler.setups import controls, lint_config
from scheduler.volcano.tiers import VolcanoConfig

_UNPACKED = "gpu-not-packed"
_CURED_WEIGHT = 10
_FIT = "NodeResourcesFit"


def packs(config: Resolved, resource: str, pod: Template) -> bool:
    """Whether the scores that prefer a node full of it outweigh those that prefer it empty."""
    return sum(_pull(each, resource) for each in _scorers(config, pod).values()) > 0


def unpacked_accelerators(survey: Survey) -> Iterator[Finding]:
    if survey.config.id.name == "yunikorn":
        yield from _under_yunikorn(survey)
        return
    askers: dict[str, list[Template]] = defaultdict(list)
    unpacked: dict[tuple[str, str], bool] = {}
    for template in survey.served:
        for name in template.requests:
            if (key := (template.scheduler, name)) not in unpacked:
                scorers = _scorers(survey.config, template).values()
                packed = any(_pull(each, name) > 0 for each in scorers)
                unpacked[key] = is_accelerator(name) and any(map(_is_packer, scorers)) and not packed
            if unpacked[key]:
                askers[name].append(template)
    if not askers:
        return
    names = sorted(askers)
    templates = [each for name in names for each in askers[name]]
    message = (
        f"Pods ask for {listed(names)}, which bin packing does not list. It fills nodes by its other resources alone, "
        "so free devices can end up scattered over many nodes."
    )
    stuck = [pod for name in names for pod in _stuck(survey, name, askers[name])]
    if stuck:
        message += f" {_waiting(stuck)}, although as many devices as it asks for are free in all."
    # Stock Volcano has binpack on, too weak to matter. That is no fault until a pod waits for it.
    meant = any(packs(survey.config, resource, templates[0]) for resource in ("cpu", "memory"))
    meant = meant and any(_shares_nodes(survey, name, each) for name in names for each in askers[name])
    objects = [*names, *(pod.key for pod in stuck or survey.served[templates[0]])]
    cure = _cure(survey, names, templates)
    yield finding(_UNPACKED, "warning" if stuck or meant else "note", message, objects, cure)


def crowded_accelerators(survey: Survey) -> Iterator[Finding]:
    """A pod waits for a node whose devices are free, but whose CPU or memory went to pods that ask for none."""
    state = survey.state
    stalled = (each for each, pods in survey.served.items() if survey.result.pending and survey.waits(pods))
    if not (waiting := list(filter(_wants_devices, stalled))):
        return
    plain = [each for each in survey.served if not _wants_devices(each) and not room.is_tied_to_node(each)]
    intruders = [pod for each in plain for pod in survey.served[each] if survey.result.placements.get(pod.key)]
    free, freed = room.free_now(state), room.free_now(state, without=intruders)
    for template in waiting[:MOST_OF_A_CODE]:
        allowed = room.allowed_now(template, state.nodes)
        now, then = (room.copies(template, each, state.nodes) * allowed for each in (free, freed))
        if not now.any() and then.any():
            pods = [pod.key for pod in intruders if then[state.where[pod.key]]]
            stuck = [pod for pod in survey.served[template] if pod.key in survey.result.pending]
            message = (
                f"{_waiting(stuck)}, as {counted(len(pods), 'pod')} without accelerators took the room beside free "
                "devices. Listing a device in the scores does not keep other pods away from it."
            )
            cure = "Taint the nodes that have accelerators, and let only the pods that use them tolerate it."
            yield finding("gpu-nodes-crowded", "note", message, [stuck[0].key, *pods], cure)
            return


def _under_yunikorn(survey: Survey) -> Iterator[Finding]:
    """Its dialect reports this itself, but sees only the snapshot's pods, and not a scenario's."""
    sorts_by = getattr(getattr(survey.config, "partition", None), "node_sort", "")
    if sorts_by == "binpacking" and all(each.code != _UNPACKED for each in survey.config.findings):
        askers = [pods[0] for template, pods in survey.served.items() if _wants_devices(template)]
        findings = lint_config(survey.setup, structs.replace(survey.state.cluster, pods=askers)) if askers else []
        yield from (each for each in findings if each.code == _UNPACKED)


def _shares_nodes(survey: Survey, resource: str, pod: Template) -> bool:
    """A pod that takes all of a node's devices leaves none scattered."""
    offered = survey.state.nodes.allocatable[resource]
    return not offered.any() or bool(pod.requests[resource] < offered.max())


def _waiting(pods: list[Pod]) -> str:
    return f"{pods[0].key} waits" + (f" (as do {len(pods) - 1:,} more)" if len(pods) > 1 else "")


def _wants_devices(pod: Template) -> bool:
    return any(map(is_accelerator, pod.requests))


def _scorers(config: Resolved, pod: Template) -> Mapping[str, Scorer]:
    if isinstance(config, KubeConfig):
        return config.profiles[pod.scheduler].scorers
    if isinstance(config, VolcanoConfig):
        return {name: each for tier in config.tiers for plugin in tier for name, each in plugin.scorers.items()}
    return {}


def _is_packer(scorer: Scorer) -> bool:
    return (
        _pull(scorer, "cpu") > 0 or _pull(scorer, "memory") > 0 or (isinstance(scorer, Binpack) and scorer.weight > 0)
    )


def _pull(scorer: Scorer, resource: str) -> float:
    """Its weight if it prefers a node that is full of the resource, and less that if it prefers an empty one."""
    if isinstance(scorer, Binpack):
        return scorer.weight * bool(scorer.resources.get(resource))
    if isinstance(scorer, Allocation) and scorer.resources.get(resource):
        rises = len(scorer.shape) > 1 and scorer.shape[-1][1] > scorer.shape[0][1]
        return scorer.weight if scorer.strategy == MOST or rises else -scorer.weight
    if isinstance(scorer, ResourceStrategyFit):
        keys = [key for key in scorer.resources if key.endswith("*") and resource.startswith(key[:-1])]
        if key := resource if resource in scorer.resources else max(keys, key=len, default=""):
            return scorer.fit_weight if scorer.resources[key][0] == MOST else -scorer.fit_weight
    return 0


def _stuck(survey: Survey, resource: str, templates: list[Template]) -> Iterator[Pod]:
    """The waiting pods for which the free devices would do, if they lay on fewer nodes."""
    nodes, free = survey.state.nodes, room.free_now(survey.state)[resource].clip(0)
    for template in templates:
        asked = template.requests[resource]
        if asked > 1 and (pods := [pod for pod in survey.served[template] if pod.key in survey.result.pending]):
            usable = free[room.allowed_now(template, nodes) & (nodes.allocatable[resource] >= asked)]
            if (usable // asked).sum() < min(len(pods), usable.sum() // asked):
                yield from pods


def _cure(survey: Survey, names: list[str], templates: list[Template]) -> Cure:
    setup, cluster, config = survey.setup, survey.state.cluster, survey.config
    changes: dict[str, Value] = {}
    if isinstance(config, KubeConfig):
        profiles = {each.scheduler for each in templates}
        ends = tuple(f"{_FIT}.resources.{name}" for name in names)
        for each in controls(setup, cluster):
            if each.id.endswith(ends) and (len(config.profiles) == 1 or any(name in each.id for name in profiles)):
                changes[each.id] = _CURED_WEIGHT
        summary = f"List {listed(names)} under {_FIT}'s `resources`, with weight {_CURED_WEIGHT}."
        return by_controls(summary, setup, cluster, changes)
    binpack = _scorers(config, templates[0]).get("binpack")
    weight = int(max(binpack.weight if binpack else 0, _CURED_WEIGHT))
    changes = {"plugins.binpack": True, "binpack.weight": weight}
    changes |= {f"binpack.resources.{name}": _CURED_WEIGHT for name in names}
    summary = f"List {listed(names)} in `binpack.resources` with weight {_CURED_WEIGHT}, at `binpack.weight` {weight}."
    return by_controls(summary, setup, cluster, changes)
