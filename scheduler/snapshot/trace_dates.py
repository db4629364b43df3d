"""A job trace's dates, as each locale writes them, to ISO 8601."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

_DATE = re.compile(
    r"([0-9]{4}|[0-9]{1,2})([-/.]) ?([0-9]{1,2})\2 ?([0-9]{4}|[0-9]{1,2})\.?"
    r"(?:(?:,? +|T)([0-9]{1,2})[:.]([0-9]{2})(?:[:.]([0-9]{2}(?:[.,][0-9]{1,9})?))?(?: ?([AP])\.? ?M\.?)?"
    r" ?(Z|[-+][0-9:]{2,5})?(?: ?(?:UTC|GMT))?)?",
    re.IGNORECASE,
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_DAY, _YEAR = r"(?P<day>[0-9]{1,2})", r",?[- ](?P<year>[0-9]{4})"
_NAMED_MONTHS = [
    re.compile(rf"(?:[a-z]{{3,9}}, )?{start}{_YEAR}(?P<rest>.*)", re.IGNORECASE | re.ASCII)
    for start in (rf"{_DAY}\.?[- ]{_MONTH}", rf"{_MONTH} {_DAY}")
]


class _Date(NamedTuple):
    parts: tuple[str, str, str]
    """As written."""
    dotted: bool
    time: str


def iso_dates(cells: Iterable[str]) -> dict[str, str]:
    """The ISO form of each date in one column. One is left out if the column does not show where its day is."""
    dates = {cell: date for cell in set(cells) if (date := _parse(cell))}
    day_first = _is_day_first([date for date in dates.values() if len(date.parts[0]) < 4])
    found = {}
    for cell, ((first, second, third), _, time) in dates.items():
        if len(first) == 4:
            found[cell] = f"{first}-{second:0>2}-{third:0>2}T{time}"
        elif day_first is not None:
            day, month = (first, second) if day_first else (second, first)
            found[cell] = f"{third if len(third) == 4 else f'20{third}'}-{month:0>2}-{day:0>2}T{time}"
    return found


def _parse(cell: str) -> _Date | None:
    if not (found := _DATE.fullmatch(_with_month_number(unicodedata.normalize("NFKC", cell)))):
        return None
    first, mark, second, third, hours, minutes, seconds, half, zone = found.groups("")
    # With dots and no time after it, 9.30.00 is a time of day in Finnish.
    if len(first) < 4 and (len(third) == 1 or (mark == "." and len(third) == 2 and not hours)):
        return None
    hour = int(hours or 0) % 12 + 12 * (half.upper() == "P") if half else int(hours or 0)
    return _Date((first, second, third), mark == ".", f"{hour:02}:{minutes or '00'}:{seconds or '00'}{zone}")


def _with_month_number(cell: str) -> str:
    """`31 Jan 2026` or `January 31, 2026` as `2026-1-31`."""
    for form in _NAMED_MONTHS:
        if found := form.fullmatch(cell):
            return f"{found['year']}-{_MONTHS.index(found['month'].lower()) + 1}-{found['day']}{found['rest']}"
    return cell


def _is_day_first(dates: list[_Date]) -> bool | None:
    """Arrivals count from the earliest, so the order does not matter if all are on one day."""
    firsts, seconds, thirds = ({int(date.parts[index]) for date in dates} for index in range(3))
    if len(firsts) == 1 and len(thirds) > 1 and max(thirds) < 100:
        # The year may be first, as in 26/01/31.
        return None
    if all(date.dotted for date in dates):
        return True
    if max(firsts) > 12 or max(seconds) > 12:
        return None if max(firsts) > 12 and max(seconds) > 12 else max(firsts) > 12
    return True if len(firsts) == len(seconds) == len(thirds) == 1 else None
