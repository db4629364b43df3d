"""Where a Volcano run depends on something that is not modelled, or breaks a rule as the real scheduler does."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache

from scheduler.controllers.descheduler.discovery import is_add_on_enabled
from scheduler.model.annotations import REVOCABLE_ZONE
from scheduler.model.cluster import Unmodelled
from scheduler.model.pods import Pod
from scheduler.model.result import Finding
from scheduler.model.state import DESCHEDULING, State
from scheduler.model.tally import Tally
from scheduler.plugins.interpodaffinity import InterPodAffinityFilter, existing_anti_affinity
from scheduler.schedulers.volcano.controllers.shuffle import victim_tiers
from scheduler.schedulers.volcano.gaps import RunFacts, decisive_gaps
from scheduler.schedulers.volcano.plugins.ascend.plugin import NpuPlugin, npu_caveats
from scheduler.schedulers.volcano.plugins.cdp import cooldown_ends
from scheduler.schedulers.volcano.session import Session
from scheduler.schedulers.volcano.topology_caveats import topology_caveats


def unmodelled(session: Session, placed: list[Pod]) -> Iterator[Unmodelled]:
    state, config = session.state, session.config
    rules = [rule for plugin in config.plugins for rule in (*plugin.filters.values(), *plugin.scorers.values())]
    yield from dict.fromkeys(entry for rule in rules if hasattr(rule, "unmodelled") for entry in rule.unmodelled(state))
    run = RunFacts(session)
    yield from decisive_gaps(run)
    yield from session.selection.sampler.unmodelled()
    if npu := session.plugins.find(NpuPlugin):
        yield from npu_caveats(npu, {pod.key for pod in placed})
    names = {plugin.name for plugin in config.plugins}
    if placed and "nodeorder" in names and "predicates" not in names:
        feature = "Without predicates, the real nodeorder misses the placements of its own cycle. Ours sees them."
        yield Unmodelled(feature, tuple(pod.key for pod in placed), decisive=len(placed) > 1)
    if not session.behaviour.ignores_namespaces and len({pod.template.namespace for pod in run.pods}) > 1:
        feature = "Volcano 1.7 takes turns among namespaces before queues. This run goes by queues alone."
        yield Unmodelled(feature, decisive=run.contended)
    yield from _time_assumed(run)
    if (victim_tiers(config) or is_add_on_enabled(config.descheduling)) and DESCHEDULING not in state.memory:
        yield Unmodelled("This config deschedules, which takes time. To see it act, give the scenario an `until`.")
    preemptors = tuple(dict.fromkeys(eviction.by for eviction in state.evictions if eviction.by))
    if preemptors and config.version < (1, 15, 0) and "preempt" in config.actions:
        feature = "Before 1.15, preempt may also evict on nodes where the pod then does not fit. This run evicts less."
        yield Unmodelled(feature, preemptors)
    yield from topology_caveats(run)
    known = {"", *state.cluster.priority_classes}
    jobs = [job for job in session.jobs if job.group.priority_class not in known]
    if jobs and "PriorityClass" not in state.cluster.kinds:
        feature = "The snapshot has no PriorityClasses. A job has the priority of its class's pods, else 0."
        yield Unmodelled(feature, tuple(key for job in jobs for key in job.tasks))


def _time_assumed(run: RunFacts) -> Iterator[Unmodelled]:
    state, config = run.session.state, run.session.config
    if config.plugin("tdm") and run.node_has(REVOCABLE_ZONE):
        if state.cluster.now:
            time = datetime.fromtimestamp(state.cluster.now, UTC)
            yield Unmodelled(f"tdm's windows are read in UTC, as in Volcano's image. The run begins at {time:%H:%M}.")
        else:
            yield Unmodelled(
                "The snapshot has no time, on which tdm's windows depend. It is taken as 00:00.", decisive=True
            )
    if config.plugin("cdp") and run.runs("preempt", "reclaim") and run.waiting:
        cooling = tuple(key for key in state.where if cooldown_ends(state.pods[key]) > run.session.info.now)
        if cooling:
            yield Unmodelled("cdp spares these pods until their cooldown ends. A timed run goes past that.", cooling)


def missed_anti_affinity(session: Session, placed: list[Pod]) -> Iterator[Finding]:
    filters = (rule for plugin in session.config.plugins for rule in plugin.filters.values())
    if not any(isinstance(rule, InterPodAffinityFilter) for rule in filters):
        return
    terms_picking = cache(lambda template: tuple(session.state.templates.terms_picking(template)))
    by_terms = defaultdict(list)
    for pod in placed:
        if terms := terms_picking(pod.template):
            by_terms[terms].append(pod)
    keys = [key for pods in by_terms.values() for key in _violating_pods(pods, session.state)]
    if keys:
        message = (
            f"{len(keys)} pod(s) land beside a pod whose required anti-affinity should keep them away. The real "
            "Volcano does the same: it looks for such pods only on nodes that held one when the cycle began."
        )
        yield Finding(code="anti-affinity-missed", severity="warning", message=message, objects=sorted(set(keys)))


def _violating_pods(pods: list[Pod], state: State) -> Iterator[str]:
    """The same terms match all these pods."""
    for key, holders in existing_anti_affinity(pods[0].template, state).items():
        tally = Tally(state, holders, state.nodes.domains(key))
        counts = tally.counts()[tally.codes[[state.where[pod.key] for pod in pods]]].tolist()
        yield from (pod.key for pod, count in zip(pods, counts, strict=True) if count > (pod.template in holders))
