"""Responses that the views of several apps return."""

import re
from collections.abc import Mapping
from typing import Any

from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.http import content_disposition_header
from django_htmx.http import HttpResponseClientRefresh

SAVED_HEADER = "Weighbridge-Saved"
"""Marks the response to a form that was saved. forms.js then drops the form's draft."""


def form_page(request: HttpRequest, title: str, form: BaseForm, parent: Any = None, **context: object) -> HttpResponse:
    """A page that is one form. Its breadcrumb and its Cancel button lead to the model instance `parent`."""
    back = parent and (parent, parent.get_absolute_url())
    return render(request, "form_page.html", {"title": title, "form": form, "back": back, **context})


def render_polled(request: HttpRequest, template: str, context: Mapping[str, Any], work: Any) -> HttpResponse:
    """Render a page that htmx polls while `work` is active. Once it is not, a poll makes the browser reload."""
    if "HX-Request" in request.headers and not (work and work.is_active):
        return HttpResponseClientRefresh()
    return render(request, template, context)


def attachment(filename: str, content: bytes | str, content_type: str = "text/plain; charset=utf-8") -> HttpResponse:
    safe_name = re.sub(r"[\x00-\x1f\x7f/\\]", "_", filename)
    disposition = content_disposition_header(as_attachment=True, filename=safe_name)
    return HttpResponse(content, content_type=content_type, headers={"Content-Disposition": disposition})
