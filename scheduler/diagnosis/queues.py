"""Volcano's queues and groups, where they ask for what the config does not give."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from scheduler.diagnosis.cures import by_controls
from scheduler.diagnosis.survey import Survey, finding, listed
from scheduler.model.result import Finding
from scheduler.snapshot.validation import suggest
from scheduler.volcano.jobs import Job, Task
from scheduler.volcano.policies.capacity import Capacity
from scheduler.volcano.policies.nodegroup import NodeGroup
from scheduler.volcano.policies.proportion import Proportion
from scheduler.volcano.policies.topology import NetworkTopology
from scheduler.volcano.session import Session

_TOPOLOGY = "network-topology-aware"


def ignored_deserved(survey: Survey, session: Session) -> Iterator[Finding]:
    council = session.council
    names = [name for name, queue in session.queues.items() if any(queue.deserved.values()) and name != "root"]
    # The webhook demands a `deserved` as large as a guarantee, so that one need not be meant.
    names = [name for name in names if session.queues[name].deserved != session.queues[name].guarantee]
    if names and council.find(Proportion) and not council.find(Capacity):
        held = any(job.hold and job.hold.queue in names for job in session.jobs)
        message = f"`proportion` shares by weight, and does not read the `spec.deserved` of {listed(names)}."
        changes = {"plugins.proportion": False, "plugins.capacity": True}
        summary = "Replace `proportion` with `capacity`, which reads it. Weights then no longer count."
        cure = by_controls(summary, survey.setup, survey.state.cluster, changes)
        yield finding("deserved-ignored", "warning" if held else "note", message, names, cure)


def missing_queues(survey: Survey, session: Session) -> Iterator[Finding]:
    lost = defaultdict(list)
    for group in survey.state.groups.values():
        if group.queue not in session.queues and group.phase != "Completed":
            lost[group.queue].append(group.key)
    for name, keys in lost.items():
        message = f"Volcano does not see {listed(keys)}: there is no queue {name}{suggest(name, session.queues) or '.'}"
        yield finding("queue-missing", "warning", message, [*keys, name], "Create the queue, or name one that exists.")


def queues_without_nodes(survey: Survey, session: Session) -> Iterator[Finding]:
    policy, nodes = session.council.find(NodeGroup), survey.state.nodes
    if policy is None or "Predicate" not in policy.plugin.flags or not len(nodes):
        return
    samples: dict[str, Task] = {
        job.group.queue: next(iter(job.pending.values())) for job in session.jobs if job.pending
    }
    for name, task in samples.items():
        if not np.all([nodes.everywhere, *(each.admits(slice(None)) for each in policy.checks(task))], axis=0).any():
            cause = "names no group that a node has" if session.queues[name].affinity else "has no `affinity`"
            message = f"`nodegroup` shuts the queue {name} out of every node, as the queue {cause}."
            cure = "List the nodes' `volcano.sh/nodegroup-name` under the queue's `affinity.nodeGroupAffinity`."
            yield finding("queue-without-nodes", "warning", message, [name, task.job.group.key], cure)


def topology_faults(survey: Survey, session: Session) -> Iterator[Finding]:
    asking = [job for job in session.jobs if job.group.network_topology and job.group.phase != "Completed"]
    topology = session.council.find(NetworkTopology)
    if asking and topology is None:
        keys = [job.group.key for job in asking]
        message = f"Without the plugin `{_TOPOLOGY}`, the `networkTopology` of {listed(keys)} restricts nothing."
        cure = by_controls(f"Add `{_TOPOLOGY}`.", survey.setup, survey.state.cluster, {f"plugins.{_TOPOLOGY}": True})
        yield finding("topology-ignored", "warning", message, keys, cure)
    for job in asking if topology else ():
        if topology and _is_overfull(topology, job):
            message = (
                f"A HyperNode has room for the {job.group.min_member} pods that {job.group.key} needs to start, but "
                f"Volcano looks for one that holds all {len(job.pending)}, and none of an allowed tier does."
            )
            cure = "Lower its replicas, allow a higher tier, or make its `networkTopology` soft."
            yield finding("topology-overfull", "warning", message, [job.group.key], cure)


def _is_overfull(topology: NetworkTopology, job: Job) -> bool:
    highest, minimum = topology.highest_tier(job), job.group.min_member
    if highest is None or job.placed or job.group.phase == "Pending" or len(job.pending) <= minimum:
        return False
    needed = Job(job.group, job.priority, pending=dict(list(job.pending.items())[:minimum]))
    return not topology.candidates(job, highest) and bool(topology.candidates(needed, highest))
