"""Making the pods and the gang of a workload's plan."""

from collections.abc import Iterator

import msgspec
from msgspec import structs

from scheduler.errors import InputError
from scheduler.model.pods import GROUP_ANNOTATION, Pod, Template
from scheduler.snapshot import admission
from scheduler.snapshot.builders.metadata import made_uid
from scheduler.snapshot.builders.templates import PodSpec, build_template, claims_of
from scheduler.snapshot.draft import Draft
from scheduler.snapshot.workloads.plans import INDEX, Context, Plan, Role

NEW_VOLUMES = "Volumes that are yet to be provisioned are taken to be available on every node"
RUNTIME_CLASS = "The overhead, node selector and tolerations that a RuntimeClass adds to a new pod"


def expand(draft: Draft, plan: Plan, namespace: str, context: Context) -> list[Pod]:
    """Add a plan's gang and pods to the draft, and return the pods that exist at once."""
    if plan.gang and plan.gang.key in draft.groups:
        raise InputError(f"the cluster already has a PodGroup {plan.gang.key}; give this workload another name")
    pods = make_pods(draft, plan, namespace, context)
    if taken := next((pod.key for pod in pods if pod.key in draft.pods), None):
        raise InputError(f"the cluster already has a pod {taken}; give this workload another name")
    if plan.gang:
        admission.add_group(draft, structs.replace(plan.gang, unborn=tuple(pods) if plan.waits else ()))
    born = [] if plan.waits else pods
    draft.pods.update((pod.key, pod) for pod in born)
    return born


def make_pods(draft: Draft, plan: Plan, namespace: str, context: Context) -> list[Pod]:
    draft.count_made(sum(role.count for role in plan.roles))
    group = {GROUP_ANNOTATION: plan.gang.key.partition("/")[2]} if plan.gang else {}
    pods = [pod for role in plan.roles for pod in _pods(draft, role, namespace, group, context)]
    for assumption in plan.assumptions:
        draft.assume(assumption, (pod.key for pod in pods))
    for feature in plan.unmodelled:
        draft.assume_of(feature, pods, decisive=True)
    return pods


def _pods(draft: Draft, role: Role, namespace: str, group: dict[str, str], context: Context) -> Iterator[Pod]:
    written = role.template
    spec = structs.replace(
        written.spec,
        scheduler_name=role.scheduler or written.spec.scheduler_name or context.scheduler,
        priority_class_name=role.priority_class or written.spec.priority_class_name,
    )
    annotations = {**written.metadata.annotations, **role.annotations, **group}
    # A label that numbers the pods would give each its own template, so it is kept only if the spec selects by it.
    rules = msgspec.json.encode((spec.affinity, spec.topology_spread_constraints)).decode()
    numbered = {key: value for key, value in role.numbered.items() if f'"{key}"' in rules}
    templates: dict[tuple[str, ...], tuple[Template, list[str]]] = {}
    for index in map(str, range(role.first, role.first + role.count)):
        name = role.name.replace(INDEX, index)
        key = f"{namespace}/{name}"
        claims, provisioned = _claims(draft, role, spec, key, index)
        variant = (index if numbered else "", *claims)
        if variant not in templates:
            own = {label: value.replace(INDEX, index) for label, value in numbered.items()}
            template = build_template(
                spec,
                namespace=namespace,
                labels={**written.metadata.labels, **role.labels, **own},
                annotations=annotations,
                owner=role.owner,
                claims=claims,
            )
            admitted = admission.with_priority(template, draft)
            assumed = [] if admitted else [admission.unknown_priority(template)]
            templates[variant] = admitted or template, assumed + [RUNTIME_CLASS] * bool(spec.runtime_class_name)
        template, assumed = templates[variant]
        for assumption in assumed + [NEW_VOLUMES] * provisioned:
            draft.assume(assumption, [key], decisive=True)
        yield Pod(
            key=key,
            name=name,
            template=template,
            uid=made_uid("Pod", key),
            created=draft.now,
            node=spec.node_name,
            annotations=annotations,
        )


def _claims(draft: Draft, role: Role, spec: PodSpec, key: str, index: str) -> tuple[tuple[str, ...], bool]:
    """A pod's claims, less those that its controller has yet to make, and whether there are such."""
    if not spec.volumes and not role.claims:
        return (), False
    namespace, _, name = key.partition("/")
    made = [f"{name}-{each.name}" for each in spec.volumes if each.ephemeral]
    made += [each.replace(INDEX, index) for each in role.claims]
    missing = {each for each in made if f"{namespace}/{each}" not in draft.claims}
    return tuple(each for each in dict.fromkeys((*claims_of(spec, name), *made)) if each not in missing), bool(missing)
