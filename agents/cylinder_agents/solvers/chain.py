"""The exact value of a policy without memory: a Markov chain, followed to the move limit."""

from typing import NamedTuple

import numpy as np

from cylinder_agents.core.task import Array
from cylinder_agents.solvers.judge import TOLERANCE
from cylinder_agents.solvers.space import WIN
from cylinder_agents.support import progress
from cylinder_envs.compiled.jit import compile_kernel
from cylinder_envs.compiled.threads import in_blocks


class Expectations(NamedTuple):
    """For an episode from each state: its chance of a win, and its expected sums."""

    wins: Array
    moves: Array
    perfect_moves: Array
    regret: Array


def expectations(
    successors: Array, probabilities: Array, regrets: Array, limit: int
) -> Expectations:
    """Each argument but the limit has a row for every state and a column for every action."""
    size = len(successors)
    # One more row, which WIN indexes: the episode is won and nothing else happens.
    now, later = np.zeros((2, size + 1, len(Expectations._fields)))
    now[WIN, 0] = later[WIN, 0] = 1
    back_up = compile_kernel(_back_up, threaded=True)

    def one_more_move(block: slice) -> None:
        back_up(successors[block], probabilities[block], regrets[block], later, now[block])

    with progress.bar("Following every episode", limit) as advance:
        for _ in range(limit):
            now, later = later, now
            in_blocks(one_more_move, size)
            advance(1)
    return Expectations(*now[:WIN].T)


def _back_up(
    successors: Array, probabilities: Array, regrets: Array, later: Array, now: Array
) -> None:
    for state in range(len(successors)):
        wins = moves = perfect = regret = 0.0
        for action in range(successors.shape[1]):
            chance = probabilities[state, action]
            if chance > 0:
                reached, loss = successors[state, action], regrets[state, action]
                wins += chance * later[reached, 0]
                moves += chance * later[reached, 1]
                perfect += chance * (later[reached, 2] + (loss < TOLERANCE))
                regret += chance * (later[reached, 3] + loss)
        now[state, 0], now[state, 1], now[state, 2], now[state, 3] = (
            wins,
            moves + 1,
            perfect,
            regret,
        )
