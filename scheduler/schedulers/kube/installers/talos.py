"""Talos's machine config: its `KubeSchedulerConfig` document, or `cluster.scheduler` in older releases."""

from msgspec.structs import replace

from scheduler.config.installers import Installer
from scheduler.config.paths import Path, child_of, follow
from scheduler.config.reader import ConfigCursor
from scheduler.config.tree import YamlNode
from scheduler.config.wrappers import Located, Signature
from scheduler.model.scheduler_names import KUBE
from scheduler.registry import known_flags, kubernetes_version
from scheduler.schedulers.kube.versions import API_VERSION, KIND

_SECTION = ("cluster", "scheduler")
_SECTION_KEYS = {"image", "extraArgs", "extraVolumes", "env", "resources", "config"}
_WORDS = r"\bKubeSchedulerConfig\b|\A(?=[\s\S]*\bcluster:)(?=[\s\S]*\n +scheduler:\s)"


def _is_document(node: YamlNode) -> bool:
    return node.text_of("kind") == "KubeSchedulerConfig" and node.text_of("apiVersion") == "v1alpha1"


def _is_values(node: YamlNode) -> bool:
    """A whole machine config, a strategic merge patch of one, or an operation of a JSON patch."""
    section = follow(node, _SECTION)
    is_patch = section and section.keys and section.keys.keys() <= _SECTION_KEYS
    is_whole = node.text_of("version") == "v1alpha1" and node.get("machine") and node.get("cluster")
    is_operation = node.get("value") and node.text_of("path") in ("/cluster/scheduler", "/cluster/scheduler/config")
    return bool(_is_document(node) or is_patch or is_whole or is_operation)


def _path(values: YamlNode) -> Path:
    if values.get("value"):
        return ("value",) if values.text_of("path").endswith("/config") else ("value", "config")
    return ("config",) if _is_document(values) else (*_SECTION, "config")


def _section(values: YamlNode) -> YamlNode | None:
    return follow(values, _path(values)[:-1])


def _config(values: Located, stock: str) -> Located:
    """Talos sets `apiVersion` and `kind`, whatever is written."""
    path = _path(values.node)
    node = follow(values.node, path) or replace(_section(values.node) or values.node, value=None)
    if node.value is None or isinstance(node.value, dict):
        identity = {"apiVersion": API_VERSION, "kind": KIND}
        added = {key: YamlNode(text, 0, 0, node.line, 0, text=text) for key, text in identity.items()}
        node = replace(node, value=(node.value or {}) | added, repeated=node.repeated if node.value else [])
    return replace(values, path=(*values.path, *path), node=node, key="config", holder=None)


def _version(values: Located) -> str:
    image = child_of(_section(values.node), "image")
    return kubernetes_version(image.text.partition("@")[0].rpartition(":")[2]) if image else ""


def _flags(values: YamlNode) -> dict[str, str]:
    """An argument is a text or, for a flag that is repeated, a list."""
    written = {name: follow(_section(values), ("extraArgs", name)) for name in known_flags(KUBE) if name != "config"}
    return {
        name: ",".join(item.text for item in (node.value if isinstance(node.value, list) else [node]))
        for name, node in written.items()
        if node
    }


def _check(values: ConfigCursor) -> None:
    assert values.node
    section = values.at(_path(values.node)[:-1])
    if section["enabled"].value is False:
        section["enabled"].warn("scheduler-disabled", "With `enabled: false` this machine runs no kube-scheduler.")
    if (flag := section["extraArgs"]["config"]).written:
        flag.fatal("Talos refuses `config` among the `extraArgs`, since it writes that file itself.", flag.cure_drop())


TALOS = Installer(
    title="Talos",
    signature=Signature(KUBE, (), _WORDS, _is_values),
    config=_config,
    path=_path,
    version=_version,
    flags=_flags,
    check=_check,
)
