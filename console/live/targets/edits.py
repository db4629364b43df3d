"""The edit of one object in a change: the values of the keys that the change owns, before and after."""

import base64
from typing import Any, Literal

from msgspec import Struct, to_builtins

from console.live.connection import path_of
from console.live.targets.deployment_tools import deployment_tool_of
from scheduler.config.serializer import block
from scheduler.formats.compression import unpack_small
from scheduler.formats.decoding import decode_text
from scheduler.model.cluster import Cluster, Manifest

Side = Literal["before", "after"]
Fields = dict[str, Any]
"""Values by `section/key`, as in `data/queues.yaml` or `spec/weight`."""

CONFIG_MAP, QUEUE = "ConfigMap", "Queue"
QUEUE_DEFAULTS: Fields = {"spec/weight": 1, "spec/reclaimable": True, "spec/parent": "root", "spec/priority": 0}
"""The value of an absent key. Volcano's CRD, webhook and controller fill in the first three themselves."""
_RESOURCES = {CONFIG_MAP: ("v1", "configmaps"), QUEUE: ("scheduling.volcano.sh/v1beta1", "queues")}


class Edit(Struct, frozen=True, kw_only=True):
    """One object's part in a change. If `before` equals `after`, the object is not written but must stay as it is."""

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
        return self._with_defaults(self.before) != self._with_defaults(self.after)

    def side(self, side: Side) -> Fields | None:
        return self.before if side == "before" else self.after

    def holds(self, live: Manifest | None, side: Side) -> bool:
        """Whether the live object, or its absence, agrees with one side."""
        fields = None if live is None else owned_fields(live, self.keys)
        if self.kind == CONFIG_MAP and not self.writes:
            return (fields or {}) == (self.side(side) or {})
        return self._with_defaults(fields) == self._with_defaults(self.side(side))

    def manifest(self, side: Side) -> Manifest:
        """The object with only the keys that the change owns."""
        metadata = {"name": self.name} | ({"namespace": self.namespace} if self.namespace else {})
        head = {"apiVersion": _RESOURCES[self.kind][0], "kind": self.kind, "metadata": metadata}
        return head | _by_section(self.side(side) or {})

    def patch(self, now: Fields, side: Side) -> Manifest:
        """The merge patch from the fields `now` to those of a side."""
        return _by_section(_merge_patch(now, self.side(side) or {}))

    def text(self, side: Side) -> str:
        """A side as the diff shows it."""
        fields = self.side(side) or {}
        if self.kind == QUEUE:
            spec = to_builtins(_by_section(fields).get("spec", {}), order="sorted")
            return "" if self.side(side) is None else "".join(f"{line}\n" for line in block({"spec": spec}))
        # In YuniKorn, binaryData overrides data (`FlattenConfigMaps` in yunikorn-k8shim's schedulerconf.go).
        for key, value in fields.items():
            if key.startswith("binaryData/"):
                return decode_text(unpack_small(base64.b64decode(value), self.title), self.title)
        return "".join(fields.values())

    def _with_defaults(self, fields: Fields | None) -> Fields | None:
        if fields is None or self.kind != QUEUE:
            return fields
        return QUEUE_DEFAULTS | {key: value for key, value in fields.items() if not is_blank(value)}


def captured_config_map(cluster: Cluster, namespace: str, name: str) -> Manifest | None:
    for manifest in cluster.manifests.get(CONFIG_MAP, ()):
        if (manifest["metadata"].get("namespace"), manifest["metadata"]["name"]) == (namespace, name):
            return manifest
    return None


def config_map_edit(cluster: Cluster, config_map: str, keys: tuple[str, ...], changed: Fields) -> Edit:
    """An edit that owns `keys` of the captured ConfigMap `namespace/name`, and sets those in `changed`."""
    namespace, _, name = config_map.partition("/")
    live = captured_config_map(cluster, namespace, name)
    before = owned_fields(live or {}, keys)
    identity = {"kind": CONFIG_MAP, "namespace": namespace, "name": name}
    return Edit(**identity, keys=keys, before=before, after=before | changed, manager=deployment_tool_of(live))


def owned_fields(manifest: Manifest, keys: tuple[str, ...]) -> Fields:
    values = {key: (manifest.get(key.partition("/")[0]) or {}).get(key.partition("/")[2]) for key in keys}
    return {key: value for key, value in values.items() if value is not None}


def is_blank(value: Any) -> bool:
    return all(map(is_blank, value.values())) if isinstance(value, dict) else value in ("", None)


def _by_section(fields: Fields) -> Manifest:
    sections: Manifest = {}
    for path, value in fields.items():
        section, _, key = path.partition("/")
        sections.setdefault(section, {})[key] = value
    return sections


def _merge_patch(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    patch: dict[str, Any] = dict.fromkeys(key for key in old if key not in new)
    for key, value in new.items():
        if old.get(key) != value:
            merges = isinstance(value, dict) and isinstance(old.get(key), dict)
            patch[key] = _merge_patch(old[key], value) if merges else value
    return patch
