"""Jobs on Ascend NPUs that MindCluster will not treat as their authors meant."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace

from scheduler.diagnosis import room
from scheduler.diagnosis.cures import Rewrite, by_rewriting
from scheduler.diagnosis.gangs import Gang, Role
from scheduler.diagnosis.survey import Survey, finding, listed
from scheduler.model.cluster import PodGroup
from scheduler.model.pods import Template
from scheduler.model.quantities import count_devices, is_accelerator
from scheduler.model.result import Cure, Finding
from scheduler.model.words import counted
from scheduler.volcano.policies.ascend.jobs import NpuJob

_SP_BLOCK, _POLICY = "sp-block", "huawei.com/schedule_policy"
_FAULTS, _POD_LEVEL = "fault-scheduling", "pod-rescheduling"
_SWITCHES = {_FAULTS: ("off", "force", "grace"), _POD_LEVEL: ("on", "off")}
_SUPER_POD_SIZE = 48
_PARAMETERS: dict[str, Callable[[Template], Hashable]] = {
    "node selector": lambda pod: pod.node_selector,
    "affinity": lambda pod: (pod.node_affinity, pod.affinity, pod.anti_affinity),
    "tolerations": lambda pod: frozenset(pod.tolerations),
    "requests": lambda pod: frozenset(pod.requests.items()),
}


def in_super_pods(gang: Gang) -> bool:
    marked = gang.annotation(_SP_BLOCK) or gang.annotation(_POLICY)
    return bool(marked) and NpuJob(PodGroup(key=gang.key, annotations=gang.annotations), gang.pods).in_super_pods


def superpod_mismatches(survey: Survey, gangs: Sequence[Gang]) -> Iterator[Finding]:
    for gang in gangs:
        roles = _on_npus(gang) if in_super_pods(gang) else []
        if unlike := [name for name, of in _PARAMETERS.items() if len({of(role.template) for role in roles}) > 1]:
            message = (
                f"The pods of the logical SuperPoD job {gang.name} differ in {listed(unlike)}: compare "
                f"{listed([role.pods[0].name for role in roles])}. MindCluster plans the nodes of all from the first "
                "pod's filters, so another pod may be unable to use its node, and a narrow first pod fails the job."
            )
            objects = [gang.name, gang.key, *(role.pods[0].key for role in roles)]
            yield finding("superpod-spec-mismatch", "warning", message, objects, _alike(survey, gang, roles, unlike))


def superpod_blocks(survey: Survey, gangs: Sequence[Gang]) -> Iterator[Finding]:
    for gang in gangs:
        block = gang.annotation(_SP_BLOCK) or "0"
        if in_super_pods(gang) and (fault := _block_fault(survey, gang, block)):
            message = f"MindCluster refuses the job {gang.name}: its `{_SP_BLOCK}` of {block:.40} {fault}."
            cure = "Give the NPUs of one logical SuperPoD: whole nodes, in a number that divides the job's."
            yield finding("superpod-block-invalid", "warning", message, [gang.name, gang.key], cure)


def rescheduling_labels(survey: Survey, gangs: Sequence[Gang]) -> Iterator[Finding]:
    for gang in gangs:
        labels = [gang.labels, *(each.labels for each in dict.fromkeys(pod.template for pod in gang.pods))]
        if all(map(_SWITCHES.keys().isdisjoint, labels)):
            continue
        values = {key: sorted({each[key] for each in labels if key in each}) for key in _SWITCHES}
        for cause, cure in _label_faults(values):
            yield finding(
                "rescheduling-label", "warning", f"In the job {gang.name}, {cause}.", [gang.name, gang.key], cure
            )


def _label_faults(values: dict[str, list[str]]) -> Iterator[tuple[str, str]]:
    for key, written in values.items():
        if len(written) > 1:
            yield f"the label `{key}` is both {listed(written)}, and only one can count", "Give all its roles the same."
        elif written and written[0] not in _SWITCHES[key]:
            cure = f'Write one of {", ".join(_SWITCHES[key])}. Put "on" in quotes, or YAML turns it into true.'
            yield f"the label `{key}` is {written[0]}, which MindCluster takes as off", cure
    if values[_POD_LEVEL] == ["on"] and values[_FAULTS] in ([], ["off"]):
        yield f"`{_POD_LEVEL}` does nothing, as `{_FAULTS}` is not on", f"Add the label `{_FAULTS}: grace`, or `force`."


def _on_npus(gang: Gang) -> list[Role]:
    """The plugin leaves a helper that asks for no NPU to the other plugins."""
    return [role for role in gang.roles if count_devices(role.template.requests)] or gang.roles


def _alike(survey: Survey, gang: Gang, roles: list[Role], unlike: list[str]) -> Cure | str:
    if "requests" in unlike:
        return f"Give all its pods the same {listed(unlike)}."
    nodes = survey.state.nodes

    def breadth(role: Role) -> tuple[int, ...]:
        pod = role.template
        return int(room.allowed_when_healthy(pod, nodes).sum()), len(role.pods), -len(pod.node_selector.requirements)

    model = max(roles, key=breadth)
    fields = ("node_selector", "node_affinity", "affinity", "anti_affinity", "tolerations")
    same = {field: getattr(model.template, field) for field in fields}
    rewrites = [Rewrite(role.pods, replace(role.template, **same)) for role in roles]
    return by_rewriting(f"Give all its pods the {listed(unlike)} of {model.name}.", rewrites, gang.pods)


def _block_fault(survey: Survey, gang: Gang, written: str) -> str:
    block = int(written) if written.isdecimal() and len(written) < 10 else 0
    if not block:
        return "is not a positive whole number"
    nodes, roles = survey.state.nodes, _on_npus(gang)
    total = sum(int(count_devices(role.template.requests)) * len(role.pods) for role in roles)
    # A job that is being rescheduled has only some of its pods.
    if len(gang.pods) >= gang.minimum and total % block:
        return f"does not divide the job's {counted(total, 'NPU')}"
    kinds = [name for name in roles[0].template.requests if is_accelerator(name)]
    allowed = room.allowed_when_healthy(roles[0].template, nodes)
    each = int(nodes.allocatable[kinds[0]][allowed].max(initial=0)) if kinds else 0
    if not each or total <= each:
        return ""
    if block % each:
        return f"is no multiple of a node's {counted(each, 'NPU')}"
    size = str(getattr(survey.config, "configurations", {}).get("init-params", {}).get("super-pod-size", ""))
    most = int(size) if size.isdecimal() and len(size) < 10 else _SUPER_POD_SIZE
    return f"spans {block // each} nodes, and a SuperPoD has {most}" if block // each > most else ""
