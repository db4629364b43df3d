"""Keeping one object for equal templates, and one base for the templates that ask the same of a node."""

from collections.abc import Mapping
from dataclasses import fields
from operator import itemgetter
from typing import Any
from weakref import WeakValueDictionary

import msgspec

from scheduler.model.pods import OWN_FIELDS, Template
from scheduler.model.selectors import Labels

_DEFAULTS = vars(Template())
_BASE_FIELDS = tuple(field.name for field in fields(Template) if field.name not in OWN_FIELDS)
_base_values, _own_values = itemgetter(*_BASE_FIELDS), itemgetter(*OWN_FIELDS)
_FINGERPRINT = msgspec.json.Encoder(order="deterministic")
_BASES: WeakValueDictionary[bytes, Template] = WeakValueDictionary()
_TEMPLATES: WeakValueDictionary[tuple[Template, bytes], Template] = WeakValueDictionary()


def shared_base(values: Mapping[str, Any]) -> Template:
    """The base of the templates with these fields. Any that is left out has its default."""
    chosen = _base_values({**_DEFAULTS, **values})
    key = _FINGERPRINT.encode(chosen)
    if (base := _BASES.get(key)) is None:
        base = object.__new__(Template)
        vars(base).update(_DEFAULTS, **dict(zip(_BASE_FIELDS, chosen, strict=True)), base=base)
        base = _BASES.setdefault(key, as_base(base))
    return base


def as_base(template: Template) -> Template:
    """Work out a new template's sums before any other copies its attributes, so that they all share them."""
    _ = template.base, template.demand, template.non_zero, template.has_host_ports
    return template


def copied(template: Template, own: Mapping[str, Any]) -> Template:
    """A template with the same base and these values of some `OWN_FIELDS`. It is not interned."""
    copy = object.__new__(Template)
    object.__setattr__(copy, "__dict__", {**vars(template), **own})
    return copy


def shared_template(base: Template, own: Mapping[str, Any]) -> Template:
    """The template of a shared base with these values of all `OWN_FIELDS`."""
    return _TEMPLATES.setdefault((base, _FINGERPRINT.encode(_own_values(own))), copied(base, own))


def relabelled(sibling: Template, labels: Labels, claims: tuple[str, ...]) -> Template:
    """`with_changes` of these two fields, for a template with a shared base."""
    template = copied(sibling, {"labels": labels, "claims": claims})
    return _TEMPLATES.setdefault((sibling.base, _FINGERPRINT.encode(_own_values(vars(template)))), template)


def with_changes(template: Template, changes: Mapping[str, Any]) -> Template:
    if unknown := changes.keys() - _DEFAULTS.keys():
        raise TypeError(f"a Template has no field {unknown.pop()}")
    values = {**vars(template), **changes}
    keeps_base = template.base is not template and changes.keys() <= set(OWN_FIELDS)
    own = dict(zip(OWN_FIELDS, _own_values(values), strict=True))
    return shared_template(template.base if keeps_base else shared_base(values), own)
