"""A plan as a diff that hides nothing."""

import difflib

from console.live.targets.edits import CONFIG_MAP, Edit, Side
from console.live.targets.plan import Plan


def diff(plan: Plan) -> str:
    """Unified, with the config first."""
    lines = (
        line
        for edit in sorted(plan.written, key=lambda edit: edit.kind != CONFIG_MAP)
        for line in difflib.unified_diff(
            _lines(edit, "before"), _lines(edit, "after"), f"a/{edit.title}", f"b/{_heading(edit)}", lineterm=""
        )
    )
    return "".join(f"{line}\n" for line in lines)


def _heading(edit: Edit) -> str:
    if edit.kind != CONFIG_MAP:
        return f"{edit.title} (new)" if edit.before is None else edit.title
    changed = edit.patch(edit.before or {}, "after").values()
    return f"{edit.title}, key {', '.join(key for section in changed for key in section)}"


def _lines(edit: Edit, side: Side) -> list[str]:
    *lines, last = edit.text(side).split("\n")
    return [*map(_visible, lines), *([f"{_visible(last)}⟨no newline⟩"] if last else [])]


def _visible(line: str) -> str:
    """Some characters that print as nothing end a comment in YAML, or turn the text around on a page."""
    if line.isprintable():
        return line
    return "".join(each if each.isprintable() or each == "\t" else f"⟨U+{ord(each):04X}⟩" for each in line)
