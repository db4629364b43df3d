"""Showing a service's InputError or ConflictError to the user. The error ends the `with` block, not the view."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib import messages
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from console.errors import ConflictError, StaleError
from console.pages.versioned_forms import VersionedForm
from scheduler.errors import InputError


@contextmanager
def errors_to_form(form: BaseForm) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if not error.file and error.place in form.fields:
            form.add_error(error.place, error.cause)
        else:
            form.add_error(None, str(error))
    except ConflictError as error:
        if isinstance(error, StaleError) and isinstance(form, VersionedForm):
            form.rebase(error)
        else:
            form.add_error(None, str(error))


@contextmanager
def errors_to_messages(request: HttpRequest) -> Iterator[None]:
    try:
        yield
    except (InputError, ConflictError) as error:
        messages.error(request, str(error))


def submit(request: HttpRequest, form: BaseForm, service: Callable[..., Any], **more: object) -> HttpResponse | None:
    """Call a service with a valid form's data, and redirect to its result. None if the form must be shown."""
    if form.is_valid():
        with errors_to_form(form):
            return redirect(service(actor=request.user, **more, **form.cleaned_data))
    return None
