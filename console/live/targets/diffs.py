"""A plan as a unified diff, in which invisible characters are spelt out."""

from collections.abc import Collection

from console.live.targets.edits import CONFIG_MAP, Edit, Side
from console.live.targets.plan import Plan
from scheduler.masking.diffs import unified_diff


def diff(plan: Plan, *, masked: bool = False, goal: Side = "after", without: Collection[str] = ()) -> str:
    """The diff to the side `goal`, config first, `without` the objects of these titles. `masked` hides credentials."""
    lines = (
        line
        for edit in sorted(plan.written, key=lambda edit: edit.kind != CONFIG_MAP)
        if edit.title not in without
        for line in unified_diff(
            edit.text("before" if goal == "after" else "after"),
            edit.text(goal),
            f"a/{edit.title}",
            f"b/{_heading(edit, goal)}",
            masked=masked and edit.kind == CONFIG_MAP,
            split=_lines,
        )
    )
    return "".join(f"{line}\n" for line in lines)


def _heading(edit: Edit, goal: Side) -> str:
    if edit.kind != CONFIG_MAP:
        return f"{edit.title} ({'new' if goal == 'after' else 'deleted'})" if edit.before is None else edit.title
    changed = edit.patch(edit.before or {}, "after").values()
    return f"{edit.title}, key {', '.join(key for section in changed for key in section)}"


def _lines(text: str) -> list[str]:
    *lines, last = text.split("\n")
    return [*map(_visible, lines), *([f"{_visible(last)}⟨no newline⟩"] if last else [])]


def _visible(line: str) -> str:
    """Some unprintable characters end a YAML comment, or reverse the direction of text on a page."""
    if line.isprintable():
        return line
    return "".join(char if char.isprintable() or char == "\t" else f"⟨U+{ord(char):04X}⟩" for char in line)
