"""One pass over a setup. A scheduler's `read` visits values with `ConfigCursor`s and reports to the `ConfigReader`.

The pass collects the findings, the effective config, and each control with the change that sets it.
"""

import difflib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from msgspec import Struct

from scheduler.config import splices
from scheduler.config.controls import Control, Setting
from scheduler.config.credentials import mask_value
from scheduler.config.paths import Named, Path, Step, child_of
from scheduler.config.serializer import inline
from scheduler.config.setup import Setup
from scheduler.config.tree import YamlNode
from scheduler.config.versions import Release
from scheduler.config.wrappers import Located, find_objects
from scheduler.model.cluster import Cluster, Unmodelled
from scheduler.model.quantities import VGPU_CORES, is_accelerator
from scheduler.model.result import Severity

Change = Callable[[Setup], Setup]
FATAL = "config-fatal"


def is_device_resource(resource: str) -> bool:
    """Whether packing by this resource packs accelerators, whole or shared."""
    return is_accelerator(resource) or resource == VGPU_CORES


def other_extended_resources(resources: Collection[str]) -> list[str]:
    """Such as RDMA devices or FPGAs. Those of an accelerator's vendor are left out, being its memory or slots."""
    vendors = tuple(name.partition("/")[0] + "/" for name in resources if is_device_resource(name))
    return sorted(name for name in resources if "/" in name and not name.startswith(vendors))


def combine(*changes: Change) -> Change:
    return lambda setup: reduce(lambda changed, change: change(changed), changes, setup)


@dataclass(frozen=True)
class ConfigCure:
    summary: str
    change: Change | None = None


class ConfigFinding(Struct, frozen=True):
    """A finding in a config, before its cure's diff is computed."""

    code: str
    severity: Severity
    cause: str
    file: str = ""
    line: int | None = None
    cure: ConfigCure | None = None
    runs_anyway: bool = False
    """Whether the config can be simulated even though the scheduler would reject it for this finding."""


@dataclass(kw_only=True)
class ConfigReader:
    setup: Setup
    """Always includes a config, which may come from the snapshot or be the scheduler's default."""
    cluster: Cluster
    title: str
    """The scheduler's name as messages spell it."""
    release: Release
    flags: Mapping[str, str]
    found: Located
    installer: str = ""
    """The installer's title, while its own values are checked."""
    findings: list[ConfigFinding] = field(default_factory=list)
    unmodelled: list[str] = field(default_factory=list)
    """Features that the config enables, that are not modelled, and that can decide where any pod goes."""
    assumed: list[str] = field(default_factory=list)
    """Approximations and assumptions. Unlike `unmodelled`, these withhold no verdict."""
    recorded: list[tuple["ConfigCursor", Any, str]] = field(default_factory=list)
    """The arguments of each `ConfigCursor.record` that is not in `settings` yet."""
    _settings: list[Setting] = field(default_factory=list)
    controls: dict[str, Control] = field(default_factory=dict)
    setters: dict[str, Callable[[Any], Change]] = field(default_factory=dict)
    fixed: set[str] = field(default_factory=set)
    """The ids of the scheduler's controls that the config's installer has no value for."""

    @property
    def config(self) -> "ConfigCursor":
        return self.cursor(self.found)

    @property
    def full_title(self) -> str:
        return f"{self.title} {self.release}"

    @property
    def settings(self) -> list[Setting]:
        """The effective config. It is built on demand, since masking its values is slow and edits do not need it."""
        recorded, self.recorded = self.recorded, []
        self._settings += (cursor.setting(used, ignored) for cursor, used, ignored in recorded)
        return self._settings

    def entries(self) -> list[Unmodelled]:
        """Return `assumed` and `unmodelled` as the entries of a result."""
        decisive = (Unmodelled(feature, decisive=True) for feature in dict.fromkeys(self.unmodelled))
        return [*map(Unmodelled, dict.fromkeys(self.assumed)), *decisive]

    def cursor(self, found: Located, label: str = "") -> "ConfigCursor":
        return ConfigCursor(self, found, found.path, found.node, found.layer.line(found.node.line), label)

    def objects(self, kind: str) -> list["ConfigCursor"]:
        return [self.cursor(located) for located in find_objects(self.setup, kind)]

    def accelerators(self) -> list[str]:
        return sorted(filter(is_device_resource, self.cluster.resource_names))

    def extended_resources(self) -> list[str]:
        """The resources that a config can weigh beside CPU and memory, accelerators first."""
        return [*self.accelerators(), *other_extended_resources(self.cluster.resource_names)]

    def offer(self, control: Control, setter: Callable[[Any], Change]) -> None:
        """Add a control. The setter gets a value of the control's kind, and raises InputError if it is invalid."""
        self.controls[control.id], self.setters[control.id] = control, setter


