"""The engine's version, which changes with its source: a stored run is reused only by the engine that made it."""

from hashlib import sha256
from pathlib import Path


def source_digest(package: Path) -> str:
    """A hash of the package's source, which does not depend on its location or line endings."""
    digest = sha256()
    for name in sorted(path.relative_to(package).as_posix() for path in package.rglob("*.py")):
        digest.update(f"{name}\0{(package / name).read_text(encoding='utf-8')}\0".encode())
    return digest.hexdigest()[:16]


ENGINE_VERSION = source_digest(Path(__file__).parent)
