"""The Cancel and Delete buttons of every kind of background job. The URL pattern supplies the model."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from console.accounts.roles import SignedInRequest
from console.pages.errors import errors_to_messages
from console.work import services
from console.work.models import Work


@require_POST
def cancel(request: SignedInRequest, pk: UUID, model: type[Work]) -> HttpResponse:
    row: Any = get_object_or_404(model, pk=pk)
    with errors_to_messages(request):
        services.cancel(actor=request.user, row=row)
    return redirect(row)


@require_POST
def delete(request: SignedInRequest, pk: UUID, model: type[Work], also: str = "") -> HttpResponse:
    """Delete the row, and go to the URL that is named for the model's plural. `also` is what is deleted with it."""
    row: Any = get_object_or_404(model, pk=pk)
    with errors_to_messages(request):
        services.delete(actor=request.user, row=row)
        messages.success(request, f"The {model._meta.verbose_name} is deleted{also and f', with {also}'}.")
        return redirect(str(model._meta.verbose_name_plural))
    return redirect(row)
