"""Checks for jobs on Ascend NPUs that MindCluster will not treat as their authors meant."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace

from scheduler.findings import room
from scheduler.findings.base import finding
from scheduler.findings.cures import Rewrite, cure_by_rewriting
from scheduler.framework.finished_run import FinishedRun
from scheduler.framework.gang import Gang, Role
from scheduler.model.ascend import FAULT_SCHEDULING, SP_BLOCK, SUPER_POD_SIZE
from scheduler.model.pods import Template
from scheduler.model.quantities import count_devices, is_accelerator
from scheduler.model.result import Cure, Finding
from scheduler.model.words import counted, listed

_POD_LEVEL = "pod-rescheduling"
_SWITCHES = {FAULT_SCHEDULING: ("off", "force", "grace"), _POD_LEVEL: ("on", "off")}
_PARAMETERS: dict[str, Callable[[Template], Hashable]] = {
    "node selector": lambda pod: pod.node_selector,
    "affinity": lambda pod: (pod.node_affinity, pod.affinity, pod.anti_affinity),
    "tolerations": lambda pod: frozenset(pod.tolerations),
    "requests": lambda pod: frozenset(pod.requests.items()),
}


def superpod_mismatches(run: FinishedRun) -> Iterator[Finding]:
    for gang in run.gangs:
        roles = _on_npus(gang) if gang.in_super_pods else []
        if differing := [name for name, get in _PARAMETERS.items() if len({get(role.template) for role in roles}) > 1]:
            message = (
                f"The pods of the logical SuperPoD job {gang.name} differ in {listed(differing)}: compare "
                f"{listed([role.pods[0].name for role in roles])}. MindCluster plans the nodes of all from the first "
                "pod's filters, so another pod may be unable to use its node, and a narrow first pod fails the job."
            )
            objects = [gang.name, gang.key, *(role.pods[0].key for role in roles)]
            cure = _same_spec_cure(run, gang, roles, differing)
            yield finding("superpod-spec-mismatch", "warning", message, objects, cure)


def superpod_blocks(run: FinishedRun) -> Iterator[Finding]:
    for gang in run.gangs:
        block = gang.annotation(SP_BLOCK) or "0"
        if gang.in_super_pods and (problem := _block_problem(run, gang, block)):
            message = f"MindCluster refuses the job {gang.name}: its `{SP_BLOCK}` of {block:.40} {problem}."
            cure = "Give the NPUs of one logical SuperPoD: whole nodes, in a number that divides the job's."
            yield finding("superpod-block-invalid", "warning", message, [gang.name, gang.key], cure)


def rescheduling_labels(run: FinishedRun) -> Iterator[Finding]:
    for gang in run.gangs:
        labels = [gang.labels, *(template.labels for template in dict.fromkeys(pod.template for pod in gang.pods))]
        if all(map(_SWITCHES.keys().isdisjoint, labels)):
            continue
        values = {key: sorted({source[key] for source in labels if key in source}) for key in _SWITCHES}
        for cause, cure in _label_problems(values):
            message = f"In the job {gang.name}, {cause}."
            yield finding("rescheduling-label", "warning", message, [gang.name, gang.key], cure)


def _label_problems(values: dict[str, list[str]]) -> Iterator[tuple[str, str]]:
    for key, written in values.items():
        if len(written) > 1:
            yield f"the label `{key}` is both {listed(written)}, and only one can count", "Give all its roles the same."
        elif written and written[0] not in _SWITCHES[key]:
            cure = f'Write one of {", ".join(_SWITCHES[key])}. Put "on" in quotes, or YAML turns it into true.'
            yield f"the label `{key}` is {written[0]}, which MindCluster takes as off", cure
    if values[_POD_LEVEL] == ["on"] and values[FAULT_SCHEDULING] in ([], ["off"]):
        cure = f"Add the label `{FAULT_SCHEDULING}: grace`, or `force`."
        yield f"`{_POD_LEVEL}` does nothing, as `{FAULT_SCHEDULING}` is not on", cure


def _on_npus(gang: Gang) -> list[Role]:
    """The roles that request NPUs, since the NPU plugin leaves the others alone. All roles if none does."""
    return [role for role in gang.roles if count_devices(role.template.requests)] or gang.roles


def _same_spec_cure(run: FinishedRun, gang: Gang, roles: list[Role], differing: list[str]) -> Cure | str:
    if "requests" in differing:
        return f"Give all its pods the same {listed(differing)}."
    nodes = run.state.nodes

    def breadth(role: Role) -> tuple[int, ...]:
        pod = role.template
        return int(room.allowed_when_healthy(pod, nodes).sum()), len(role.pods), -len(pod.node_selector.requirements)

    model = max(roles, key=breadth)
    fields = ("node_selector", "node_affinity", "affinity", "anti_affinity", "tolerations")
    same = {field: getattr(model.template, field) for field in fields}
    rewrites = [Rewrite(role.pods, replace(role.template, **same)) for role in roles]
    return cure_by_rewriting(f"Give all its pods the {listed(differing)} of {model.name}.", rewrites, gang.pods)


def _block_problem(run: FinishedRun, gang: Gang, written: str) -> str:
    block = int(written) if written.isdecimal() and len(written) < 10 else 0
    if not block:
        return "is not a positive whole number"
    nodes, roles = run.state.nodes, _on_npus(gang)
    total = sum(int(count_devices(role.template.requests)) * len(role.pods) for role in roles)
    # A job that is being rescheduled has only some of its pods.
    if len(gang.pods) >= gang.minimum and total % block:
        return f"does not divide the job's {counted(total, 'NPU')}"
    kinds = [name for name in roles[0].template.requests if is_accelerator(name)]
    allowed = room.allowed_when_healthy(roles[0].template, nodes)
    per_node = int(nodes.allocatable[kinds[0]][allowed].max(initial=0)) if kinds else 0
    if not per_node or total <= per_node:
        return ""
    if block % per_node:
        return f"is no multiple of a node's {counted(per_node, 'NPU')}"
    # Only a config with the NPU plugin's `configurations` can change the size.
    size = str(getattr(run.config, "configurations", {}).get("init-params", {}).get("super-pod-size", ""))
    most = int(size) if size.isdecimal() and len(size) < 10 else SUPER_POD_SIZE
    return f"spans {block // per_node} nodes, and a SuperPoD has {most}" if block // per_node > most else ""
