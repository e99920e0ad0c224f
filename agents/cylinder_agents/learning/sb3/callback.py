"""The diagnosis as a callback, for a user's own SB3 model."""

import logging
import sys
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback

from cylinder_agents.evaluation.diagnosis.result import Diagnosis
from cylinder_agents.learning.diagnosing import Diagnoser, subject_of
from cylinder_agents.learning.generators import borrowed_generators
from cylinder_agents.learning.sb3.foreign import Model
from cylinder_agents.learning.sb3.own_env import options_in
from cylinder_agents.learning.torch_module import modes_kept
from cylinder_envs.registry import options_of, short_id
from cylinder_envs.support.errors import whole_number


class DiagnosisCallback(BaseCallback):
    """Logs `Diagnosis.scalars` as `diagnosis/...`, `every` so many steps and at the end.

    The discount is the model's. The reward and the other options are those of the env that it
    trains in, unless `options` change them. `latest` is the last diagnosis, whole.
    """

    def __init__(
        self, env: str, every: int = 10_000, *, episodes: int = 256, seed: int = 0, **options: Any
    ) -> None:
        super().__init__()
        self._env, self._options = short_id(env), options
        self._every = whole_number("every", every, 1, sys.maxsize)
        self._diagnoser = Diagnoser(episodes, seed)
        self.latest: Diagnosis | None = None

    def _on_training_start(self) -> None:
        """The agent shares the model's network and statistics, so it is loaded only once."""
        trained, accepted = options_in(self.training_env), options_of(self._env)
        options = {name: value for name, value in trained.items() if name in accepted}
        model = Model.live(type(self.model).__name__, self.model)
        with borrowed_generators():
            agent = model.agent(self._env, options | self._options, None, None)
        objective = getattr(agent.policy, "objective", {})
        if "reward" in self._options:
            objective["reward"] = self._options["reward"]
        elif "reward" not in objective:
            logging.getLogger(__name__).warning(
                "The reward that the model learns from is not known, so its estimates are held to "
                "the env's %r reward. Give reward= to choose.",
                agent.task.reward.name,
            )
        self._subject, self._last_step = subject_of(agent), self.model.num_timesteps

    def _on_step(self) -> bool:
        if self.num_timesteps // self._every > self._last_step // self._every:
            self._log()
        return True

    def _on_training_end(self) -> None:
        self._log()

    def _log(self) -> None:
        self._last_step = self.model.num_timesteps
        with borrowed_generators(), modes_kept(self.model.policy):
            self.latest = self._diagnoser.attempt(self._subject)
        if self.latest:
            for name, value in self.latest.scalars().items():
                self.logger.record(f"diagnosis/{name}", value)
            self.logger.dump(self._last_step)
