"""What all Kubernetes objects share: an API resource, metadata, conditions and quantities."""

import hashlib
import uuid
from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct, field

from scheduler.errors import InputError
from scheduler.formats.validation import Quantity
from scheduler.model.nodes import Resources
from scheduler.model.pods import Owner

Time = Annotated[datetime, Meta(tz=True)]
Count = Annotated[int, Meta(ge=0, le=2**31 - 1)]
Seconds = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Int32 = Annotated[int, Meta(ge=-(2**31), le=2**31 - 1)]
Quantities = dict[str, Quantity]

# Amounts are capped (at 9 PB of memory), so that they are exact as floats and their sums fit 64 bits.
_MAX_AMOUNT = 2**53


class ApiStruct(Struct, rename="camel", kw_only=True, gc=False):
    """The base of every struct that mirrors a part of a manifest. Fields that it does not declare are ignored."""


class OwnerReference(ApiStruct):
    kind: str
    name: str
    uid: str = ""
    api_version: str = ""
    controller: bool = False

    def build(self) -> Owner:
        return Owner(self.kind, self.name, self.uid, self.api_version)


class Metadata(ApiStruct):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    uid: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[OwnerReference, ...] = ()
    finalizers: tuple[str, ...] = ()
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None
    deletion_grace_period_seconds: int | None = None

    @property
    def effective_namespace(self) -> str:
        return self.namespace or "default"

    @property
    def key(self) -> str:
        return f"{self.effective_namespace}/{self.name}"

    @property
    def owner(self) -> Owner | None:
        for reference in self.owner_references:
            if reference.controller:
                return reference.build()
        return None

    @property
    def other_owners(self) -> tuple[Owner, ...]:
        return tuple(reference.build() for reference in self.owner_references if not reference.controller)

    def created(self, default: float) -> float:
        return self.creation_timestamp.timestamp() if self.creation_timestamp else default

    @property
    def group_key(self) -> str:
        """The key of a job's PodGroup: `NAME-UID`, or only the name if no API server has given the job a uid."""
        return f"{self.key}-{self.uid}" if self.uid else self.key

    def effective_uid(self, kind: str) -> str:
        return self.uid or synthetic_uid(kind, self.key)


class Object(ApiStruct):
    metadata: Metadata = field(default_factory=Metadata)

    def __post_init__(self) -> None:
        if not self.metadata.name:
            raise InputError("it lacks metadata.name")


class Condition(ApiStruct):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: Time | None = None
    last_heartbeat_time: Time | None = None


_URL_NAMESPACE = uuid.NAMESPACE_URL.bytes


def synthetic_uid(kind: str, key: str) -> str:
    """A uid for an object that no API server has seen. It is the same in every run."""
    # This is `uuid.uuid5` in the URL namespace, which takes four times as long.
    text = hashlib.sha1(_URL_NAMESPACE + f"{kind}/{key}".encode(), usedforsecurity=False).hexdigest()
    return f"{text[:8]}-{text[8:12]}-5{text[13:16]}-{'89ab'[int(text[16], 16) % 4]}{text[17:20]}-{text[20:32]}"


def namespaced_key(name: str) -> str:
    """`namespace/name`, from a name that a user may have given without its namespace."""
    return name if "/" in name else f"default/{name}"


def to_thousandths(quantities: Quantities) -> dict[str, int]:
    return {
        name: min(int(quantity), _MAX_AMOUNT * (1 if name == "cpu" else 1000))
        for name, quantity in sorted(quantities.items())
    }


def to_resources(quantities: Quantities) -> Resources:
    amounts = to_thousandths(quantities)
    return {name: amount if name == "cpu" else -(-amount // 1000) for name, amount in amounts.items()}
