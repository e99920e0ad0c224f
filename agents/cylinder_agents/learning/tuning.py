"""Searches the ranges that a config declares, with Optuna."""

import copy
import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.samplers import TPESampler
from optuna.trial import FrozenTrial, TrialState

from cylinder_agents.learning.config import Config
from cylinder_agents.learning.journal import editing_study
from cylinder_agents.learning.training import as_begun, check, require_device, train_run
from cylinder_envs.support import progress
from cylinder_envs.support.errors import CylinderError, whole_number
from cylinder_envs.support.files import write_text
from cylinder_envs.support.locks import exclusive, remove_scratch

_RANDOM_TRIALS = 10
_JOURNAL, _BEST_CONFIG = "study.jsonl", "best.toml"


@dataclass(frozen=True)
class Tuned:
    trials: int
    failed_trials: int
    best_trial: int
    mean_moves: float
    hyperparameters: dict[str, Any]
    config: Path


def tune(config: Config, out: Path, trials: int) -> Tuned:
    """Go on until `out` holds this many trials. One that was cut off is resumed first."""
    trials = whole_number("trials", trials, 1, sys.maxsize)
    _check_ranges(config)
    require_device(config)
    with exclusive(out):
        for name in (_JOURNAL, f"{_JOURNAL}.lock", _BEST_CONFIG):
            remove_scratch(out / name)
        with editing_study(out / _JOURNAL) as study:
            if "config" not in study.user_attrs:
                study.set_user_attr("config", config.model_dump())
            began = Config.read({"name": config.name} | study.user_attrs["config"])
            config, history = as_begun(config, began, out), study.trials
        return _conclude(_search(config, out, history, trials), config, out / _BEST_CONFIG)


def _search(
    config: Config, out: Path, history: list[FrozenTrial], trials: int
) -> list[FrozenTrial]:
    space = {key: _distribution(config, key) for key in config.search}
    with progress.bar("Trials", trials) as advance:
        for number in range(trials):
            if number == len(history):
                # One seed for the whole study would suggest the same values again after a restart.
                seed = (config.seed + 1_000_003 * number) % 2**32
                with editing_study(out / _JOURNAL) as study:
                    study.sampler = TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed)
                    study.ask(space)
                    history = study.trials
            if history[number].state == TrialState.RUNNING:
                moves = _run_trial(config, history[number].params, out / f"trial-{number}")
                with editing_study(out / _JOURNAL) as study:
                    study.tell(number, moves, TrialState.FAIL if moves is None else None)
                    history = study.trials
            advance(1)
    return history


def _conclude(history: list[FrozenTrial], config: Config, best_file: Path) -> Tuned:
    scores = [(trial.value, trial.number) for trial in history if trial.value is not None]
    if not scores:
        raise CylinderError("Every trial failed: the ranges make training diverge or are refused.")
    moves, number = min(scores)
    best = _with_values(config, history[number].params)
    write_text(best_file, tomli_w.dumps(best.model_dump(exclude={"search"}, exclude_none=True)))
    failed = sum(trial.state == TrialState.FAIL for trial in history)
    return Tuned(len(history), failed, number, moves, best.hyperparameters, best_file)


def _run_trial(config: Config, params: Mapping[str, Any], folder: Path) -> float | None:
    """The mean moves of its best checkpoint, or None if the trial fails."""
    if params.keys() != config.search.keys():  # it was cut off while they were being chosen
        return None
    try:
        run = train_run(_with_values(config, params), folder, resume=True)
    except CylinderError as error:
        if isinstance(error.__cause__, OSError):  # no fault of the trial's
            raise
        return None
    return min(row.mean_moves for row in run.metrics())


def _check_ranges(config: Config) -> None:
    if not config.search:
        raise CylinderError(
            "The config declares nothing to tune. Add a [search] table, with lines such as "
            "gamma = { low = 0.8, high = 0.99 }."
        )
    for key, span in config.search.items():
        for value in map(json.dumps, span.choices) if span.choices else (span.low, span.high):
            check(_with_values(config, {key: value}))


def _distribution(config: Config, key: str) -> BaseDistribution:
    span = config.search[key]
    if span.low is None or span.high is None:
        # As JSON, since Optuna keeps only scalars and a choice may be a list.
        return CategoricalDistribution([json.dumps(choice) for choice in span.choices or ()])
    has_whole_ends = span.low % 1 == span.high % 1 == 0
    is_written_whole = isinstance(span.low, int) and isinstance(span.high, int)
    if is_written_whole or (has_whole_ends and _refuses(config, key, span.low + 0.5)):
        return IntDistribution(int(span.low), int(span.high), log=span.log)
    return FloatDistribution(span.low, span.high, log=span.log)


def _refuses(config: Config, key: str, value: float) -> bool:
    try:
        check(_with_values(config, {key: value}))
    except CylinderError:
        return True
    return False


def _with_values(config: Config, params: Mapping[str, Any]) -> Config:
    """A dotted key reaches into a table, as in "policy_kwargs.net_arch"."""
    hyperparameters = copy.deepcopy(config.hyperparameters)
    for key, value in params.items():
        *tables, name = key.split(".")
        target = hyperparameters
        for table in tables:
            target = target.setdefault(table, {})
            if not isinstance(target, dict):
                raise CylinderError(f"The search key {key!r} needs {table!r} to be a table.")
        target[name] = json.loads(value) if isinstance(value, str) else value
    return config.changed(hyperparameters=hyperparameters)
