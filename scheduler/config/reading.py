"""One pass over a setup. A dialect reads values through `Place`s, and tells the `Reading` what it makes of them.

That one pass yields the findings, the effective config, and each control with the change that sets it.
"""

import difflib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from scheduler.config import splicing
from scheduler.config.controls import Control, Setting
from scheduler.config.credentials import mask_value
from scheduler.config.paths import Named, Path, Step, child_of
from scheduler.config.rendering import inline
from scheduler.config.setup import Setup
from scheduler.config.tree import Node
from scheduler.config.versions import Release
from scheduler.config.wrappers import Found, find_objects
from scheduler.model.cluster import Cluster, Unmodelled
from scheduler.model.quantities import VGPU_CORES, is_accelerator
from scheduler.model.result import Severity

Change = Callable[[Setup], Setup]
FATAL = "config-fatal"


def measures_devices(resource: str) -> bool:
    """Whether packing by this resource packs accelerators, whole or shared."""
    return is_accelerator(resource) or resource == VGPU_CORES


def together(*changes: Change) -> Change:
    def change(setup: Setup) -> Setup:
        for each in changes:
            setup = each(setup)
        return setup

    return change


@dataclass(frozen=True)
class Mend:
    summary: str
    change: Change | None = None


@dataclass(frozen=True)
class Remark:
    """A finding whose cure has not been worked out yet."""

    code: str
    severity: Severity
    cause: str
    file: str = ""
    line: int | None = None
    mend: Mend | None = None
    runs_anyway: bool = False
    """Whether a config that the scheduler would refuse for this can still be simulated."""


@dataclass(kw_only=True)
class Reading:
    setup: Setup
    """With a config among its documents, even if that came from the snapshot or is the scheduler's default."""
    cluster: Cluster
    title: str
    """The scheduler's name in a sentence."""
    release: Release
    flags: Mapping[str, str]
    found: Found
    remarks: list[Remark] = field(default_factory=list)
    unmodelled: list[str] = field(default_factory=list)
    """What the config turns on that the engine lacks, and that can decide where any pod goes."""
    assumed: list[str] = field(default_factory=list)
    """What the engine approximates or assumes. Unlike the above, it withholds no verdict."""
    settings: list[Setting] = field(default_factory=list)
    controls: dict[str, Control] = field(default_factory=dict)
    setters: dict[str, Callable[[Any], Change]] = field(default_factory=dict)

    @property
    def config(self) -> "Place":
        return self.place(self.found)

    @property
    def who(self) -> str:
        return f"{self.title} {self.release}"

    def entries(self) -> list[Unmodelled]:
        """What is assumed and what is not modelled, as a result lists them."""
        decisive = (Unmodelled(feature, decisive=True) for feature in dict.fromkeys(self.unmodelled))
        return [*map(Unmodelled, dict.fromkeys(self.assumed)), *decisive]

    def place(self, found: Found, label: str = "") -> "Place":
        return Place(self, found, found.path, found.node, found.layer.line(found.node.line), label)

    def objects(self, kind: str) -> list["Place"]:
        return [self.place(each) for each in find_objects(self.setup, kind)]

    @cached_property
    def resources(self) -> set[str]:
        """Those that the cluster's nodes offer."""
        return set().union(*(node.allocatable for node in self.cluster.nodes))

    def accelerators(self) -> list[str]:
        return sorted(filter(measures_devices, self.resources))

    def offer(self, control: Control, setter: Callable[[Any], Change]) -> None:
        """The setter is given a value that suits the control's kind, and raises InputError if it is still unfit."""
        self.controls[control.id], self.setters[control.id] = control, setter


