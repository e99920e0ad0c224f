"""Trains one config into one run folder."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from cylinder_agents.learning.checkpoints import RunCheckpoints
from cylinder_agents.learning.config import Config
from cylinder_agents.learning.learner import learner_class
from cylinder_agents.learning.run import LATEST, Run
from cylinder_agents.support import progress
from cylinder_envs.support.errors import CylinderError
from cylinder_envs.support.files import PathLike


def train_run(config: Config, out: PathLike, resume: bool = False) -> Run:
    """With `resume`, a run that is already in `out` goes on to its original budget."""
    check(config)
    run = _reopen(config, out) if resume and Run.is_at(out) else None
    arrays, latest = run.load(LATEST) if run and run.has(LATEST) else (None, None)
    done = latest.steps if latest else 0
    if run and done >= config.steps:
        return run

    with _torch_threads(config.threads):
        learner = learner_class(config)(config, done, arrays)
        run = run or Run.create(out, config)
        history = [row for row in run.metrics() if latest and row.steps <= done]
        with progress.bar(f"Training {config.name}", config.steps) as advance:
            learner.learn(RunCheckpoints(run, history, advance))
    return run


def check(config: Config) -> None:
    learner_class(config).check(config)


def _reopen(config: Config, out: PathLike) -> Run:
    run = Run.open(out)
    began, now = run.config.model_dump(), config.model_dump()
    for key in began.keys() - {"name", "search"}:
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
