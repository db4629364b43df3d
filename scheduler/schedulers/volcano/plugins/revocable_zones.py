"""The tdm plugin's arguments: the time of day at which each revocable zone is lent to Volcano."""

import re

from msgspec import Struct

from scheduler.config.arguments import Arguments, DocRow, Field
from scheduler.config.controls import Slider
from scheduler.config.reader import ConfigCursor

DAY = 86_400
ZONES = "tdm.revocable-zone."

_TIME = r"([01]?[0-9]|2[0-3]):([0-5][0-9])"
_WINDOW = re.compile(rf"{_TIME}-{_TIME}")


class Window(Struct, frozen=True):
    """Seconds from midnight, both inclusive. A window that Volcano cannot parse has its `start` after its `end`."""

    written: str
    start: int = 1
    end: int = 0

    def is_open(self, now: float) -> bool:
        return self.start <= int(now % DAY) <= self.end

    def opens_after(self, now: float) -> float:
        return now + (self.start - now - 1) % DAY + 1

    def closes_after(self, now: float) -> float:
        return now + (self.end - now) % DAY + 1


class Windows(Field):
    """Stores each zone's `Window` under `ZONES`."""

    doc_rows = (DocRow(f"{ZONES}NAME"),)

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> None:
        keys = [key for key in arguments.cursor.entries() if ZONES in key]
        arguments.store((ZONES,), {key.replace(ZONES, "", 1): _window(arguments.declare(key)) for key in keys})


def _window(cursor: ConfigCursor) -> Window:
    cursor.record(cursor.value)
    if not cursor.holds(str):
        cursor.fatal(f"Volcano crashes on a window that is not text, such as 10:00-21:00. This is {cursor.shown}.")
    elif found := _WINDOW.fullmatch(cursor.text.strip()):
        start, end = (int(found[at]) * 3600 + int(found[at + 1]) * 60 for at in (1, 3))
        if start >= end and start:
            # Upstream puts the start on today's date, so after midnight the window has not begun yet.
            cursor.warn("value-ignored", f"Volcano closes the window {cursor.shown} at midnight, and not at its end.")
        return Window(cursor.text, start, end if start < end else DAY - 1)
    else:
        cursor.warn("value-ignored", f"{cursor.shown} is not a window such as 10:00-21:00, so the zone never opens.")
    return Window(cursor.text)
