"""Reading a job trace's CSV into rows, and normalising the dates, numbers and totals that spreadsheets write."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from math import isclose
from statistics import fmean, median
from typing import NamedTuple

from scheduler import limits
from scheduler.errors import InputError
from scheduler.scenario import trace_cells, trace_sacct
from scheduler.scenario.trace_cells import DATES_FROM, NUMBER

_SPELLINGS = {
    "name": ("job", "job_name", "job_id", "id"),
    "arrival": ("arrival_time", "submit", "submitted", "submit_time", "creation_time", "at"),
    "duration": ("runtime", "run_time"),
    "queue": (),
    "namespace": (),
    "pods": ("replicas",),
    "min_available": ("minavailable", "min_member"),
    "cpu": ("cpus", "cores"),
    "memory": ("mem",),
    "gpu": ("gpus", "num_gpu", "num_gpus", "gpu_count", "npu", "npus"),
    "priority_class": ("priorityclassname", "priorityclass"),
    "tolerations": ("toleration",),
    "node_selector": ("nodeselector", "node_selectors"),
}
_COLUMNS = {spelling: column for column, others in _SPELLINGS.items() for spelling in (column, *others)}
# These columns, and any with a unit, yield to another for the same field. An ID is unique; a name may not be.
_SECOND_CHOICES = frozenset({"name", "job", "job_name", "num_gpus", "gpu_count"})
_NO_VALUE = frozenset({"-", "NaN", "NA", "N/A", "n/a", "#N/A", "NULL", "None", "<none>", "\\N"})
_TEXTS = frozenset({"", "name", "queue", "namespace", "priority_class", "tolerations", "node_selector"})
_TIME_UNITS = {"ms": "ms", "s": "", "sec": "", "seconds": "", "min": "m", "minutes": "m", "h": "h", "hours": "h"}
# By column, the suffix that a unit in the header gives to each bare number below it.
_UNITS = {
    "arrival": _TIME_UNITS,
    "duration": _TIME_UNITS,
    "cpu": {"cores": "", "milli": "m"},
    "memory": {"mi": "Mi", "mib": "Mi", "gi": "Gi", "gib": "Gi", "mb": "M", "gb": "G", "bytes": ""},
}
_HEADER_WITHIN, _FOOTER_ROWS = 20, 8
_SUMS = re.compile(
    r"(?:(?:grand |sub-?)?(?:totals?|total[et]|totaal|total général|sum|summ[ae]|somme|s[ou]ma"
    r"|gesamt(?:summe|ergebnis)?)|ergebnis|razem|toplam|celkem|összesen|yhteensä|i alt|average"
    r"|итого|всего|[合总總][计計]|합계):?",
    re.IGNORECASE,
)
_SUMS_WITHIN = re.compile(rf"(?<![\w-])(?:{_SUMS.pattern})(?![\w-])", re.IGNORECASE)
_STATISTICS: dict[str, Callable[[list[float]], float]] = {
    **dict.fromkeys(("average", "avg", "mean", "mittelwert", "durchschnitt", "moyenne", "promedio", "平均"), fmean),
    **dict.fromkeys(("max", "maximum"), max),
    **dict.fromkeys(("min", "minimum"), min),
    "median": median,
}
_DAY = 86400
# A spreadsheet counts days from 30 December 1899. These are 1970, and the years 2009 to 2050.
_DAY_OF_1970, _LIKELY_DAYS = 25569, (40_000, 55_000)
_COMPACT_DATE = re.compile(r"20[0-9]{2}(?:0[1-9]|1[0-2])[0-3][0-9](?:[0-2][0-9][0-5][0-9])?")


class Row(NamedTuple):
    line: int
    cells: dict[str, str]
    """By column name. Empty cells are left out."""


@dataclass
class Table:
    rows: list[Row] = field(default_factory=list)
    unread: tuple[str, ...] = ()
    ambiguity: InputError | None = None
    """An error for the first cell or row that could be read in two ways."""

    def flag(self, row: Row, column: str, cause: str) -> None:
        self.ambiguity = self.ambiguity or InputError(cause, place=f"line {row.line}, {column}".rstrip(", "))


def read_table(text: str) -> Table:
    lines = io.StringIO(text.removeprefix("\ufeff"), newline=None).readlines()
    above, delimiter, written = _header(lines)
    rows, unread = _rows(lines, above + 1, delimiter), None
    if not _names_the_times(written):
        rows, unread, written = trace_sacct.rows(written, rows), trace_sacct.unread(written), list(trace_sacct.HEADER)
    columns, units = zip(*_columns(written), strict=True)
    if repeated := next((column for column in columns if column and columns.count(column) > 1), None):
        raise InputError(f"two columns give the {repeated}", place=f"line {above + 1}")
    unread = unread or tuple(name for name, read in zip(written, columns, strict=True) if name and not read)
    table = Table(unread=unread)
    width = len("\n".join(written).rstrip().split("\n"))
    labels = {}
    for line, cells in rows:
        limits.TRACE_JOBS.check(len(table.rows) + 1)
        pairs = zip(columns, cells, strict=False)
        row = Row(line, {column: cell for column, cell in pairs if _has_value(column, cell)})
        label = row.cells.get("name") or next(filter(None, cells))
        if _SUMS_WITHIN.search(label) or label.lower() in _STATISTICS:
            labels[line] = label
        if not _SUMS.fullmatch(label) and (len(cells) < width or any(cells[len(columns) :])):
            raise InputError(f"it has {len(cells)} cells, and the header {len(columns)}", place=f"line {line}")
        table.rows.append(row)
    _unify_dates(table)
    _unify_numbers(table, delimiter)
    _drop_sums(table, labels)
    given = {column: unit for column, unit in zip(columns, units, strict=True) if unit is not None}
    _check_times(table, {"arrival", "duration"} - given.keys())
    for row in table.rows:
        for column in given.keys() & row.cells.keys():
            cell = row.cells[column]
            if NUMBER.fullmatch(cell) and not (column == "arrival" and float(cell) >= 1000 * DATES_FROM):
                row.cells[column] += given[column]
    return table


def _header(lines: list[str]) -> tuple[int, str, list[str]]:
    for index, line in enumerate(lines[:_HEADER_WITHIN]):
        for delimiter in ",;\t|":
            cells = next((cells for _, cells in _rows([line[:4096]], 0, delimiter)), [])
            if _names_the_times(cells) or trace_sacct.is_sacct(cells):
                return index, delimiter, cells
    raise InputError(
        "a trace is a CSV file whose header names the columns arrival and duration, "
        "or the output of sacct --parsable2 with JobID, Submit and Elapsed"
    )


def _names_the_times(header: list[str]) -> bool:
    return {"arrival", "duration"} <= {_column(cell)[0] for cell in header}


def _has_value(column: str, cell: str) -> bool:
    """Whether a known column's cell has a value. Databases and data frames write a word for an empty cell."""
    return bool(column and cell) and (cell not in _NO_VALUE or column in ("name", "namespace"))


