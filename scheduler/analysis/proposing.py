"""Asking Optuna what to try next. Its study is built afresh from the points so far, so that any worker can go on."""

import warnings
from collections.abc import Iterator, Sequence

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

from scheduler.analysis.space import Changes, Space

# The model is fitted to so many of the best points and so many of the latest, which keeps a long search's steps short.
_REMEMBERED = 150
_RANDOM_AT_FIRST = 6

Scored = tuple[Changes, list[float]]


def proposals(space: Space, history: Sequence[Scored], seed: int) -> Iterator[Changes]:
    """Endless. In each score, more is better."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    ranges: dict[str, BaseDistribution] = {
        name: IntDistribution(0, len(knob.values) - 1)
        if knob.is_slider
        else CategoricalDistribution(range(len(knob.values)))
        for name, knob in space.knobs.items()
    }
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
        places = {name: knob.values.index(changes.get(name, knob.control.value)) for name, knob in space.knobs.items()}
        study.add_trial(optuna.trial.create_trial(params=places, distributions=ranges, values=scores))
    while True:
        places = study.ask(ranges).params
        yield space.tidy({name: knob.values[places[name]] for name, knob in space.knobs.items()})
