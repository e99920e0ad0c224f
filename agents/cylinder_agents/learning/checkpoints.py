"""Scores and saves a learner at even intervals while it learns."""

import time
from importlib.util import find_spec

from stable_baselines3.common.logger import Logger

from cylinder_agents.core.rollout import play
from cylinder_agents.evaluation.intervals import Sampling
from cylinder_agents.learning.diagnosing import Diagnoser, subject_of
from cylinder_agents.learning.learner import VALIDATION_STARTS, Learner, is_validated_exactly
from cylinder_agents.learning.run import BEST, LATEST, Arrays, Metrics, Run
from cylinder_agents.learning.weights import without_optimiser
from cylinder_agents.solvers.posing import problem_of
from cylinder_envs.support.progress import Advance

# Not `evaluate`'s default, so that the best weights are not chosen on its starts.
_VALIDATION_SEED = 1988
_DIAGNOSED_EPISODES = 64


class RunCheckpoints:
    def __init__(self, run: Run, history: list[Metrics], advance: Advance) -> None:
        self._run, self._history, self._advance = run, history, advance
        self._task = task = run.config.task
        is_small = len(task.game.starts) <= VALIDATION_STARTS
        self._sampling = Sampling(is_validated_exactly(task), task.move_limit)
        self._starts = (
            task.all_starts() if is_small else task.draw_starts(VALIDATION_STARTS, _VALIDATION_SEED)
        )
        states = [task.game.start_at(number) for number in self._starts.tolist()]
        problem = problem_of(task, states)
        perfect = -problem.perfect_returns(problem.begin(states), task.move_limit)
        self._optimal_moves = float(perfect.mean())
        self._diagnoser = Diagnoser(_DIAGNOSED_EPISODES, _VALIDATION_SEED)
        self._began = time.perf_counter() - (history[-1].seconds if history else 0)
        self._steps_shown = 0
        self.logger = Logger(None, [])
        if find_spec("tensorboard"):
            from cylinder_agents.learning.tensorboard_log import TensorBoardLog

            self.logger.output_formats.append(TensorBoardLog(run.folder / "tensorboard"))

    def offer(self, learner: Learner) -> None:
        self._advance(learner.steps - self._steps_shown)
        self._steps_shown = learner.steps
        config = self._run.config
        done = self._history[-1].steps if self._history else -1
        interval = config.steps / config.evaluations
        if learner.steps // interval > done // interval:
            self.take(learner)

    def take(self, learner: Learner) -> None:
        arrays = learner.arrays()
        weights = without_optimiser(arrays)
        agent = learner.agent(self._run.config, weights, self._task)
        played = play(agent, self._starts)
        diagnosis = self._diagnoser.scalars(subject_of(agent), played)
        low, high = self._sampling.of_moves(played.moves) or (None, None)
        fewest, most = self._sampling.of_share(played.terminated) or (None, None)
        metrics = Metrics(
            steps=learner.steps,
            seconds=round(time.perf_counter() - self._began, 1),
            win_rate=float(played.terminated.mean()),
            mean_moves=float(played.moves.mean()),
            optimal_moves=self._optimal_moves,
            diagnosis=diagnosis,
            mean_moves_low=low,
            mean_moves_high=high,
            win_rate_low=fewest,
            win_rate_high=most,
        )
        # One file makes the checkpoint. A resumed run can make the others from it.
        self._run.save(LATEST, arrays, metrics, self._history)
        self._history.append(metrics)
        publish(self._run, weights, self._history)

        for name in ("win_rate", "mean_moves", "optimal_moves"):
            self.logger.record(f"evaluation/{name}", getattr(metrics, name))
        for name, value in metrics.diagnosis.items():
            self.logger.record(f"diagnosis/{name}", value)
        self.logger.dump(metrics.steps)


def publish(run: Run, arrays: Arrays, history: list[Metrics]) -> None:
    """Bring the best weights and the table of metrics up to the checkpoint with these arrays."""
    best, last = run.score(BEST) if run.has(BEST) else None, history[-1]
    if best is None or (best != last and last.mean_moves <= best.mean_moves):
        run.save(BEST, without_optimiser(arrays), last)
    run.write_metrics(history)
