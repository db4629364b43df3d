"""Expands workload manifests into the pods and PodGroups that their controllers would create."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import msgspec
from msgspec import structs

from scheduler.errors import InputError
from scheduler.formats.objects.kinds import parse_object
from scheduler.formats.objects.metadata import Metadata, synthetic_uid
from scheduler.formats.objects.pod_storage import with_claim_templates, with_uncreated_volumes
from scheduler.formats.objects.policies import LabelSelectorObject, MapSelectorObject
from scheduler.formats.objects.templates import PodSpec, build_template, claims_of
from scheduler.formats.validation import errors_at, mapping_at, object_title
from scheduler.model.cluster import Manifest, ObjectKey, object_key
from scheduler.model.pods import GROUP_ANNOTATION, Pod, Template, group_key
from scheduler.model.selectors import Selector
from scheduler.model.storage import ClaimSpec
from scheduler.snapshot import admission
from scheduler.snapshot.draft import ClusterDraft
from scheduler.snapshot.ownership import pods_by_owner
from scheduler.snapshot.storage import add_claims
from scheduler.snapshot.unknown_kinds import abridged_list, has_ended, no_pods_for
from scheduler.snapshot.unstarted_pods import unstarted_part
from scheduler.workloads.daemon_set import pinned_to
from scheduler.workloads.plans import INDEX, NO_TIME, SUSPENDED, Context, Plan, Role
from scheduler.workloads.registry import is_workload, kind_of, plan_of

# The scheduler spreads pods by the selectors of these owners.
_SELECTING = ("ReplicaSet", "StatefulSet", "ReplicationController")


def expand(draft: ClusterDraft, plan: Plan, namespace: str, context: Context) -> list[Pod]:
    """Add a plan's gang and pods to the draft, and return the pods that exist at once."""
    if plan.gang and plan.gang.key in draft.groups:
        raise InputError(f"the cluster already has a PodGroup {plan.gang.key}; give this workload another name")
    pods = make_pods(draft, plan, namespace, context)
    if taken := next((pod.key for pod in pods if pod.key in draft.pods), None):
        raise InputError(f"the cluster already has a pod {taken}; give this workload another name")
    if plan.gang:
        admission.add_group(draft, structs.replace(plan.gang, uncreated_pods=tuple(pods) if plan.waits else ()))
    for group in plan.groups:
        admission.add_group(draft, group)
    created = [] if plan.waits else pods
    draft.pods.update((pod.key, pod) for pod in created)
    return created


def make_pods(draft: ClusterDraft, plan: Plan, namespace: str, context: Context) -> list[Pod]:
    draft.count_new_pods(sum(role.count for role in plan.roles))
    group = {GROUP_ANNOTATION: plan.gang.key.partition("/")[2]} if plan.gang else {}
    pods = [pod for role in plan.roles for pod in _pods(draft, role, namespace, group, context)]
    for assumption in plan.assumptions:
        draft.assume(assumption, (pod.key for pod in pods))
    for feature in plan.unmodelled:
        draft.assume_for_pods(feature, pods, decisive=True)
    return pods


def _pods(draft: ClusterDraft, role: Role, namespace: str, group: dict[str, str], context: Context) -> Iterator[Pod]:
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
    new_claims: dict[str, ClaimSpec] = {}
    for index in role.nodes or map(str, range(role.first, role.first + role.count)):
        name = role.name.replace(INDEX, index)
        key = f"{namespace}/{name}"
        claims, uncreated = _claims(draft, role, spec, key)
        made: dict[str, ClaimSpec] = {}
        for claim, wanted in role.claim_templates.items():
            own_name = claim.replace(INDEX, index)
            made[own_name] = new_claims[f"{namespace}/{own_name}"] = wanted
        variant = (index if numbered else "", *claims, *made)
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
            template = with_claim_templates(with_uncreated_volumes(template, name, uncreated), made)
            admitted = admission.with_priority(template, draft)
            assumed = [] if admitted else [admission.unknown_priority(template)]
            templates[variant] = admitted or template, assumed
        template, assumed = templates[variant]
        for assumption in assumed:
            draft.assume(assumption, [key], decisive=True)
        yield Pod(
            key=key,
            name=name,
            template=pinned_to(template, index) if role.nodes else template,
            uid=synthetic_uid("Pod", key),
            created=draft.now,
            node=spec.node_name,
            annotations=annotations,
            start_rule=role.start_rule,
        )
    add_claims(draft, new_claims)


