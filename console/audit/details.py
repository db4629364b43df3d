"""An audit entry's details as labelled text. It accepts any JSON, since entries outlive the code that wrote them."""

from collections.abc import Iterator
from dataclasses import dataclass

LONG_CHARACTERS, LONG_LINES = 120, 3
_LABELS = {
    "ca": "CA certificate",
    "digest": "Hash",
    "identity": "Cluster identity",
    "is_active": "Active",
    "prometheus_url": "Prometheus URL",
}
_HASHES = ("digest", "seal")


@dataclass(frozen=True)
class Detail:
    label: str
    lines: list[str]
    url: str = ""
    is_hash: bool = False

    @property
    def is_long(self) -> bool:
        return sum(map(len, self.lines)) > LONG_CHARACTERS or "\n".join(self.lines).count("\n") >= LONG_LINES


def details_of(detail: object) -> list[Detail]:
    values = dict(detail) if isinstance(detail, dict) else {"detail": detail}
    changes: list[Detail] = []
    before, after = values.get("before"), values.get("after")
    if isinstance(before, dict) and isinstance(after, dict):
        del values["before"], values["after"]
        for key in {**before, **after}:
            old, new = (", ".join(_lines(side.get(key))) for side in (before, after))
            changes.append(Detail(_label(key), [f"{old} (unchanged)" if old == new else f"{old} → {new}"]))
    return changes + [Detail(_label(key), list(_lines(value)), is_hash=key in _HASHES) for key, value in values.items()]


def _label(key: str) -> str:
    return _LABELS.get(key) or key.replace("_", " ").capitalize()


def _lines(value: object) -> Iterator[str]:
    if isinstance(value, bool):
        yield "yes" if value else "no"
    elif value in (None, "", [], {}):
        yield "none"
    elif isinstance(value, list):
        for item in value:
            yield ", ".join(_lines(item))
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{_label(key)}: {', '.join(_lines(item))}"
    else:
        yield str(value)
