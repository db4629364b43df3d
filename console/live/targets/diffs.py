"""A plan as a diff that hides nothing."""

from console.live.targets.edits import CONFIG_MAP, Edit
from console.live.targets.plan import Plan
from scheduler.config.diffs import unified_diff


def diff(plan: Plan, *, masked: bool = False) -> str:
    """Unified, with the config first. `masked` is for viewers, and hides credentials alone."""
    lines = (
        line
        for edit in sorted(plan.written, key=lambda edit: edit.kind != CONFIG_MAP)
        for line in unified_diff(
            edit.text("before"),
            edit.text("after"),
            f"a/{edit.title}",
            f"b/{_heading(edit)}",
            masked=masked and edit.kind == CONFIG_MAP,
            split=_lines,
        )
    )
    return "".join(f"{line}\n" for line in lines)


def _heading(edit: Edit) -> str:
    if edit.kind != CONFIG_MAP:
        return f"{edit.title} (new)" if edit.before is None else edit.title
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
