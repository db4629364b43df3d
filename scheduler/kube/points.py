"""Which plugins run at each extension point of a profile, and the changes that alter that."""

import re

from scheduler.config.reading import Change, Mend, Place, Reading, closest, together
from scheduler.kube.plugins import PLUGINS, PREPARES
from scheduler.kube.schema import MULTI_POINT, POINTS, whole
from scheduler.snapshot.installed import installed
from scheduler.snapshot.kinds import KUBE

# Those of kubernetes-sigs/scheduler-plugins, whose build runs wherever a config names one.
SCHEDULER_PLUGINS = (
    *("CapacityScheduling", "Coscheduling", "NodeResourcesAllocatable", "NodeResourceTopologyMatch", "QOSSort"),
    *("TargetLoadPacking", "LoadVariationRiskBalancing", "LowRiskOverCommitment", "NetworkOverhead", "TopologicalSort"),
    *("PreemptionToleration", "PodState", "SySched", "Peaks", "NodeMetadata"),
)

OUT_OF_TREE = "the out-of-tree plugin"
_QUEUE_SORTERS = ("Coscheduling", "QOSSort", "TopologicalSort")

Listed = dict[str, Place | None]
"""Plugins in order, each with the entry that enables it, if one is written."""


class Points:
    """A profile's `plugins`, laid over the defaults."""

    def __init__(self, place: Place) -> None:
        self.place, self._release = place, place.reading.release
        self.known = {name: entry for name, entry in PLUGINS.items() if self._release in entry.span}
        self._enabled = {point: self._read_enabled(point) for point in (MULTI_POINT, *POINTS)}
        self.foreign = {name for names in self._enabled.values() for name in names if name not in self.known}
        """Enabled plugins that only another build can have."""
        self._disabled = {point: self._read_disabled(point) for point in (MULTI_POINT, *POINTS)}
        kept: Listed = {
            name: None for name in self.known if self.is_default(name) and not self._bars(MULTI_POINT, name)
        }
        self.everywhere = kept | self._enabled[MULTI_POINT]
        self.at = {point: self._expand(point) for point in POINTS}
        self.running = {name for names in self.at.values() for name in names}
        self._check_whole()
        self._check_total()

    def is_default(self, name: str) -> bool:
        default = self.known[name].default
        return default is not None and self._release in default

    def keeps_to_profile(self, name: str) -> bool:
        """Whether an out-of-tree plugin is known to exist, and leaves alone the queue that all profiles share."""
        sorts = name in self._enabled["queueSort"] or (name in _QUEUE_SORTERS and name in self._enabled[MULTI_POINT])
        return not sorts and (name in SCHEDULER_PLUGINS or _runs_already(name, self.place.reading))

    def scoring_entry(self, name: str) -> Place | None:
        """The written entry that gives a scorer its weight."""
        return self._enabled["score"].get(name) or self.everywhere.get(name)

    def weight(self, name: str) -> int:
        """0 for one that does not score."""
        if name not in self.at["score"]:
            return 0
        entry = self.scoring_entry(name)
        return (whole(entry["weight"], 1) or 1) if entry else self.known[name].weight

    def set_weight(self, name: str, weight: int) -> Change:
        """The scheduler reads a weight of 0 as 1, so that disables the score instead."""
        if not weight:
            return self.switch_at("score", name, on=False)
        if name in self.at["score"] and (entry := self.scoring_entry(name)):
            return entry["weight"].put(weight)
        if name not in self.at["score"] and weight == self._inherited_weight(name):
            return self.switch_at("score", name, on=True)
        return self.switch_at("score", name, on=True, weight=weight)

    def _inherited_weight(self, name: str) -> int:
        """The weight that it has if `score` does not name it; 0 if it would not score."""
        if name not in self.everywhere or "*" in self._disabled["score"]:
            return 0
        entry = self.everywhere[name]
        return (whole(entry["weight"], 1) or 1) if entry else self.known[name].weight

    def switch_at(self, point: str, name: str, *, on: bool, weight: int = 0) -> Change:
        enabled, disabled = self.place[point]["enabled"], self.place[point]["disabled"]
        inherits = name in self.everywhere and "*" not in self._disabled[point]
        if not on:
            bar = inherits and name not in self._disabled[point]
            return together(*_dropped(enabled, name), *[disabled.append({"name": name})] * bar)
        changes = _unbarred(disabled, name)
        if weight or not inherits:
            changes.append(enabled.append({"name": name, "weight": weight} if weight else {"name": name}))
        for before in self.known[name].needs:
            if PREPARES[before] == point and name not in self.at[before]:
                changes.append(self.switch_at(before, name, on=True))
        return together(*changes)

    def switch(self, name: str, on: bool) -> Change:
        """At every point."""
        points, multi = (MULTI_POINT, *POINTS), self.place[MULTI_POINT]
        inherits = self.is_default(name) and "*" not in self._disabled[MULTI_POINT]
        if not on:
            bar = inherits and name not in self._disabled[MULTI_POINT]
            changes = [each for point in points for each in _dropped(self.place[point]["enabled"], name)]
            return together(*changes, *[multi["disabled"].append({"name": name})] * bar)
        entry = self.known[name]
        written = {"name": name, "weight": entry.weight} if entry.scorers else {"name": name}
        changes = [each for point in points for each in _unbarred(self.place[point]["disabled"], name)]
        if not inherits and name not in self.everywhere:
            changes.append(multi["enabled"].append(written))
        for point in entry.points:
            if "*" in self._disabled[point]:
                changes.append(self.place[point]["enabled"].append(written if point == "score" else {"name": name}))
        return together(*changes)

    def _bars(self, point: str, name: str) -> bool:
        return name in self._disabled[point] or "*" in self._disabled[point]

    def _expand(self, point: str) -> list[str]:
        own = [name for name in self._enabled[point] if name not in self.known or point in self.known[name].points]
        shared = [
            name
            for name in self.everywhere
            if name in self.known and point in self.known[name].points and not self._bars(point, name)
        ]
        return list(dict.fromkeys([*(name for name in own if name in shared), *shared, *own]))

    def _read_enabled(self, point: str) -> Listed:
        listed: Listed = {}
        for item in self.place[point]["enabled"].items():
            name, remove = item["name"].text, Mend("Remove it.", item.drop())
            whole(item["weight"], 0)
            if name in listed:
                item.fatal(f"`{name:.80}` is enabled twice in `{point}`.", remove)
            elif name not in self.known:
                self._report_unknown(item)
            elif point != MULTI_POINT and point not in self.known[name].points:
                item.fatal(f"`{name}` has nothing to run at `{point}`, so it cannot be enabled there.", remove)
            listed.setdefault(name, item)
        return listed

    def _report_unknown(self, item: Place) -> None:
        reading, name = item.reading, item["name"].text
        if name in PLUGINS or name == "SelectorSpread":
            item.fatal(f"{reading.who} no longer has `{name}`, and refuses it.", Mend("Remove it.", item.drop()))
        elif name in ("", "*") or (
            name not in SCHEDULER_PLUGINS and _is_misspelt(name) and not _runs_already(name, reading)
        ):
            item["name"].unknown_name("plugin", self.known, fatal=True)
        else:
            _report_out_of_tree(item)

    def _read_disabled(self, point: str) -> set[str]:
        items = self.place[point]["disabled"].items()
        for item in items:
            name = item["name"].text
            if name != "*" and name not in PLUGINS and name not in SCHEDULER_PLUGINS and name not in self.foreign:
                item["name"].unknown_name("plugin", self.known, otherwise=Mend("Remove it.", item.drop()))
        return {item["name"].text for item in items}

    def _check_total(self) -> None:
        """The scheduler's test for an overflow of the weights' sum itself overflows once that sum is negative."""
        total, negative = 0, None
        for name in dict.fromkeys([*self._enabled["score"], *self.everywhere]):
            if name not in self.known or not (self.known[name].scorers or name == "VolumeBinding"):
                continue
            if total < 0 and negative:
                cause = (
                    f"A negative weight takes the weights' running sum below 0, which {negative.reading.who} refuses."
                )
                negative.fatal(cause, Mend(f"Write {-negative.value}.", negative.put(-negative.value)))
                return
            entry = self.scoring_entry(name)
            weight = (whole(entry["weight"], 1) or 1) if entry else self.known[name].weight
            total, negative = total + weight, entry["weight"] if entry and weight < 0 else negative

    def _check_whole(self) -> None:
        who = self.place.reading.who
        may_be_foreign = any(name in self.foreign for name in self.everywhere)
        for point, name in (("queueSort", "PrioritySort"), ("bind", "DefaultBinder")):
            if not self.at[point] and not may_be_foreign:
                mend = Mend(f"Enable `{name}`.", self.switch_at(point, name, on=True))
                self.place.fatal(f"No plugin is left at `{point}`, and {who} does not start without one.", mend)
        if len(self.at["queueSort"]) > 1:
            self.place["queueSort"].fatal(f"{who} takes only one plugin at `queueSort`.")
        for name, entry in self.known.items():
            for before in entry.needs:
                if name in self.at[PREPARES[before]] and name not in self.at[before]:
                    cause = (
                        f"`{name}` runs at `{PREPARES[before]}` without its `{before}`, so attempts end in an error."
                    )
                    mend = Mend(f"Enable it at `{before}`.", self.switch_at(before, name, on=True))
                    self.place[before].fatal(cause, mend)


