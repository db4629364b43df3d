"""YAML scalars as go-yaml v2 resolves them (its `resolve.go`). kubectl and the schedulers use that library."""

import math
import re
from typing import Any

import yaml

Scalar = bool | int | float | str | None

_WORDS: dict[str, bool | float | None] = {
    spelling: value
    for words, value in (("y yes on true", True), ("n no off false", False), ("~ null", None))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_WORDS |= {"": None, ".nan": math.nan, ".NaN": math.nan, ".NAN": math.nan}
_WORDS |= {sign + word: float(f"{sign}inf") for sign in ("", "+", "-") for word in (".inf", ".Inf", ".INF")}
_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO][0-7]+|(0[0-7]*)|[1-9][0-9]*)")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")


def parse_plain_scalar(text: str) -> Scalar:
    """What an unquoted scalar means: `on` is true, `010` is 8, `1e3` is a float, and `1:30` and a date are text."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789" or len(text) > 100 or text.startswith("._"):
        return text
    digits = text.replace("_", "")
    if whole := _INTEGER.fullmatch(digits):
        number = int(digits, 8 if whole[1] else 0)
        return number if abs(number) < 2**63 else float(number)
    return float(digits) if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)) else text


def scalar_value(text: str, style: str | None, tag: str | None) -> Scalar:
    """The value of any scalar. It is text if it is quoted, a block, or tagged with no other known type."""
    if tag:
        return parse_plain_scalar(text) if tag.rpartition(":")[2] in ("int", "float", "bool", "null") else text
    return text if style else parse_plain_scalar(text)


def is_merge_key(text: str, style: str | None) -> bool:
    """Whether a key is `<<`. In go-yaml, unlike the YAML spec, merged keys replace those written above it."""
    return text == "<<" and not style


class Dumper(yaml.CSafeDumper):
    """Also quotes strings such as `y` and `1e3`, which PyYAML leaves bare and go-yaml reads as other types."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        tag: str = super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]
        is_bare_text = kind is yaml.ScalarNode and implicit[0] and tag.endswith(":str")
        return "tag:yaml.org,2002:null" if is_bare_text and parse_plain_scalar(value) != value else tag
