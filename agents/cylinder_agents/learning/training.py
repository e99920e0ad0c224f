"""Trains one config into one run folder."""

import logging
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from cylinder_agents.learning.checkpoints import RunCheckpoints, publish
from cylinder_agents.learning.config import Config
from cylinder_agents.learning.generators import borrowed_generators
from cylinder_agents.learning.learner import learner_class
from cylinder_agents.learning.run import BEST, DESCRIPTION, LATEST, METRICS, Run
from cylinder_agents.support import progress
from cylinder_envs.support.errors import CylinderError, whole_number
from cylinder_envs.support.files import PathLike
from cylinder_envs.support.locks import exclusive, remove_scratch


def train_run(config: Config, out: PathLike, resume: bool = False) -> Run:
    """With `resume`, a run that is already in `out` goes on to its original budget."""
    with exclusive(out):
        for name in (DESCRIPTION, LATEST, BEST, METRICS):
            remove_scratch(Path(out, name))
        run = _finish(config, out, _reopen(config, out) if resume and Run.is_at(out) else None)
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
    """Apart from `check`, since a sweep is checked on one machine and may train on others."""
    if config.hyperparameters.get("device") == "cuda" and not torch.cuda.is_available():
        raise CylinderError(
            'The config has device = "cuda", but torch finds no GPU here. Use "cpu", or "auto" to '
            "take a GPU where there is one."
        )


def experiment_of(config: Mapping[str, Any]) -> dict[str, Any]:
    """The part of a config that stays fixed once work has begun. It may move to another device."""
    hyperparameters = {k: v for k, v in config["hyperparameters"].items() if k != "device"}
    return {k: v for k, v in config.items() if k != "name"} | {"hyperparameters": hyperparameters}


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
        learner = learner_class(config)(config, done, arrays)
        run = run or Run.create(out, config)
        with progress.bar(f"Training {config.name}", config.steps) as advance:
            learner.learn(RunCheckpoints(run, history, advance))
    return run


def _reopen(config: Config, out: PathLike) -> Run:
    run = Run.open(out)
    began, now = experiment_of(run.config.model_dump()), experiment_of(config.model_dump())
    for key in began.keys() - {"search"}:
        if began[key] != now[key]:
            raise CylinderError(
                f"The run in {out} began with {key} = {began[key]!r}, so it cannot go on with "
                f"{now[key]!r}. Resume it as it began, or choose a new folder."
            )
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