# Never changed, but not declared frozen: one read creates hundreds, and a frozen dataclass is slow to create.
@dataclass(slots=True)
class ConfigCursor:
    """A position in a config, which may have no value yet. Indexing never fails, even below a missing parent."""

    reader: ConfigReader
    found: Located
    path: Path
    node: YamlNode | None
    nearest_line: int
    """The value's line or, if the value is missing, its nearest parent's."""
    label: str

    def __getitem__(self, step: Step) -> "ConfigCursor":
        child, near = self.node and child_of(self.node, step), self.nearest_line
        if child and self.node:
            near = self.found.layer.line(self.node.keys.get(str(step), child).line)
        if isinstance(step, str):
            label = f"{self.label}.{step}" if self.label else step
        else:
            name = step.name if isinstance(step, Named) else child and child.text_of("name")
            label = f"{self.label}[{name or step}]"
        return ConfigCursor(self.reader, self.found, (*self.path, step), child, near, label)

    def at(self, path: Iterable[Step]) -> "ConfigCursor":
        return reduce(ConfigCursor.__getitem__, path, self)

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
        """The value as written, masked and shortened for a message."""
        if self.node and self.node.text:
            text = self._masked(self.text)
            return f"{inline(text, as_json=True) if self.node.style else text:.60}"
        return f"{inline(self._masked(self.value)):.60}"

    def _masked(self, value: Any) -> Any:
        """Mask credentials, since findings and the effective config are shown to every user."""
        return mask_value(next((step for step in reversed(self.path) if isinstance(step, str)), ""), value)

    @property
    def line(self) -> int | None:
        return self.nearest_line if self.node else None

    def holds(self, kind: type) -> bool:
        return self.node is not None and type(self.node.value) is kind

    def items(self) -> list["ConfigCursor"]:
        return [self[index] for index in range(len(self.node.value))] if self.node and self.holds(list) else []

    def named(self, name: str) -> list["ConfigCursor"]:
        items = self.node.value if self.node and self.holds(list) else ()
        return [self[index] for index, item in enumerate(items) if item.text_of("name") == name]

    def entries(self) -> dict[str, "ConfigCursor"]:
        return {key: self[key] for key in self.node.value} if self.node and self.holds(dict) else {}

    def put(self, value: Any) -> Change:
        return self._change(lambda text: splices.put(text, self.path, value))

    def append(self, value: Any) -> Change:
        return self[len(self.items())].put(value)

    def drop(self) -> Change:
        return self._change(lambda text: splices.drop(text, self.path))

    def prune(self, parents: int) -> Change:
        """Remove the value, and up to `parents` levels above it if they hold nothing else."""
        return self._change(lambda text: splices.prune(text, self.path, parents))

    def cure_put(self, value: Any, summary: str = "") -> ConfigCure:
        return ConfigCure(summary or f"Write `{value}`.", self.put(value))

    def cure_drop(self, summary: str = "Remove it.") -> ConfigCure:
        return ConfigCure(summary, self.drop())

    def keep_last(self) -> ConfigCure:
        """The cure for a key that is written twice."""
        return ConfigCure("Keep only the last value.", combine(self.drop(), self.put(self.value)))

    def rename(self, key: str) -> Change:
        return self._change(lambda text: splices.rename(text, self.path, key))

    def reorder(self, order: Sequence[int]) -> Change:
        return self._change(lambda text: splices.reorder(text, self.path, order))

    def move_to(self, other: "ConfigCursor") -> Change:
        """Move this item to the end of another list."""
        return self._change(lambda text: splices.move(text, self.path, (*other.path, len(other.items()))))

    def _change(self, change: Callable[[str], str]) -> Change:
        return lambda setup: self.found.layer.rewritten(setup, change)

    def offer(self, setter: Callable[[Any], Change] | None = None, **control: Any) -> None:
        """Offer a control for this value, and add it to the effective config. The default setter is `put`."""
        self.reader.offer(Control(line=self.line, **control), setter or self.put)
        self.record(control["value"])

    def report(
        self, code: str, severity: Severity, cause: str, cure: ConfigCure | None = None, *, runs_anyway: bool = False
    ) -> None:
        finding = ConfigFinding(code, severity, cause, self.found.layer.file, self.nearest_line, cure, runs_anyway)
        self.reader.findings.append(finding)

    def warn(self, code: str, cause: str, cure: ConfigCure | None = None) -> None:
        self.report(code, "warning", cause, cure)

    def note(self, code: str, cause: str, cure: ConfigCure | None = None) -> None:
        self.report(code, "note", cause, cure)

    def report_ignored(self, code: str, cause: str, cure: ConfigCure | None = None, used: Any = None) -> None:
        """Warn that the scheduler ignores this value, and say so in the effective config."""
        self.warn(code, cause, cure)
        self.record(used, cause)

    def fatal(self, cause: str, cure: ConfigCure | None = None, *, runs_anyway: bool = False) -> None:
        """Report what the scheduler would reject or crash on. Reading continues, so that lint lists every error."""
        self.report(FATAL, "error", cause, cure, runs_anyway=runs_anyway)

    def record(self, used: Any, ignored: str = "") -> None:
        """Add this key to the effective config. `ignored` says why the written value is not the one used."""
        self.reader.recorded.append((self, used, ignored))

    def setting(self, used: Any, ignored: str) -> Setting:
        return Setting(
            key=self.label,
            used=self._masked(used),
            written=self._masked(self.value),
            origin="ignored" if ignored else "written" if self.written else "default",
            file=self.found.layer.file,
            line=self.line,
            note=ignored,
        )

    def unknown_key(self, known: Iterable[str], siblings: Iterable[str] = (), *, fatal: bool = False) -> None:
        """Report that nothing reads this key, and offer the nearest that would be read."""
        key = str(self.path[-1])
        near = closest_match(key, known)
        verb = "refuses the unknown key" if fatal else "does not read"
        who = self.reader.installer or self.reader.full_title
        cause = f"{who} {verb} `{key:.80}`." + (f" Did you mean `{near}`?" if near else "")
        cure = self.cure_drop(f"Remove `{key:.80}`.")
        if near and near not in siblings:
            cure = ConfigCure(f"Rename it to `{near}`.", self.rename(near))
        self.report(FATAL if fatal else "unknown-key", "error" if fatal else "warning", cause, cure)
        self.record(None, cause)

    def unknown_name(
        self, what: str, known: Iterable[str], *, fatal: bool = False, otherwise: ConfigCure | None = None
    ) -> None:
        """Report an unknown name of a plugin, action or the like. `otherwise` is the cure if no name is close."""
        near = closest_match(self.text, known)
        cause = f"{self.reader.full_title} has no {what} `{self.text:.80}`, and {'refuses' if fatal else 'skips'} it."
        cause += f" Did you mean `{near}`?" if near else ""
        cure = self.cure_put(near) if near else otherwise
        self.report(FATAL if fatal else "unknown-key", "error" if fatal else "warning", cause, cure)
        self.record(None, cause)


def closest_match(word: str, known: Iterable[str]) -> str:
    by_spelling = {name.lower(): name for name in known}
    word = word.lower()[:200]
    near = difflib.get_close_matches(word, by_spelling, 1, 0.75)
    near = near or [name for name in by_spelling if name.endswith(f".{word}") or word.endswith(f".{name}")]
    near = near or [name for name in by_spelling if len(name) > 2 and word.startswith(name)]
    return by_spelling[near[0]] if near else ""
