"""The diagnosis as a callback, for a user's own SB3 model."""

import logging
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback

from cylinder_agents.evaluation.diagnosis.result import Diagnosis
from cylinder_agents.learning.diagnosing import Diagnoser, subject_of
from cylinder_agents.learning.generators import borrowed_generators
from cylinder_agents.learning.sb3.foreign import Model
from cylinder_agents.learning.sb3.wrappers import Wrappers
from cylinder_agents.learning.torch_module import modes_kept
from cylinder_agents.tables.envs import EnvLike, read_env
from cylinder_envs.support.errors import whole_number


class DiagnosisCallback(BaseCallback):
    """Logs `Diagnosis.scalars` as `diagnosis/...`, `every` so many steps and at the end.

    The discount is the model's. The reward and the other options are those of the env that it
    trains in, unless `options` change them. `latest` is the last diagnosis, whole.

    `ignore_wrappers` says that the env's own wrappers change no observation and no action.
    """

    def __init__(
        self,
        env: EnvLike,
        every: int = 10_000,
        *,
        episodes: int = 256,
        seed: int = 0,
        ignore_wrappers: bool = False,
        **options: Any,
    ) -> None:
        super().__init__()
        self._env, self._options = read_env(env, options)
        self._ignores_wrappers = ignore_wrappers
        self._every = whole_number("every", every, 1, sys.maxsize)
        self._diagnoser = Diagnoser(episodes, seed)
        self.latest: Diagnosis | None = None

    def _on_training_start(self) -> None:
        self._last_step = self.model.num_timesteps
        with borrowed_generators():
            self._diagnose = self._way_to_diagnose()

    def _way_to_diagnose(self) -> Callable[[], Diagnosis | None]:
        """The agent shares the model's network and statistics, so it is loaded only once."""
        wrappers = Wrappers.around(self.training_env)
        others = wrappers.others if isinstance(self._env, str) else wrappers.beyond(self._env)
        if others and not self._ignores_wrappers:
            logging.getLogger(__name__).warning(
                "Training goes on with no diagnosis, since the env has the wrapper %s. If that "
                "changes neither observations nor actions, give ignore_wrappers=True and reward=.",
                others[0],
            )
            return lambda: None
        model = Model.live(type(self.model).__name__, self.model)
        agent = model.agent(self._env, self._options, ignore_wrappers=True)
        return partial(self._diagnoser.whole, subject_of(agent))

    def _on_step(self) -> bool:
        if self.num_timesteps // self._every > self._last_step // self._every:
            self._log()
        return True

    def _on_training_end(self) -> None:
        self._log()

    def _log(self) -> None:
        self._last_step = self.model.num_timesteps
        with borrowed_generators(), modes_kept(self.model.policy):
            self.latest = self._diagnose()
        if self.latest:
            for name, value in self.latest.scalars().items():
                self.logger.record(f"diagnosis/{name}", value)
            self.logger.dump(self._last_step)
