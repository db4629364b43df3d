"""The scheduling cycle of a PodGroup, whose pods are bound together or not at all (schedule_one_podgroup.go)."""

from functools import partial

from msgspec import Struct

from scheduler.framework.filter_failures import shortfall
from scheduler.model.pods import Pod
from scheduler.model.scheduling_groups import SchedulingGroup, scheduling_group_key
from scheduler.model.words import counted
from scheduler.schedulers.kube import group_preemption, group_topology
from scheduler.schedulers.kube.config import Profile
from scheduler.schedulers.kube.group_attempt import UNSCHEDULABLE, Attempt, GroupTrial
from scheduler.schedulers.kube.pod_cycle import PodCycle
from scheduler.schedulers.kube.pod_groups import PodGroups

_AWAITS_VICTIMS = "pod group is waiting for preemption to complete"
_CLAIMS_FREED = "deallocation and deletion of ResourceClaims completed"


class GroupCycle(Struct, frozen=True):
    cycle: PodCycle
    groups: PodGroups

    def schedule(self, first: Pod) -> None:
        """Try all the pending pods of the group that this pod is in."""
        cycle, groups, key = self.cycle, self.groups, scheduling_group_key(first.template)
        state, profile = cycle.state, cycle.config.profiles[first.template.scheduler]
        members, group = groups.members(key), groups.get(key) or SchedulingGroup()
        bound = [pod for pod in members if pod.key not in state.unbound]
        pods = [pod for pod in members if pod.key in state.unbound and cycle.is_schedulable(pod)]
        pods.sort(key=lambda pod: (-pod.template.priority, pod.created, pod.key))
        cycle.queue.take(pods)
        as_one = cycle.config.version >= (1, 37)
        held = groups.why_held(key, members, first)
        if refusal := held[0] if held else groups.why_invalid(key, pods + bound if as_one else pods):
            groups.attempts[key] = refusal, ""
            for pod in pods:
                cycle.reject(pod, refusal)
            return
        minimum = group.min_count if profile.gang_minimum else 0
        trial = GroupTrial(state, cycle.algorithm, pods, minimum, len(bound), None if as_one else cycle.post_filter)
        attempt = self._attempt(trial, profile, group, bound)
        binds = not attempt.failure and not any(step.candidate for step in attempt.steps)
        self._log(attempt, group, binds=binds)
        if not binds:
            groups.attempts[key] = attempt.failure or _AWAITS_VICTIMS, self._arithmetic(trial, attempt, group)
        if binds:
            self._keep_rest_waiting(attempt)
        elif as_one:
            self._preempt_as_one(trial, attempt, profile, group, bound)
        else:
            self._preempt_one_by_one(attempt)

    def _attempt(self, trial: GroupTrial, profile: Profile, group: SchedulingGroup, bound: list[Pod]) -> Attempt:
        scoring, state = profile.placement, trial.state
        if scoring is None or not (group.topology_key or self.cycle.config.groups.always_by_placement):
            return trial.run()
        key = group.topology_key
        domains = group_topology.placements(state, key, bound) if key else [state.nodes.everywhere]
        if isinstance(domains, str):
            return Attempt(failure=domains)
        return group_topology.best_placement(trial, domains, scoring)

    def _log(self, attempt: Attempt, group: SchedulingGroup, *, binds: bool) -> None:
        """Take the attempt's steps for real, so that each can be explained. Undo them unless the group binds."""
        state = self.cycle.state
        for step in attempt.steps:
            if attempt.within is not None and group.topology_key:
                state.narrow(f"passed over: not in the group's domain of {group.topology_key}", ~attempt.within)
            if step.choice:
                self.cycle.bind(step.pod, step.choice, for_good=binds)
            elif step.candidate:
                state.pipeline(step.pod, step.row)
            else:
                state.fail(step.pod)
        if not binds:
            for step in reversed(attempt.assumed):
                state.unbind(step.pod)

    def _keep_rest_waiting(self, attempt: Attempt) -> None:
        """The pods beyond the minimum that found no node. They are tried again, and may then preempt."""
        for step in attempt.steps:
            if not step.choice:
                self.cycle.reject(step.pod, step.message)
                self.cycle.queue.activate(step.pod)

    def _preempt_one_by_one(self, attempt: Attempt) -> None:
        """In 1.36 each pod evicts its own victims, even if the gang then falls short."""
        cycle, failure = self.cycle, attempt.failure
        for step in attempt.steps:
            if step.candidate:
                cycle.preempt(step.pod, step.candidate)
            if step.row >= 0:
                cycle.nominate(step.pod, -1 if failure else step.row)
            cycle.reject(step.pod, step.message if step.row < 0 else f"{UNSCHEDULABLE}, {failure or _AWAITS_VICTIMS}")
        if cycle.state.evicted and not failure:
            cycle.queue.activate(attempt.steps[0].pod)

    def _preempt_as_one(
        self, trial: GroupTrial, attempt: Attempt, profile: Profile, group: SchedulingGroup, bound: list[Pod]
    ) -> None:
        cycle, outcome = self.cycle, ""
        nominations = {step.pod.key: -1 for step in attempt.assumed}
        if profile.group_preemption:
            schedule = partial(self._attempt, trial, profile, group, bound)
            found = group_preemption.find_room(trial, cycle.victim_finder(), schedule)
            if isinstance(found, str):
                freed = profile.group_claims and not group.topology_key
                is_final = found in (group_preemption.NO_VICTIMS, group_preemption.ONGOING)
                outcome = f"{_CLAIMS_FREED}, " * (freed and not is_final) + f"pod group preemption: {found}"
                nominations = {} if found == group_preemption.ONGOING else nominations
            else:
                cycle.evict(found.victims, trial.pods[0], found.violations)
                nominations = {step.pod.key: step.row for step in found.nominations}
                victims = len(found.victims)
                outcome = f"pod group preemption: found a placement for podgroup, preempting {victims} victims"
        messages = {
            step.pod.key: step.message or f"{UNSCHEDULABLE}, {attempt.failure}, {outcome}" for step in attempt.steps
        }
        for pod in trial.pods:
            if pod.key in nominations:
                cycle.nominate(pod, nominations[pod.key])
            cycle.reject(pod, messages.get(pod.key, attempt.failure).removesuffix(", "))
        if cycle.state.evicted:
            cycle.queue.activate(trial.pods[0])

    def _arithmetic(self, trial: GroupTrial, attempt: Attempt, group: SchedulingGroup) -> str:
        sentences = []
        if trial.minimum > trial.bound and attempt.steps:
            bound = f", with {trial.bound:,} bound already" if trial.bound else ""
            where = (
                f" in the best domain of {group.topology_key}"
                if group.topology_key and attempt.within is not None
                else ""
            )
            found, tried = sum(step.choice is not None for step in attempt.steps), counted(len(attempt.steps), "pod")
            sentences.append(
                f"Its minCount is {trial.minimum:,}{bound}. Of {tried} tried{where}, {found:,} found a node."
            )
        if failed := next((step for step in attempt.steps if not step.choice), None):
            template = failed.pod.template
            if not attempt.assumed and not group.topology_key:
                sentences.append(shortfall(template, trial.state, trial.algorithm.fit(template).fixed))
            else:
                sentences.append(f"For {failed.pod.name}, {failed.message}")
        return " ".join(sentences).strip()
