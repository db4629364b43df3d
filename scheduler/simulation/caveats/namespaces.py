"""The new pods to which their namespace would add a node selector, which is not modelled."""

from collections.abc import Iterator, Sequence

from scheduler.model.pods import Pod
from scheduler.model.selectors import Requirement
from scheduler.model.state import State
from scheduler.simulation.caveats.admission import is_new

_ANNOTATIONS = ("openshift.io/node-selector", "scheduler.alpha.kubernetes.io/node-selector")


def constraints(state: State, pods: Sequence[Pod]) -> Iterator[tuple[str, str]]:
    """A feature and a pod's key, for each new pod that does not already have its namespace's selector."""
    added: dict[str, set[Requirement]] = {}
    for manifest in state.cluster.manifests.get("Namespace", ()):
        meta = manifest["metadata"]
        written = ",".join(str((meta.get("annotations") or {}).get(name) or "") for name in _ANNOTATIONS)
        if pairs := [term.partition("=") for term in written.split(",") if term.strip()]:
            added[meta["name"]] = {Requirement(key.strip(), "In", (value.strip(),)) for key, _, value in pairs}
    for pod in pods if added else ():
        namespace, own = pod.template.namespace, pod.template.node_selector.requirements
        if namespace in added and not added[namespace].issubset(own) and is_new(pod, state):
            yield f"The node selector that namespace {namespace} gives to new pods is not modelled.", pod.key
