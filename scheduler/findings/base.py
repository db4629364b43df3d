"""What every check uses to build its findings."""

from collections.abc import Iterable

from scheduler.model.result import Cure, Finding, Severity

MAX_PER_CHECK = 20
_MOST_OBJECTS = 50


def finding(code: str, severity: Severity, message: str, objects: Iterable[str], cure: Cure | str) -> Finding:
    distinct = list(dict.fromkeys(objects))[:_MOST_OBJECTS]
    cure = Cure(summary=cure) if isinstance(cure, str) else cure
    return Finding(code=code, severity=severity, message=message, objects=distinct, cure=cure)
