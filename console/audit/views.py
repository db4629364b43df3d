from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import render

from console.accounts.models import Role
from console.accounts.roles import SignedInRequest, require_role
from console.audit.models import Entry
from console.pages.paging import page_of, search_text


def log(request: SignedInRequest) -> HttpResponse:
    require_role(request.user, Role.ADMIN)
    entries = Entry.objects.select_related("actor")
    if text := search_text(request):
        entries = entries.filter(
            Q(action__icontains=text) | Q(subject_name__icontains=text) | Q(actor__username__icontains=text)
        )
    return render(request, "audit/log.html", {"page": page_of(request, entries)})