def _rows(lines: list[str], first: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines[first:], delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield first + reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"this is not valid CSV: {error}", place=f"line {first + reader.line_num}") from error


def _columns(header: list[str]) -> list[tuple[str, str | None]]:
    found = [_column(written) for written in header]
    is_first = [
        unit is None and _spelling(written) not in _SECOND_CHOICES
        for written, (_, unit) in zip(header, found, strict=True)
    ]
    taken = {column for (column, _), first in zip(found, is_first, strict=True) if first}
    return [read if first or read[0] not in taken else ("", None) for read, first in zip(found, is_first, strict=True)]


def _spelling(written: str) -> str:
    return re.sub(r"[\s()\[\]-]+", "_", written.lower()).strip("_")


def _column(written: str) -> tuple[str, str | None]:
    """The column, and the unit that its header names. A name with a domain is an extended resource."""
    if re.fullmatch(r"[a-z0-9-]+(\.[a-z0-9-]+)+/[\w.-]+", written):
        return written, None
    name = _spelling(written)
    if name in _COLUMNS:
        return _COLUMNS[name], None
    stem, _, unit = name.rpartition("_")
    column = _COLUMNS.get(stem, "")
    return (column, _UNITS[column][unit]) if unit in _UNITS.get(column, ()) else ("", None)


def _unify_dates(table: Table) -> None:
    dates = trace_cells.iso_dates(row.cells.get("arrival", "") for row in table.rows)
    for row in table.rows:
        if (cell := row.cells.get("arrival", "")) in dates:
            row.cells["arrival"] = dates[cell]


def _unify_numbers(table: Table, delimiter: str) -> None:
    numbers = [(row, column) for row in table.rows for column in row.cells if column not in _TEXTS]
    numbers = [(row, column) for row, column in numbers if row.cells[column].strip("0123456789")]
    mark = trace_cells.decimal_mark(row.cells[column] for row, column in numbers)
    for row, column in numbers:
        cell = row.cells[column]
        if not mark and trace_cells.is_ambiguous(cell) and ("," in cell or delimiter != ","):
            whole, fraction = re.sub("[.,]", "", cell), re.sub(r"[.,]([0-9]{3})", r".\g<1>0", cell)
            cause = f"{cell} could have a decimal mark or group thousands; write {fraction} or {whole}"
            table.flag(row, column, cause)
        row.cells[column] = trace_cells.plain_number(cell, mark)


