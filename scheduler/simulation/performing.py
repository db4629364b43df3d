"""A scheduler at work on a cluster, in a plain run or over a scenario's time."""

from scheduler.config.resolved import Resolved
from scheduler.engines import start_engine
from scheduler.model.cluster import Cluster, Unmodelled
from scheduler.model.result import Ending, Result
from scheduler.placement.engine import Engine, Options
from scheduler.simulation import metrics
from scheduler.simulation.preparing import is_timed
from scheduler.simulation.results import not_settled, plain_result, timed_result
from scheduler.simulation.settling import MOST_IDLE_CYCLES, plain_events, settle
from scheduler.simulation.victims import Victims
from scheduler.snapshot.scenario import Scenario
from scheduler.timeline.gauges import resources_of
from scheduler.timeline.loop import Timeline


class Performance:
    def __init__(self, cluster: Cluster, config: Resolved, scenario: Scenario | None, options: Options) -> None:
        """`cluster` is as `prepare_run` gives it."""
        self._engine = start_engine(cluster, config, options)
        self.state = state = self._engine.state
        self._config, self._scenario, self._demand = config, scenario, options.demand
        self._before = metrics.by_node(state.requested, resources_of(state), len(state.nodes))
        timed = scenario is not None and is_timed(config, scenario)
        self.timeline = Timeline(self._engine, config, scenario, options) if scenario and timed else None
        self.times: list[tuple[int, float]] = self.timeline.times if self.timeline else []
        self._victims = Victims(self._engine, config)
        self._ended: Ending = "settled"

    @property
    def engine(self) -> Engine:
        """A restart replaces it."""
        return self.timeline.engine if self.timeline else self._engine

    def run(self, until: float | None = None) -> None:
        """To the end, or to `until` if that is sooner."""
        ends = [each for each in (until, self._scenario.until if self._scenario else None) if each is not None]
        if self.timeline:
            self._ended = self.timeline.run(min(ends, default=None))
        else:
            until = min(ends, default=None)
            self.times, self._ended = settle(self._engine, self._victims, self.state.cluster.now, until)
            self._victims.close()

    def result(self) -> Result:
        if self.timeline:
            return timed_result(self.timeline, self._ended, self._before)
        events = plain_events(self._engine, self.times) if self._scenario else []
        result = plain_result(self._engine, self._config, self._demand, self._before, self._victims)
        result.events = events
        if self._ended == "limit":
            feature = f"The run had not settled after {MOST_IDLE_CYCLES:,} idle cycles."
            result.unmodelled.append(Unmodelled(feature, decisive=True))
        elif self._ended == "until":
            result.findings.append(not_settled("The run had not settled when it reached `until`.", at_limit=False))
        return result
