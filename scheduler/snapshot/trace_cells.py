"""The cells of a job trace: numbers as any locale writes them, times, names, tolerations and node selectors."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import UTC, datetime

from scheduler.errors import InputError
from scheduler.model.durations import parse_duration
from scheduler.snapshot.workloads.plans import short_hash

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


def decimal_mark(cells: Iterable[str]) -> str:
    """The mark that a file's numbers show. Empty if none shows one, or they differ."""
    marks = set()
    for cell in cells:
        if ("," in cell or "." in cell) and (parts := _parts(cell)) and not _EITHER.fullmatch(parts[0]):
            marks |= {mark for mark, form in _BY_DECIMAL_MARK.items() if form.fullmatch(parts[0])}
    return marks.pop() if len(marks) == 1 else ""


def is_ambiguous(cell: str) -> bool:
    """Whether its one mark could be decimal or group thousands, as in 1.500."""
    return bool((parts := _parts(cell)) and _EITHER.fullmatch(parts[0]))


def plain_number(cell: str, mark: str) -> str:
    """A number and its unit with a decimal point and no grouping. Any other cell comes back as it is."""
    if not (parts := _parts(cell)):
        return cell
    digits, unit = parts
    for tried in (mark or ".", ".", ","):
        if _BY_DECIMAL_MARK[tried].fullmatch(digits):
            return digits.replace("," if tried == "." else ".", "").replace(",", ".") + unit
    return cell


def seconds(cell: str, *, dates: bool) -> float:
    """A length of time or, with `dates`, also a moment, counted from 1970."""
    if not cell:
        raise InputError("it has no value; give one, or remove the row")
    if NUMBER.fullmatch(cell):
        return _moment(cell) if dates and float(cell) >= DATES_FROM else _length(cell)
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
    """A name that Kubernetes takes. Where more than accents and punctuation would be lost, a hash stands for it."""
    if _NAME.fullmatch(name := re.sub(r"[_ ]", "-", written.lower())):
        return name
    letters = "".join(
        char for char in unicodedata.normalize("NFKD", written.casefold()) if not unicodedata.combining(char)
    )
    name = re.sub(r"[^a-z0-9]+", "-", letters).strip("-")
    is_whole = _NAME.fullmatch(name) and all(char.isascii() for char in letters if char.isalnum())
    return name if is_whole else distinct_name(name, written)


def distinct_name(name: str, written: str) -> str:
    return f"{name[:54].rstrip('-.') or 'job'}-{short_hash(unicodedata.normalize('NFC', written), 8)}"


def tolerations(cell: str) -> tuple[dict[str, str], ...]:
    """Each is written as `kubectl taint` writes the taint. No value, or no effect, tolerates any."""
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


def _duration(text: str) -> float:
    """Go's form, and also days, units in words and ISO 8601's form."""
    if iso := _ISO_DURATION.fullmatch(text):
        text = "".join(iso.groups(""))
    text = _UNIT_WORDS.sub(lambda word: word[0][0], text)
    if days := re.fullmatch(r"([0-9]{1,5}(?:\.[0-9]{1,9})?)d([0-9].*)?", text):
        return float(days[1]) * 86400 + parse_duration(days[2] or "0")
    return parse_duration(text)


def _length(cell: str) -> float:
    if float(cell) >= 10**12:
        raise InputError(f"{cell} seconds is too long a time; if they are not seconds, give the unit, as in 1500ms")
    return float(cell)


def _moment(cell: str) -> float:
    """From 2001 to 2128, a count of seconds, milliseconds, microseconds or nanoseconds tells its unit by its size."""
    for scale in (10**3, 10**6, 10**9):
        if DATES_FROM <= float(cell) / scale < _DATES_UNTIL:
            if "e" in cell.lower() and len(cell.lower().partition("e")[0]) < 11:
                raise InputError(f"{cell} has lost its last digits, as in a spreadsheet; export it in full")
            return float(cell) / scale
    if float(cell) >= 10**12:
        raise InputError(f"{cell} is no time since 1970; write a date such as 2026-01-31T09:00:00Z")
    return float(cell)
