"""What will go wrong when a node is drained or dies."""

from collections import defaultdict
from collections.abc import Iterator

from scheduler.diagnosis.survey import Survey, finding, listed
from scheduler.model.cluster import Budget
from scheduler.model.pods import Pod, Template
from scheduler.model.result import Finding
from scheduler.model.selectors import LabelIndex
from scheduler.model.state import State
from scheduler.snapshot.controllers import TRAINING_JOBS, replaces_only_failed
from scheduler.snapshot.draft import ObjectKey, group_key, object_key
from scheduler.volcano.policies.ascend.jobs import NpuJob


def budget_faults(survey: Survey) -> Iterator[Finding]:
    """Notes, since a budget may be meant to forbid every eviction, and matters only once one is tried."""
    covering: dict[Template, list[str]] = defaultdict(list)
    uncountable, blocking = [], []
    for budget, templates in _covered(survey):
        key, pods = f"{budget.namespace}/{budget.name}", sum(len(survey.everyone[each]) for each in templates)
        for template in templates:
            covering[template].append(key)
        unscaled = any(not template.owner or template.owner.has_scale is False for template in templates)
        if unscaled and (budget.max_unavailable is not None or str(budget.min_available).endswith("%")):
            uncountable.append(key)
        elif _allows_none(budget, pods):
            blocking.append(key)
    if uncountable:
        message = (
            "A percentage or `maxUnavailable` needs a replica count, which bare pods, and those of a job, DaemonSet "
            f"or Ray cluster, lack. So these budgets do not allow what they seem to: {listed(uncountable)}."
        )
        yield finding("budget-uncountable", "note", message, uncountable, "Give each a whole number as `minAvailable`.")
    if blocking:
        message = f"These budgets allow no eviction even with all their pods ready: {listed(blocking)}."
        cure = "Allow one pod to be unavailable, or add a replica. Until then a drain of their nodes never ends."
        yield finding("budget-blocks-drain", "note", message, blocking, cure)
    for keys, template in {tuple(keys): each for each, keys in covering.items() if len(keys) > 1}.items():
        pod = survey.everyone[template][0]
        message = f"The budgets {listed(keys)} each cover {pod.key}. A pod with more than one can never be evicted."
        yield finding("budgets-overlap", "note", message, [*keys, pod.key], "Keep one budget for each pod.")


def stranded_pods(survey: Survey) -> Iterator[Finding]:
    state = survey.state
    dead = (state.residents[row] for row, node in enumerate(state.nodes.list) if not node.ready)
    patient = {object_key(job) for job in state.cluster.manifests.get("Job", ()) if replaces_only_failed(job)}
    if pods := [pod.key for residents in dead for pod in residents.values() if _stays_behind(pod, state, patient)]:
        message = (
            f"Nothing will replace {listed(pods)} while the node is down. A StatefulSet, a Volcano or training job, "
            "and a Job that replaces only failed pods each wait until the pod is gone, which only the node can "
            "confirm. A bare pod has no controller."
        )
        cure = "If the node is lost, delete it or taint it `node.kubernetes.io/out-of-service`. Recreate bare pods."
        yield finding("stranded-on-dead-node", "note", message, pods, cure)


def _stays_behind(pod: Pod, state: State, patient_jobs: set[ObjectKey]) -> bool:
    owner = pod.template.owner
    if owner is None:
        return not pod.is_mirror
    if owner.kind in TRAINING_JOBS or owner.is_volcano_job:
        group = state.groups.get(group_key(pod))
        return not group or not NpuJob(group, [pod]).asks_for_rescheduling
    if owner.kind == "Job":
        return ("batch", pod.template.namespace, owner.name) in patient_jobs
    return owner.kind == "StatefulSet"


def _covered(survey: Survey) -> Iterator[tuple[Budget, list[Template]]]:
    templates = LabelIndex((each.namespace, each.labels, each) for each in survey.everyone)
    for budget in survey.state.cluster.budgets:
        if budget.selector and (found := templates.selected(budget.namespace, budget.selector)):
            yield budget, found


def _allows_none(budget: Budget, pods: int) -> bool:
    if budget.max_unavailable is not None:
        return not _rounded_up(budget.max_unavailable, pods)
    return budget.min_available is not None and _rounded_up(budget.min_available, pods) >= pods


def _rounded_up(bound: int | str, pods: int) -> int:
    digits = str(bound).removesuffix("%")
    if not digits.isdecimal():
        return 0
    return -(-int(digits) * pods // 100) if str(bound).endswith("%") else int(digits)
