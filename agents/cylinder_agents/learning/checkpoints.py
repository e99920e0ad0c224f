"""Scores and saves a model at even intervals while it learns."""

import time
from importlib.util import find_spec

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat

from cylinder_agents.learning.network import arrays_of, as_policy
from cylinder_agents.learning.run import BEST, LATEST, Metrics, Run
from cylinder_agents.policy import Agent
from cylinder_agents.progress import Advance
from cylinder_agents.rollout import play
from cylinder_agents.solvers.judge import judge_for

_VALIDATION_STARTS = 1000
_VALIDATION_SEED = (
    1988  # not `evaluate`'s default, so the best weights are not chosen on its starts
)


class Checkpoints(BaseCallback):
    def __init__(self, run: Run, history: list[Metrics], advance: Advance) -> None:
        super().__init__()
        self._run, self._history, self._advance = run, history, advance
        self._task = task = run.config.task
        is_small = len(task.game.starts) <= _VALIDATION_STARTS
        self._starts = (
            task.all_starts()
            if is_small
            else task.draw_starts(_VALIDATION_STARTS, _VALIDATION_SEED)
        )
        states = [task.game.start_at(number) for number in self._starts.tolist()]
        self._optimal_moves = float(judge_for(task, states).perfect_moves(states).mean())
        self._best_moves = run.load(BEST)[1].mean_moves if run.has(BEST) else np.inf
        self._began = time.perf_counter() - (history[-1].seconds if history else 0)

    def _on_step(self) -> bool:
        self._advance(self.training_env.num_envs)
        return True

    def _on_rollout_start(self) -> None:
        """Between rollouts, the weights have learned from every step so far."""
        config = self._run.config
        done = self._history[-1].steps if self._history else -1
        interval = config.steps / config.evaluations
        if self.model.num_timesteps // interval > done // interval:
            self._checkpoint()

    def _on_training_end(self) -> None:
        self._checkpoint()

    def _checkpoint(self) -> None:
        network = self.model.policy
        agent = Agent(self._run.config.name, as_policy(network), self._task)
        played = next(play(agent, self._starts))
        metrics = Metrics(
            steps=self.model.num_timesteps,
            seconds=round(time.perf_counter() - self._began, 1),
            win_rate=float(played.won.mean()),
            mean_moves=float(played.moves.mean()),
            optimal_moves=self._optimal_moves,
        )
        self._history.append(metrics)
        if metrics.mean_moves <= self._best_moves:
            self._best_moves = metrics.mean_moves
            self._run.save(BEST, arrays_of(network, with_optimiser=False), metrics)
        self._run.write_metrics(self._history)
        # Last, since a resumed run goes on from here and writes again whatever came after.
        self._run.save(LATEST, arrays_of(network, with_optimiser=True), metrics)

        for name in ("win_rate", "mean_moves", "optimal_moves"):
            self.logger.record(f"evaluation/{name}", getattr(metrics, name))
        self.logger.dump(metrics.steps)


def log_to_tensorboard(model: BaseAlgorithm, run: Run) -> None:
    """Send SB3's figures and ours to TensorBoard if it is installed, and nowhere otherwise."""
    folder = str(run.folder / "tensorboard")
    model.set_logger(
        Logger(None, [TensorBoardOutputFormat(folder)] if find_spec("tensorboard") else [])
    )
