"""Edits to text against the same edits to plain data, as PyYAML reads them back."""

import json
import random

import pytest
import yaml

from scheduler.config import splices
from scheduler.formats.yaml_scalars import parse_plain_scalar

SCALARS = (1, 0, 2.5, True, None, "word", "two words", "10", "a, b", "on", "x: y", "# no", "", "é", "*", "it's")


def random_value(draw, depth):
    kind = draw.choice(("scalar", "list", "dict", "dict")) if depth else "scalar"
    if kind == "scalar":
        return draw.choice(SCALARS)
    children = [random_value(draw, depth - 1) for _ in range(draw.randint(0, 3))]
    return children if kind == "list" else {f"key{number}": child for number, child in enumerate(children)}


class Indented(yaml.SafeDumper):
    def increase_indent(self, flow=False, indentless=False):
        return super().increase_indent(flow, False)


def dumped(data, **options):
    return yaml.dump(data, sort_keys=False, allow_unicode=True, **options)


STYLES = {
    "block": dumped,
    "indented": lambda data: dumped(data, Dumper=Indented, indent=4),
    "mixed": lambda data: dumped(data, default_flow_style=None),
    "flow": lambda data: dumped(data, default_flow_style=True, width=30),
    "commented": lambda data: "# top\n" + "".join(f"{line}  # c - d\n# e: - f\n" for line in dumped(data).splitlines()),
    "crlf": lambda data: "\ufeff" + dumped(data).replace("\n", "\r\n"),
    "unended": lambda data: dumped(data).rstrip(),
    "json": json.dumps,
    "json-lines": lambda data: json.dumps(data, indent=2),
}


def collections_in(data, path=()):
    if isinstance(data, dict | list):
        yield path, data
        for step, child in data.items() if isinstance(data, dict) else enumerate(data):
            yield from collections_in(child, (*path, step))


def edit_both(draw, text, data):
    path, holder = draw.choice(list(collections_in(data)))
    steps = list(holder if isinstance(holder, dict) else range(len(holder)))
    verb = draw.choice(("put", "add", "drop", "shuffle")) if steps else "add"
    if verb == "shuffle" and isinstance(holder, list):
        draw.shuffle(steps)
        holder[:] = [holder[parent_step] for parent_step in steps]
        return splices.reorder(text, (0, *path), steps)
    if verb == "drop":
        del holder[step := draw.choice(steps)]
        return splices.drop(text, (0, *path, step))
    value = random_value(draw, 2)
    if verb == "add" and isinstance(holder, list):
        holder.append(value)
        return splices.put(text, (0, *path, len(holder) - 1), value)
    step = f"new{draw.randrange(10**6)}" if verb == "add" else draw.choice(steps)
    holder[step] = value
    return splices.put(text, (0, *path, step), value)


@pytest.mark.parametrize("style", STYLES)
def test_an_edit_changes_that_value_and_no_other(style):
    for seed in range(150):
        draw = random.Random(seed)
        data = {"first": random_value(draw, 3), "second": random_value(draw, 3)}
        text = STYLES[style](data)
        for _ in range(4):
            before, text = text, edit_both(draw, text, data)
            assert yaml.load(text, yaml.CSafeLoader) == data, (seed, before, text)
            if style.startswith("json") and len(data) > 1 and "first" in data:
                assert json.loads(text) == data, (seed, before, text)
            if style == "crlf" and "\r\n" in before:
                assert "\n" not in text.replace("\r\n", "")


@pytest.mark.parametrize(
    ("before", "path", "after"),
    [
        pytest.param("a: 1  # why\nb: 2\n", ("a",), "a: 5  # why\nb: 2\n", id="comment-stays"),
        pytest.param("a:\nb: 2\n", ("a",), "a: 5\nb: 2\n", id="empty-value"),
        pytest.param("a: &x {k: 1}\nb: *x\n", ("b", "k"), "a: &x {k: 1}\nb: {k: 5}\n", id="alias-is-written-out"),
        pytest.param(
            "a: &x {k: 1}\nb:\n  <<: *x\n  j: 2\n",
            ("b", "k"),
            "a: &x {k: 1}\nb:\n  <<: *x\n  j: 2\n  k: 5\n",
            id="merged",
        ),
        pytest.param(
            '{"a": 1, // why\n "b": 2,\n}', ("c",), '{"a": 1, // why\n "b": 2,\n "c": 5,\n}', id="json-with-comments"
        ),
    ],
)
def test_spelling_survives(before, path, after):
    assert splices.put(before, (0, *path), 5) == after


@pytest.mark.parametrize(
    ("text", "value"),
    [("on", True), ("No", False), ("010", 8), ("0x1f", 31), ("1_000", 1000), ("1e3", 1000.0), ("1:30", "1:30")],
)
def test_scalars_are_typed_as_go_types_them(text, value):
    assert (parse_plain_scalar(text), type(parse_plain_scalar(text))) == (value, type(value))
