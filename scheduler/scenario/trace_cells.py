"""The cells of a job trace: numbers and dates in any locale, times, names, tolerations and node selectors."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

from scheduler.errors import InputError
from scheduler.model.durations import parse_duration
from scheduler.workloads.plans import short_hash

DATES_FROM = 10**9
"""A number of seconds as large as this is a date, counted from 1970."""
NUMBER = re.compile(r"[0-9]{1,19}(\.[0-9]{1,18})?|\.[0-9]{1,18}|[0-9](\.[0-9]{1,18})?[eE][+-]?[01]?[0-9]")

_DATES_UNTIL = 5 * 10**9
_AMOUNT = re.compile(r"\+?([0-9][0-9.,'’ ]{0,40}?) ?([eE][+-]?[0-9]+|[A-Za-zµ]*)")  # noqa: RUF001
_SPACED = re.compile(r"[0-9]{1,3}(?:['’ ][0-9]{3})+(?:[.,][0-9]+)?")  # noqa: RUF001
_EITHER = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_BY_DECIMAL_MARK = {
    ".": re.compile(r"(?:[0-9]+|[1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3})(?:\.[0-9]+)?"),
    ",": re.compile(r"(?:[0-9]+|[1-9][0-9]{0,2}(?:\.[0-9]{3})+)(?:,[0-9]+)?"),
}
_CLOCK = re.compile(r"(?:([0-9]{1,4})(?:-| days?,? ))?([0-9]{1,5}):([0-5][0-9]):([0-5][0-9](?:[.,][0-9]{1,9})?)")
_ISO_DURATION = re.compile(r"p(?=.)([0-9]+d)?(?:t([0-9.]+h)?([0-9.]+m)?([0-9.]+s)?)?")
_UNIT_WORDS = re.compile(r"days?|h(?:ou)?rs?|min(?:ute)?s?|sec(?:ond)?s?")
_BYTES = re.compile(r"([0-9.]+)([kmgt])(i?)b", re.IGNORECASE)
_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?")
_KEY = r"[A-Za-z0-9][\w./-]{0,316}"
_TOLERATION = re.compile(rf"(\*|{_KEY})(?:=([\w.-]{{0,63}}))?(?::(NoSchedule|PreferNoSchedule|NoExecute))?", re.ASCII)
_LABEL = re.compile(rf"({_KEY})=([\w.-]{{0,63}})", re.ASCII)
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
    """Day, month and year, in the order in which they are written."""
    dotted: bool
    time: str


def decimal_mark(cells: Iterable[str]) -> str:
    """The decimal mark that a file's numbers use. Empty if none shows one, or they differ."""
    marks = set()
    for cell in cells:
        if ("," in cell or "." in cell) and (parts := _parts(cell)) and not _EITHER.fullmatch(parts[0]):
            marks |= {mark for mark, form in _BY_DECIMAL_MARK.items() if form.fullmatch(parts[0])}
    return marks.pop() if len(marks) == 1 else ""


def is_ambiguous(cell: str) -> bool:
    """Whether a number's only mark could be a decimal mark or group thousands, as in 1.500."""
    return bool((parts := _parts(cell)) and _EITHER.fullmatch(parts[0]))


def plain_number(cell: str, mark: str) -> str:
    """Rewrite a number and its unit with a decimal point and no grouping. Any other cell is returned unchanged."""
    if not (parts := _parts(cell)):
        return cell
    digits, unit = parts
    for tried in (mark or ".", ".", ","):
        if _BY_DECIMAL_MARK[tried].fullmatch(digits):
            return digits.replace("," if tried == "." else ".", "").replace(",", ".") + unit
    return cell


def seconds(cell: str, *, dates: bool) -> float:
    """Parse a duration or, with `dates`, also a date, which is counted from 1970."""
    if not cell:
        raise InputError("it has no value; give one, or remove the row")
    if NUMBER.fullmatch(cell):
        return _bare_seconds(cell, dates=dates)
    if clock := _CLOCK.fullmatch(cell):
        parts = (float((part or "0").replace(",", ".")) for part in clock.groups())
        return sum(part * unit for part, unit in zip(parts, (86400, 3600, 60, 1), strict=True))
    if dates and re.match(r"[0-9]{1,2}([-/])[0-9]{1,2}\1", cell):
        raise InputError(f"{cell!r:.60} is not a time: the day or the month could be first; write it as 2026-01-31")
    try:
        if dates and re.match(r"[0-9]{4}[-/]", cell):
            moment = datetime.fromisoformat(cell.upper().replace("/", "-").removesuffix(" UTC"))
            return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        if (length := _duration(cell.lower().replace(" ", ""))) >= 0:
            return length
    except ValueError:
        pass
    forms = "90, 1h30m or 01:30:00" + (", or a date such as 2026-01-31T09:00:00Z" if dates else "")
    raise InputError(f"{cell!r:.60} is not a time; write seconds or a duration, as {forms}")


def memory_quantity(cell: str) -> str:
    """`8GiB` as `8Gi`, and `8GB` as `8G`."""
    if not (found := _BYTES.fullmatch(cell)):
        return cell
    return found[1] + (found[2].upper() + found[3].lower() if found[3] else found[2].upper().replace("K", "k"))


