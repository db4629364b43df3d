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
    """`volcano`, `kube-scheduler` or `yunikorn`. The documents' content tells, if there are any."""
    flavour: str = ""
    version: str = ""
    flags: Mapping[str, str] = {}
