"""The files from which a chart, a distribution or a cloud makes a scheduler's config, version and flags."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from msgspec import Struct, field, structs

from scheduler.config import splices
from scheduler.config.controls import Control
from scheduler.config.paths import Path, follow
from scheduler.config.reader import ConfigCursor, ConfigReader
from scheduler.config.serializer import block_text
from scheduler.config.setup import Setup
from scheduler.config.tree import YamlNode, list_node, parse
from scheduler.config.wrappers import Located, Rewrite, Signature, find_configs, rewrite_string
from scheduler.errors import InputError


class Installer(Struct, frozen=True, kw_only=True):
    title: str
    signature: Signature
    """Matches the mapping that holds its values. The other fields are given that mapping."""
    config: Callable[[Located, str], Located | None]
    """The config that it installs, given the scheduler's stock one too. None if it installs a text as written."""
    path: Callable[[YamlNode], Path] | None = None
    """Where its values hold the config. None if it generates the config from values of its own."""
    version: Callable[[Located], str] = lambda values: ""
    flags: Callable[[YamlNode], Mapping[str, str]] = lambda values: {}
    check: Callable[[ConfigCursor], None] = lambda values: None
    """Reports what it would refuse, and what the user may not expect of it."""
    offer: Callable[[Control], Control | None] = lambda control: control
    """One of the scheduler's controls as its values can express it, or None if they cannot."""


class Installation(Struct, frozen=True):
    """An installer's values in a setup. Of several files, as with Helm, a later one overrides an earlier one."""

    installer: Installer
    values: Located
    """The mapping that decides the config."""
    version: str = ""
    flags: Mapping[str, str] = field(default_factory=dict)

    def report(self, reader: ConfigReader) -> None:
        """Check the values after the config has been read, and take away the controls that they cannot express."""
        title = self.installer.title
        # The copy shares the reader's findings. In them it is the installer that refuses a key, not the scheduler.
        values = replace(reader, installer=title).cursor(self.values)
        self.installer.check(values)
        if self.installer.path and reader.found.layer.rewrite:
            key = ".".join(map(str, self.installer.path(self.values.node)))
            values.note(
                "stock-config", f"`{key}` is not set, so {title} installs the stock config of {reader.full_title}."
            )
        if self.version and not f"{reader.release}.".startswith(f"{self.version}."):
            reader.assumed.append(f"{reader.full_title}, though the values for {title} name {self.version}")
        offered = {name: own for name, control in reader.controls.items() if (own := self.installer.offer(control))}
        reader.controls, reader.fixed = offered, reader.controls.keys() - offered.keys()


def find_installation(setup: Setup, installers: Sequence[Installer], configs: Sequence[Located]) -> Installation | None:
    """The values that hold one of the `configs` found in the setup or, if there are none, any installer's values."""
    for installer in installers:
        matches = find_configs(setup, [installer.signature])
        usable = [at for at in matches if not configs or any(_holds(installer, at, config) for config in configs)]
        if usable:
            filled = [at for at in usable if installer.path and follow(at.node, installer.path(at.node))]
            version = next(filter(None, map(installer.version, reversed(matches))), "")
            flags = {name: value for at in matches for name, value in installer.flags(at.node).items()}
            return Installation(installer, (filled or usable)[-1], version, flags)
    return None


def _holds(installer: Installer, values: Located, config: Located) -> bool:
    if not installer.path or values.layer.document != config.layer.document:
        return False
    wanted = (*values.layer.strings, (*values.path, *installer.path(values.node)))
    return (*config.layer.strings, config.path)[: len(wanted)] == wanted


def values_at(values: YamlNode, paths: Mapping[str, Path]) -> dict[str, str]:
    """The text of each of the named scalars that is set."""
    nodes = {name: follow(values, path) for name, path in paths.items()}
    return {name: node.text for name, node in nodes.items() if node and node.value is not None and node.text}


def stock_config(values: Located, path: Path, stock: str) -> Located | None:
    """The config of a chart, if its override at `path` is empty. The first edit writes the override."""
    if (written := follow(values.node, path)) and written.value:
        return None
    whole = (*values.path, *path)

    def rewrite(text: str, change: Callable[[str], str]) -> str:
        override = follow(list_node(parse(text)), whole)
        if override and override.value:
            return rewrite_string(text, (whole,), change)
        return text if (changed := change(stock)) == stock else splices.put_text(text, whole, changed)

    parent = follow(values.node, path[:-1])
    holder = structs.replace(values, path=whole[:-1], node=parent) if parent else None
    return structs.replace(_generated(values, stock, rewrite), key=str(path[-1]), holder=holder)


def generated_config(
    values: Located, title: str, to_config: Callable[[Any], Any], to_values: Callable[[Any, Any], Mapping[Path, Any]]
) -> Located:
    """A config generated from values. Given an edited config and the values, `to_values` says what to set."""

    def values_in(text: str) -> Any:
        node = follow(list_node(parse(text)), values.path)
        return node and node.plain()

    def rewrite(text: str, change: Callable[[str], str]) -> str:
        wanted = parse(change(block_text(to_config(values_in(text)))))[0].plain()
        for path, value in to_values(wanted, values_in(text)).items():
            text = splices.update(text, (*values.path, *path), value)
        if _filled(to_config(values_in(text))) != _filled(wanted):
            raise InputError(f"this cannot be set in the values for {title}")
        return text

    return _generated(values, block_text(to_config(values.node.plain())), rewrite)


def _generated(values: Located, text: str, rewrite: Rewrite) -> Located:
    line = values.layer.line(values.node.line)
    layer = structs.replace(values.layer, text=text, line_offset=line, one_line=True, rewrite=rewrite)
    return structs.replace(values, layer=layer, path=(0,), node=layer.roots()[0], key="", holder=None)


def _filled(value: Any) -> Any:
    """The value without its empty lists and mappings."""
    if isinstance(value, dict):
        return {key: kept for key, child in value.items() if (kept := _filled(child)) not in (None, [], {})}
    return [_filled(item) for item in value] if isinstance(value, list) else value
