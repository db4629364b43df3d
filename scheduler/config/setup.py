"""A scheduler's configuration as the user holds it."""

from collections.abc import Mapping

from msgspec import Struct


class Document(Struct, frozen=True):
    name: str
    text: str


class Setup(Struct, frozen=True, kw_only=True):
    """The config, bare or in its wrapper, and any Queue objects. What is left empty comes from the snapshot."""

    documents: tuple[Document, ...] = ()
    scheduler: str = ""
    """A name in `registry.SCHEDULERS`. If empty, it is detected from the documents."""
    flavour: str = ""
    version: str = ""
    flags: Mapping[str, str] = {}
