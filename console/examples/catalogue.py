"""The bundled examples. Each is a folder in this package, with an example.toml that names its files."""

import difflib
import tomllib
from functools import cache
from pathlib import Path
from typing import Literal

import msgspec

from scheduler.config.setup import Document, Setup
from scheduler.errors import InputError
from scheduler.model.result import Cure

FOLDER = Path(__file__).parent


class Twin(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """The example with its problem cured. A field that is None keeps the example's value."""

    title: str
    description: str
    manifests: list[str] | None = None
    config: list[str] | None = None
    version: str | None = None
    flags: dict[str, str] | None = None
    scenario_file: str | None = None
    keeps_finding: bool = False
    """Whether it relieves the problem but leaves its cause, as an upgrade may."""


class Example(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    slug: str
    order: int = 100
    """The position in the list of examples."""
    title: str
    description: str
    hint: str
    """What to try, once it is open."""
    manifests: list[str]
    profile: str
    """The profile's name."""
    config: list[str]
    version: str = ""
    flags: dict[str, str] = {}
    scenario: str
    """The scenario's name."""
    scenario_file: str = "scenario.yaml"
    opens: Literal["trouble", "tuning"] = "trouble"
    finding: str = ""
    """The code of the finding that names the example's problem."""
    map: str = ""
    """What the node map is coloured by, if the problem is best seen there."""
    measure: str = "pods_pending"
    """The key of the metric that every cure lowers."""
    cures: list[Twin] = []

    def cured(self, twin: Twin) -> "Example":
        fields = ("manifests", "config", "version", "flags", "scenario_file")
        changes = {field: getattr(twin, field) for field in fields if getattr(twin, field) is not None}
        return msgspec.structs.replace(self, **changes)

    def cure_of(self, twin: Twin) -> Cure:
        """The twin's title, and its diff against the example."""
        old, new = self._texts(), self.cured(twin)._texts()
        lines = (
            line
            for name in {**old, **new}
            for line in difflib.unified_diff(old.get(name, []), new.get(name, []), name, name, lineterm="")
        )
        return Cure(summary=twin.title, diff="".join(f"{line}\n" for line in lines))

    @property
    def files(self) -> list[Path]:
        return [FOLDER / self.slug / name for name in self.manifests]

    @property
    def setup(self) -> Setup:
        documents = tuple(Document(Path(name).name, self.text_of(name)) for name in self.config)
        return Setup(documents=documents, version=self.version, flags=self.flags)

    @property
    def scenario_text(self) -> str:
        return self.text_of(self.scenario_file)

    def text_of(self, name: str) -> str:
        return (FOLDER / self.slug / name).read_text("utf-8")

    def _texts(self) -> dict[str, list[str]]:
        files = {Path(name).name: self.text_of(name) for name in (*self.manifests, *self.config)}
        running = [f"version: {self.version}", *(f"--{name}={value}" for name, value in self.flags.items())]
        texts = {**files, "scenario": self.scenario_text, "the scheduler": "\n".join(running)}
        return {name: text.splitlines() for name, text in texts.items()}


@cache
def examples() -> dict[str, Example]:
    """The examples by slug, in display order."""
    found = (
        msgspec.convert({**tomllib.loads(path.read_text("utf-8")), "slug": path.parent.name}, Example)
        for path in FOLDER.glob("*/example.toml")
    )
    return {example.slug: example for example in sorted(found, key=lambda example: (example.order, example.slug))}


def example_named(slug: str) -> Example:
    if slug not in examples():
        raise InputError(f"There is no example named {slug!r}.")
    return examples()[slug]
