from django.http import HttpResponse
from django.shortcuts import render

from console.accounts.models import Role
from console.accounts.roles import SignedInRequest, require_role
from console.audit.forms import FilterForm
from console.audit.views.rows import rows_of
from console.pages.paging import page_of


def log(request: SignedInRequest) -> HttpResponse:
    require_role(request.user, Role.ADMIN)
    form = FilterForm(request.GET)
    # Actors are fetched apart, so that a late page does not join every row that it skips.
    page = page_of(request, form.entries().prefetch_related("actor"))
    return render(request, "audit/log.html", {"form": form, "page": page, "rows": rows_of(list(page), request.user)})
