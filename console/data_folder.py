"""The data folder, which holds the secret key and the embedded database."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path


def data_folder() -> Path:
    shared = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share")
    return Path(os.environ.get("WEIGHBRIDGE_DATA") or shared / "weighbridge").expanduser().absolute()


def create_private_folder(folder: Path) -> Path:
    """Raises OSError if the folder cannot be written to."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()
    return folder


def secret_key(folder: Path) -> str:
    path = folder / "secret-key"
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=create_private_folder(folder)) as draft:
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            # Linking is atomic and never overwrites, so processes that start together agree on one key.
            with suppress(FileExistsError):
                os.link(draft.name, path)
    return path.read_text().strip()
