"""Trains one config into one run folder."""

import logging
import sys
from collections.abc import Iterator, Set
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from cylinder_agents.learning.checkpoints import RunCheckpoints, publish
from cylinder_agents.learning.config import Config, load_config
from cylinder_agents.learning.generators import borrowed_generators
from cylinder_agents.learning.learner import learner_class
from cylinder_agents.learning.run import BEST, DESCRIPTION, LATEST, METRICS, Run
from cylinder_agents.support.shipped import shipped
from cylinder_envs.support import progress
from cylinder_envs.support.errors import CylinderError, whole_number
from cylinder_envs.support.files import PathLike
from cylinder_envs.support.locks import exclusive, remove_scratch

_OF_THE_MACHINE = ("device", "precision")  # hyperparameters that may change when work is resumed


def train_run(config: Config, out: PathLike, resume: bool = False) -> Run:
    """With `resume`, a run that is already in `out` goes on to its original budget."""
    with exclusive(out):
        for name in (DESCRIPTION, LATEST, BEST, METRICS):
            remove_scratch(Path(out, name))
        run = Run.open(out) if resume and Run.is_at(out) else None
        if run:
            config = as_begun(config, run.config, out, may_differ={"search"})
        run = _finish(config, out, run)
        if not run.write_metrics(run.metrics()):
            logging.getLogger(__name__).warning(
                "%s is behind, since another program holds it. Close it and resume the run.",
                run.folder / METRICS,
            )
    return run


def check(config: Config) -> None:
    whole_number("steps", config.steps, 1, sys.maxsize)
    learner_class(config).check(config)


def require_device(config: Config) -> None:
    """Not a part of `check`, since a sweep is checked on one machine and may train on others."""
    if config.hyperparameters.get("device") == "cuda" and not torch.cuda.is_available():
        raise CylinderError(
            'The config has device = "cuda", but torch finds no GPU here. Use "cpu", or "auto" to '
            "take a GPU where there is one."
        )


def as_begun(
    config: Config, began: Config, out: PathLike, may_differ: Set[str] = frozenset()
) -> Config:
    """The config with which to resume the work in `out`. Other settings than it had are refused.

    A shipped config may have changed since, and its user cannot change it back. The work then goes
    on with its own settings, on the device and in the precision that are asked for now.
    """
    if config.name == began.name and _is_shipped(config):
        machine = {k: v for k, v in config.hyperparameters.items() if k in _OF_THE_MACHINE}
        kept = _experiment(began)["hyperparameters"]
        config = began.changed(seed=config.seed, steps=config.steps, hyperparameters=kept | machine)
    before, now = _experiment(began), _experiment(config)
    for key in before:
        if before[key] != now[key] and key not in may_differ:
            raise CylinderError(
                f"{out} is of another config: it began with {key} = {before[key]!r}, so it cannot "
                f"go on with {now[key]!r}. Resume it as it began, or choose a new folder."
            )
    return config


def _experiment(config: Config) -> dict[str, Any]:
    """The part of a config that stays fixed once work has begun."""
    fixed = {k: v for k, v in config.hyperparameters.items() if k not in _OF_THE_MACHINE}
    return config.model_dump(exclude={"name"}) | {"hyperparameters": fixed}


def _is_shipped(config: Config) -> bool:
    path = shipped().get(config.name)
    chosen = {"seed": config.seed, "steps": config.steps}
    return path is not None and load_config(path).model_dump() | chosen == config.model_dump()


def _finish(config: Config, out: PathLike, run: Run | None) -> Run:
    arrays, history = None, []
    if run and run.has(LATEST):
        arrays, history = run.load(LATEST)[0], run.metrics()
        publish(run, arrays, history)
    done = history[-1].steps if history else 0
    if run and done >= config.steps:
        return run

    check(config)
    require_device(config)
    with _torch_threads(config.threads), borrowed_generators():
        with progress.bar("Setting up the learner"):
            learner = learner_class(config)(config, done, arrays)
        run = run or Run.create(out, config)
        with progress.bar(f"Training {config.name}", config.steps) as advance:
            learner.learn(RunCheckpoints(run, history, advance))
    return run


@contextmanager
def _torch_threads(count: int) -> Iterator[None]:
    """The thread count changes the order of sums, so it is part of what makes a run repeat."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
