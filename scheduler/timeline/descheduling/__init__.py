"""Moving running pods: the Kubernetes descheduler, CCE's, and Volcano's `shuffle`."""

from typing import TYPE_CHECKING

from scheduler.config.resolved import Resolved
from scheduler.model.cluster import Cluster
from scheduler.snapshot.programs import config_for
from scheduler.snapshot.scenario import Scenario
from scheduler.snapshot.validation import within
from scheduler.timeline.controller import Controller
from scheduler.timeline.descheduling.descheduler import Descheduler
from scheduler.timeline.descheduling.finding import add_on_policy, is_switched_on, read_policy
from scheduler.timeline.descheduling.moves import Moves
from scheduler.timeline.descheduling.policy import Policy
from scheduler.timeline.descheduling.shuffle import Shuffle, offering
from scheduler.volcano.tiers import VolcanoConfig

if TYPE_CHECKING:
    from scheduler.timeline.loop import Timeline

__all__ = ["controllers", "is_configured", "read_policy"]


def is_configured(config: Resolved) -> bool:
    """Whether the scheduler's own config deschedules."""
    return isinstance(config, VolcanoConfig) and (is_switched_on(config.descheduling) or bool(offering(config)))


def controllers(timeline: "Timeline") -> list[Controller]:
    config, moves = timeline.config, Moves(timeline)
    found: list[Controller] = []
    if policy := _policy(config, timeline.scenario):
        found.append(Descheduler(timeline, policy, moves))
    elif name := _in_snapshot(timeline.state.cluster):
        timeline.assume(f"The descheduler of the ConfigMap {name} does not run here, unless it is given as the policy")
    if isinstance(config, VolcanoConfig) and offering(config):
        found.append(Shuffle(timeline, config, moves))
    return [moves, *found] if found else []


def _policy(config: Resolved, scenario: Scenario) -> Policy | None:
    """A scenario's policy takes the place of the one in CCE's add-on."""
    if scenario.descheduler:
        return read_policy(scenario.descheduler, interval=scenario.descheduler_interval)
    if isinstance(config, VolcanoConfig) and is_switched_on(config.descheduling):
        with within("", "CCE's add-on"):
            return add_on_policy(config.descheduling, scenario.descheduler_interval)
    return None


def _in_snapshot(cluster: Cluster) -> str:
    for each in cluster.manifests.get("ConfigMap", ()):
        name: str = each["metadata"]["name"]
        if any(config_for(name, key, str(text)) == "descheduler" for key, text in each.get("data", {}).items()):
            return name
    return ""