def _drop_sums(table: Table, labels: dict[int, str]) -> None:
    """Drop each row that is labelled as a total or a mean, and is one. `labels` has those labels by line."""
    jobs: list[Row] = []
    durations: list[float] = []
    since_last = overall = 0.0
    footer = min((row.line for row in table.rows[-_FOOTER_ROWS:]), default=0)
    for row in table.rows:
        arrival, duration, label = _time(row, "arrival"), _time(row, "duration"), labels.get(row.line, "")
        is_plain = bool(_SUMS.fullmatch(label))
        statistic = _STATISTICS.get(label.lower()) if label and row.line >= footer else None
        if label and None in (arrival, duration) and (is_plain or "name" not in row.cells or " " in label):
            since_last = 0
            continue
        is_statistic = bool(statistic and len(jobs) > 1 and _is_close(duration, statistic(durations)))
        is_sum = bool(jobs and _SUMS_WITHIN.search(label) and _is_close(duration, since_last, overall))
        if is_statistic and statistic is fmean and len(set(durations)) > 1:
            continue
        if is_sum and (is_plain or "name" not in row.cells) and not _only_lasts_as_long(row, jobs[-1]):
            since_last = 0
        else:
            if is_plain or is_sum or is_statistic:
                table.flag(row, "", f"{label!r} looks like a row of sums; remove it, or rename the job")
            jobs.append(row)
            durations.append(duration or 0)
            since_last, overall = since_last + durations[-1], overall + durations[-1]
    table.rows = jobs
    if len(jobs) > 2 and _is_unlabelled_sum(jobs[-1], jobs[:-1]):
        table.flag(jobs[-1], "", "its numbers are the sums of those above; remove it, or move it if it is a job")


def _only_lasts_as_long(row: Row, previous: Row) -> bool:
    """Whether a row matches the previous in duration only. A total of one job would have its arrival too."""
    same = [_time(row, column) == _time(previous, column) for column in ("duration", "arrival")]
    return same == [True, False]


def _is_unlabelled_sum(last: Row, others: list[Row]) -> bool:
    """Whether the last row totals the others. Two columns can add up by chance, so a named row needs three."""
    matching_columns = 0
    for column in last.cells.keys() - _TEXTS:
        terms = [_time(row, column) or 0 for row in others]
        if (total := _time(last, column)) is not None:
            if not _is_close(total, sum(terms)):
                return False
            matching_columns += sum(map(bool, terms)) > 1
    return matching_columns >= (3 if "name" in last.cells or "name" not in others[0].cells else 1)


def _is_close(value: float | None, *sums: float) -> bool:
    return value is not None and any(isclose(value, total, rel_tol=1e-6) for total in sums)


def _time(row: Row, column: str) -> float | None:
    with suppress(InputError):
        return trace_cells.seconds(row.cells.get(column, ""), dates=column == "arrival")
    return None


def _check_times(table: Table, unitless: set[str]) -> None:
    """Convert or flag columns of bare numbers that look like something other than seconds."""
    bare = {
        column: [float(row.cells[column]) for row in table.rows]
        for column in unitless
        if table.rows and all(NUMBER.fullmatch(row.cells.get(column, "")) for row in table.rows)
    }
    arrivals, durations = bare.get("arrival"), bare.get("duration")
    are_days = bool(arrivals) and _LIKELY_DAYS[0] <= min(bare["arrival"]) <= max(bare["arrival"]) < _LIKELY_DAYS[1]
    if arrivals and are_days and _are_parts_of_days(arrivals):
        for row, days in zip(table.rows, arrivals, strict=True):
            row.cells["arrival"] = str(round((days - _DAY_OF_1970) * _DAY))
    elif arrivals and are_days and max(arrivals) - min(arrivals) < 1000:
        _flag_unit(table, "arrival", "a spreadsheet's day number", "export dates such as 2026-01-31 09:00:00")
    elif arrivals and all(_COMPACT_DATE.fullmatch(row.cells["arrival"]) for row in table.rows):
        _flag_unit(table, "arrival", "a date", "write it as 2026-01-31T09:00:00Z")
    is_dated = bool(bare) and (_time(table.rows[0], "arrival") or 0) >= DATES_FROM
    for column, values in bare.items():
        has_fractions = any(value % 1 for value in values)
        is_brief = column == "duration" and 0 < median(values) < 1 and is_dated
        if max(values) < 30 and (_are_parts_of_days(values) or (are_days and has_fractions) or is_brief):
            _flag_unit(table, column, "days, as a spreadsheet keeps a time", "export times such as 01:30:00")
    if arrivals and durations and min(arrivals) >= 1000 * DATES_FROM:
        are_round = max(durations) > _DAY and all(duration % 1000 == 0 for duration in durations)
        if are_round or median(durations) > 3 * _DAY:
            _flag_unit(table, "duration", "milliseconds, like the arrivals", "name the column duration_ms")


def _are_parts_of_days(values: list[float]) -> bool:
    """Whether some have the long fractions, such as .0416666667, that whole seconds make of a day."""
    is_long = any(abs(value - round(value, 6)) > 1e-8 for value in values)
    return is_long and all(abs(value * _DAY - round(value * _DAY)) < 0.005 for value in values)


def _flag_unit(table: Table, column: str, other: str, advice: str) -> None:
    row = next((row for row in table.rows if float(row.cells[column])), table.rows[0])
    cause = f"{row.cells[column]} could be seconds or {other}; {advice}, or name the column {column}_s for seconds"
    table.flag(row, column, cause)
