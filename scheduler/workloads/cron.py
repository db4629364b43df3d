"""Cron schedules, as Kubernetes reads them with `ParseStandard` of robfig/cron v3. Times are seconds since 1970.

croniter and cronsim differ from it at changes of daylight saving time, lack `@every`, and accept `7` and `L`.
"""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from functools import cache
from math import floor, inf
from zoneinfo import ZoneInfo, available_timezones

from scheduler.errors import InputError
from scheduler.model.durations import parse_duration

_MACROS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_FIELDS = (
    ("minute", range(60), ()),
    ("hour", range(24), ()),
    ("day of the month", range(1, 32), ()),
    ("month", range(1, 13), _MONTHS),
    ("day of the week", range(7), _WEEKDAYS),
)
_RANGE = re.compile(r"(?:[*?]|(?P<first>\w{1,9})(?:-(?P<last>\w{1,9}))?)(?:/(?P<step>[0-9]{1,9}))?", re.ASCII)
_ZONE_PREFIX = re.compile(r"(?:CRON_)?TZ=(\S*) (.*)", re.DOTALL)
# robfig/cron gives up at the end of the fifth year ahead. The last time leaves `datetime` a day for any zone's offset.
_SEARCH_SECONDS, _LAST_TIME = 6 * 366 * 86400, datetime(9999, 12, 30, tzinfo=UTC).timestamp()
_zone_names = cache(available_timezones)


@dataclass(frozen=True)
class Interval:
    """`@every`, which counts from the previous time and ignores the calendar."""

    seconds: int

    def next(self, after: float) -> float:
        return floor(after) + self.seconds


@dataclass(frozen=True)
class Crontab:
    """The values that each of the five fields allows."""

    minutes: frozenset[int]
    hours: frozenset[int]
    days: frozenset[int]
    months: frozenset[int]
    weekdays: frozenset[int]
    either_day: bool
    """Whether a date needs to match only one of the two day fields, as it does when neither is `*`."""
    zone: tzinfo

    @property
    def reads_calendar(self) -> bool:
        """Whether the hour or the date matters, and so the time zone."""
        every_day = self._combine(len(self.days) == 31, len(self.weekdays) == 7)
        return not (every_day and len(self.hours) == 24 and len(self.months) == 12)

    def next(self, after: float) -> float:
        """The first later time whose local clock reading matches, or infinity if none does.

        So a time that daylight saving skips does not occur on that day, and one that it repeats occurs twice.
        """
        time = (floor(max(after, -60) / 60) + 1) * 60
        while time < min(after + _SEARCH_SECONDS, _LAST_TIME):
            local = datetime.fromtimestamp(time, self.zone)
            on_day = self._combine(local.day in self.days, local.isoweekday() % 7 in self.weekdays)
            if not (on_day and local.month in self.months):
                # Stop two hours short of midnight, since a change of daylight saving can shorten the day by that much.
                time += max(21 - local.hour, 0) * 3600 + (60 - local.minute) * 60
            elif local.hour not in self.hours:
                time += (60 - local.minute) * 60
            elif local.minute in self.minutes:
                return time
            else:
                time += 60
        return inf

    def _combine(self, by_date: bool, by_weekday: bool) -> bool:
        return (by_date or by_weekday) if self.either_day else (by_date and by_weekday)


Schedule = Interval | Crontab


def parse_schedule(text: str, zone: tzinfo = UTC) -> Schedule:
    """A `TZ=` or `CRON_TZ=` prefix, which old CronJobs may have, overrides `zone`."""
    if prefixed := _ZONE_PREFIX.fullmatch(text):
        zone, text = load_zone(prefixed[1] or None), prefixed[2].strip()
    if text.startswith("@every "):
        return Interval(max(floor(parse_duration(text.removeprefix("@every "))), 1))
    fields = _MACROS.get(text, text).split()
    if len(fields) != len(_FIELDS):
        raise InputError(f"{text!r:.60} is not a schedule; write five fields, as in '30 2 * * mon-fri', or @daily")
    minutes, hours, days, months, weekdays = (
        frozenset(value for part in field.split(",") if part for value in _parse_range(part, *bounds))
        for field, bounds in zip(fields, _FIELDS, strict=True)
    )
    return Crontab(minutes, hours, days, months, weekdays, not (_has_star(fields[2]) or _has_star(fields[4])), zone)


def latest_due(schedule: Schedule, after: float, now: float) -> float | None:
    """The latest scheduled time in (`after`, `now`], as `mostRecentScheduleTime` in cronjob/utils.go finds it.

    That jumps ahead by the gap between the first two times. So it can overlook an old time of an uneven schedule.
    """
    time = schedule.next(after)
    if time > now:
        return None
    if (gap := schedule.next(time) - time) <= now - time:
        time = schedule.next(time + ((now - time) // gap - 1) * gap)
    latest = None
    while time <= now:
        latest, time = time, schedule.next(time)
    return latest


def _parse_range(text: str, field: str, allowed: range, names: tuple[str, ...]) -> range:
    def number(word: str) -> int:
        return allowed[names.index(word.lower())] if word.lower() in names else int(word) if word.isdigit() else -1

    if found := _RANGE.fullmatch(text):
        first, step = number(found["first"]) if found["first"] else allowed[0], int(found["step"] or 1)
        # A single value with a step, such as 5/15, runs to the end of the field.
        is_single = found["first"] and not found["step"]
        last = number(found["last"]) if found["last"] else first if is_single else allowed[-1]
        if allowed[0] <= first <= last <= allowed[-1] and step:
            return range(first, last + 1, step)
    raise InputError(f"{text!r:.60} is not a valid {field}: use {allowed[0]} to {allowed[-1]}, and rising ranges")


def _has_star(field: str) -> bool:
    """A step above 1, as in `*/2`, makes it a restricted field, unlike in Vixie cron."""
    return any(re.fullmatch(r"[*?](?:/0*1)?", part) for part in field.split(","))


def load_zone(name: str | None) -> tzinfo:
    if name is None:
        return UTC
    if name == "localtime" or name not in _zone_names():
        raise InputError(f"{name!r:.60} is not a time zone such as Europe/Berlin")
    return ZoneInfo(name)
