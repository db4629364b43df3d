"""Durations as Go writes them: `90s`, `1h30m`, `1.5h`."""

import re

from scheduler.errors import InputError

_NANOSECONDS = {"ns": 1, "us": 10**3, "µs": 10**3, "μs": 10**3, "ms": 10**6, "s": 10**9, "m": 60 * 10**9}
_NANOSECONDS["h"] = 3600 * 10**9
_PART = re.compile(r"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h)")
_DURATION = re.compile(rf"[+-]?(?:0|(?:{_PART.pattern})+)")
_LONGEST = 100


def parse_duration(value: object) -> float:
    """Return seconds. As in Go, only 0 needs no unit, and there is no unit for days."""
    text = "0" if value == 0 and not isinstance(value, bool) else value
    if not isinstance(text, str) or len(text) > _LONGEST or not _DURATION.fullmatch(text):
        raise InputError(f"{value!r:.60} is not a duration; write it as 30s, 5m or 1h30m")
    nanoseconds = sum(_times(number, _NANOSECONDS[unit]) for number, unit in _PART.findall(text))
    if nanoseconds >= 2**63:
        raise InputError(f"{text!r} is longer than the longest duration, about 292 years")
    return (-nanoseconds if text[0] == "-" else nanoseconds) / 10**9


def _times(number: str, factor: int) -> int:
    """The exact product of a decimal number and a whole one, rounded down."""
    whole, _, decimals = number.partition(".")
    scale: int = 10 ** len(decimals)
    return int(whole + decimals) * factor // scale


def format_duration(seconds: float) -> str:
    """The short form that `parse_duration` reads back: `1h30m`, `2.5s`, `0s`."""
    minutes, nanoseconds = divmod(round(abs(seconds) * 10**9), _NANOSECONDS["m"])
    rest = f"{nanoseconds // 10**9}.{nanoseconds % 10**9:09}".rstrip("0").rstrip(".")
    parts = zip((str(minutes // 60), str(minutes % 60), rest), "hms", strict=True)
    text = "".join(number + unit for number, unit in parts if number != "0")
    return ("-" if seconds < 0 else "") + text if text else "0s"