@dataclass(frozen=True)
class Place:
    """Where a value is or would be. Indexing never fails, so a missing parent needs no test."""

    reading: Reading
    found: Found
    path: Path
    node: Node | None
    near: int
    """Its line in the file or, if it is missing, that of its nearest parent."""
    label: str

    def __getitem__(self, step: Step) -> "Place":
        child = child_of(self.node, step)
        near = self.near
        if child and self.node:
            near = self.found.layer.line(self.node.keys.get(str(step), child).line)
        if isinstance(step, str):
            label = f"{self.label}.{step}" if self.label else step
        else:
            name = step.name if isinstance(step, Named) else child and child.text_of("name")
            label = f"{self.label}[{name or step}]"
        return Place(self.reading, self.found, (*self.path, step), child, near, label)

    def at(self, path: Iterable[Step]) -> "Place":
        place = self
        for step in path:
            place = place[step]
        return place

    @property
    def written(self) -> bool:
        return self.node is not None and self.node.value is not None

    @property
    def value(self) -> Any:
        return self.node.plain() if self.node else None

    @property
    def text(self) -> str:
        """A scalar as a Go string field receives it; empty for anything else."""
        return self.node.text if self.node and self.written else ""

    @property
    def shown(self) -> str:
        """The value as it was spelt, for a message."""
        if self.node and self.node.text:
            text = self._masked(self.text)
            return f"{inline(text, as_json=True) if self.node.style else text:.60}"
        return f"{inline(self._masked(self.value)):.60}"

    def _masked(self, value: Any) -> Any:
        """Findings and the effective config are shown to everyone, so they hold no credential."""
        return mask_value(next((step for step in reversed(self.path) if isinstance(step, str)), ""), value)

    @property
    def line(self) -> int | None:
        return self.near if self.node else None

    def holds(self, kind: type) -> bool:
        return self.node is not None and type(self.node.value) is kind

    def items(self) -> list["Place"]:
        return [self[index] for index in range(len(self.node.value))] if self.node and self.holds(list) else []

    def named(self, name: str) -> list["Place"]:
        """The items of this list that have that `name`."""
        items = self.node.value if self.node and self.holds(list) else ()
        return [self[index] for index, item in enumerate(items) if item.text_of("name") == name]

    def entries(self) -> dict[str, "Place"]:
        return {key: self[key] for key in self.node.value} if self.node and self.holds(dict) else {}

    def put(self, value: Any) -> Change:
        return self._change(lambda text: splicing.put(text, self.path, value))

    def append(self, value: Any) -> Change:
        return self[len(self.items())].put(value)

    def drop(self) -> Change:
        return self._change(lambda text: splicing.drop(text, self.path))

    def prune(self, parents: int) -> Change:
        """Drop it, and up to so many of its parents if they hold nothing else."""
        return self._change(lambda text: splicing.prune(text, self.path, parents))

    def keep_last(self) -> Mend:
        """The cure for a key that is written twice."""
        return Mend("Keep only the last value.", together(self.drop(), self.put(self.value)))

    def rename(self, key: str) -> Change:
        return self._change(lambda text: splicing.rename(text, self.path, key))

    def reorder(self, order: Sequence[int]) -> Change:
        return self._change(lambda text: splicing.reorder(text, self.path, order))

    def move_to(self, other: "Place") -> Change:
        """Move this item to the end of another list."""
        return self._change(lambda text: splicing.move(text, self.path, (*other.path, len(other.items()))))

    def _change(self, change: Callable[[str], str]) -> Change:
        return lambda setup: self.found.layer.rewritten(setup, change)

    def report(self, code: str, severity: Severity, cause: str, mend: Mend | None = None) -> None:
        self.reading.remarks.append(Remark(code, severity, cause, self.found.layer.file, self.near, mend))

    def fatal(self, cause: str, mend: Mend | None = None, *, runs_anyway: bool = False) -> None:
        """The scheduler would refuse this or crash on it. Reading goes on, so that lint lists every fault."""
        self.reading.remarks.append(Remark(FATAL, "error", cause, self.found.layer.file, self.near, mend, runs_anyway))

    def record(self, used: Any, ignored: str = "") -> None:
        """Add its row to the effective config. `ignored` says why the written value is not the one used."""
        self.reading.settings.append(
            Setting(
                key=self.label,
                used=self._masked(used),
                written=self._masked(self.value),
                origin="ignored" if ignored else "written" if self.written else "default",
                file=self.found.layer.file,
                line=self.line,
                note=ignored,
            )
        )

    def unknown_key(self, known: Iterable[str], siblings: Iterable[str] = (), *, fatal: bool = False) -> None:
        """Report that nothing reads this key, and offer the nearest that would be read."""
        key = str(self.path[-1])
        near = closest(key, known)
        verb = "refuses the unknown key" if fatal else "does not read"
        cause = f"{self.reading.who} {verb} `{key:.80}`." + (f" Did you mean `{near}`?" if near else "")
        mend = Mend(f"Remove `{key:.80}`.", self.drop())
        if near and near not in siblings:
            mend = Mend(f"Rename it to `{near}`.", self.rename(near))
        self.report(FATAL if fatal else "unknown-key", "error" if fatal else "warning", cause, mend)
        self.record(None, cause)

    def unknown_name(
        self, what: str, known: Iterable[str], *, fatal: bool = False, otherwise: Mend | None = None
    ) -> None:
        """Report that this value names no plugin, action or the like. `otherwise` cures it if no name is near."""
        near = closest(self.text, known)
        cause = f"{self.reading.who} has no {what} `{self.text:.80}`, and {'refuses' if fatal else 'skips'} it."
        cause += f" Did you mean `{near}`?" if near else ""
        mend = Mend(f"Write `{near}`.", self.put(near)) if near else otherwise
        self.report(FATAL if fatal else "unknown-key", "error" if fatal else "warning", cause, mend)
        self.record(None, cause)


def closest(word: str, known: Iterable[str]) -> str:
    by_spelling = {each.lower(): each for each in known}
    word = word.lower()[:200]
    near = difflib.get_close_matches(word, by_spelling, 1, 0.75)
    near = near or [each for each in by_spelling if each.endswith(f".{word}") or word.endswith(f".{each}")]
    near = near or [each for each in by_spelling if len(each) > 2 and word.startswith(each)]
    return by_spelling[near[0]] if near else ""
