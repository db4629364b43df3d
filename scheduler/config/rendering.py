"""Values as YAML or JSON text."""

import json
import re
from typing import Any

from scheduler.config.tree import typed

_BARE = re.compile(r"[A-Za-z0-9_][\w./*=-]*", re.ASCII)
_BARE_IN_BLOCK = re.compile(r"[A-Za-z0-9_][\w./*=-]*(?:, ?[\w./*=-]+)*", re.ASCII)
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def quoted(text: str) -> str:
    """A string that YAML and JSON read alike."""
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(text, ensure_ascii=False))


def inline(value: Any, *, as_json: bool = False, in_flow: bool = True) -> str:
    if isinstance(value, dict):
        pairs = (f"{inline(key, as_json=as_json)}: {inline(each, as_json=as_json)}" for key, each in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(inline(each, as_json=as_json) for each in value) + "]"
    if not isinstance(value, str):
        return json.dumps(value)
    bare = not as_json and (_BARE if in_flow else _BARE_IN_BLOCK).fullmatch(value) and typed(value) == value
    return value if bare else quoted(value)


def block(value: Any) -> list[str]:
    """The lines of block-style YAML, with a list's dashes under its key as kubectl writes them."""
    if not is_filled(value):
        return [inline(value, in_flow=False)]
    lines = []
    if isinstance(value, list):
        for first, *rest in map(block, value):
            lines += [f"- {first}", *(f"  {line}" for line in rest)]
        return lines
    for key, each in value.items():
        if is_filled(each):
            lines += [f"{inline(key)}:", *under_key(each)]
        else:
            lines.append(f"{inline(key)}: {inline(each, in_flow=False)}")
    return lines


def under_key(value: Any) -> list[str]:
    return block(value) if isinstance(value, list) else [f"  {line}" for line in block(value)]


def is_filled(value: Any) -> bool:
    return isinstance(value, dict | list) and bool(value)
