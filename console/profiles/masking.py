"""Masks the credentials in configs for viewers. Editors and higher roles see configs unmasked."""

from collections import Counter
from typing import Any

import msgspec

from console.accounts.models import User
from scheduler.config.credentials import MASK, mask_text, mask_value
from scheduler.config.setup import Document, Setup
from scheduler.masking.diffs import mask_diff
from scheduler.masking.documents import mask_document, mask_entry

_MESSAGES = frozenset({"cause", "detail", "evidence", "live_error", "message"})


def masked_for(user: User, value: Any) -> Any:
    return value if user.can_edit else masked(value)


def masked_setup(setup: Setup) -> Setup:
    return msgspec.convert(masked(msgspec.to_builtins(setup)), Setup)


def masked(value: Any, key: str = "") -> Any:
    """Decoded JSON with its credentials masked. A config is recognised by the key that holds it, in any object."""
    if isinstance(value, str):
        return _masked_string(value, key)
    if isinstance(value, list | tuple):
        return [masked(item, key) for item in value]
    if not isinstance(value, dict):
        return value
    if key in ("flags", "settings") and all(isinstance(text, str) for text in value.values()):
        return mask_value("", value)
    if key == "documents":
        # A setup's documents are a list of names and texts. A cure's are a mapping from name to text.
        is_named = value.keys() == {"name", "text"}
        return {name: item if is_named and name == "name" else masked(item, "config") for name, item in value.items()}
    shown = {name: masked(item, name) for name, item in value.items()}
    if value.get("kind") == "ConfigMap":
        shown |= {side: _masked_fields(value[side]) for side in ("before", "after") if value.get(side)}
    if "digest" in value and any(shown.get(name) != value.get(name) for name in ("documents", "flags", "installed")):
        # Since the rest of the text is visible, its hash would let a password be guessed.
        shown["digest"] = MASK
    return shown


def _masked_fields(fields: dict[str, str]) -> dict[str, str]:
    """One side of a change to a ConfigMap, whose keys are such as `data/queues.yaml`."""
    return {path: mask_entry(path.partition("/")[0], path.partition("/")[2], text) for path, text in fields.items()}


def _masked_string(text: str, key: str) -> str:
    if key == "seal" and text:
        # A seal is a hash of a change's exact bytes, so it too would let a password be guessed.
        return MASK
    if key == "config":
        return mask_document(text)
    if key == "diff":
        return mask_diff(text)
    return mask_text(text) if key in _MESSAGES or "://" in text else text


def with_credentials_of(base: Setup, edited: Setup) -> Setup:
    """Restore the credentials of `base` in the masked lines that an edit of its masked copy left unchanged. A masked
    line that occurs more than once is ambiguous, and stays masked.
    """
    texts = {document.name: document.text for document in base.documents}
    documents = tuple(
        Document(document.name, _restored(texts.get(document.name, ""), document.text)) for document in edited.documents
    )
    return msgspec.structs.replace(edited, documents=documents)


def _restored(real: str, edited: str) -> str:
    if MASK not in edited:
        return edited
    if edited == (hidden := mask_document(real)):
        return real
    hidden_lines, real_lines, lines = hidden.split("\n"), real.split("\n"), edited.split("\n")
    if len(hidden_lines) != len(real_lines):
        return edited
    before, after = Counter(hidden_lines), Counter(lines)
    sources = {shown: line for shown, line in zip(hidden_lines, real_lines, strict=True) if MASK in shown}
    return "\n".join(sources.get(line, line) if before[line] == after[line] == 1 else line for line in lines)
