"""Paths to values in a YAML tree, which need not exist yet."""

from typing import Any

from msgspec import Struct

from scheduler.config.tree import YamlNode


class Named(Struct, frozen=True):
    """The first item of a list that has this `name`."""

    name: str


Step = str | int | Named
Path = tuple[Step, ...]


def child_of(node: YamlNode | None, step: Step) -> YamlNode | None:
    if node is None or isinstance(step, str):
        return node.get(str(step)) if node else None
    items: list[YamlNode] = node.value if isinstance(node.value, list) else []
    if isinstance(step, Named):
        return next((item for item in items if item.text_of("name") == step.name), None)
    return items[step] if step < len(items) else None


def follow(node: YamlNode | None, path: Path) -> YamlNode | None:
    for step in path:
        node = child_of(node, step)
    return node


def nested(path: Path, value: Any) -> Any:
    """Build the smallest structure that has the value at this path."""
    for step in reversed(path):
        if isinstance(step, str):
            value = {step: value}
        else:
            value = [{"name": step.name, **value} if isinstance(step, Named) else value]
    return value
