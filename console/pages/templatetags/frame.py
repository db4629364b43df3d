"""Template tags for a page's layout: navigation, breadcrumbs, tabs, panels, tables, form fields and diffs."""

import re
from collections.abc import Callable
from typing import Any

from django import forms, template
from django.template import Context
from django.template.base import Node, Parser, Token
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString

from console.pages import navigation
from scheduler.masking.diffs import mask_diff

register = template.Library()

# A file's two header lines, or any other line.
_DIFF_LINE = re.compile(r"^--- .*\n\+\+\+ (?:b/)?(.+)(?=\n@@)|^(.+)", re.MULTILINE)


def _block_tag(function: Callable[..., SafeString]) -> Callable[..., SafeString]:
    """Django's `simple_block_tag` hides its content from `extends`, which leaves `block.super` empty inside it."""
    register.simple_block_tag(function, takes_context=True)
    compile_tag = register.tags[function.__name__]

    @register.tag(function.__name__)
    def compile_with_content(parser: Parser, token: Token) -> Node:
        node: Node = compile_tag(parser, token)
        node.child_nodelists = ("nodelist",)
        return node

    return function


@register.simple_tag(takes_context=True)
def sections(context: Context, menu: str) -> list[dict[str, Any]]:
    request = context["request"]
    account = navigation.ACCOUNT | (navigation.ADMIN if request.user.is_admin else {})
    links = {reverse(name): label for name, label in {"main": navigation.MAIN, "account": account}[menu].items()}
    return [{"label": label, "url": url, "current": request.path.startswith(url)} for url, label in links.items()]


@register.simple_tag
def crumb(label: object, route: str, *args: object) -> SafeString:
    return format_html('<li class="breadcrumb-item"><a href="{}">{}</a></li>', reverse(route, args=args), label)


@register.inclusion_tag("parts/tab.html", takes_context=True)
def tab(
    context: Context, label: str, route: str, *args: object, count: int | None = None, query: str = ""
) -> dict[str, Any]:
    path = reverse(route, args=args)
    return {"label": label, "url": path + query, "count": count, "current": context["request"].path == path}


@_block_tag
def panel(context: Context, content: str, title: str = "", hint: str = "", flush: bool = False) -> SafeString:
    """A card with an optional header. `flush` lets a table reach its edges."""
    return render_to_string("parts/panel.html", {"content": content, "title": title, "hint": hint, "flush": flush})


@_block_tag
def blankslate(context: Context, content: str, title: str) -> SafeString:
    """What a page shows in place of an empty list. Its content offers the next step."""
    return render_to_string("parts/blankslate.html", {"content": content, "title": title})


@_block_tag
def table(context: Context, content: str, search: str = "") -> SafeString:
    """Wrap the rows of the context's `table` in its controls. `search` is the search box's label, if it has one."""
    values = {"table": context["table"], "content": content, "search": search}
    return render_to_string("parts/table.html", values, context["request"])


@register.inclusion_tag("parts/column.html", takes_context=True)
def column(context: Context, label: str, key: str, numeric: bool = False, hint: str = "") -> dict[str, Any]:
    """A heading that sorts the context's `table` by `key`: one way, then the other, then not at all."""
    values = {"label": label, "numeric": numeric, "hint": hint}
    if table := context.get("table"):
        first, second = (f"-{key}", key) if numeric else (key, f"-{key}")
        values["url"] = table.url(sort={first: second, second: ""}.get(table.order, first))
        values["order"] = {key: "ascending", f"-{key}": "descending"}.get(table.order)
    return values


@register.inclusion_tag("parts/field.html")
def field(bound: forms.BoundField) -> dict[str, Any]:
    widget = bound.field.widget
    is_switch = isinstance(widget, forms.CheckboxInput)
    style = "form-check-input" if is_switch else "form-select" if isinstance(widget, forms.Select) else "form-control"
    if isinstance(widget, forms.CheckboxSelectMultiple):
        style = "choices"
    classes = [style, widget.attrs.get("class", ""), "is-invalid" if bound.errors else ""]
    return {"field": bound, "is_switch": is_switch, "widget": bound.as_widget(attrs={"class": " ".join(classes)})}


@register.inclusion_tag("parts/diff.html", takes_context=True)
def diff(context: Context, unified: str) -> dict[str, Any]:
    if not getattr(context.get("user"), "can_edit", False):
        unified = mask_diff(unified)
    kinds, lines = {"+": "added", "-": "removed", "@": "hunk"}, _DIFF_LINE.findall(unified)
    return {"lines": [("file", name) if name else (kinds.get(line[:1], "same"), line) for name, line in lines]}
