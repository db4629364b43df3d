"""Scenarios as they are stored: the YAML that is written, and what the first release wrote."""

from typing import Any

import yaml

from scheduler.snapshot.yaml_scalars import Dumper, typed


class _Blocks(Dumper):
    """It writes a text of several lines as a block."""


class _FirstRelease(yaml.CSafeDumper):
    """It left `y` and `1e3` bare where they were text."""


def _represent_text(dumper: Any, text: str) -> Any:
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)


_Blocks.add_representer(str, _represent_text)
_FirstRelease.add_representer(str, _represent_text)


def dump(value: Any, dumper: type[yaml.CSafeDumper] = _Blocks) -> str:
    return yaml.dump(value, Dumper=dumper, sort_keys=False, allow_unicode=True)


def upgraded(text: str) -> str:
    """The text, with quotes around any bare `y` or `1e3` if the first release wrote it. It must be valid YAML."""
    if not text.startswith("version: 1\n") or not _has_bare_text(text):
        return text
    try:
        value = yaml.load(text, yaml.CSafeLoader)
    except (yaml.YAMLError, ValueError):
        return text
    return dump(value) if dump(value, _FirstRelease) == text else text


def _has_bare_text(text: str) -> bool:
    resolver, found = yaml.resolver.Resolver(), False
    for event in yaml.parse(text, yaml.CSafeLoader):
        if getattr(event, "anchor", None) or getattr(event, "tag", None):
            return False
        if isinstance(event, yaml.ScalarEvent) and not event.style and typed(event.value) != event.value:
            tag = resolver.resolve(yaml.ScalarNode, event.value, (True, False))  # type: ignore[no-untyped-call]
            found = found or tag.endswith(":str")
    return found
