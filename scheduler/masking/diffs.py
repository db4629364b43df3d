"""Diffs of configs, with their credentials masked."""

import difflib
import re
from collections.abc import Callable, Iterator

from scheduler.config.credentials import MASK, mask_text
from scheduler.masking.documents import mask_document

_HUNK = re.compile(r"@@ -([0-9]+)(?:,[0-9]+)? \+([0-9]+)")
_HEADS = re.compile(r"^((?:--- .*\n\+\+\+ .*\n)?@@.*\n)", re.MULTILINE)
# A hunk may begin in the middle of a credential: with the lines of a block, or with a variable's value.
_ORPHANS = re.compile(r"(?:[ \t]*(?:[\w+/=.~][^:\n]*|value: .*)\n)*")


def unified_diff(
    before: str,
    after: str,
    old_name: str,
    new_name: str,
    *,
    masked: bool,
    split: Callable[[str], list[str]] = str.splitlines,
) -> Iterator[str]:
    """Yield the diff's lines, without line endings. A masked credential that changed still shows as a changed line."""
    old, new = split(before), split(after)
    shown_old, shown_new = (split(mask_document(text)) for text in (before, after)) if masked else (old, new)
    if (len(shown_old), len(shown_new)) != (len(old), len(new)):
        old, new = shown_old, shown_new
    lines = difflib.unified_diff(old, new, old_name, new_name, lineterm="")
    old_at = new_at = None
    for line in lines:
        if hunk := _HUNK.match(line):
            old_at, new_at = int(hunk[1]) - 1, int(hunk[2]) - 1
        if hunk or old_at is None or new_at is None:
            yield line
            continue
        yield line[0] + (shown_old[old_at] if line[0] == "-" else shown_new[new_at])
        old_at += line[0] != "+"
        new_at += line[0] != "-"


def mask_diff(diff: str) -> str:
    """Mask a diff without its documents. Each side of each hunk is masked using only the lines that it shows."""
    pieces = _HEADS.split(diff)
    pieces[::2] = map(_mask_hunk, pieces[::2])
    return "".join(pieces)


def _mask_hunk(hunk: str) -> str:
    lines = hunk.split("\n")
    for other in "+-":
        side = [number for number, line in enumerate(lines) if not line.startswith(other)]
        text = "\n".join(lines[number][1:] for number in side)
        orphans = _ORPHANS.match(text)
        assert orphans
        text = re.sub(r"(value: )?\S.*", rf"\1{MASK}", orphans[0]) + text[orphans.end() :]
        for number, line in zip(side, mask_text(text).split("\n"), strict=True):
            lines[number] = lines[number][:1] + line
    return "\n".join(lines)
