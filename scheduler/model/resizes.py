"""What a running pod holds according to its status, as `PodRequests` in resource/helpers.go adds it up from 1.36."""

from collections.abc import Callable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from scheduler.model.pods import Template
from scheduler.model.requests import NON_ZERO_DEFAULTS, Container, StatusTotals, Thousandths, Totals, peak, whole


class Reported(Struct, frozen=True):
    """What a kubelet has set aside for a container or a pod, and what it has applied. Empty where it reports none."""

    allocated: Thousandths
    actuated: Thousandths


def status_totals(
    pod: Template, of_pod: Reported | None, of_containers: Mapping[str, Reported], *, infeasible: bool
) -> StatusTotals | None:
    """None if both releases count what earlier ones do. `of_pod` is None if the status has no pod-level resources."""
    pod_level = pod.pod_requests
    if pod_level and of_pod:
        pod_level = _greatest({} if infeasible else pod_level, of_pod.actuated, of_pod.allocated)

    def summed(defaults: Thousandths, of: Callable[[Container], Thousandths]) -> Thousandths:
        containers, init = (
            [replace(container, resized=of(container)) for container in part]
            for part in (pod.containers, pod.init_containers)
        )
        return peak(containers, init, defaults)

    def allocated(container: Container) -> Thousandths:
        found = of_containers.get(container.name)
        return (found and found.allocated) or ({} if infeasible else container.requests)

    def actuated(container: Container) -> Thousandths:
        found = of_containers.get(container.name)
        return (found and found.actuated) or allocated(container)

    def greatest_sum(defaults: Thousandths) -> Thousandths:
        asked = {} if infeasible else summed(defaults, lambda container: container.requests)
        if of_pod and of_pod.allocated and of_pod.actuated:
            return _greatest(asked, of_pod.allocated, of_pod.actuated)
        return _greatest(asked, summed(defaults, allocated), summed(defaults, actuated))

    found = StatusTotals(
        by_container=_totals(
            pod,
            lambda defaults: peak(pod.containers, pod.init_containers, defaults),
            {name: pod_level.get(name, 0) for name in pod.pod_requests},
        ),
        by_sum=_totals(pod, greatest_sum, {name: pod_level[name] for name in pod_level if _is_pod_level(name)}),
    )
    return None if found.by_container == found.by_sum == Totals(pod.requests, pod.non_zero) else found


def _totals(pod: Template, of_containers: Callable[[Thousandths], Thousandths], pod_level: Thousandths) -> Totals:
    requests = whole({**of_containers({}), **pod_level}, pod.overhead)
    defaults = {name: amount for name, amount in NON_ZERO_DEFAULTS.items() if not (pod_level and name in requests)}
    return Totals(requests, whole({**of_containers(defaults), **pod_level}, pod.overhead))


def _greatest(*parts: Thousandths) -> Thousandths:
    names = [name for part in parts for name in part]
    return {name: max(part.get(name, 0) for part in parts) for name in names}


def _is_pod_level(resource: str) -> bool:
    return resource in ("cpu", "memory") or resource.startswith("hugepages-")
