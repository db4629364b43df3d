"""Diffs and downloads of setups."""

import io
import zipfile
from pathlib import PurePosixPath
from typing import NamedTuple

from django.utils.text import slugify

from console.live.targets import TARGETS
from console.profiles.masking import masked_setup
from console.profiles.models import Revision
from scheduler.config.credentials import mask_value
from scheduler.config.setup import Setup
from scheduler.masking.diffs import unified_diff

_SETTINGS_NAME = "(scheduler)"


class Download(NamedTuple):
    filename: str
    content_type: str
    content: bytes


def diff(before: Setup | None, after: Setup, *, masked: bool = True) -> str:
    """A unified diff of each document, then of the version and flags. Empty if they are the same."""
    old, new = _texts(before, masked) if before else {}, _texts(after, masked)
    return "".join(
        f"{line}\n"
        for name in {**new, **old}
        for line in unified_diff(
            old.get(name, ""), new.get(name, ""), f"a/{name}", f"b/{name}", masked=masked and name != _SETTINGS_NAME
        )
    )


def download(revision: Revision, *, masked: bool = True) -> Download:
    """A single document as it was imported, wrapper included, or several as a zip file."""
    target = TARGETS.get(revision.scheduler)
    setup = target.deployable_setup(revision.setup) if target else revision.setup
    setup = masked_setup(setup) if masked else setup
    files = [(PurePosixPath(document.name).name, document.text.encode()) for document in setup.documents]
    if len(files) == 1:
        return Download(files[0][0], "text/plain; charset=utf-8", files[0][1])
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files:
            archive.writestr(name, content)
    return Download(f"{slugify(str(revision))}.zip", "application/zip", buffer.getvalue())


def _texts(setup: Setup, masked: bool) -> dict[str, str]:
    settings = [f"{key}: {getattr(setup, key)}" for key in ("scheduler", "flavour", "version") if getattr(setup, key)]
    values = mask_value("", dict(setup.flags)) if masked else setup.flags
    flags = [f"--{name}={value}" for name, value in sorted(values.items())]
    return {document.name: document.text for document in setup.documents} | {
        _SETTINGS_NAME: "\n".join(settings + flags)
    }
