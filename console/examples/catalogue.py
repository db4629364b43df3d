"""The examples that ship. Each is a folder here, with an example.toml that names its files."""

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
    """The example with its trouble cured. What is left out is as in the example."""

    title: str
    description: str
    manifests: list[str] | None = None
    config: list[str] | None = None
    version: str | None = None
    flags: dict[str, str] | None = None
    scenario_file: str | None = None
    keeps_finding: bool = False
    """It relieves the trouble but leaves its cause, as an upgrade may."""


class Example(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    slug: str
    order: int = 100
    """Its place among the examples. The five situations come first, by their numbers."""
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
    """The code of the finding that names its trouble."""
    map: str = ""
    """What the node map shows, if the trouble is best seen there."""
    measure: str = "pods_pending"
    """A number of `scheduler.analysis.outlooks.measures`, which every cure lowers."""
    cures: list[Twin] = []

    def cured(self, twin: Twin) -> "Example":
        fields = ("manifests", "config", "version", "flags", "scenario_file")
        changes = {field: getattr(twin, field) for field in fields if getattr(twin, field) is not None}
        return msgspec.structs.replace(self, **changes)

    def cure_of(self, twin: Twin) -> Cure:
        """Its title, and a diff of all that the twin has otherwise."""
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
    """By slug, in their order."""
    found = (
        msgspec.convert({**tomllib.loads(path.read_text("utf-8")), "slug": path.parent.name}, Example)
        for path in FOLDER.glob("*/example.toml")
    )
    return {each.slug: each for each in sorted(found, key=lambda each: (each.order, each.slug))}


def example_named(slug: str) -> Example:
    if slug not in examples():
        raise InputError(f"There is no example named {slug!r}.")
    return examples()[slug]
