"""Pages of a long list. The page number lives in the URL."""

from typing import Any

from django.core.paginator import Page, Paginator
from django.http import HttpRequest

PAGE_SIZE = 50


def page_of(request: HttpRequest, rows: Any, size: int = PAGE_SIZE) -> Page[Any]:
    """`rows` is a sequence or a queryset."""
    return Paginator(rows, size).get_page(request.GET.get("page"))


def search_text(request: HttpRequest) -> str:
    # PostgreSQL refuses a NUL in a query.
    return request.GET.get("q", "").replace("\0", "").strip()
