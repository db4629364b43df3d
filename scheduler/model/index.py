"""An index from selectors to the templates that they match, and from templates to matching affinity terms."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Literal, get_args

from scheduler.model.pods import Template
from scheduler.model.selectors import Labels, PodAffinityTerm, Selector

Role = Literal["affinity", "anti_affinity", "preferred"]
_ROLES: tuple[Role, ...] = get_args(Role)


class TemplateIndex:
    """Every template of a run, placed or not."""

    def __init__(self, namespaces: Mapping[str, Labels]) -> None:
        self._namespaces = namespaces
        self._all: dict[Template, None] = {}
        self._by_label: dict[tuple[str, str], list[Template]] = defaultdict(list)
        self._terms: dict[tuple[str, str] | None, list[tuple[Template, Role, PodAffinityTerm]]] = defaultdict(list)
        self.lowest_priority = 2**31
        self.with_ports: list[Template] = []
        self.by_claim: dict[tuple[str, str], list[Template]] = defaultdict(list)

    def __iter__(self) -> Iterator[Template]:
        return iter(self._all)

    def add(self, template: Template) -> bool:
        """Return whether the template is new."""
        if template in self._all:
            return False
        self._all[template] = None
        self.lowest_priority = min(self.lowest_priority, template.priority)
        for label in template.labels.items():
            self._by_label[label].append(template)
        for role in _ROLES:
            for term in getattr(template, role):
                for needed in _one_needed(term.selector):
                    self._terms[needed].append((template, role, term))
        if any(container.host_ports for container in template.all_containers):
            self.with_ports.append(template)
        for claim in template.claims:
            self.by_claim[template.namespace, claim].append(template)
        return True

    def selected(self, selector: Selector | None) -> list[Template]:
        """The templates whose labels match, in any namespace."""
        if selector is None:
            return []
        postings = [
            [self._by_label.get((requirement.key, value), []) for value in dict.fromkeys(requirement.values)]
            for requirement in selector.requirements
            if requirement.operator == "In"
        ]
        fewest = min(postings, key=lambda lists: sum(map(len, lists))) if postings else [list(self._all)]
        return [template for templates in fewest for template in templates if selector.matches(template.labels)]

    def covers(self, term: PodAffinityTerm, template: Template, *, unlabelled_too: bool = False) -> bool:
        """Whether the term matches the template.

        With `unlabelled_too` its namespace selector is also tried on empty labels, as some versions do.
        """
        if term.selector is None or not term.selector.matches(template.labels):
            return False
        name, namespaces = template.namespace, term.namespace_selector
        if name in term.namespaces or namespaces is None:
            return name in term.namespaces
        labels = self._namespaces.get(name) or {"kubernetes.io/metadata.name": name}
        return namespaces.matches(labels) or (unlabelled_too and namespaces.matches({}))

    def picked_by(self, term: PodAffinityTerm, *, unlabelled_too: bool = False) -> list[Template]:
        labelled = self.selected(term.selector)
        return [template for template in labelled if self.covers(term, template, unlabelled_too=unlabelled_too)]

    def terms_picking(self, template: Template) -> list[tuple[Template, Role, PodAffinityTerm]]:
        """Each term that matches the template, with the template that has the term."""
        entries = (entry for label in (None, *template.labels.items()) for entry in self._terms.get(label, ()))
        return [entry for entry in entries if self.covers(entry[2], template)]


def _one_needed(selector: Selector | None) -> list[tuple[str, str] | None]:
    """Labels of which a matching pod has exactly one, or None if the selector needs no particular label."""
    if selector is None:
        return []
    for requirement in selector.requirements:
        if requirement.operator == "In":
            return [(requirement.key, value) for value in dict.fromkeys(requirement.values)]
    return [None]
