"""A table treats a queryset, a list of objects and a list of dicts alike."""

from datetime import UTC, datetime

import pytest

from console.accounts.models import User
from console.pages.tables import Filter, Table

FIELDS = ("username", "email", "role", "last_login")


@pytest.fixture(params=["queryset", "objects", "dicts"])
def table(request, rf, db):
    """Call it with a query string. The rows are given in the order cy, Ben, ada, dora."""
    for position, (username, role, day) in enumerate(
        [("cy", "viewer", 2), ("Ben", "editor", None), ("ada", "viewer", 3), ("dora", "editor", 1)]
    ):
        last_login = day and datetime(2026, 1, day, tzinfo=UTC)
        User.objects.create(username=username, email=f"{position}@example.com", role=role, last_login=last_login)
    users = User.objects.order_by("email")
    rows = {"queryset": users, "objects": list(users), "dicts": list(users.values(*FIELDS))}[request.param]

    def build(query, size=50):
        sort = {"name": "username", "role": "role", "seen": "last_login", "both": ("role", "username")}
        show = Filter("All roles", "role", ["viewer", "editor"])
        return Table(rf.get(f"/users/?{query}"), rows, search=("username", "email"), sort=sort, show=show, size=size)

    return build


def usernames(table):
    return " ".join(row["username"] if isinstance(row, dict) else row.username for row in table.page)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        pytest.param("", "cy Ben ada dora", id="given-order"),
        pytest.param("sort=name", "ada Ben cy dora", id="sorting-ignores-case"),
        pytest.param("sort=-name", "dora cy Ben ada", id="descending"),
        pytest.param("sort=role", "Ben dora cy ada", id="ties-keep-the-given-order"),
        pytest.param("sort=-role", "cy ada Ben dora", id="descending-ties-keep-the-given-order"),
        pytest.param("sort=-both", "cy ada dora Ben", id="several-fields"),
        pytest.param("sort=seen", "dora cy ada Ben", id="missing-values-last"),
        pytest.param("sort=-seen", "ada cy dora Ben", id="missing-values-last-when-descending"),
        pytest.param("sort=password", "cy Ben ada dora", id="only-listed-columns-sort"),
        pytest.param("q=+bEN+", "Ben", id="search-ignores-case-and-padding"),
        pytest.param("q=3@", "dora", id="search-covers-every-field"),
        pytest.param("q=c%00y", "cy", id="nul-is-dropped"),
        pytest.param("q=%25", "", id="percent-is-no-wildcard"),
        pytest.param("show=editor", "Ben dora", id="filter"),
        pytest.param("show=admin", "", id="a-value-that-no-row-has"),
        pytest.param("show=viewer&q=example&sort=name", "ada cy", id="all-together"),
    ],
)
def test_the_url_selects_and_orders_the_rows(table, query, expected):
    assert usernames(table(query)) == expected


@pytest.mark.parametrize(("page", "expected"), [("1", "ada Ben cy"), ("2", "dora"), ("9", "dora"), ("x", "ada Ben cy")])
def test_rows_are_sorted_before_they_are_paged(table, page, expected):
    assert usernames(table(f"sort=name&page={page}", size=3)) == expected


def test_a_table_whose_search_matches_nothing_is_not_empty(table, rf):
    assert not table("q=nobody").is_empty
    assert Table(rf.get("/"), []).is_empty
    assert Table(rf.get("/"), User.objects.none()).is_empty


def test_links_keep_the_other_parameters_and_return_to_the_first_page(table):
    filtered = table("node=a&q=b&show=editor&sort=name&page=2")

    assert filtered.url(sort="-name") == "/users/?node=a&q=b&show=editor&sort=-name"
    assert filtered.unfiltered_url == "/users/?node=a&sort=name"
