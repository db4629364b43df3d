"""Reading a finished run or preview. Each function makes a fixed number of queries.

A run that is not done raises ConflictError.
"""

from msgspec import Struct

from console.errors import ConflictError
from console.runs import outcomes
from console.runs.comparison import Move
from console.runs.models import Outcome, Run
from scheduler.analysis.uncertainty import uncertain_pods
from scheduler.model.cluster import Unmodelled
from scheduler.model.result import Event, Eviction, Finding, JobReport, NodeReport, QueueReport, Result, worst_first


class Placement(Struct, gc=False):
    pod: str
    node: str | None
    workload: str
    reason: str
    """Why it is pending, in the scheduler's words; empty if it is not."""
    uncertain: bool
    """Whether something that is not modelled could decide otherwise for it."""


def placements(run: Run, *, search: str = "", state: str = "", node: str = "", workload: str = "") -> list[Placement]:
    """Pending pods first, then by name.

    `search` is part of a pod's, node's or workload's name, in any case. `state` is `placed` or `pending`. `node` and
    `workload` are whole names.
    """
    outcome, search = outcome_of(run), search.strip().lower()
    reasons = pending(run)
    owners = {pod: name for name, pods in workloads(run).items() for pod in pods}
    node_of = outcomes.placements(outcome)
    uncertain = uncertain_pods(unmodelled(run), node_of) if outcome.summary.uncertain else set()
    rows = [
        Placement(pod, node_name, owners.get(pod, ""), reasons.get(pod, ""), pod in uncertain)
        for pod, node_name in node_of.items()
        if not node or node_name == node
    ]
    if state:
        rows = [row for row in rows if (row.pod in reasons if state == "pending" else row.node is not None)]
    if workload:
        rows = [row for row in rows if row.workload == workload]
    if search:
        rows = [row for row in rows if search in f"{row.pod}\n{row.node or ''}\n{row.workload}".lower()]
    rows.sort(key=lambda row: row.pod)
    rows.sort(key=lambda row: row.node is not None)
    return rows


def pending(run: Run) -> dict[str, str]:
    return outcomes.part(outcome_of(run), "pending", dict[str, str])


def workloads(run: Run) -> dict[str, list[str]]:
    return outcomes.part(outcome_of(run), "workloads", dict[str, list[str]])


def jobs(run: Run) -> dict[str, JobReport]:
    return outcomes.part(outcome_of(run), "jobs", dict[str, JobReport])


def nodes(run: Run) -> dict[str, NodeReport]:
    return outcomes.part(outcome_of(run), "nodes", dict[str, NodeReport])


def queues(run: Run) -> dict[str, QueueReport]:
    return outcomes.part(outcome_of(run), "queues", dict[str, QueueReport])


def evictions(run: Run) -> list[Eviction]:
    return outcomes.part(outcome_of(run), "evictions", list[Eviction])


def events(run: Run) -> list[Event]:
    return outcomes.part(outcome_of(run), "events", list[Event])


def findings(run: Run) -> list[Finding]:
    """The worst first."""
    return worst_first(outcomes.part(outcome_of(run), "findings", list[Finding]))


def unmodelled(run: Run) -> list[Unmodelled]:
    return outcomes.part(outcome_of(run), "unmodelled", list[Unmodelled])


def moves(preview: Run) -> list[Move]:
    """Every pod that a preview places differently from its revision."""
    after = outcome_of(preview)
    return outcomes.moves(preview.baseline, after) if preview.baseline else []


def result(run: Run) -> Result:
    """The whole result, as the command line prints it. For downloads, not for pages."""
    return outcomes.full_result(outcome_of(run))


def outcome_of(run: Run) -> Outcome:
    if run.outcome is None:
        raise ConflictError(f"This run has no result: it is {run.state}.")
    return run.outcome
