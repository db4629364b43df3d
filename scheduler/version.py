"""The engine's version, which changes with its source: a stored run is reused only by the engine that made it."""

import os
from collections.abc import Iterator
from hashlib import sha256


def source_digest(package: str | os.PathLike[str]) -> str:
    """A hash of the package's source, which does not depend on its location or line endings."""
    digest = sha256()
    for path in sorted(_source_files(str(package))):
        with open(path, "rb", buffering=0) as file:
            source = file.read()
        if b"\r" in source:
            source = source.replace(b"\r\n", b"\n")
        digest.update(b"%b\0%b\0" % (path.removeprefix(str(package)).replace(os.sep, "/").encode(), source))
    return digest.hexdigest()[:16]


def _source_files(folder: str) -> Iterator[str]:
    """Every command pays for this as it starts, and pathlib would take several times as long."""
    for entry in os.scandir(folder):
        if entry.name.endswith(".py"):
            yield entry.path
        elif entry.name != "__pycache__" and entry.is_dir(follow_symlinks=False):
            yield from _source_files(entry.path)


ENGINE_VERSION = source_digest(os.path.dirname(__file__))
