"""A study's tables as CSV."""

import csv
import io
from collections.abc import Iterator, Sequence

from console.studies.charts import moved_rows
from console.studies.schema import StudyAnswer
from scheduler.errors import InputError
from scheduler.simulation.metrics import METRICS

Row = Sequence[object]


def tables_of(answer: StudyAnswer) -> dict[str, list[Row]]:
    """The tables that the answer has, by name. Each begins with its header."""
    tables = {
        "metrics": _metrics(answer),
        "means": _means(answer),
        "moved": _moved(answer),
        "trials": _trials(answer),
        "nodes": _nodes(answer),
        "moves": _moves(answer),
        "answer": _answer(answer),
    }
    return {name: rows for name, table in tables.items() if (rows := list(table))}


def as_csv(answer: StudyAnswer, name: str = "") -> bytes:
    """The named table, or else the first. The byte order mark tells Excel that it is UTF-8."""
    tables = tables_of(answer)
    if (name := name or next(iter(tables), "")) not in tables:
        raise InputError(f"This study's tables are: {', '.join(tables) or 'none yet'}.", place="table")
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows([map(_escape_formula, row) for row in tables[name]])
    return text.getvalue().encode("utf-8-sig")


def _escape_formula(cell: object) -> object:
    """A spreadsheet reads text that begins with anything but a letter as a formula, a number or a date, if it can."""
    return f"'{cell}" if isinstance(cell, str) and cell and not cell[0].isalpha() else cell


def _metrics(answer: StudyAnswer) -> Iterator[Row]:
    cases = [(comparison.scenario, comparison.metrics) for comparison in answer.comparisons]
    if cases := cases + ([("", answer.tuning.metrics)] if answer.tuning else []):
        yield "scenario", "metric", "unit", "a", "b", "change", "low", "high", "margin", "verdict"
    for scenario, metrics in cases:
        for name, difference in metrics.items():
            figures = difference.a, difference.b, difference.change, difference.low, difference.high, difference.margin
            yield scenario, name, METRICS[name].unit, *(round(value, 9) for value in figures), difference.verdict


def _means(answer: StudyAnswer) -> Iterator[Row]:
    if unjudged := answer.unjudged:
        yield "scenario", "seeds", "metric", "unit", "a", "b", "least_change", "most_change"
        for name, means in unjudged.metrics.items():
            yield unjudged.scenario, unjudged.seeds, name, METRICS[name].unit, means.a, means.b, means.least, means.most


def _moved(answer: StudyAnswer) -> Iterator[Row]:
    if answer.comparisons:
        yield "scenario", "workload", "moved_by_change", "moved_by_ties"
    for comparison in answer.comparisons:
        yield from ((comparison.scenario, *row) for row in moved_rows(comparison))


def _trials(answer: StudyAnswer) -> Iterator[Row]:
    if not answer.trials:
        return
    metrics = list(answer.trials[0].metrics)
    controls = sorted({name for trial in answer.trials for name in trial.changes})
    yield "trial", *metrics, *(f"{name} held out" for name in metrics), "within_limits", "on_front", *controls
    for trial in answer.trials:
        held_out = (trial.held_out[name].b if trial.held_out else "" for name in metrics)
        changes = (trial.changes.get(name, "") for name in controls)
        yield trial.number, *map(trial.metrics.get, metrics), *held_out, trial.within_limits, trial.on_front, *changes


def _nodes(answer: StudyAnswer) -> Iterator[Row]:
    if answer.spare:
        yield "node", "could_go", "why_not"
        yield from ((name, True, "") for name in answer.spare.nodes)
        yield from ((name, False, why) for name, why in answer.spare.kept.items())


def _moves(answer: StudyAnswer) -> Iterator[Row]:
    if answer.room:
        yield "job", "pods", "from", "to", "has_controller"
        for move in answer.room.moves:
            yield move.job, move.pods, " ".join(move.before), " ".join(move.after), move.has_controller


def _answer(answer: StudyAnswer) -> Iterator[Row]:
    if copies := answer.copies:
        yield "fits", "pods_per_copy", "runs_out", "message"
        yield copies.fits, copies.pods_per_copy, copies.runs_out, copies.message
    if nodes := answer.nodes:
        yield "nodes", "pending_before", "pending_after", "message"
        yield nodes.nodes, nodes.pending_before, nodes.pending_after, nodes.message
