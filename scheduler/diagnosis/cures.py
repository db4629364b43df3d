"""Making cures that can be run, and putting one into a run's inputs."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
import yaml
from msgspec import structs

from scheduler.config.controls import Value
from scheduler.config.editing import cure_between
from scheduler.config.setup import Document, Setup
from scheduler.diagnosis.specs import Spec, differing, spec_of
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster
from scheduler.model.pods import Pod, Template
from scheduler.model.result import Cure
from scheduler.setups import edit
from scheduler.snapshot.controllers import workload_name
from scheduler.snapshot.patches import Patch
from scheduler.snapshot.scenario import VERSION, Scenario, read_scenario
from scheduler.snapshot.yaml_scalars import Dumper


class Rewrite(NamedTuple):
    """Pods that are alike, and what they become."""

    pods: Sequence[Pod]
    template: Template
    annotations: Mapping[str, str] = {}


def with_cure(setup: Setup, scenario: Scenario | None, cure: Cure) -> tuple[Setup, Scenario | None]:
    """A run's setup and scenario once the cure is made. It is for the run whose finding carried it."""
    if not cure.documents and not cure.scenario:
        raise InputError("this cure is advice in words, with no change to run")
    texts = {each.name: each.text for each in setup.documents} | cure.documents
    setup = structs.replace(setup, documents=tuple(Document(name, text) for name, text in texts.items()))
    if not cure.scenario:
        return setup, scenario
    base, more = scenario or Scenario(), read_scenario(cure.scenario, "cure")
    fields = ("add_nodes", "patch", "remove_groups")
    return setup, structs.replace(base, **{name: getattr(base, name) + getattr(more, name) for name in fields})


def by_controls(summary: str, setup: Setup, cluster: Cluster, changes: Mapping[str, Value]) -> Cure:
    """In words alone, if this config cannot be changed so."""
    try:
        # A setup without a config stands for the snapshot's, which any edit writes out.
        before = setup if setup.documents else edit(setup, {}, cluster)
        return cure_between(before, edit(setup, changes, cluster), summary)
    except InputError:
        return Cure(summary=summary)


def by_rewriting(summary: str, rewrites: Iterable[Rewrite], relatives: Sequence[Pod]) -> Cure:
    """`relatives` are all the pods of the same workloads, from which a patch must tell its own."""
    patches, diffs = [], []
    for pods, template, annotations in rewrites:
        old = pods[0].template
        before, after = spec_of(old), spec_of(template)
        labels = dict(template.labels.items() - old.labels.items())
        if not (spec := differing(after, before)) and not labels and not annotations:
            continue
        workloads, only = _aim(pods, relatives)
        patches.append(Patch(workloads=workloads, only=only, labels=labels, annotations=annotations, spec=spec))
        were = {key: pods[0].annotations[key] for key in annotations if key in pods[0].annotations}
        title = pods[0].key + (f" and {len(pods) - 1} like it" if len(pods) > 1 else "")
        sides = _manifest({}, were, differing(before, after)), _manifest(labels, annotations, spec)
        diffs.append(diff_of(title, *sides))
    return by_scenario(summary, "".join(diffs), patch=patches)


def by_scenario(summary: str, diff: str, **fields: Sequence[object]) -> Cure:
    """`fields` are a scenario's."""
    plain = msgspec.json.decode(msgspec.json.encode({"version": VERSION, **fields}))
    return Cure(summary=summary, diff=diff, scenario=_yaml(plain))


def diff_of(title: str, before: Spec, after: Spec) -> str:
    """Of two manifests, or parts of one."""
    old, new = (_yaml(each).splitlines() if each else [] for each in (before, after))
    return "".join(f"{line}\n" for line in difflib.unified_diff(old, new, title, title, n=20, lineterm=""))


def shared_labels(pods: Iterable[Pod]) -> dict[str, str]:
    first, *others = dict.fromkeys(pod.template for pod in pods)
    return {key: value for key, value in first.labels.items() if all(each.labels.get(key) == value for each in others)}


def _aim(pods: Sequence[Pod], relatives: Sequence[Pod]) -> tuple[tuple[str, ...], dict[str, str]]:
    """The shortest way to name just these pods: their workloads, a label within those, or each by name."""
    keys, names = {pod.key for pod in pods}, tuple(dict.fromkeys(map(workload_name, pods)))
    named = set(names)
    others = {pod.template for pod in relatives if pod.key not in keys and workload_name(pod) in named}
    if not others:
        return names, {}
    for key, value in shared_labels(pods).items():
        if all(each.labels.get(key) != value for each in others):
            return names, {key: value}
    return tuple(pod.key for pod in pods), {}


def _manifest(labels: Mapping[str, str], annotations: Mapping[str, str], spec: Spec) -> Spec:
    def pruned(value: Any) -> Any:
        return {key: each for key, each in value.items() if each}

    spec = pruned({**spec, "affinity": pruned(spec.get("affinity", {}))})
    return {**pruned({"metadata": pruned({"labels": {**labels}, "annotations": {**annotations}}), "spec": spec})}


def _yaml(value: Spec) -> str:
    return yaml.dump(value, Dumper=Dumper, sort_keys=False, allow_unicode=True)
