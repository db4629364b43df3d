"""Searching, filtering, sorting and paging a list, as its URL says: `?q=…&show=…&sort=-created&page=2`.

The `table` and `column` template tags draw the controls. A field is named as in a query (`snapshot__name`), both for a
queryset and for a list of objects or dicts.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from operator import attrgetter, itemgetter
from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import CharField, F, Q, QuerySet, TextField
from django.db.models.functions import Lower
from django.http import HttpRequest

PAGE_SIZE = 50


def query_value(request: HttpRequest, name: str) -> str:
    # PostgreSQL refuses a NUL in a query.
    return request.GET.get(name, "").replace("\0", "").strip()


@dataclass(frozen=True)
class Filter:
    """A drop-down list that keeps the rows whose field has the chosen value."""

    all_label: str
    field: str | Callable[[Any], str]
    """A function of the row will do, unless the rows are a queryset."""
    choices: Iterable[str | tuple[str, Any]]
    """Values, or pairs of a value and its label."""


class Table:
    """`search` lists the fields that `q` looks in. `sort` lists sortable fields, or maps each URL key to its fields."""

    def __init__(
        self,
        request: HttpRequest,
        rows: QuerySet[Any] | Sequence[Any],
        *,
        search: Sequence[str] = (),
        sort: Sequence[str] | Mapping[str, str | Sequence[str]] = (),
        show: Filter | None = None,
        size: int = PAGE_SIZE,
    ) -> None:
        self.request, self.rows, self.search, self.filter, self.size = request, rows, search, show, size
        self.sort = sort if isinstance(sort, Mapping) else {field: field for field in sort}
        self.search_text, self.filter_value, self.order = (query_value(request, name) for name in ("q", "show", "sort"))

    @cached_property
    def page(self) -> Page[Any]:
        """Rows that tie, and all rows if `sort` names no column, keep the order in which they were given."""
        fields = self.sort.get(self.order.removeprefix("-"), ())
        select = self._select_in_database if isinstance(self.rows, QuerySet) else self._select_in_memory
        rows = select(self.rows, (fields,) if isinstance(fields, str) else fields, self.order.startswith("-"))
        return Paginator(rows, self.size).get_page(self.request.GET.get("page"))

    @cached_property
    def is_empty(self) -> bool:
        """Whether there are no rows at all, as opposed to none that match."""
        return not (self.page or (self.rows.exists() if isinstance(self.rows, QuerySet) else self.rows))

    @property
    def page_numbers(self) -> Iterable[int | str]:
        return self.page.paginator.get_elided_page_range(self.page.number, on_each_side=1, on_ends=1)

    @property
    def filter_choices(self) -> list[tuple[str, Any]]:
        assert self.filter
        choices = dict.fromkeys([("", self.filter.all_label), *self.filter.choices])
        return [
            (choice, choice.replace("-", " ").capitalize()) if isinstance(choice, str) else choice for choice in choices
        ]

    @property
    def unfiltered_url(self) -> str:
        """If neither `q` nor `show` is set, the rows were filtered by the page's own parameters, so all are dropped."""
        return self.url(q="", show="") if self.search_text or self.filter_value else self.request.path

    def url(self, **changes: str) -> str:
        """The first page of this list, with some parameters changed. An empty value removes its parameter."""
        query = self.request.GET.copy()
        for name, value in {**changes, "page": ""}.items():
            query.setlist(name, [value] if value else [])
        return f"{self.request.path}?{query.urlencode()}".removesuffix("?")

    def _select_in_database(self, rows: Any, order: Sequence[str], descending: bool) -> Any:
        if self.search_text:
            rows = rows.filter(
                Q(*((f"{field}__icontains", self.search_text) for field in self.search), _connector=Q.OR)
            )
        if self.filter and self.filter_value:
            rows = rows.filter(**{str(self.filter.field): self.filter_value})
        if not order:
            return rows
        keys = [Lower(field) if _is_text(rows, field) else F(field) for field in order]
        ordering = [key.desc(nulls_last=True) if descending else key.asc(nulls_last=True) for key in keys]
        return rows.order_by(*ordering, *(rows.query.order_by or rows.model._meta.ordering), "pk")

    def _select_in_memory(self, rows: Any, order: Sequence[str], descending: bool) -> Any:
        if not rows:
            return rows
        getter = partial(_getter, rows[0])
        if self.search and (text := self.search_text.lower()):
            columns = [map(getter(field), rows) for field in self.search]
            searched = zip(rows, zip(*columns, strict=True), strict=True)
            rows = [row for row, cells in searched if text in "\n".join(filter(None, cells)).lower()]
        if self.filter and self.filter_value:
            get = self.filter.field if callable(self.filter.field) else getter(self.filter.field)
            rows = [row for row in rows if get(row) == self.filter_value]
        for get in map(getter, reversed(order)):
            present = [row for row in rows if get(row) is not None]
            present.sort(key=lambda row: _folded(get(row)), reverse=descending)
            rows = present + [row for row in rows if get(row) is None]
        return rows


def _is_text(rows: QuerySet[Any], field: str) -> bool:
    return isinstance(F(field).resolve_expression(rows.all().query).output_field, CharField | TextField)


def _getter(row: object, field: str) -> Callable[[Any], Any]:
    return itemgetter(field) if isinstance(row, Mapping) else attrgetter(field.replace("__", "."))


def _folded(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value
