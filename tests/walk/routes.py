"""The console's pages, by the names of their URL patterns."""

from urllib.parse import urlsplit

from django.urls import Resolver404, URLResolver, get_resolver, resolve

API_PAGES = ("api:docs", "api:schema")
"""The rest of the API is for programs, and tests/api covers it."""


def patterns(resolver=None):
    """Each page's route name, with whether its URL has parameters."""
    found = {}
    for pattern in (resolver or get_resolver()).url_patterns:
        if not isinstance(pattern, URLResolver):
            found[pattern.name or pattern.lookup_str] = bool(pattern.pattern.regex.groups)
        elif pattern.namespace == "api":
            found |= dict.fromkeys(API_PAGES, False)
        else:
            found |= patterns(pattern)
    return found


def route_of(url):
    """A URL's route name, or its path if the tests' settings have no such route."""
    path = urlsplit(url).path
    try:
        return resolve(path).view_name
    except Resolver404:
        return path
