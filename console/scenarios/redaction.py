"""A stored scenario as it may be shown. An earlier release may have stored more of its manifests than is allowed."""

from functools import lru_cache
from typing import Any

from scheduler.config.masking import mask_document
from scheduler.snapshot.decoding import parse_documents
from scheduler.snapshot.redaction import redact
from scheduler.snapshot.redaction.metadata import keep_annotations
from scheduler.snapshot.scenario import dumped


@lru_cache(maxsize=16)
def redacted_scenario(text: str) -> str:
    """The same text if there is nothing to drop. It is not validated, so one that this release refuses still shows."""
    fields = next(iter(parse_documents(text, "scenario")), None)
    if not isinstance(fields, dict):
        return text
    before = repr(fields)
    _redact_manifests(fields)
    for patch in fields.get("patch") or ():
        keep_annotations(patch.get("annotations") or {})
    if isinstance(policy := fields.get("descheduler"), str):
        fields["descheduler"] = mask_document(policy)
    return text if repr(fields) == before else dumped(fields)


def _redact_manifests(value: Any) -> None:
    if isinstance(value, dict) and isinstance(value.get("kind"), str) and "metadata" in value:
        redact(value)
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            _redact_manifests(child)