def object_name(written: str) -> str:
    """A valid Kubernetes name. If more than accents and punctuation would be lost, a hash is appended."""
    if _NAME.fullmatch(name := re.sub(r"[_ ]", "-", written.lower())):
        return name
    decomposed = unicodedata.normalize("NFKD", written.casefold())
    letters = "".join(char for char in decomposed if not unicodedata.combining(char))
    name = re.sub(r"[^a-z0-9]+", "-", letters).strip("-")
    is_whole = _NAME.fullmatch(name) and all(char.isascii() for char in letters if char.isalnum())
    return name if is_whole else distinct_name(name, written)


def distinct_name(name: str, written: str) -> str:
    return f"{name[:54].rstrip('-.') or 'job'}-{short_hash(unicodedata.normalize('NFC', written), 8)}"


def tolerations(cell: str) -> tuple[dict[str, str], ...]:
    """Parse tolerations written in `kubectl taint`'s syntax. An omitted value or effect tolerates any."""
    found = []
    for entry in _entries(cell):
        parts = _TOLERATION.fullmatch(entry)
        if not parts or (parts[1] == "*" and parts[2] is not None):
            raise InputError(f"{entry!r:.80} is not a toleration; write key, key=value or key=value:NoSchedule")
        key, value, effect = parts.groups()
        fields = {"key": key.strip("*"), "operator": "Exists" if value is None else "Equal", "value": value}
        found.append({name: text for name, text in (fields | {"effect": effect}).items() if text})
    return tuple(found)


def node_selector(cell: str) -> dict[str, str]:
    labels: dict[str, str] = {}
    for entry in _entries(cell):
        if not (parts := _LABEL.fullmatch(entry)):
            raise InputError(f"{entry!r:.80} is not a node's label; write key=value")
        if labels.setdefault(parts[1], parts[2]) != parts[2]:
            raise InputError(f"{parts[1]} has two values, and no node has both")
    return labels


def _entries(cell: str) -> list[str]:
    return re.findall(r"[^\s,;|]+", re.sub(r" ?= ?", "=", cell))


def _parts(cell: str) -> tuple[str, str] | None:
    """The digits with their commas and points, and the unit."""
    found = _AMOUNT.fullmatch(unicodedata.normalize("NFKC", cell))
    if not found:
        return None
    digits = re.sub(r"[^0-9.,]", "", found[1]) if _SPACED.fullmatch(found[1]) else found[1]
    return digits, found[2]


def _bare_seconds(cell: str, *, dates: bool) -> float:
    """A number with no unit. For a date between 2001 and 2128, its size shows whether it is in s, ms, µs or ns."""
    for scale in (10**3, 10**6, 10**9) if dates else ():
        if DATES_FROM <= float(cell) / scale < _DATES_UNTIL:
            if "e" in cell.lower() and len(cell.lower().partition("e")[0]) < 11:
                raise InputError(f"{cell} has lost its last digits, as in a spreadsheet; export it in full")
            return float(cell) / scale
    if float(cell) < 10**12:
        return float(cell)
    if dates:
        raise InputError(f"{cell} is no time since 1970; write a date such as 2026-01-31T09:00:00Z")
    raise InputError(f"{cell} seconds is too long a time; if they are not seconds, give the unit, as in 1500ms")


def _duration(text: str) -> float:
    """Parse a Go duration, with days, units in words and ISO 8601 durations allowed too."""
    if iso := _ISO_DURATION.fullmatch(text):
        text = "".join(iso.groups(""))
    text = _UNIT_WORDS.sub(lambda word: word[0][0], text)
    if days := re.fullmatch(r"([0-9]{1,5}(?:\.[0-9]{1,9})?)d([0-9].*)?", text):
        return float(days[1]) * 86400 + parse_duration(days[2] or "0")
    return parse_duration(text)


def iso_dates(cells: Iterable[str]) -> dict[str, str]:
    """The ISO form of each date in a column. A date is left out if the order of day and month is ambiguous."""
    dates = {cell: date for cell in set(cells) if (date := _parse_date(cell))}
    day_first = _is_day_first([date for date in dates.values() if len(date.parts[0]) < 4])
    found = {}
    for cell, ((first, second, third), _, time) in dates.items():
        if len(first) == 4:
            found[cell] = f"{first}-{second:0>2}-{third:0>2}T{time}"
        elif day_first is not None:
            day, month = (first, second) if day_first else (second, first)
            found[cell] = f"{third if len(third) == 4 else f'20{third}'}-{month:0>2}-{day:0>2}T{time}"
    return found


def _parse_date(cell: str) -> _Date | None:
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
    """None if ambiguous. Arrivals count from the earliest, so the order does not matter if all are on one day."""
    firsts, seconds, thirds = ({int(date.parts[index]) for date in dates} for index in range(3))
    if len(firsts) == 1 and len(thirds) > 1 and max(thirds) < 100:
        # The year may be first, as in 26/01/31.
        return None
    if all(date.dotted for date in dates):
        return True
    if max(firsts) > 12 or max(seconds) > 12:
        return None if max(firsts) > 12 and max(seconds) > 12 else max(firsts) > 12
    return True if len(firsts) == len(seconds) == len(thirds) == 1 else None
