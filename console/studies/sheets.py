"""A study's tables as CSV."""

import csv
import io
from collections.abc import Iterator, Sequence

from console.studies.records import StudyAnswer
from scheduler.errors import InputError
from scheduler.simulation.metrics import METRICS

Row = Sequence[object]


def sheets(answer: StudyAnswer) -> dict[str, list[Row]]:
    """Those that it has, by name. Each begins with its header."""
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
    """With no name, the first. The byte order mark tells Excel that it is UTF-8."""
    found = sheets(answer)
    if (name := name or next(iter(found), "")) not in found:
        raise InputError(f"This study's tables are: {', '.join(found) or 'none yet'}.", place="table")
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows([map(_inert, row) for row in found[name]])
    return text.getvalue().encode("utf-8-sig")


def _inert(cell: object) -> object:
    """A spreadsheet reads text that begins with anything but a letter as a formula, a number or a date, if it can."""
    return f"'{cell}" if isinstance(cell, str) and cell and not cell[0].isalpha() else cell


def _metrics(answer: StudyAnswer) -> Iterator[Row]:
    cases = [(each.scenario, each.metrics) for each in answer.comparisons]
    if cases := cases + ([("", answer.tuning.metrics)] if answer.tuning else []):
        yield "scenario", "metric", "unit", "a", "b", "change", "low", "high", "margin", "verdict"
    for scenario, metrics in cases:
        for name, each in metrics.items():
            figures = each.a, each.b, each.change, each.low, each.high, each.margin
            yield scenario, name, METRICS[name].unit, *(round(value, 9) for value in figures), each.verdict


def _means(answer: StudyAnswer) -> Iterator[Row]:
    if unjudged := answer.unjudged:
        yield "scenario", "seeds", "metric", "unit", "a", "b", "least_change", "most_change"
        for name, means in unjudged.metrics.items():
            yield unjudged.scenario, unjudged.seeds, name, METRICS[name].unit, means.a, means.b, means.least, means.most


def _moved(answer: StudyAnswer) -> Iterator[Row]:
    if answer.comparisons:
        yield "scenario", "workload", "moved_by_change", "moved_by_ties"
    for each in answer.comparisons:
        for name in {**each.moved, **each.moved_by_ties}:
            yield each.scenario, name, each.moved.get(name, 0), each.moved_by_ties.get(name, 0)


def _trials(answer: StudyAnswer) -> Iterator[Row]:
    if not answer.trials:
        return
    metrics = list(answer.trials[0].metrics)
    controls = sorted({name for each in answer.trials for name in each.changes})
    yield "trial", *metrics, *(f"{name} held out" for name in metrics), "within_limits", "on_front", *controls
    for each in answer.trials:
        held_out = (each.held_out[name].b if each.held_out else "" for name in metrics)
        changes = (each.changes.get(name, "") for name in controls)
        yield each.number, *map(each.metrics.get, metrics), *held_out, each.within_limits, each.on_front, *changes


def _nodes(answer: StudyAnswer) -> Iterator[Row]:
    if answer.spare:
        yield "node", "could_go", "why_not"
        yield from ((name, True, "") for name in answer.spare.nodes)
        yield from ((name, False, why) for name, why in answer.spare.kept.items())


def _moves(answer: StudyAnswer) -> Iterator[Row]:
    if answer.room:
        yield "job", "pods", "from", "to", "has_controller"
        for each in answer.room.moves:
            yield each.job, each.pods, " ".join(each.before), " ".join(each.after), each.has_controller


def _answer(answer: StudyAnswer) -> Iterator[Row]:
    if copies := answer.copies:
        yield "fits", "pods_per_copy", "runs_out", "message"
        yield copies.fits, copies.pods_per_copy, copies.runs_out, copies.message
    if nodes := answer.nodes:
        yield "nodes", "pending_before", "pending_after", "message"
        yield nodes.nodes, nodes.pending_before, nodes.pending_after, nodes.message
