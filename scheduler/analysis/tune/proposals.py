"""Asks Optuna what to try next. Its study is rebuilt from the points so far, so that any worker can continue."""

import warnings
from collections.abc import Iterator, Sequence

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

from scheduler.analysis.tune.space import Changes, SearchSpace

# Optuna is given this many of the best points and this many of the latest, which keeps a long search's steps short.
_REMEMBERED = 150
_RANDOM_AT_FIRST = 6

Scored = tuple[Changes, list[float]]


def proposals(space: SearchSpace, history: Sequence[Scored], seed: int) -> Iterator[Changes]:
    """An endless stream of changes to try. In each score of `history`, more is better."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    ranges: dict[str, BaseDistribution] = {}
    for name, dimension in space.dimensions.items():
        count = len(dimension.values)
        ranges[name] = IntDistribution(0, count - 1) if dimension.is_slider else CategoricalDistribution(range(count))
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        sampler = optuna.samplers.TPESampler(
            seed=seed % 2**32, n_startup_trials=_RANDOM_AT_FIRST, multivariate=True, constant_liar=True
        )
    objectives = len(history[0][1])
    study = optuna.create_study(directions=["maximize"] * objectives, sampler=sampler)
    kept = set(range(len(history))[-_REMEMBERED:])
    for column in range(objectives):
        kept.update(sorted(range(len(history)), key=lambda index: history[index][1][column])[-_REMEMBERED:])
    for changes, scores in (history[index] for index in sorted(kept)):
        indexes = {name: dimension.index(changes) for name, dimension in space.dimensions.items()}
        study.add_trial(optuna.trial.create_trial(params=indexes, distributions=ranges, values=scores))
    while True:
        indexes = study.ask(ranges).params
        yield space.effective({name: dimension.values[indexes[name]] for name, dimension in space.dimensions.items()})
