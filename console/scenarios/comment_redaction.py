"""Redacting a scenario's comments. Prose stays; a commented-out line of a manifest must pass the allow-lists."""

import re
from functools import lru_cache
from typing import Any, NamedTuple, get_args

from console.scenarios.yaml_tree import comments, with_line_feeds
from scheduler.allow_lists.metadata import METADATA, bears_on_scheduling
from scheduler.allow_lists.pods import POD_SPEC, VOLUME, keep_container
from scheduler.config.credentials import MASK, mask_lines, mask_text
from scheduler.model.events import Action
from scheduler.scenario.patches import Patch
from scheduler.scenario.schema import Scenario
from scheduler.snapshot.redaction import ALLOWED

_LINE = re.compile(r"""([ \t]*)((?:- +)*)(?:["']?([\w./-]+)["']?:(?:[ \t]+|$))?(.*)""")
_MARK = re.compile(r"(?:[ \t]*#+ ?)+")
# These fields hold a program's input, such as its arguments. They are masked even outside a manifest.
_PAYLOAD = re.compile(
    r"""(?:^[\s-]*|[{\[,]\s*|\s(?=\w+: +[\[{"'|>]))["']?"""
    r"(env|envVars|command|args|arguments|stringData|binaryData|entrypoint|runtimeEnv\w*|httpHeaders|volumeAttributes"
    r"""|(value|data|parameters|options|plugins|sparkConf|hadoopConf))["']?:(?:\s+|$|(?=["\[{]))"""
)
_VARIABLE = re.compile(r"\b([A-Z][A-Z0-9_]+=)(?![0-9]{1,4}\b)(?:\"[^\"]*\"|'[^']*'|\S+)")
_FLAG = re.compile(r"(?<![\w-])(--?[A-Za-z][\w.-]*=)(?![0-9]{1,4}\b)(?:\"[^\"]*\"|'[^']*'|\S+)")
_FLOW_KEY = re.compile(r"""[{,]\s*["']?([\w./-]+)["']?:(?:\s+|(?=["\[{]))""")
_PROSE_LABEL = re.compile(
    r"[A-Z][a-z]+|(?i:todo|fixme|xxx|hack|note|nb|warning|why|reason|see|was|owner|author|ticket|e\.g\.)"
)
_PROSE = re.compile(r"[^\W_]\S*(?: +[^\s=-][^\s=]*){2,}\s*")
_MANIFEST_KEYS = frozenset({"apiVersion", "kind", "metadata", "spec", "containers", "annotations"})
_MANIFEST_LISTS = frozenset({"add", "submit", "manifests"})
_SCENARIO_KEYS = frozenset(
    {*Scenario.__struct_fields__, *Patch.__struct_fields__, *get_args(Action), "at", "duration", "count", "manifests"}
)
_INNER_KEYS = re.compile(r"cpu|memory|requests|limits|ephemeral-storage|items|containerPort|mountPath|claimName")


class _Field(NamedTuple):
    """An open YAML field: a line, to which the more indented lines below it belong."""

    column: int
    key: str = ""
    in_manifest: bool = False
    whole: bool = False
    """Whether redaction keeps everything in the field, as it does for labels."""
    masked: bool = False
    open_brackets: int = 0
    """Unclosed brackets in a masked value. Until they close, the lines below belong to it, whatever their indent."""


def redact_comments(text: str) -> str:
    """Mask what may be secret in the comments. Line numbers are kept, and a second pass changes nothing."""
    if "#" not in text:
        return text
    body = with_line_feeds(text)
    if (redacted := _redacted(body)) == body:
        return text
    redacted = redacted if text.endswith(("\n", "\r")) else redacted.removesuffix("\n")
    return redacted.replace("\n", "\r\n") if "\r\n" in text else redacted


def _redacted(text: str) -> str:
    if not (spans := comments(text)):
        return text
    starts = {text.rfind("\n", 0, start) + 1: (start, end) for start, end in reversed(spans)}
    fields, lines, position = [_Field(-1)], text.split("\n"), 0
    marked: dict[int, tuple[str, str]] = {}
    is_tight = False
    for number, line in enumerate(lines):
        start = starts[position][0] - position if position in starts else len(line)
        position += len(line) + 1
        code, mark = line[:start], _MARK.match(line, start)
        if code.strip():
            _enter(fields, code, commented=False)
        # In a block of comments with no space after `#`, any such space is indentation.
        is_tight = bool(mark and not code.strip() and (is_tight or (mark[0][-1] == "#" and line[mark.end() :])))
        if not mark:
            continue
        head = line[: mark.end()].removesuffix(" ") if is_tight else line[: mark.end()]
        comment = line[len(head) :]
        if code.strip():
            comment = _trailing(comment, fields[-1])
        elif comment.strip():
            comment = _enter(fields, code + comment, commented=True)[len(code) :]
        marked[number] = head, _VARIABLE.sub(rf"\1{MASK}", comment)
    # A private key goes on over several lines, so the comments are masked as one text.
    masked = mask_text("\n".join(comment for _, comment in marked.values())).split("\n")
    for (number, (head, _)), comment in zip(marked.items(), masked, strict=True):
        lines[number] = head + comment
    return "\n".join(lines)


