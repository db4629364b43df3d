from collections.abc import Mapping
from typing import IO, Any

import msgspec
from django.conf import settings
from rest_framework.parsers import BaseParser

from scheduler.errors import InputError


class JSONParser(BaseParser):
    """Unlike DRF's parser, this limits a body's size and nesting."""

    media_type = "application/json"

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        body = stream.read(limit + 1)
        if len(body) > limit:
            raise InputError(f"It is larger than the limit of {limit >> 20} MiB.", "request body")
        try:
            return msgspec.json.decode(body.decode("utf-8-sig"))
        except (ValueError, RecursionError) as error:
            raise InputError(str(error), "request body") from error
