"""One object's part in a change: the keys that we own, before and after."""

import base64
from typing import Any, Literal

from msgspec import Struct, to_builtins

from console.live.connection import path_of
from scheduler.config.rendering import block
from scheduler.model.cluster import Manifest
from scheduler.snapshot.decoding import decode_text
from scheduler.snapshot.unpacking import unpack_small

Side = Literal["before", "after"]
Fields = dict[str, Any]
"""Values by `section/key`, as in `data/queues.yaml` or `spec/weight`."""

CONFIG_MAP, QUEUE = "ConfigMap", "Queue"
QUEUE_DEFAULTS: Fields = {"spec/weight": 1, "spec/reclaimable": True, "spec/parent": "root", "spec/priority": 0}
"""What an absent key means. Volcano's CRD, webhook and controller write the first three in by themselves."""
_RESOURCES = {CONFIG_MAP: ("v1", "configmaps"), QUEUE: ("scheduling.volcano.sh/v1beta1", "queues")}


class Edit(Struct, frozen=True, kw_only=True):
    """If its two sides are alike nothing is written, yet the change rests on the object staying so."""

    kind: str
    namespace: str = ""
    name: str
    keys: tuple[str, ...]
    before: Fields | None
    """None if the object does not exist."""
    after: Fields | None
    manager: str = ""
    """The deployment tool that owns the object, if one does."""

    @property
    def title(self) -> str:
        return f"{self.kind} {f'{self.namespace}/{self.name}'.lstrip('/')}"

    @property
    def path(self) -> str:
        return path_of(*_RESOURCES[self.kind], self.namespace, self.name)

    @property
    def collection(self) -> str:
        return path_of(*_RESOURCES[self.kind], self.namespace)

    @property
    def writes(self) -> bool:
        return self._meaning(self.before) != self._meaning(self.after)

    def side(self, side: Side) -> Fields | None:
        return self.before if side == "before" else self.after

    def holds(self, live: Manifest | None, side: Side) -> bool:
        fields = None if live is None else owned(live, self.keys)
        if self.kind == CONFIG_MAP and not self.writes:
            return (fields or {}) == (self.side(side) or {})
        return self._meaning(fields) == self._meaning(self.side(side))

    def manifest(self, side: Side) -> Manifest:
        """The object with our keys alone."""
        metadata = {"name": self.name} | ({"namespace": self.namespace} if self.namespace else {})
        head = {"apiVersion": _RESOURCES[self.kind][0], "kind": self.kind, "metadata": metadata}
        return head | _nested(self.side(side) or {})

    def patch(self, now: Fields, side: Side) -> Manifest:
        """The merge patch that turns these fields into a side's."""
        wanted = self.side(side) or {}
        return _nested(_difference(now, wanted))

    def text(self, side: Side) -> str:
        """A side as a person reads it."""
        fields = self.side(side) or {}
        if self.kind == QUEUE:
            spec = to_builtins(_nested(fields).get("spec", {}), order="sorted")
            return "" if self.side(side) is None else "".join(f"{line}\n" for line in block({"spec": spec}))
        # YuniKorn lays binaryData over data.
        for key, value in fields.items():
            if key.startswith("binaryData/"):
                return decode_text(unpack_small(base64.b64decode(value), self.title), self.title)
        return "".join(fields.values())

    def _meaning(self, fields: Fields | None) -> Fields | None:
        if fields is None or self.kind != QUEUE:
            return fields
        return QUEUE_DEFAULTS | {key: value for key, value in fields.items() if not is_blank(value)}


def owned(manifest: Manifest, keys: tuple[str, ...]) -> Fields:
    values = {key: (manifest.get(key.partition("/")[0]) or {}).get(key.partition("/")[2]) for key in keys}
    return {key: value for key, value in values.items() if value is not None}


def is_blank(value: Any) -> bool:
    return all(map(is_blank, value.values())) if isinstance(value, dict) else value in ("", None)


def _nested(fields: Fields) -> Manifest:
    sections: Manifest = {}
    for path, value in fields.items():
        section, _, key = path.partition("/")
        sections.setdefault(section, {})[key] = value
    return sections


def _difference(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    patch: dict[str, Any] = dict.fromkeys(key for key in old if key not in new)
    for key, value in new.items():
        if old.get(key) != value:
            merges = isinstance(value, dict) and isinstance(old.get(key), dict)
            patch[key] = _difference(old[key], value) if merges else value
    return patch
