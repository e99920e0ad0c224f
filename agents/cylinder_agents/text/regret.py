"""A reward for each turn: how many moves it wasted."""

import math
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium.utils import RecordConstructorArgs

from cylinder_agents.core.task import Task
from cylinder_agents.solvers.posing import problem_of
from cylinder_agents.solvers.problem import TOLERANCE
from cylinder_envs.core.rules import NO_ACTION
from cylinder_envs.episodes.wrapper import ACTION, inner_env


class RegretReward(gymnasium.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Pays minus each move's regret, judged by what the player could know.

    `info` gets that `regret`, and the `reference` that judged it. A move that gives up a sure win
    has infinite regret, and is paid minus the id's move limit.
    """

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        RecordConstructorArgs.__init__(self)
        gymnasium.Wrapper.__init__(self, env)
        self._inner, env_id = inner_env("RegretReward", env)
        self._task = Task.holding(env_id, self._inner.game)
        self._state: Any = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._begin()
        return observation, info | {"regret": 0.0, "reference": self._problem.reference}

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        if self._state is not None and self._inner.state is not self._state:  # it has been set
            self._begin()
        observation, _, won, timed_out, info = self.env.step(action)
        key = info[ACTION] if isinstance(action, str) else int(action)
        regret = 1.0 if key == NO_ACTION else self._judged(key)
        paid = 0.0 - (regret if math.isfinite(regret) else self._task.move_limit)
        info = info | {"regret": regret, "reference": self._problem.reference}
        return observation, paid, won, timed_out, info

    def _begin(self) -> None:
        self._state = self._inner.state
        self._problem = problem_of(self._task, [self._state])
        self._row = self._problem.begin([self._state])

    def _judged(self, key: int) -> float:
        regret = float(self._problem.solve().regrets(self._row, np.array([key]))[0])
        self._row = self._problem.mdp.successor(self._row, np.array([self._inner.pressed]))
        self._state = self._inner.state
        return regret if regret >= TOLERANCE else 0.0
