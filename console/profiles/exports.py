"""Setups as people take them away: a diff, or a file."""

import difflib
import io
import zipfile
from pathlib import PurePosixPath
from typing import NamedTuple

from django.utils.text import slugify

import scheduler
from console.profiles.models import Revision
from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.yunikorn.spark import SPARK_AT_ONCE


class Download(NamedTuple):
    filename: str
    content_type: str
    content: bytes


def diff(before: Setup | None, after: Setup) -> str:
    """A unified diff of each document, then of the version and flags. Empty if they are the same."""
    old, new = _texts(before) if before else {}, _texts(after)
    return "".join(
        f"{line}\n"
        for name in {**new, **old}
        for line in difflib.unified_diff(
            old.get(name, "").splitlines(), new.get(name, "").splitlines(), f"a/{name}", f"b/{name}", lineterm=""
        )
    )


def download(revision: Revision) -> Download:
    """The document under its own name, in whatever wrapped it; several documents as a zip."""
    files = [(PurePosixPath(each.name).name, each.text.encode()) for each in _real(revision).documents]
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


def _texts(setup: Setup) -> dict[str, str]:
    settings = [f"{key}: {getattr(setup, key)}" for key in ("scheduler", "flavour", "version") if getattr(setup, key)]
    flags = [f"--{name}={value}" for name, value in sorted(setup.flags.items())]
    return {document.name: document.text for document in setup.documents} | {"(scheduler)": "\n".join(settings + flags)}