def _trailing(comment: str, field: _Field) -> str:
    """A comment at the end of a field's line, redacted."""
    if field.in_manifest and not field.whole:
        return _enter([field._replace(column=-1, masked=False)], comment, commented=True)
    return _without_payload(comment, in_manifest=field.in_manifest, whole=field.whole)


def _enter(fields: list[_Field], line: str, *, commented: bool) -> str:
    """Update the stack of open fields with one line, and return the line, redacted if it is commented out."""
    found = _LINE.match(line)
    assert found
    margin, dashes, key, value = (part or "" for part in found.groups())
    if commented and fields[-1].open_brackets > 0:
        fields[-1] = fields[-1]._replace(open_brackets=fields[-1].open_brackets + _open_brackets(line))
        return mask_lines(line)
    if line.startswith("---"):
        del fields[1:]
        return _without_payload(line, in_manifest=False, whole=False)
    # A list's dashes may stand in the column of its key.
    column, beside_manifest, before = len(margin) + bool(dashes), False, fields.copy()
    while fields[-1].column >= column or (not commented and fields[-1].masked):
        beside_manifest = fields[-1].in_manifest and fields[-1].column == column and not dashes
        fields.pop()
    parent = fields[-1]
    if parent.masked:
        return mask_lines(line)
    in_manifest = beside_manifest or parent.in_manifest or parent.key in _MANIFEST_LISTS or key in _MANIFEST_KEYS
    whole = parent.whole or _kept(key) == "whole"
    shown, masked = line, False
    if commented:
        shown = _without_payload(line, in_manifest=in_manifest, whole=whole)
        masked = shown != line or bool(not whole and (payload := _PAYLOAD.match(line)) and not line[payload.end() :])
        if (in_manifest or "kind" in _FLOW_KEY.findall(line)) and not whole:
            if _is_dropped(parent.key, dashes, key, value):
                shown, masked = line[: found.start(4)] + mask_lines(value), True
            elif "{" in shown and (end := _dropped_in_flow(shown)):
                shown, masked = shown[:end] + mask_lines(shown[end:]), True
            shown = _FLAG.sub(rf"\1{MASK}", shown)
    is_whole = parent.whole or (whole and not value.strip())
    # A value that was masked in an earlier pass has lost its closing brackets.
    brackets = _open_brackets(line) if masked and not line.endswith(MASK) else 0
    fields.append(_Field(len(margin + dashes), key, in_manifest, is_whole, masked, brackets))
    if commented and not (key or dashes or masked):
        # A prose comment among a field's lines does not close the field.
        fields[:] = before
    return shown


def _open_brackets(text: str) -> int:
    return sum(map(text.count, "{[")) - sum(map(text.count, "}]"))


def _dropped_in_flow(line: str) -> int | None:
    """Where the value of the first flow-style field that redaction would drop begins."""
    whole_from = None
    for found in _FLOW_KEY.finditer(line):
        inside = line[whole_from : found.start() + 1] if whole_from else ""
        if _open_brackets(inside) > 0:
            continue
        if not _kept(found[1]):
            return found.end()
        whole_from = found.end() if _kept(found[1]) == "whole" else None
    return None


def _is_dropped(parent: str, dashes: str, key: str, value: str) -> bool:
    if not key:
        return bool(dashes) and not value.startswith("{") and not _PROSE.fullmatch(value)
    if parent == "annotations":
        return not bears_on_scheduling(key) and not _PROSE_LABEL.fullmatch(key)
    return not (_kept(key) or _PROSE_LABEL.fullmatch(key) or _PROSE.fullmatch(value))


def _without_payload(line: str, *, in_manifest: bool, whole: bool) -> str:
    for found in _PAYLOAD.finditer(line):
        rest = line[found.end() :]
        is_toleration = found[1] == "value" and (whole or "tolerations" in line[: found.start()])
        # `env: staging` is prose, since a container's `env` is a list.
        is_remark = rest.strip().isalpha() if found[1] == "env" else found[2] and _PROSE.fullmatch(rest)
        if not (is_toleration or (is_remark and not in_manifest)):
            return line[: found.end()] + mask_lines(rest)
    return line


@lru_cache(maxsize=1024)
def _kept(key: str) -> str:
    """How much the allow-lists keep of a field of this name: `whole`, `part`, or nothing."""
    found = []
    for keep, in_spec in [
        *((keep, False) for keep in (METADATA, POD_SPEC, VOLUME, keep_container)),
        *((keep, True) for keep in ALLOWED.values()),
    ]:
        # A filter that lets a made-up field through keeps its whole spec, which says nothing of this key.
        probe: dict[str, Any] = {key: {"made-up": "text"}, "made-up": "text"}
        keep({"spec": probe} if in_spec else probe)
        if key in probe and "made-up" not in probe:
            found.append(probe[key] == {"made-up": "text"})
    if found:
        return "whole" if all(found) else "part"
    is_known = key in _MANIFEST_KEYS | _SCENARIO_KEYS or _INNER_KEYS.fullmatch(key) or bears_on_scheduling(key)
    return "part" if is_known else ""
