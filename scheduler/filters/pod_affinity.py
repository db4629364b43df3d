from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from scheduler.filters.base import Check, Reach
from scheduler.model.columns import At, Mask
from scheduler.model.pods import Template
from scheduler.model.state import State
from scheduler.model.tally import Tally


@dataclass(frozen=True)
class RequiredPodAffinity:
    """Keep pods beside those that they need, and away from those that they, or that would, shun."""

    unlabelled_too: bool = False
    """Kubernetes bug 141526: an incoming pod's namespace selector that needs no label matches every namespace."""
    listed_only: bool = False
    """Volcano looks for other pods' anti-affinity only on nodes that held some when the cycle began."""

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        if pod.affinity:
            yield self._affinity(pod, state)
        for term in pod.anti_affinity:
            shunned = dict.fromkeys(state.templates.picked_by(term, unlabelled_too=self.unlabelled_too), 1)
            tally = Tally(state, shunned, state.nodes.domains(term.topology_key))
            yield _apart("node(s) didn't match pod anti-affinity rules", tally)
        within = state.listed_anti_affinity if self.listed_only else None
        for key, holders in shunning(pod, state).items():
            tally = Tally(state, holders, state.nodes.domains(key), within)
            yield _apart("node(s) didn't satisfy existing pods anti-affinity rules", tally)

    def _affinity(self, pod: Template, state: State) -> Check:
        def wanted(other: Template) -> bool:
            return all(state.templates.covers(term, other, unlabelled_too=self.unlabelled_too) for term in pod.affinity)

        friends = dict.fromkeys(filter(wanted, state.templates.selected(pod.affinity[0].selector)), 1)
        domains = [state.nodes.domains(term.topology_key) for term in pod.affinity]
        tallies = [Tally(state, friends, each) for each in domains]

        def admits(at: At) -> Mask:
            # The first of a group that wants its own kind may go anywhere that has the labels.
            first = pod in friends and not any(tally.counts().any() for tally in tallies)
            mask: Mask = state.nodes.everywhere[at]
            for each, tally in zip(domains, tallies, strict=True):
                mask = mask & (each.present[at] if first else (tally.counts() > 0).take(each.codes[at]))
            return mask

        return Check("node(s) didn't match pod affinity rules", admits, Reach.CLUSTER)


def shunning(pod: Template, state: State) -> dict[str, dict[Template, int]]:
    """The templates whose required anti-affinity picks the pod, by topology key."""
    holders: dict[str, dict[Template, int]] = defaultdict(dict)
    for holder, role, term in state.templates.terms_picking(pod):
        if role == "anti_affinity":
            holders[term.topology_key][holder] = 1
    return holders


def _apart(reason: str, tally: Tally) -> Check:
    return Check(reason, lambda at: (tally.counts() <= 0).take(tally.codes[at]), Reach.CLUSTER, resolvable=True)
