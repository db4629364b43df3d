"""What every Kubernetes object has."""

import uuid
from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct, field

from scheduler.errors import InputError
from scheduler.model.nodes import Resources
from scheduler.model.pods import Owner
from scheduler.snapshot.validation import Quantity

Time = Annotated[datetime, Meta(tz=True)]
Count = Annotated[int, Meta(ge=0, le=2**31 - 1)]
Seconds = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Int32 = Annotated[int, Meta(ge=-(2**31), le=2**31 - 1)]
Quantities = dict[str, Quantity]

# Amounts stop here, at 9 PB of memory, so that they are exact as floats and their sums fit 64 bits.
_MOST = 2**53


class Written(Struct, rename="camel", kw_only=True, gc=False):
    """A part of a manifest. Fields that no scheduler reads are ignored."""


class OwnerReference(Written):
    kind: str
    name: str
    uid: str = ""
    api_version: str = ""
    controller: bool = False


class Metadata(Written):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    uid: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[OwnerReference, ...] = ()
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None
    deletion_grace_period_seconds: int | None = None

    @property
    def space(self) -> str:
        return self.namespace or "default"

    @property
    def key(self) -> str:
        return f"{self.space}/{self.name}"

    @property
    def owner(self) -> Owner | None:
        for each in self.owner_references:
            if each.controller:
                return Owner(each.kind, each.name, each.uid, each.api_version)
        return None

    @property
    def other_owners(self) -> tuple[Owner, ...]:
        others = (reference for reference in self.owner_references if not reference.controller)
        return tuple(Owner(other.kind, other.name, other.uid, other.api_version) for other in others)

    def created(self, default: float) -> float:
        return self.creation_timestamp.timestamp() if self.creation_timestamp else default

    @property
    def group_key(self) -> str:
        """A job's PodGroup is `NAME-UID`. A job that no API server has seen has no uid yet, so it goes by its name."""
        return f"{self.key}-{self.uid}" if self.uid else self.key

    def uid_as(self, kind: str) -> str:
        return self.uid or made_uid(kind, self.key)


class Object(Written):
    metadata: Metadata = field(default_factory=Metadata)

    def __post_init__(self) -> None:
        if not self.metadata.name:
            raise InputError("it lacks metadata.name")


class Condition(Written):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: Time | None = None
    last_heartbeat_time: Time | None = None


def made_uid(kind: str, key: str) -> str:
    """The uid of an object that no API server has seen. It is the same in every run."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"{kind}/{key}"))


def thousandths(quantities: Quantities) -> dict[str, int]:
    return {name: min(int(each), _MOST * (1 if name == "cpu" else 1000)) for name, each in sorted(quantities.items())}


def resources(quantities: Quantities) -> Resources:
    return {name: each if name == "cpu" else -(-each // 1000) for name, each in thousandths(quantities).items()}
