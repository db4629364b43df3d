"""Responses other than a page."""

import re

from django.http import HttpResponse
from django.utils.http import content_disposition_header


def attachment(filename: str, content: bytes | str, content_type: str = "text/plain; charset=utf-8") -> HttpResponse:
    safe_name = re.sub(r"[\x00-\x1f\x7f/\\]", "_", filename)
    disposition = content_disposition_header(as_attachment=True, filename=safe_name)
    return HttpResponse(content, content_type=content_type, headers={"Content-Disposition": disposition})
