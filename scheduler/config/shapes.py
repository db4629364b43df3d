"""Strict decoding: a config checked against the shape of the Go struct that receives it."""

from typing import Any

from scheduler import limits
from scheduler.config.arguments import TYPE_NAMES, intended_value
from scheduler.config.reader import ConfigCursor
from scheduler.config.serializer import inline

Shape = Any
"""A dict of shapes by key (`{str: shape}` for any key), a list of one shape, a type, or `object` for anything."""


def check_size(root: ConfigCursor) -> None:
    """Reject a plugin config that is far larger than any real one."""
    size = root.node.size if root.node else 0
    limits.PLUGIN_CONFIG_VALUES.check(size, root.found.layer.file, f"line {root.nearest_line}")


def check_shape(cursor: ConfigCursor, shape: Shape) -> bool:
    """Report each unknown key and wrong type as fatal. Return whether there were none. Null fits every shape."""
    if not cursor.written or shape is object:
        return True
    kind = shape if isinstance(shape, type) else type(shape)
    if not _has_type(cursor, kind):
        report_wrong_type(cursor, kind)
        return False
    fits = [check_shape(item, shape[0]) for item in cursor.items() if shape is not list]
    entries = cursor.entries() if shape is not dict else {}
    for key, child in entries.items():
        if key in shape or str in shape:
            fits.append(check_shape(child, shape.get(key, shape.get(str))))
        else:
            child.unknown_key(shape, entries, fatal=True)
            fits.append(False)
    return all(fits)


def _has_type(cursor: ConfigCursor, kind: type) -> bool:
    """The decoders take 10.0 for an integer, and 10 for a float."""
    if kind is int and cursor.holds(float):
        return bool(cursor.value.is_integer())
    return cursor.holds(kind) or (kind is float and cursor.holds(int))


def report_wrong_type(cursor: ConfigCursor, kind: type) -> None:
    intended = (kind is str and cursor.text) or intended_value(cursor.value, kind)
    cure = None if intended is None else cursor.cure_put(intended, f"Write {inline(intended)}.")
    cursor.fatal(f"`{cursor.label:.200}` is {cursor.shown}, but must be {TYPE_NAMES[kind]}.", cure)


def repeated_keys(cursor: ConfigCursor) -> list[ConfigCursor]:
    """Return the keys, at any depth, that occur twice in their mapping."""
    found = [cursor[key.text] for key in cursor.node.repeated] if cursor.node else []
    return found + [key for child in (*cursor.items(), *cursor.entries().values()) for key in repeated_keys(child)]
