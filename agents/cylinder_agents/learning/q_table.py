"""Tabular Q-learning on the compiled batch, at one byte for each state and action.

An entry is the moves that a win is thought to take after that action. Play is deterministic, so an
update simply overwrites it. All entries begin at zero, which is optimistic: greedy play
then tries whatever it has not yet ruled out, and needs no other exploration.
"""

import numpy as np
from gymnasium import spaces

from cylinder_agents.core.policy import COUNTS_MOVES, Agent
from cylinder_agents.core.task import Array, Task
from cylinder_agents.learning.config import Config
from cylinder_agents.learning.learner import Checkpoints, Learner
from cylinder_agents.learning.run import Arrays
from cylinder_envs.compiled.jit import compile_kernel
from cylinder_envs.support.errors import CylinderError
from cylinder_envs.support.memory import require_room

_MOST_MOVES = 255
_COPIES = 3  # the table, and two more while it is saved


class QLearner(Learner):
    def __init__(self, config: Config, steps: int, arrays: Arrays | None) -> None:
        super().__init__(config, steps, arrays)
        task = config.task
        self._table = _table_in(arrays, task).copy() if arrays else np.zeros(_shape(task), np.uint8)

    @staticmethod
    def check(config: Config) -> None:
        task = config.training_task
        if config.hyperparameters:
            raise CylinderError("QLearning takes no hyperparameters.")
        if (task.observation.kind, task.reward.name) != ("index", "moves"):
            raise CylinderError('QLearning needs observation = "index" and reward = "moves".')
        if task.world.hides_state and not task.observation.reveal:
            raise CylinderError(
                f"QLearning must tell all states apart, and {config.env} hides part of its state. "
                "Add the option reveal = true."
            )
        if task.world.sticky:
            raise CylinderError(
                "QLearning overwrites each entry, which is right only if a key always does the "
                "same. With sticky keys use DQN or PPO, or train with sticky = 0."
            )
        states, actions = _shape(config.task)
        require_room("This config", {"the table": _COPIES * states * actions})

    @staticmethod
    def agent(config: Config, arrays: Arrays, task: Task) -> Agent:
        return Agent(config.name, TablePolicy(_table_in(arrays, task)), task)

    def learn(self, checkpoints: Checkpoints) -> None:
        envs = self.config.training_task.vector_env(self.config.n_envs, copy=False)
        update = compile_kernel(_update)
        states, _ = envs.reset(seed=self.seed)
        actions = self._table[states].argmin(axis=1)
        restarting = np.zeros(envs.num_envs, dtype=np.bool_)
        while self.steps < self.config.steps:
            checkpoints.offer(self)
            reached, _, won, timed_out, _ = envs.step(actions)
            update(self._table, states, actions, reached, won, restarting)
            self.steps += envs.num_envs - int(np.count_nonzero(restarting))
            states[:], restarting = reached, won | timed_out
        checkpoints.take(self)

    def arrays(self) -> Arrays:
        return {"table": self._table}


def _update(
    table: Array, states: Array, actions: Array, reached: Array, won: Array, restarting: Array
) -> None:
    """Learn from each env's move, and put its next one in `actions`."""
    for env in range(len(states)):
        entries, best = table[reached[env]], 0
        for action in range(1, len(entries)):
            best = action if entries[action] < entries[best] else best
        if not restarting[env]:  # that step dealt a new start, and was no move
            moves = 1 if won[env] else min(1 + entries[best], _MOST_MOVES)
            table[states[env], actions[env]] = moves
        actions[env] = best


class TablePolicy:
    runs_users_code = False
    objective = COUNTS_MOVES

    def __init__(self, table: Array) -> None:
        self._table = table

    def predict(
        self,
        observation: Array,
        state: None = None,
        episode_start: Array | None = None,
        deterministic: bool = False,
    ) -> tuple[Array, None]:
        return self._table[observation].argmin(axis=-1), None

    def estimates(
        self, observation: Array, state: None = None, episode_start: Array | None = None
    ) -> tuple[Array, None]:
        return -self._table[observation].astype(np.float32), None


def _shape(task: Task) -> tuple[int, int]:
    return spaces.flatdim(task.observation.space), task.world.action_count


def _table_in(arrays: Arrays, task: Task) -> Array:
    table = arrays.get("table")
    if table is None or table.shape != _shape(task) or table.dtype != np.uint8:
        raise CylinderError(f"The run's weights are not a table of {_shape(task)} bytes.")
    return table
