"""Where a Volcano run rests on something that is not modelled, or breaks a rule as the real one does."""

from collections.abc import Iterator

from scheduler.filters.pod_affinity import RequiredPodAffinity, shunning
from scheduler.model.cluster import Unmodelled
from scheduler.model.pods import Pod, Template
from scheduler.model.result import Finding
from scheduler.model.state import State
from scheduler.model.tally import Tally
from scheduler.volcano.gaps import Run, decisive_gaps
from scheduler.volcano.policies.ascend import caveats as ascend
from scheduler.volcano.policies.ascend.policy import AscendNpu
from scheduler.volcano.policies.topology import NetworkTopology
from scheduler.volcano.session import Session

DESCHEDULING = "descheduling"
"""In the state's memory while time passes, and the config's descheduling is acted on."""


def unmodelled(session: Session, placed: list[Pod]) -> Iterator[Unmodelled]:
    state, config = session.state, session.config
    plugins = [plugin for tier in config.tiers for plugin in tier]
    said = set()
    for rule in (each for plugin in plugins for each in (*plugin.filters.values(), *plugin.scorers.values())):
        for each in rule.unmodelled(state) if hasattr(rule, "unmodelled") else ():
            if each not in said:
                said.add(each)
                yield each
    run = Run(session)
    yield from decisive_gaps(run)
    yield from session.search.sampler.unmodelled()
    if npu := session.council.find(AscendNpu):
        yield from ascend.unmodelled(npu, {pod.key for pod in placed})
    names = {plugin.name for plugin in plugins}
    if placed and "nodeorder" in names and "predicates" not in names:
        feature = "Without predicates, the real nodeorder misses the placements of its own cycle. Ours sees them."
        yield Unmodelled(feature, tuple(pod.key for pod in placed), decisive=len(placed) > 1)
    if not session.behaviour.ignores_namespaces and len({pod.template.namespace for pod in run.pods}) > 1:
        feature = "Volcano 1.7 takes turns among namespaces before queues. This run goes by queues alone."
        yield Unmodelled(feature, decisive=run.contended)
    shuffles = "shuffle" in config.actions and not names.isdisjoint(("rescheduling", "pdb"))
    if (
        shuffles or config.descheduling.get("descheduler_enable") in (True, "true")
    ) and DESCHEDULING not in state.memory:
        yield Unmodelled("This config deschedules, which takes time. To see it act, give the scenario an `until`.")
    preemptors = tuple(dict.fromkeys(each.by for each in state.evictions if each.by))
    if preemptors and config.version < (1, 15, 0) and "preempt" in config.actions:
        feature = "Before 1.15, preempt may also evict on nodes where the pod then does not fit. This run evicts less."
        yield Unmodelled(feature, preemptors)
    if session.council.find(NetworkTopology) and config.version < (1, 15, 1):
        feature = "network-topology-aware runs as in 1.15.1. Earlier versions choose HyperNodes differently."
        confined = run.in_groups(lambda group: group.network_topology is not None)
        yield Unmodelled(feature, tuple(confined), decisive=bool(confined))
    if "PriorityClass" not in state.cluster.kinds:
        jobs = [
            job
            for job in session.jobs
            if job.group.priority_class and job.group.priority_class not in state.cluster.priority_classes
        ]
        if jobs:
            feature = "The snapshot has no PriorityClasses. A job has the priority of its class's pods, else 0."
            yield Unmodelled(feature, tuple(key for job in jobs for key in job.tasks))


def missed_anti_affinity(session: Session, placed: list[Pod]) -> Iterator[Finding]:
    plugins = (plugin for tier in session.config.tiers for plugin in tier)
    if not any(isinstance(each, RequiredPodAffinity) for plugin in plugins for each in plugin.filters.values()):
        return
    by_template: dict[Template, list[Pod]] = {}
    for pod in placed:
        by_template.setdefault(pod.template, []).append(pod)
    if keys := [key for template, pods in by_template.items() for key in _shunned(template, pods, session.state)]:
        message = (
            f"{len(keys)} pod(s) land beside a pod whose required anti-affinity should keep them away. The real "
            "Volcano does the same: it looks for such pods only on nodes that held one when the cycle began."
        )
        yield Finding(code="anti-affinity-missed", severity="warning", message=message, objects=sorted(set(keys)))


def _shunned(template: Template, pods: list[Pod], state: State) -> Iterator[str]:
    for key, holders in shunning(template, state).items():
        tally = Tally(state, holders, state.nodes.domains(key))
        itself = template in holders
        yield from (pod.key for pod in pods if tally.counts()[tally.codes[state.where[pod.key]]] > itself)
