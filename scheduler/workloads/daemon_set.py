"""DaemonSets. Their running pods are modelled, but none are made from a manifest."""

from msgspec.structs import replace

from scheduler.allow_lists.workloads import REPLICATED
from scheduler.formats.api_resources import Resource
from scheduler.model.nodes import OUT_OF_SERVICE
from scheduler.model.pods import Pod
from scheduler.workloads.base import WorkloadController, WorkloadKind


class DaemonSetController(WorkloadController):
    """Recreates a pod on its own node once the old one is gone, if it tolerates the node's taints."""

    def gone(self, pod: Pod) -> None:
        if pod.node not in self.state.nodes.row or pod.finished or self.outcome:
            return
        # `AddOrUpdateDaemonPodTolerations` adds tolerations for the taints that reflect a node's conditions.
        taints = (
            taint
            for taint in self.handle.nodes[pod.node].taints
            if taint.effect != "PreferNoSchedule"
            and (taint.key == OUT_OF_SERVICE.key or not taint.key.startswith("node.kubernetes.io/"))
        )
        if all(map(pod.template.tolerates, taints)):
            self.handle.pods.create(replace(self.generate_pod(pod), node=pod.node), pod)
        else:
            self.handle.nodes.on_recovery(pod.node, lambda: self.gone(pod))


_RESOURCE = Resource("DaemonSet", "apps/v1", "daemonsets")
KIND = WorkloadKind(_RESOURCE, None, DaemonSetController, REPLICATED, made_by_operators=True)
