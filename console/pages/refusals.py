"""Showing why a service said no. A refusal ends the `with` block, and the view goes on below it."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib import messages
from django.forms import BaseForm
from django.http import HttpRequest

from console.errors import ConflictError, StaleError
from console.pages.versions import VersionedForm
from scheduler.errors import InputError


@contextmanager
def shown_in(form: BaseForm) -> Iterator[None]:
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
def shown_as_message(request: HttpRequest) -> Iterator[None]:
    try:
        yield
    except (InputError, ConflictError) as error:
        messages.error(request, str(error))
