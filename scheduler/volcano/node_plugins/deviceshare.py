"""deviceshare, whose ways with virtual GPUs change from version to version."""

from typing import Any

from scheduler.config.arguments import Argument, Arguments, Standing
from scheduler.config.entries import Entry, PluginEntry
from scheduler.config.reading import Mend
from scheduler.config.versions import Span
from scheduler.filters.cards import CardFit
from scheduler.model.cards import Sharing
from scheduler.model.devices import Mode
from scheduler.scorers.cards import CardPolicy
from scheduler.volcano.node_plugins.context import Derived, filters_run, listings

_SWITCHES: dict[Mode, Argument] = {
    "vgpu": Argument("deviceshare.VGPUEnable", False, label="Virtual GPUs"),
    "sharing": Argument("deviceshare.GPUSharingEnable", False, label="GPU sharing by memory"),
    "number": Argument("deviceshare.GPUNumberEnable", False, label="Whole GPUs by number"),
}
OLD_TOTALS = "deviceshare before 1.13 leaves vgpu-memory and vgpu-cores out of nodes' and queues' totals; we count them"
_POLICY = Argument("deviceshare.SchedulePolicy", "", label="Card policy", choices=("", "binpack", "spread"))
_WEIGHT = Argument("deviceshare.ScheduleWeight", 0, low=0)


def _modes(arguments: Arguments) -> list[Mode]:
    modes = [mode for mode, switch in _SWITCHES.items() if arguments.read(switch)]
    if len(modes) > 1:
        first, second = (str(_SWITCHES[mode].key) for mode in modes[:2])
        place, cause = arguments.place[second], f"`{first}` and `{second}` are both on."
        place.fatal(f"{cause} {arguments.reading.who} stops on that.", Mend(f"Turn `{second}` off.", place.put(False)))
    return modes


_ON = Derived(_modes, tuple(_SWITCHES.values()))


def _mode(arguments: Arguments) -> Mode:
    modes: list[Mode] = arguments.read(_ON)
    return modes[0] if modes else "vgpu"


def _sharing(arguments: Arguments) -> Sharing:
    version = arguments.release.version
    return Sharing(
        mode=_mode(arguments),
        policy=arguments.read(_POLICY),
        policy_orders_cards=version >= (1, 15),
        spread_scores=version < (1, 15),
        needs_totals=(1, 14, 3) <= version < (1, 15) or version >= (1, 15, 1),
        reads_first_only=version[:2] == (1, 12) or version >= (1, 15),
        assigns=bool(listings(arguments, "predicates")),
    )


def _reason(arguments: Arguments) -> str:
    """The scheduler ends the first two with each node's name."""
    detail = "error" if arguments.release.version >= (1, 12) else "not enough gpu fitted on this node"
    return {
        "sharing": "GpuShare no enough gpu memory on node",
        "number": "GpuNumber no enough gpu number on node",
        "vgpu": f"hami-vgpuDeviceSharing {detail}",
    }[_mode(arguments)]


def _bare_reason(arguments: Arguments) -> str:
    device = "hamivgpu" if _mode(arguments) == "vgpu" else "GpuShare"
    return f"node not initialized with device{device}" if arguments.release.version < (1, 14) else ""


def _check(arguments: Arguments, config: Any) -> None:
    place, modes = arguments.place, arguments.read(_ON)
    if modes and not listings(arguments, "predicates"):
        cause = "deviceshare's cards are assigned by the predicates plugin, which is not listed. No pod gets a card."
        place.report("plugin-idle", "warning", cause, Mend("List `predicates` in a tier."))
    policy, weight = arguments.read(_POLICY), arguments.read(_WEIGHT)
    if policy and modes == ["vgpu"] and not weight:
        cause = f"`{_POLICY.key}` scores no node, because `{_WEIGHT.key}` is 0."
        mend = Mend(f"Set `{_WEIGHT.key}`.", place.at(_WEIGHT.steps).put(10))
        place.at(_POLICY.steps).report("plugin-idle", "note", cause, mend)
    elif weight and (modes != ["vgpu"] or not policy or (policy == "spread" and arguments.release.version >= (1, 15))):
        scoring = "binpack" if arguments.release.version >= (1, 15) else "binpack or spread"
        cause = f"`{_WEIGHT.key}` has no effect: {arguments.reading.who} scores only virtual GPUs, under {scoring}."
        place.at(_WEIGHT.steps).report(
            "weight-ignored", "warning", cause, Mend("Remove it.", place.at(_WEIGHT.steps).drop())
        )
        place.at(_WEIGHT.steps).record(None, cause)
    if modes == ["vgpu"] and arguments.release.version < (1, 13):
        arguments.reading.assumed.append(OLD_TOTALS)


def _unmodelled(key: str, default: Any, since: tuple[int, ...] = ()) -> Argument:
    return Argument(f"deviceshare.{key}", default, span=Span(since), standing=Standing.UNMODELLED, decisive=False)


_SHARING = Derived(_sharing, (_POLICY,))

DEVICESHARE = PluginEntry(
    Standing.SOURCE,
    "Shares GPUs among pods, card by card.",
    span=Span(since=(1, 9)),
    filters={
        "deviceshare": Entry(
            CardFit, when=_ON, sharing=_SHARING, reason=Derived(_reason), bare_reason=Derived(_bare_reason)
        )
    },
    scorers={
        "deviceshare": Entry(
            CardPolicy,
            when=Derived(lambda arguments: arguments.read(_ON) and filters_run(arguments)),
            weight=_WEIGHT,
            sharing=_SHARING,
        )
    },
    arguments=(
        _unmodelled("NodeLockEnable", False),
        _unmodelled("KnownGeometriesCMName", "volcano-vgpu-device-config", (1, 12)),
        _unmodelled("KnownGeometriesCMNamespace", "kube-system", (1, 12)),
        _unmodelled("AscendMindClusterVNPUEnable", False, (1, 14)),
        _unmodelled("AscendHAMiVNPUEnable", False, (1, 14)),
        _unmodelled("GPUExclusiveRules", [], (1, 15)),
    ),
    check=_check,
)
