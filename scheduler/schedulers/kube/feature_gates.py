"""The feature gates that bear on kube-scheduler's decisions (`pkg/features/kube_features.go`)."""

from functools import cached_property

from msgspec import Struct

from scheduler.config.feature_gates import read_gates
from scheduler.config.reader import FATAL, ConfigCure, ConfigFinding, ConfigReader
from scheduler.config.versions import Span
from scheduler.snapshot.installed_schedulers import SCHEDULER_PODS, installed

_NEVER = (2,)


class _Gate(Struct, frozen=True):
    """The releases in which a modelled gate exists, and the first in which it is beta, on by default, and locked on."""

    span: Span
    beta: tuple[int, ...] = _NEVER
    default: tuple[int, ...] = _NEVER
    locked: tuple[int, ...] = _NEVER


_GATES = {
    "CompositePodGroup": _Gate(Span((1, 37))),
    "DynamicResourceAllocation": _Gate(Span((1, 26)), beta=(1, 32), default=(1, 34), locked=(1, 35)),
    "GangScheduling": _Gate(Span((1, 35), (1, 37))),
    "GenericWorkload": _Gate(Span((1, 35)), beta=(1, 37)),
    "NodeDeclaredFeatures": _Gate(Span((1, 35)), beta=(1, 36), default=(1, 36), locked=(1, 37)),
    "OpportunisticBatching": _Gate(Span((1, 35)), beta=(1, 35), default=(1, 35)),
    "PodGroupPreemptionPolicy": _Gate(Span((1, 37))),
    "TaintTolerationComparisonOperators": _Gate(Span((1, 35))),
    "TopologyAwareWorkloadScheduling": _Gate(Span((1, 36))),
    "WorkloadAwarePreemption": _Gate(Span((1, 36), (1, 37))),
}
# The release that removes each gate. kube-scheduler does not start with a gate that it does not know.
_REMOVED = {
    "CSIMigrationPortworx": (1, 36),
    "InTreePluginPortworxUnregister": (1, 36),
    **dict.fromkeys(("GangScheduling", "SchedulerQueueingHints", "SidecarContainers"), (1, 37)),
    "WorkloadAwarePreemption": (1, 37),
}
# Gates that change where any pod goes, and are modelled only at their defaults. For those that decide when they are on,
# the first release in which they are on by default.
_DECIDING_WHEN_ON = {
    "AllAlpha": _NEVER,
    "DRANodeAllocatableResources": _NEVER,
    "InPlacePodLevelResourcesVerticalScaling": (1, 36),
    "InPlacePodVerticalScalingSchedulerPreemption": _NEVER,
    "VolumeCapacityPriority": _NEVER,
}
_DECIDING_WHEN_OFF = {
    "AllBeta",
    "InPlacePodLevelResourcesVerticalScaling",
    "MatchLabelKeysInPodTopologySpread",
    "NodeInclusionPolicyInPodTopologySpread",
    "PodLevelResources",
    "SidecarContainers",
}


class FeatureGates:
    def __init__(self, reader: ConfigReader) -> None:
        self._reader, self._version = reader, reader.release.version
        self._flag = reader.flags.get("feature-gates", "")
        self._written = read_gates(self._flag)

    def is_on(self, name: str) -> bool:
        gate = _GATES[name]
        if self._reader.release not in gate.span:
            return False
        stage = self._written.get("AllBeta" if self._version >= gate.beta else "AllAlpha")
        return self._version >= gate.locked or self._written.get(name, stage or self._version >= gate.default)

    def may_be_on(self, name: str) -> bool:
        """For a gate that guards a field of the API: an object has the field only if the API server has it on."""
        return self.is_on(name) or (self._reader.release in _GATES[name].span and not self._are_known)

    @property
    def schedules_gangs(self) -> bool:
        """1.37 merges the gate GangScheduling into GenericWorkload."""
        return self.may_be_on("GenericWorkload") and (self._version >= (1, 37) or self.may_be_on("GangScheduling"))

    def report(self) -> None:
        """Report the gates that stop this release from starting, and those that are not modelled."""
        reader = self._reader
        for name, is_on in self._written.items():
            if self._version >= _REMOVED.get(name, _NEVER):
                self._refuse(name, f"{reader.full_title} no longer has the feature gate {name}, and would not start.")
            elif name in _GATES and not is_on and self._version >= _GATES[name].locked:
                self._refuse(name, f"{reader.full_title} cannot turn off the feature gate {name}, and would not start.")
        feature = f"kube-scheduler's flag --feature-gates={self._flag:.200}"
        if any(self._is_deciding(name, is_on) for name, is_on in self._written.items()):
            reader.unmodelled.append(feature)
        elif self._written.keys() - _GATES.keys():
            reader.assumed.append(feature)

    def _is_deciding(self, name: str, is_on: bool) -> bool:
        if not is_on:
            return name in _DECIDING_WHEN_OFF
        if name in _GATES:
            # A gate of a later release shows that another release runs than the one simulated.
            return self._version < _GATES[name].span.since
        return self._version < _DECIDING_WHEN_ON.get(name, ())

    def _refuse(self, name: str, cause: str) -> None:
        cure = ConfigCure(f"Take {name} out of --feature-gates.")
        self._reader.findings.append(ConfigFinding(FATAL, "error", cause, cure=cure, runs_anyway=True))

    @cached_property
    def _are_known(self) -> bool:
        """Whether the flag is given, or the scheduler's pod shows that it has none. Managed clusters hide the pod."""
        cluster = self._reader.cluster
        if "feature-gates" in self._reader.flags:
            return True
        running = installed(cluster) if cluster.manifests.get(SCHEDULER_PODS) else ()
        return any(found.is_default and found.pod and not found.is_secondary for found in running)
