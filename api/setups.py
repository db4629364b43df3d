"""A setup in a request's body."""

from typing import Any

import msgspec
from rest_framework import serializers

import scheduler
from api.base import Input
from console.profiles.masking import with_credentials_of
from console.profiles.services import read_documents
from scheduler.config.setup import Setup
from scheduler.errors import InputError


class DocumentSerializer(Input):
    name = serializers.CharField(max_length=255)
    text = serializers.CharField(trim_whitespace=False, allow_blank=True)


class SetupInput(Input):
    documents = DocumentSerializer(many=True, required=False)
    files = serializers.ListField(
        child=serializers.FileField(), required=False, help_text="In a multipart form, in place of `documents`."
    )
    scheduler = serializers.CharField(required=False, allow_blank=True, help_text="Alone, it gives the stock config.")
    flavour = serializers.CharField(required=False, allow_blank=True)
    version = serializers.CharField(required=False, allow_blank=True)
    flags = serializers.DictField(child=serializers.CharField(allow_blank=True), required=False)


def take_setup(body: dict[str, Any], base: Setup | None = None) -> Setup:
    """Remove a SetupInput's fields from the body and build a setup of them. Missing fields come from `base`."""
    given = {name: body.pop(name) for name in Setup.__struct_fields__ if name in body}
    if files := body.pop("files", None):
        given["documents"] = read_documents(files)
    setup = msgspec.convert(msgspec.to_builtins(base or Setup()) | msgspec.to_builtins(given), Setup)
    if setup.documents:
        return with_credentials_of(base, setup) if base else setup
    if not setup.scheduler:
        raise InputError("Give a config, or name a scheduler to start from its stock config.", place="documents")
    stock = scheduler.default_setup(setup.scheduler, setup.flavour or "upstream", setup.version)
    return msgspec.structs.replace(stock, flags={**stock.flags, **setup.flags})
