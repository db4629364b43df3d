"""Which of kube-scheduler's feature gates change where pods go. The engine runs with every gate at its default."""

from scheduler.config.feature_gates import read_gates

# Gates that touch only pods with DRA claims or unbound volumes are left out: those pods are marked whatever the gates.
_DECIDING_WHEN_ON = frozenset(
    {"AllAlpha", "DRAExtendedResource", "GangScheduling", "NodeDeclaredFeatures", "TaintTolerationComparisonOperators"}
)
_DECIDING_WHEN_OFF = frozenset(
    {
        "AllBeta",
        "MatchLabelKeysInPodTopologySpread",
        "NodeInclusionPolicyInPodTopologySpread",
        "PodLevelResources",
        "SidecarContainers",
    }
)


def changes_placement(feature_gates: str) -> bool:
    """A gate's name may begin with a component, such as `kube:`."""
    return any(
        name.rpartition(":")[2].strip() in (_DECIDING_WHEN_ON if is_on else _DECIDING_WHEN_OFF)
        for name, is_on in read_gates(feature_gates)
    )
