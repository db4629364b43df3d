"""New workloads like one that runs."""

from collections.abc import Sequence
from functools import cache, partial
from itertools import count, cycle, islice

from msgspec import structs

from scheduler.errors import InputError
from scheduler.model.cluster import PodGroup
from scheduler.model.pods import GROUP_ANNOTATION, Owner, Pod, Template
from scheduler.model.selectors import Labels
from scheduler.snapshot import admission
from scheduler.snapshot.builders.metadata import made_uid
from scheduler.snapshot.builders.templates import changed
from scheduler.snapshot.controllers import workload_name
from scheduler.snapshot.draft import Draft, group_key
from scheduler.snapshot.expansion import NEW_VOLUMES
from scheduler.snapshot.moving import is_tied_to_node, replacement, without_claims
from scheduler.snapshot.scenario import Clone
from scheduler.snapshot.workloads.plans import total

# The keys that make pods one YuniKorn application.
_APPLICATION = frozenset({"yunikorn.apache.org/app-id", "applicationId", "spark-app-selector"})
_SAME_LABELS = "A clone keeps its original's labels, so selectors, affinity and spreading count the two as one"


def clone(draft: Draft, originals: Sequence[Pod], wanted: Clone) -> list[Pod]:
    """Add the copies, named `NAME-copy-N`, and return their pods."""
    originals = [pod for pod in originals if not pod.template.terminating and not is_tied_to_node(pod)]
    if not originals:
        raise InputError(f"{wanted.workload} has only DaemonSet, static or terminating pods, which cannot be cloned")
    size = wanted.replicas or len(originals)
    draft.count_made(size * wanted.copies)
    draft.now += 1
    names = (f"{workload_name(originals[0])}-copy-{number}" for number in count(1))
    free = (key for key in names if f"{key}-0" not in draft.pods and key not in draft.groups)
    made = []
    for key in islice(free, wanted.copies):
        made += _copy(draft, originals, size, key)
    draft.assume_of(_SAME_LABELS, made)
    return made


def _copy(draft: Draft, originals: Sequence[Pod], size: int, key: str) -> list[Pod]:
    namespace, _, name = key.partition("/")
    group = draft.groups.get(group_key(originals[0]))
    template_of = cache(partial(_template, draft, name=name))
    pods = []
    for index, original in enumerate(islice(cycle(originals), size)):
        pod = replacement(original)
        pod = structs.replace(
            pod,
            template=template_of(_without_own_claims(pod)),
            key=f"{key}-{index}",
            name=f"{name}-{index}",
            uid=made_uid("Pod", f"{key}-{index}"),
            created=draft.now,
            annotations={**_own_application(pod.annotations, name), **({GROUP_ANNOTATION: name} if group else {})},
        )
        if pod.template.ephemeral_volumes or pod.template.claims != original.template.claims:
            draft.assume(NEW_VOLUMES, [pod.key], decisive=True)
        draft.pods[pod.key] = pod
        pods.append(pod)
    if group:
        admission.add_group(draft, _group(group, f"{namespace}/{name}", pods, len(originals)))
    return pods


def _template(draft: Draft, original: Template, name: str) -> Template:
    old = original.owner
    owner = Owner(old.kind if old else "Clone", name, made_uid("Clone", name), old.api_version if old else "")
    if old and (selector := draft.controllers.get((old.kind, original.namespace, old.name))) is not None:
        draft.controllers[owner.kind, original.namespace, name] = selector
    return changed(original, owner=owner, other_owners=(), labels=_own_application(original.labels, name))


def _without_own_claims(pod: Pod) -> Template:
    """A StatefulSet's copy gets new claims from its volumeClaimTemplates, and shares the others."""
    template = pod.template
    if not template.claims or template.owner is None or template.owner.kind != "StatefulSet":
        return template
    return without_claims(template, [claim for claim in template.claims if claim.endswith(f"-{pod.name}")])


def _own_application(entries: Labels, name: str) -> Labels:
    return {key: name if key in _APPLICATION else value for key, value in entries.items()}


def _group(original: PodGroup, key: str, pods: list[Pod], original_size: int) -> PodGroup:
    group = structs.replace(original, key=key, created=0.0, phase="Pending", message="", unborn=())
    if len(pods) == original_size and original.min_member <= original_size:
        return group
    # A gang of all its pods stays one at another size.
    whole = original.min_member >= original_size and original.min_member > 1
    minimum = len(pods) if whole else min(original.min_member, len(pods))
    asked = total(({**pod.template.requests, "pods": 1}, 1) for pod in pods[:minimum])
    return structs.replace(
        group, min_member=minimum, min_task_member={}, min_resources=None if original.min_resources is None else asked
    )
