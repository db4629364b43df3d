"""A config as its scheduler reads it, without whatever wrapped it."""

import re
from typing import Any

from scheduler.config.rendering import block
from scheduler.config.tree import blank_comments
from scheduler.config.wrappers import Found

_DOCUMENT_START = re.compile(r"^---(?=\s|\Z)", re.MULTILINE)


def bare_config(found: Found) -> str:
    """The very text, comments and all, wherever the config is a text of its own. Otherwise it is written out."""
    text = found.layer.text
    if len(found.path) > 1 or blank_comments(text) != text:
        return "".join(f"{line}\n" for line in block(_with_booleans(found.node.plain(), found.scheduler)))
    if len(found.layer.roots()) == 1:
        return text
    # A scheduler reads only the first document of its file.
    marks = list(_DOCUMENT_START.finditer(text))
    start = max((mark.end() for mark in marks if mark.end() <= found.node.start), default=0)
    end = min((mark.start() for mark in marks if mark.start() > found.node.start), default=len(text))
    return text[start:end].lstrip("\r\n")


def _with_booleans(config: Any, scheduler: str) -> Any:
    """CCE's add-on JSON may quote a plugin's flags, which Volcano refuses in its file."""
    if scheduler == "volcano":
        for tier in config.get("tiers") or ():
            for plugin in (tier or {}).get("plugins") or ():
                flags = {key: value for key, value in (plugin or {}).items() if key.lower().startswith("enable")}
                for key, value in flags.items():
                    plugin[key] = value == "true" if value in ("true", "false") else value
    return config
