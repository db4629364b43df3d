"""An index from selectors to the templates that they match, and from templates to matching affinity terms."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator
from itertools import chain
from typing import Literal, get_args

from msgspec import Struct, field

from scheduler.model.cluster import Cluster
from scheduler.model.pods import Template
from scheduler.model.selectors import PodAffinityTerm, Selector

Role = Literal["affinity", "anti_affinity", "preferred"]
_ROLES: tuple[Role, ...] = get_args(Role)

# A label's key and value. None stands for any labels.
_Label = tuple[str, str] | None


class HeldTerm(Struct, eq=False):
    """An affinity term, and how often each template has it in this role."""

    role: Role
    term: PodAffinityTerm
    holders: dict[Template, int] = field(default_factory=dict)


class TemplateIndex:
    """Every template of a run, placed or not."""

    def __init__(self, cluster: Callable[[], Cluster]) -> None:
        """`cluster` returns the run's cluster, to which a timed run adds Services and controllers."""
        self._cluster, self._namespaces = cluster, cluster().namespaces
        self._all: dict[Template, None] = {}
        self._unposted: list[Template] = []
        """The templates that `_by_label` lacks, until a selector is next tried."""
        self._by_label: dict[_Label, list[Template]] = defaultdict(list)
        self._by_namespace: dict[tuple[str, _Label], list[Template]] = defaultdict(list)
        self._held: dict[tuple[Role, PodAffinityTerm], HeldTerm] = {}
        self._terms: dict[tuple[str | None, _Label], list[HeldTerm]] = {}
        """By a namespace, or None for any, and a label that a matching pod has."""
        self.lowest_priority = 2**31
        self.with_ports: list[Template] = []
        self.by_claim: dict[tuple[str, str], list[Template]] = defaultdict(list)
        self.forget_answers()

    def __iter__(self) -> Iterator[Template]:
        return iter(self._all)

    def __len__(self) -> int:
        return len(self._all)

    def __contains__(self, template: Template) -> bool:
        return template in self._all

    def add(self, template: Template) -> bool:
        """Index a new template. Return whether an answer given since `forget_answers` may be different with it."""
        self._all[template] = None
        self._unposted.append(template)
        if template.priority < self.lowest_priority:
            self.lowest_priority = template.priority
        has_terms = bool(template.affinity or template.anti_affinity or template.preferred)
        if has_terms:
            self._add_terms(template)
        if has_ports := template.has_host_ports:
            self.with_ports.append(template)
        for claim in template.claims:
            self.by_claim[template.namespace, claim].append(template)
        if has_terms or has_ports or template.claims:
            return True
        return bool(self._asked) and not self._asked.isdisjoint((None, *template.labels.items()))

    def forget_answers(self) -> None:
        self._asked: set[_Label] = set()
        self._representatives: dict[Template, Template] = {}
        self._first_alike: dict[Hashable, Template] = {}

    def representative(self, template: Template) -> Template:
        """One template for all those that filters and scorers cannot tell apart, valid for the state's epoch.

        They may differ in owner, in namespace and in labels, as long as the same selectors match them.
        """
        return template if template.claims or template.storage else self.alike_but_for_claims(template)

    def alike_but_for_claims(self, template: Template) -> Template:
        """Like `representative`, for the filters and scorers that do not read claims."""
        found = self._representatives.get(template)
        if found is None:
            alone = self.may_use_dra(template)
            found = template if alone else self._first_alike.setdefault(self._likeness(template), template)
            self._representatives[template] = found
        return found

    def may_use_dra(self, template: Template) -> bool:
        """DRA's ledger keeps notes by template, so such a template shares no result with another."""
        if template.resource_claims:
            return True
        return bool(self._cluster().dra.classes) and any("/" in name for name in template.requests)

    def selected(self, selector: Selector | None, namespaces: Collection[str] | None = None) -> list[Template]:
        """The templates whose labels match, in these namespaces or in all."""
        if selector is None:
            return []
        self._post()

        def postings(labels: list[_Label]) -> list[list[Template]]:
            if namespaces is None:
                return [self._by_label.get(label, []) for label in labels]
            return [self._by_namespace.get((name, label), []) for name in namespaces for label in labels]

        choices = [(labels, postings(labels)) for labels in _needed(selector)]
        labels, fewest = choices[0] if len(choices) == 1 else min(choices, key=lambda own: sum(map(len, own[1])))
        self._asked.update(labels)
        if len(selector.requirements) == 1 and None not in labels:
            return list(chain.from_iterable(fewest))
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
        if term.namespace_selector is None:
            return self.selected(term.selector, dict.fromkeys(term.namespaces))
        labelled = self.selected(term.selector)
        return [template for template in labelled if self.covers(term, template, unlabelled_too=unlabelled_too)]

    def terms_picking(self, template: Template) -> list[HeldTerm]:
        """The terms that match the template."""
        terms = self._terms
        if not terms:
            return []
        labels = (None, *template.labels.items())
        keys = [key for name in (template.namespace, None) for label in labels if (key := (name, label)) in terms]
        return [held for key in keys for held in terms[key] if self.covers(held.term, template)]

    def _likeness(self, pod: Template) -> Hashable:
        default = self._cluster().default_selector(pod)
        key = pod.base, bool(pod.claims or pod.storage), pod.node_affinity, *self.terms_picking(pod)
        if not (pod.affinity or pod.anti_affinity or pod.preferred or pod.spread or default.requirements):
            return key
        selectors = (default, *[own.selector for own in pod.affinity], *[own.selector for own in pod.spread])
        matched = [selector and selector.matches(pod.labels) for selector in selectors]
        return key, pod.namespace, pod.affinity, pod.anti_affinity, pod.preferred, pod.spread, default, *matched

    def _post(self) -> None:
        for template in self._unposted:
            for label in (None, *template.labels.items()):
                self._by_label[label].append(template)
                self._by_namespace[template.namespace, label].append(template)
        self._unposted.clear()

    def _add_terms(self, template: Template) -> None:
        for role in _ROLES:
            for term in getattr(template, role):
                if (held := self._held.get((role, term))) is None:
                    held = self._held[role, term] = HeldTerm(role, term)
                    for key in self._keys_of(term):
                        self._terms.setdefault(key, []).append(held)
                held.holders[template] = held.holders.get(template, 0) + 1

    def _keys_of(self, term: PodAffinityTerm) -> list[tuple[str | None, _Label]]:
        """The keys, among those that would do, that the fewest terms have so far."""
        if term.selector is None:
            return []
        names: Collection[str | None] = dict.fromkeys(term.namespaces) if term.namespace_selector is None else [None]
        choices = ([(name, label) for name in names for label in labels] for labels in _needed(term.selector))
        return min(choices, key=lambda keys: sum(len(self._terms.get(key, ())) for key in keys))


def _needed(selector: Selector) -> list[list[_Label]]:
    """Lists of labels, of each of which a matching pod has exactly one."""
    listed = [rule for rule in selector.requirements if rule.operator == "In"]
    return [[(rule.key, value) for value in dict.fromkeys(rule.values)] for rule in listed] or [[None]]
