"""Pods that preemption has nominated to a node, and that are not bound yet (`backend/queue/nominator.go`)."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from scheduler.framework.filter_failures import FilterFailure, failed_checks_at, filter_failures
from scheduler.framework.fits import Fit
from scheduler.framework.interface import Check
from scheduler.model.columns import Mask, Vector
from scheduler.model.pods import Pod, Template
from scheduler.model.state import State
from scheduler.schedulers.kube.config import Profile
from scheduler.schedulers.kube.demand import WITH_VOLUMES, DemandByPriority
from scheduler.schedulers.kube.resource_checks import ResourceChecks


class Nominations:
    """A ledger of the nominated pods by node and by template, and of their demand."""

    def __init__(self, state: State) -> None:
        self._state, self._read = state, len(state.log)
        self._entries: dict[str, tuple[Pod, int]] = {}
        self._unsure = dict.fromkeys(state.nominated)
        self.by_row: dict[int, dict[str, Pod]] = defaultdict(dict)
        self.by_template: dict[Template, dict[str, int]] = defaultdict(dict)
        self.demand = DemandByPriority(len(state.nodes))
        self.changes = 0

    def shift(self, pod: Pod, row: int, sign: int) -> None:
        """A group's dry run takes a pod's nomination away, and gives it back, without logging either."""
        if pod.template.scheduling_group:
            self._unsure[pod.key] = None

    def current(self) -> "Nominations":
        state, entries, nominated = self._state, self._entries, self._state.nominated
        keys, self._unsure = [*self._unsure], {}
        if len(state.log) - self._read > len(entries) + len(nominated):
            keys += [*entries, *nominated]
        else:
            keys += [step[1] for step in state.log[self._read :]]
        self._read = len(state.log)
        for key in keys:
            pod = state.unbound.get(key) if key in nominated else None
            if key in entries and (entries[key][0] is not pod or entries[key][1] != nominated[key]):
                self._remove(*entries.pop(key))
            if pod and key not in entries:
                row = nominated[key]
                entries[key], self.by_row[row][key], self.by_template[pod.template][key] = (pod, row), pod, row
                self.demand.add(pod.template, row, 1)
                self.changes += 1
        return self

    def _remove(self, pod: Pod, row: int) -> None:
        self.demand.add(pod.template, row, -1)
        self.changes += 1
        del self.by_row[row][pod.key], self.by_template[pod.template][pod.key]
        if not self.by_template[pod.template]:
            del self.by_template[pod.template]


class Nominator:
    """The nominated pods that one pod must leave room for: those of its priority or higher."""

    def __init__(self, pod: Pod, state: State) -> None:
        self._pod, self._state = pod, state
        self._all = state.ledger(Nominations).current() if state.nominated else None

    @cached_property
    def by_row(self) -> dict[int, list[Pod]]:
        """In order of nomination."""
        by_row, state = defaultdict(list), self._state
        for key, row in state.nominated.items():
            if (pod := state.unbound.get(key)) and self._goes_first(pod):
                by_row[row].append(pod)
        return by_row

    def admits(self, fit: Fit, row: int) -> bool:
        """As in `RunFilterPluginsWithNominatedPods`, a node must pass both with and without its nominated pods."""
        if self._all and self._on(row):
            with self._with_nominated(row):
                if not fit.admits(row):
                    return False
        return fit.admits(row)

    def failures(self, fit: Fit, row: int) -> list[Check]:
        with self._with_nominated(row):
            failed = failed_checks_at(fit.checks, row)
        return failed or failed_checks_at(fit.checks, row)

    def feasible(self, fit: Fit, profile: Profile) -> Mask:
        """The nodes of which `admits` is true."""
        mask = fit.mask()
        if not np.count_nonzero(mask) or not np.count_nonzero(promised := mask & self._nodes()):
            return mask
        mask = mask.copy()
        if checks := ResourceChecks.of(self._pod.template, fit, self._state, profile):
            mask &= (self._slack(checks) >= 0).all(0)
            promised &= mask & self.entangled(checks)
        for row in promised.nonzero()[0].tolist():
            mask[row] = self.admits(fit, row)
        return mask

    def all_failures(self, fit: Fit, profile: Profile) -> list[FilterFailure]:
        """What every node reports."""
        everywhere, found = self._state.nodes.everywhere, []
        if not self._all:
            return filter_failures(fit.checks, everywhere)
        one_by_one = promised = fit.fixed & self._nodes()
        if promised.any() and (checks := ResourceChecks.of(self._pod.template, fit, self._state, profile)):
            one_by_one = promised & self.entangled(checks)
            found = checks.failures(self._slack(checks), promised & ~one_by_one)
        rows: dict[Check, list[int]] = defaultdict(list)
        for row in one_by_one.nonzero()[0].tolist():
            for check in self.failures(fit, row):
                rows[check].append(row)
        found += [FilterFailure(check, np.bincount(at, minlength=len(everywhere)) > 0) for check, at in rows.items()]
        return filter_failures(fit.checks, ~promised) + found

    def demand(self, resources: Sequence[str]) -> Vector:
        """By resource and node."""
        state, template = self._state, self._pod.template
        if not self._all:
            return np.zeros((len(resources), len(state.nodes)))
        demand = self._all.demand.at_least(template.priority, resources)
        if (row := self._all.by_template.get(template, {}).get(self._pod.key)) is not None:
            demand[:, row] -= [template.demand.get(name, 0) for name in resources]
        return demand

    def entangled(self, checks: ResourceChecks) -> Mask:
        """The nodes with a nominated pod that checks other than those of resources may count."""
        mask = ~self._state.nodes.everywhere
        if self._all and checks.counts_volumes:
            mask |= self.demand((WITH_VOLUMES,))[0] > 0
        if self._all and (counted := checks.counted):
            for template, rows in self._all.by_template.items():
                if template in counted:
                    mask[list(rows.values())] = True
        return mask

    def _nodes(self) -> Mask:
        nodes: Mask = self.demand(("pods",))[0] > 0
        return nodes

    def _slack(self, checks: ResourceChecks) -> Vector:
        requested = self._state.requested
        return checks.slack(self.demand(checks.resources) + [requested[name] for name in checks.resources])

    def _on(self, row: int) -> list[Pod]:
        return list(filter(self._goes_first, self._all.by_row[row].values())) if self._all else []

    def _goes_first(self, pod: Pod) -> bool:
        return pod.key != self._pod.key and pod.template.priority >= self._pod.template.priority

    @contextmanager
    def _with_nominated(self, row: int) -> Iterator[None]:
        pods = self._on(row)
        for pod in pods:
            self._state.count_pod(pod, row, 1)
        yield
        for pod in pods:
            self._state.count_pod(pod, row, -1)
