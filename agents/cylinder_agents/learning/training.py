"""Trains one config into one run folder."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.vec_env import VecEnv

from cylinder_agents import progress
from cylinder_agents.learning.checkpoints import Checkpoints, log_to_tensorboard
from cylinder_agents.learning.config import Config
from cylinder_agents.learning.footprint import require_room
from cylinder_agents.learning.hyperparameters import algorithm_class, policy_class, sb3_arguments
from cylinder_agents.learning.network import restore
from cylinder_agents.learning.run import LATEST, Run
from cylinder_agents.learning.vec_env import CylinderVecEnv
from cylinder_envs.errors import CylinderError
from cylinder_envs.userfiles import PathLike


def train_run(config: Config, out: PathLike, resume: bool = False) -> Run:
    """With `resume`, a run that is already in `out` goes on to its original budget."""
    check(config)
    run = _reopen(config, out) if resume and Run.is_at(out) else None
    arrays, latest = run.load(LATEST) if run and run.has(LATEST) else (None, None)
    done = latest.steps if latest else 0
    if run and done >= config.steps:
        return run

    with _torch_threads(config.threads):
        model = build_model(config, CylinderVecEnv(config.training_task, config.n_envs), done)
        run = run or Run.create(out, config)
        if arrays:
            restore(model.policy, arrays)
        history = [row for row in run.metrics() if latest and row.steps <= done]
        log_to_tensorboard(model, run)
        try:
            with progress.bar(f"Training {config.name}", config.steps) as advance:
                advance(done)
                checkpoints = Checkpoints(run, history, advance)
                model.learn(config.steps - done, checkpoints, None, reset_num_timesteps=False)
        except ValueError as error:
            if "Expected parameter" not in str(error):  # torch's words for NaN in a distribution
                raise
            raise CylinderError(
                f"Training diverged after {model.num_timesteps:,} steps: the network's outputs are "
                "no longer numbers. Try a lower learning_rate."
            ) from None
        finally:
            model.logger.close()
    return run


def check(config: Config) -> None:
    """Refuse now whatever SB3 or the machine would refuse later."""
    require_room(config, sb3_arguments(config))


def build_model(config: Config, env: VecEnv, steps_done: int = 0) -> Any:
    # SB3 gives env i the seed plus i, so near seeds would share most of their envs' streams.
    seed = int(np.random.SeedSequence([config.seed, steps_done]).generate_state(1)[0])
    algorithm, policy = algorithm_class(config.algorithm), policy_class(config.algorithm)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "You have specified a mini-batch size")
            model = algorithm(policy, env, seed=seed, **sb3_arguments(config))
    except AssertionError as error:
        raise CylinderError(f"{config.algorithm} refuses these settings: {error}") from None
    model.num_timesteps = steps_done
    return model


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
