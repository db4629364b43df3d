"""A plan as a diff that hides nothing."""

from collections.abc import Collection

from console.live.targets.edits import CONFIG_MAP, Edit, Side
from console.live.targets.plan import Plan
from scheduler.config.diffs import unified_diff


def diff(plan: Plan, *, masked: bool = False, goal: Side = "after", without: Collection[str] = ()) -> str:
    """Unified, with the config first. `masked` is for viewers, and hides credentials alone.

    `goal` is the side that is written, and `without` has the titles of objects to leave out.
    """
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
    """Some characters that print as nothing end a comment in YAML, or turn the text around on a page."""
    if line.isprintable():
        return line
    return "".join(each if each.isprintable() or each == "\t" else f"⟨U+{ord(each):04X}⟩" for each in line)
