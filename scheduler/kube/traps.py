"""kube-scheduler configs that load, yet do not do what they seem to."""

from collections.abc import Mapping

from scheduler.config.paths import Named
from scheduler.config.reading import Mend, Place, together
from scheduler.kube.points import Points
from scheduler.kube.profiles import Profile
from scheduler.kube.resources import CURVE, MOST
from scheduler.kube.schema import MULTI_POINT
from scheduler.placement.sampling import nodes_to_find
from scheduler.scorers.allocation import Allocation
from scheduler.scorers.spread import SoftSpread

_FIT, _BALANCE, _SPREAD = "NodeResourcesFit", "NodeResourcesBalancedAllocation", "PodTopologySpread"


def report_weight(place: Place, name: str, points: Points) -> str:
    """Report on a running scorer's weight, and say why it is ignored if it is."""
    who, weight, default = place.reading.who, points.weight(name), points.known[name].weight
    if place.value == 0 and not place.holds(bool):
        cause = f"The weight of `{name}` is 0, which {who} reads as 1."
        place.report("weight-ignored", "warning", cause, Mend("Disable its score.", points.set_weight(name, 0)))
        return cause
    if not place.written and weight != default:
        cause = f"`{name}` is enabled without a `weight`, which {who} reads as 1, not as its default of {default}."
        place.report("weight-ignored", "warning", cause, Mend(f"Write `weight: {default}`.", place.put(default)))
    elif weight < 0:
        cause = f"The weight of `{name}` is negative, so the nodes that it likes least win."
        place.report("weight-negative", "warning", cause, Mend(f"Write {-weight}.", place.put(-weight)))
    shadowed = points.everywhere.get(name)
    if shadowed and shadowed is not points.scoring_entry(name) and shadowed["weight"].value not in (None, weight):
        cause = f"The weight of `{name}` under `score` replaces this one under `{MULTI_POINT}`."
        shadowed["weight"].record(weight, cause)
    return ""


def report_names(root: Place, profiles: Mapping[str, Profile]) -> None:
    if "default-scheduler" not in profiles:
        cause = (
            "No profile is named `default-scheduler`. Pods that name no scheduler wait for ever, unless another "
            "scheduler serves them."
        )
        mend = Mend("Add a profile of that name.", root["profiles"].append({"schedulerName": "default-scheduler"}))
        root["profiles"].report("scheduler-name-unserved", "note", cause, mend)


def report(place: Place, points: Points, profile: Profile) -> None:
    _lost_filters(points)
    _spreading(place, profile)
    _sampling(place, profile)
    if isinstance(fit := profile.scorers.get(_FIT), Allocation):
        _strategy(place["pluginConfig"][Named(_FIT)]["args"]["scoringStrategy"], fit)
        _packing(place, points, profile, fit)


def _lost_filters(points: Points) -> None:
    for name, entry in points.known.items():
        if not entry.filters or name in points.at["filter"]:
            continue
        if name in ("NodeAffinity", "VolumeBinding") and name in points.at["preFilter"]:
            points.place.reading.unmodelled.append(f"{name}'s preFilter, which still runs without its filter")
        if name not in points.everywhere and points.is_default(name):
            cause = (
                f"`{name}` is disabled under `{MULTI_POINT}`, which takes away its filter: it no longer refuses nodes."
            )
            mend = Mend("Enable its filter.", points.switch_at("filter", name, on=True))
            disabled = points.place[MULTI_POINT]["disabled"]
            disabled[Named(name)].report("filter-disabled", "warning", cause, mend)


def _spreading(place: Place, profile: Profile) -> None:
    spread, reading = profile.scorers.get(_SPREAD), place.reading
    if isinstance(spread, SoftSpread) and spread.defaults == ():
        kind = place["pluginConfig"][Named(_SPREAD)]["args"]["defaultingType"]
        cause = "With `defaultingType: List` and no constraints, pods that have none of their own are not spread."
        kind.report("default-spread-off", "note", cause, Mend("Use the system's.", kind.put("System")))
    if reading.release.version >= (1, 35) and not (isinstance(spread, SoftSpread) and spread.defaults != ()):
        reading.assumed.append("kube-scheduler's batching, by which a pod may take the runner-up of a like one")


def _sampling(place: Place, profile: Profile) -> None:
    nodes = len(place.reading.cluster.nodes)
    if profile.scorers and (wanted := nodes_to_find(nodes, profile.percentage)) < nodes:
        percentage = place["percentageOfNodesToScore"]
        cause = f"The search stops at {wanted:,} feasible nodes of {nodes:,}, so the best may go unscored."
        percentage.report("nodes-sampled", "note", cause, Mend("Score all nodes, more slowly.", percentage.put(100)))


def _strategy(place: Place, fit: Allocation) -> None:
    if missing := [name for name in ("cpu", "memory") if name not in fit.resources]:
        listed, names = place["resources"], " and ".join(missing)
        added = (listed[Named(name)]["weight"].put(1) for name in missing)
        cause = f"`resources` replaces the default list, so {_FIT} does not score {names}."
        listed.report("resource-unscored", "note", cause, Mend(f"List {names}.", together(*added)))
    if fit.strategy == CURVE and len(fit.resources) > 1 and any(score == 0 for _, score in fit.shape):
        shape = place["requestedToCapacityRatio"]["shape"]
        raised = (each["score"].put(1) for each in shape.items() if not each["score"].value)
        cause = "Where the shape gives a resource 0, that resource leaves the mean, which raises the node's score."
        shape.report("shape-zero", "note", cause, Mend("Use 1 as the lowest score.", together(*raised)))


def _packing(place: Place, points: Points, profile: Profile, fit: Allocation) -> None:
    packs = fit.strategy == MOST or (len(fit.shape) > 1 and fit.shape[-1][1] > fit.shape[0][1])
    rivals = {name: each.weight for name, each in profile.scorers.items() if name in (_BALANCE, _SPREAD)}
    if isinstance(spread := profile.scorers.get(_SPREAD), SoftSpread) and spread.defaults == ():
        del rivals[_SPREAD]
    if packs and 0 < fit.weight <= (total := int(sum(rivals.values()))):
        cause = f"{_FIT} packs with weight {fit.weight}, against {' and '.join(rivals)} with {total}."
        mend = Mend(f"Raise the weight of {_FIT}.", points.set_weight(_FIT, total * 3))
        place["pluginConfig"][Named(_FIT)].report("scores-cancel", "note", cause, mend)
