"""Strict decoding: a config checked against the shape of the Go struct that receives it."""

from typing import Any

from scheduler import limits
from scheduler.config.arguments import KINDS, meant_as
from scheduler.config.reading import Mend, Place
from scheduler.config.rendering import inline

Shape = Any
"""A dict of shapes by key (`{str: shape}` for any key), a list of one shape, a type, or `object` for anything."""


def check_size(root: Place) -> None:
    """For a config that lists plugins, which no real one does by the thousand."""
    limits.PLUGIN_CONFIG_VALUES.check(root.node.size if root.node else 0, root.found.layer.file, f"line {root.near}")


def check_shape(place: Place, shape: Shape, *, whole_floats: bool = False) -> bool:
    """Report each unknown key and wrong type as fatal, and say whether there was none. Null suits every shape."""
    if not place.written or shape is object:
        return True
    kind = shape if isinstance(shape, type) else type(shape)
    if not has_kind(place, kind, whole_floats=whole_floats):
        refuse_kind(place, kind)
        return False
    fits = [check_shape(item, shape[0], whole_floats=whole_floats) for item in place.items() if shape is not list]
    entries = place.entries() if shape is not dict else {}
    for key, child in entries.items():
        if key in shape or str in shape:
            fits.append(check_shape(child, shape.get(key, shape.get(str)), whole_floats=whole_floats))
        else:
            child.unknown_key(shape, entries, fatal=True)
            fits.append(False)
    return all(fits)


def has_kind(place: Place, kind: type, *, whole_floats: bool = False) -> bool:
    if kind is int and whole_floats and place.holds(float):
        return bool(place.value.is_integer())
    return place.holds(kind) or (kind is float and place.holds(int))


def refuse_kind(place: Place, kind: type) -> None:
    meant = (kind is str and place.text) or meant_as(place.value, kind)
    mend = None if meant is None else Mend(f"Write {inline(meant)}.", place.put(meant))
    place.fatal(f"`{place.label:.200}` is {place.shown}, but must be {KINDS[kind]}.", mend)


def repeated_keys(place: Place) -> list[Place]:
    """The keys at any depth that stand twice in their mapping."""
    found = [place[key.text] for key in place.node.repeated] if place.node else []
    return found + [each for child in (*place.items(), *place.entries().values()) for each in repeated_keys(child)]