def out_of_tree(name: str) -> str:
    return f"{OUT_OF_TREE} {name:.80}"


def _report_out_of_tree(item: Place) -> None:
    """Once for each plugin. No cure deletes it, since the config is meant for a build that has it."""
    reading, name = item.reading, item["name"].text
    feature = out_of_tree(name)
    if feature in reading.unmodelled:
        return
    reading.unmodelled.append(feature)
    cause = f"{reading.who} has no plugin `{name:.80}`. It starts only if its build adds that, as some do."
    if name in SCHEDULER_PLUGINS:
        item.report("unknown-key", "warning", cause, Mend("Run the image of kubernetes-sigs/scheduler-plugins."))
    elif _runs_already(name, reading):
        item.report("unknown-key", "warning", cause, Mend("Keep to the build that the cluster runs."))
    else:
        item.fatal(cause, Mend("Check the name, and run a build that has this plugin."), runs_anyway=True)


def _runs_already(name: str, reading: Reading) -> bool:
    """Whether the cluster's own config names it, which shows that its build has it."""
    word = re.compile(rf"\b{re.escape(name)}\b")
    return any(word.search(each.config or "") for each in installed(reading.cluster) if each.name == KUBE)


def _is_misspelt(name: str) -> bool:
    """Other builds have plugins such as NodeResourcesFitPlus, so a name that only adds a word is not."""
    near = closest(name, PLUGINS)
    return bool(near) and len(name) < len(near) + 3


def _dropped(listing: Place, name: str) -> list[Change]:
    return [item.drop() for item in reversed(listing.named(name))]


def _unbarred(disabled: Place, name: str) -> list[Change]:
    """`disabled`, its point and `plugins` go too, if that leaves them empty."""
    return [item.prune(3) for item in reversed(disabled.named(name))]
