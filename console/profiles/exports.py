"""Setups as people take them away: a diff, or a file."""

import io
import zipfile
from pathlib import PurePosixPath
from typing import NamedTuple

from django.utils.text import slugify

import scheduler
from console.profiles.masking import masked_setup
from console.profiles.models import Revision
from scheduler.config.credentials import mask_value
from scheduler.config.diffs import unified_diff
from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.yunikorn.spark import SPARK_AT_ONCE

_PROCESS = "(scheduler)"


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
            old.get(name, ""), new.get(name, ""), f"a/{name}", f"b/{name}", masked=masked and name != _PROCESS
        )
    )


def download(revision: Revision, *, masked: bool = True) -> Download:
    """The document under its own name, in whatever wrapped it; several documents as a zip."""
    setup = masked_setup(_real(revision)) if masked else _real(revision)
    files = [(PurePosixPath(document.name).name, document.text.encode()) for document in setup.documents]
    if len(files) == 1:
        return Download(files[0][0], "text/plain; charset=utf-8", files[0][1])
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files:
            archive.writestr(name, content)
    return Download(f"{slugify(str(revision))}.zip", "application/zip", buffer.getvalue())


def _real(revision: Revision) -> Setup:
    """A what-if that no scheduler has goes out in its nearest real form."""
    setup = revision.setup
    if not any(each.code == "what-if" and SPARK_AT_ONCE in each.message for each in scheduler.lint_config(setup)):
        return setup
    try:
        return scheduler.apply_preset(setup, "spark-backoff")
    except InputError as error:
        raise InputError(f"No YuniKorn has this revision's what-if, and it has no real form: {error}") from error


def _texts(setup: Setup, masked: bool) -> dict[str, str]:
    settings = [f"{key}: {getattr(setup, key)}" for key in ("scheduler", "flavour", "version") if getattr(setup, key)]
    values = mask_value("", dict(setup.flags)) if masked else setup.flags
    flags = [f"--{name}={value}" for name, value in sorted(values.items())]
    return {document.name: document.text for document in setup.documents} | {_PROCESS: "\n".join(settings + flags)}