def _claims(draft: ClusterDraft, role: Role, spec: PodSpec, key: str) -> tuple[tuple[str, ...], list[str]]:
    """The claims that a pod names, and its ephemeral volumes whose claims are yet to be made."""
    if not spec.volumes:
        return role.claims, []
    name = key.partition("/")[2]
    uncreated = [
        volume.name for volume in spec.volumes if volume.ephemeral and f"{key}-{volume.name}" not in draft.claims
    ]
    missing = {f"{name}-{volume}" for volume in uncreated}
    return tuple(claim for claim in (*claims_of(spec, name), *role.claims) if claim not in missing), uncreated


class WorkloadExpander:
    """Expands one batch. An object with a uid came from a cluster and has its pods in the dump. Others are new."""

    def __init__(self, draft: ClusterDraft, *, adding: bool) -> None:
        self.draft, self.adding = draft, adding
        self.namespaces: set[str] = set()
        """The namespaces in which pods were made."""
        self._batch: dict[tuple[str, ObjectKey], tuple[Manifest, Metadata]] = {}
        self._live: set[tuple[str, ObjectKey]] = set()

    def keep(self, manifest: Manifest, meta: Metadata) -> None:
        """Add an object to the batch and to `Cluster.manifests`."""
        key = manifest["kind"], object_key(manifest)
        if key[1] in self.draft.manifests(key[0]) and self.adding and is_workload(manifest):
            raise InputError("the cluster already has this workload; give it another name")
        self._record(manifest)
        self._batch[key] = manifest, meta
        if meta.uid:
            self._live.add(key)

    def run(self, context: Context) -> list[Pod]:
        """Make the pods of the new workloads, and return those that exist before any group is admitted."""
        created: list[Pod] = []
        podless: list[str] = []
        for key, (manifest, meta) in self._batch.items():
            kind = kind_of(manifest)
            if meta.uid and not kind and not _is_suspended(manifest):
                continue
            with errors_at(object_title(manifest)):
                if not meta.uid:
                    created += self._create(manifest, meta, context, replaces=key in self._live)
                elif _is_suspended(manifest):
                    self.draft.held[meta.key] = SUSPENDED.held
                elif kind and kind.needs_pods and self._lacks_pods(manifest, meta):
                    feature = f"The snapshot has no pod of {object_title(manifest)}, though it has not ended"
                    self.draft.assume(feature, decisive=True)
                elif kind and kind.awaits_admission:
                    self._await_admission(manifest, meta, context)
                elif kind and kind.starts_in_order and self._owned[key[0], meta.key]:
                    created += self._await_start(manifest, meta, context)
                elif kind and kind.keeps_replicas and mapping_at(manifest, "spec").get("replicas"):
                    podless += [] if self._owned[key[0], meta.key] else [object_title(manifest)]
        if podless:
            names = abridged_list(podless)
            self.draft.assume(f"The snapshot has no pod of {names}, and none is made for an object with a uid")
        self._report_periodic()
        return created

    def _report_periodic(self) -> None:
        """Name the periodic workloads, for a plain run. A new one is decisive, unless the batch has what it started."""
        idle: dict[bool, list[str]] = defaultdict(list)
        for manifest, meta in self._batch.values():
            if (kind := kind_of(manifest)) and kind.is_periodic and not _is_suspended(manifest):
                idle[not meta.uid and (manifest["kind"], meta.key) not in self._owners].append(object_title(manifest))
        for is_new, titles in idle.items():
            advice = ". Submit it in an event, and set `until`" if is_new else ""
            self.draft.assume(f"{NO_TIME} {abridged_list(titles)}{advice}", decisive=is_new)

    @cached_property
    def _owners(self) -> set[tuple[str, str]]:
        metas = (meta for _, meta in self._batch.values())
        return {(owner.kind, f"{meta.effective_namespace}/{owner.name}") for meta in metas if (owner := meta.owner)}

    @cached_property
    def _new_owners(self) -> set[tuple[str, str]]:
        """The owners of the batch's new objects, which make their own pods."""
        metas = (meta for _, meta in self._batch.values() if not meta.uid)
        return {(owner.kind, f"{meta.effective_namespace}/{owner.name}") for meta in metas if (owner := meta.owner)}

    def _record(self, manifest: Manifest) -> None:
        kind, key = manifest["kind"], object_key(manifest)
        self.draft.manifests(kind)[key] = manifest
        if kind in _SELECTING:
            written = parse_object(manifest)
            if isinstance(written, MapSelectorObject):
                self.draft.controllers[kind, key[1], key[2]] = Selector.of(written.spec.selector)
            elif isinstance(written, LabelSelectorObject) and written.spec.selector:
                self.draft.controllers[kind, key[1], key[2]] = written.spec.selector.build()

    def _create(self, manifest: Manifest, meta: Metadata, context: Context, replaces: bool) -> list[Pod]:
        draft, plan, title = self.draft, plan_of(manifest, context), object_title(manifest)
        if plan is None:
            if is_workload(manifest) and (self.adding or not self._owned[manifest["kind"], meta.key]):
                draft.assume(no_pods_for(title), decisive=True)
            return []
        if not self.adding and (existing := self._owned[manifest["kind"], meta.key]):
            if not replaces:
                draft.assume(f"{title} already has pods in the snapshot, so no more are made")
                return []
            draft.assume(f"The manifest of {title} replaces the live one, and its pods are created anew")
            for pod in existing:
                draft.pods.pop(pod.key, None)
                draft.groups.pop(group_key(pod), None)
        elif not replaces and plan.children and (manifest["kind"], meta.key) in self._new_owners:
            draft.assume(f"{title} comes with the workloads that it made, so no more are made")
            return []
        if plan.lacks:
            draft.assume(f"No pods are made for {title}: {plan.lacks}", decisive=True)
        if plan.held:
            draft.held[meta.key] = plan.held
        for child in plan.children:
            self._record(child)
        self.namespaces.add(meta.effective_namespace)
        return expand(draft, plan, meta.effective_namespace, context)

    @cached_property
    def _owned(self) -> dict[tuple[str, str], list[Pod]]:
        return pods_by_owner(self.draft)

    @cached_property
    def _empty_groups(self) -> set[str]:
        pending = {key for key, group in self.draft.groups.items() if group.phase == "Pending"}
        return pending - self.draft.pods_by_group().keys()

    def _lacks_pods(self, manifest: Manifest, meta: Metadata) -> bool:
        """A job whose PodGroup waits for admission has no pods to lack."""
        is_excused = has_ended(manifest) or meta.deletion_timestamp or {meta.key, meta.group_key} & self._empty_groups
        return not is_excused and not self._owned[manifest["kind"], meta.key]

    def _await_start(self, manifest: Manifest, meta: Metadata, context: Context) -> list[Pod]:
        """Add the pods that a cluster's own workload will create once those that it has are far enough."""
        draft, pods = self.draft, self._owned[manifest["kind"], meta.key]
        context = replace(context, scheduler=pods[0].template.scheduler)
        try:
            plan = unstarted_part(draft, manifest, plan_of(manifest, context) or Plan(), pods)
            created = expand(draft, plan, meta.effective_namespace, context)
        except InputError as error:
            draft.assume(f"No more pods are made for {object_title(manifest)}: {error}", decisive=True)
            return []
        for child in plan.children:
            self._record(child)
        return created

    def _await_admission(self, manifest: Manifest, meta: Metadata, context: Context) -> None:
        """If a cluster's job has an empty Pending group, give the group the pods that admission will create."""
        key = next((name for name in (meta.group_key, meta.key) if name in self._empty_groups), None)
        if key is None:
            return
        group = self.draft.groups[key]
        try:
            plan = plan_of(manifest, Context(scheduler="volcano", families=context.families, classes=context.classes))
            pods = make_pods(self.draft, replace(plan, gang=group), meta.effective_namespace, context) if plan else []
        except InputError as error:
            # One unreadable job must not keep a whole cluster from loading.
            self.draft.assume(f"No pods are made for {object_title(manifest)}: {error}", decisive=True)
        else:
            self.draft.groups[key] = structs.replace(group, uncreated_pods=tuple(pods))


def _is_suspended(manifest: Manifest) -> bool:
    spec = mapping_at(manifest, "spec")
    return spec.get("suspend") is True or mapping_at(spec, "runPolicy").get("suspend") is True
