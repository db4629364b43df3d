"""Which of kube-scheduler's feature gates change where pods go. The engine runs with every gate at its default."""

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
_TRUE = ("1", "t", "true")


def changes_placement(feature_gates: str) -> bool:
    """Of the value of `--feature-gates`: `NAME=BOOL` pairs, each with or without a component such as `kube:`."""
    for pair in feature_gates.split(","):
        name, _, value = pair.partition("=")
        deciding = _DECIDING_WHEN_ON if value.strip().lower() in _TRUE else _DECIDING_WHEN_OFF
        if name.rpartition(":")[2].strip() in deciding:
            return True
    return False
