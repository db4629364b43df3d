"""`weighbridge simulate`: where the pending pods would land."""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from time import perf_counter

from msgspec import structs

from console.cli import inputs
from console.cli.output import counted, finding_line, print_result, section
from scheduler.model.cluster import Unmodelled
from scheduler.model.durations import format_duration
from scheduler.model.result import History, Result, Waits, worst_first
from scheduler.registry import SCHEDULERS
from scheduler.scenario.schema import Scenario
from scheduler.setups import resolve
from scheduler.simulation.run import simulate
from scheduler.snapshot.openb import inflate

_SHARES = {"cpu_allocated": "CPU", "memory_allocated": "memory", "gpu_allocated": "GPU"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_arguments(parser)
    parser.add_argument("--scenario", metavar="FILE", help="what to change in the snapshot, and what happens when")
    parser.add_argument("--descheduler", metavar="POLICY", help="a descheduler's policy, to run beside the scheduler")
    parser.add_argument("--trace", metavar="CSV", help="jobs to replay, with their arrival times and durations")
    parser.add_argument("--prefer", metavar="FILE", help='JSON of "namespace/pod": node, which breaks exact ties')
    parser.add_argument(
        "--inflate", type=float, metavar="R", help="draw pending pods until they ask for R times the cluster's GPUs"
    )


def run(args: argparse.Namespace) -> int:
    started = perf_counter()
    scenario = _scenario(args)
    prefer = inputs.read_prefer(args.prefer)
    cluster = inputs.read_cluster(args)
    setup = inputs.read_setup(args)
    loaded = perf_counter()
    if args.inflate is not None:
        name = resolve(setup, cluster).id.name
        cluster = inflate(cluster, args.inflate, args.seed, SCHEDULERS[name].scheduler_name)
    with inputs.with_file_names(scenario=args.scenario):
        result = simulate(cluster, setup, scenario=scenario, seed=args.seed, prefer=prefer).result
    if prefer:
        inputs.check_prefer(args.prefer, prefer, cluster, result)
    result.seconds = {"load": loaded - started, "schedule": perf_counter() - loaded}
    print_result(result, report(result), as_json=args.json)
    return 0


def _scenario(args: argparse.Namespace) -> Scenario | None:
    """The readers of policies and traces are slow to import, and most runs need neither."""
    scenario = inputs.read_scenario(args.scenario)
    if args.descheduler:
        from scheduler.controllers.descheduler.discovery import read_policy

        policy = inputs.read_text(args.descheduler)
        read_policy(policy, args.descheduler)
        scenario = structs.replace(scenario or Scenario(), descheduler=policy)
    if args.trace:
        from scheduler.scenario.job_traces import read_jobs

        jobs = inputs.read_text(args.trace)
        read_jobs(jobs, args.trace)
        scenario = structs.replace(scenario or Scenario(), trace=jobs)
    return scenario


def report(result: Result) -> Iterator[str]:
    placed = sum(node is not None for node in result.placements.values())
    scheduler_id, metrics = result.scheduler, result.metrics
    flavour = "" if scheduler_id.flavour in ("", "upstream") else f" ({scheduler_id.flavour.upper()})"
    yield (
        f"{scheduler_id.name} {scheduler_id.version}{flavour}: {counted(placed, 'pod')} placed, "
        f"{len(result.pending):,} pending, {len(result.evictions):,} evicted"
    )
    shown = [key for key in _SHARES if key in metrics and (metrics[key] or key != "gpu_allocated")]
    shares = ", ".join(f"{_SHARES[key]} {metrics[key]:.1%}" for key in shown)
    used = metrics.get("nodes_used", 0)
    count = f"On average, {used:,.1f}" if result.history and result.history.means else f"{used:,.0f}"
    yield f"{count} of {counted(len(result.nodes), 'node')} used. Allocated: {shares}"
    decisive = [entry for entry in result.unmodelled if entry.decisive]
    uncertain = {pod for entry in decisive for pod in entry.pods}
    yield from _caveats(result, decisive, uncertain)
    if result.history:
        yield from _timeline_lines(result.history)
    elif not result.placements and not result.jobs:
        yield "No pod waits for this scheduler. A --scenario can add workloads, or reschedule running ones."

    landed = [
        line
        for workload, pods in result.workloads.items()
        for line in _placement_lines(result, workload, pods, uncertain)
    ]
    yield from section("Placed", landed)
    by_reason = defaultdict(list)
    for pod, reason in result.pending.items():
        by_reason[reason].append(pod)
    reasons = sorted(by_reason.items(), key=lambda item: -len(item[1]))
    yield from section(
        "Pending", [f"{_first_and_count(pods)}{_mark(pods, uncertain)}: {reason}" for reason, pods in reasons]
    )
    waiting = [
        f"{name}: {job.reason} {job.arithmetic}".strip() for name, job in result.jobs.items() if job.state == "waiting"
    ]
    yield from section("Jobs not admitted", waiting)
    yield from section(
        "Evicted", [f"{eviction.pod} from {eviction.node} ({eviction.reason})" for eviction in result.evictions]
    )
    yield from section("Findings", [finding_line(finding) for finding in worst_first(result.findings)])
    yield from section("Not modelled, and can decide the outcome", [_unmodelled_line(entry) for entry in decisive])
    others = [_unmodelled_line(entry) for entry in result.unmodelled if not entry.decisive]
    yield from section("Not modelled, or assumed", others)


def _caveats(result: Result, decisive: list[Unmodelled], uncertain: set[str]) -> Iterator[str]:
    if any(not entry.pods for entry in decisive):
        yield "All of these numbers rest on something that is not modelled; see below."
    if placed := sum(bool(result.placements.get(pod)) for pod in uncertain):
        verb = "rests" if placed == 1 else "rest"
        yield f"{placed:,} of these placements {verb} on something that is not modelled (*)."
    if pending := len(uncertain & result.pending.keys()):
        yield f"Something that is not modelled bears on {pending:,} of the pending pods (*)."


def _unmodelled_line(entry: Unmodelled) -> str:
    if not entry.pods:
        return entry.feature
    return f"{entry.feature} ({_first_and_count(entry.pods) if entry.decisive else counted(len(entry.pods), 'pod')})"


def _mark(pods: Sequence[str], uncertain: set[str]) -> str:
    return "" if uncertain.isdisjoint(pods) else " *"


def _timeline_lines(history: History) -> Iterator[str]:
    yield history.ending
    if history.time_pending or history.work_lost:
        pending, lost = format_duration(history.time_pending or 0), format_duration(history.work_lost or 0)
        yield f"Pods were pending for {pending} in all, and lost {lost} of work."
    lines = [
        f"{recovery.job}: {recovery.outcome}"
        + (f" after {format_duration(recovery.seconds)}" if recovery.outcome == "recovered" else "")
        + f" (at {format_duration(recovery.since)}, {recovery.cause}). {recovery.why}".rstrip()
        + (f" No verdict, as this is not modelled: {'; '.join(recovery.withheld)}" if recovery.withheld else "")
        for recovery in sorted(history.recoveries, key=lambda recovery: recovery.outcome == "recovered")
    ]
    yield from section("Jobs that lost pods", lines)
    yield from section("Waiting times", [_waits_line(queue, waits) for queue, waits in history.waits.items()])


def _waits_line(queue: str, waits: Waits) -> str:
    times = {"median": waits.median, "95th percentile": waits.p95}
    known = "".join(f", {name} {'never' if wait is None else format_duration(wait)}" for name, wait in times.items())
    known += "" if waits.makespan is None else f", makespan {format_duration(waits.makespan)}"
    return f"{queue or 'all queues'}: {waits.started:,} of {counted(waits.jobs, 'job')} started{known}"


def _placement_lines(result: Result, workload: str, pods: list[str], uncertain: set[str]) -> Iterator[str]:
    if nodes := Counter(node for pod in pods if (node := result.placements.get(pod))):
        first = ", ".join(name if count == 1 else f"{name} ({count})" for name, count in nodes.most_common(4))
        rest = f" and {counted(len(nodes) - 4, 'more node')}" if len(nodes) > 4 else ""
        yield f"{workload}{_mark(pods, uncertain)}: {first}{rest}"


def _first_and_count(pods: Sequence[str]) -> str:
    return pods[0] if len(pods) == 1 else f"{pods[0]} and {len(pods) - 1:,} more"
