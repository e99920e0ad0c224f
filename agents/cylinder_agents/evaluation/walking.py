"""Follows many episodes of a policy that leaves nothing to chance, through a table of rows."""

import numpy as np

from cylinder_agents.core.task import Array
from cylinder_agents.solvers.judge import TOLERANCE
from cylinder_agents.solvers.mdp import MDP, WIN
from cylinder_envs.compiled.jit import compile_kernel
from cylinder_envs.compiled.threads import in_blocks

_BLOCK = 1 << 14
_WALKERS = 256  # so many episodes wait for memory together


def next_rows(mdp: MDP, choices: Array) -> Array:
    """Where each row leads, if `choices` is true for one action in each."""
    following = np.empty(mdp.size, np.int32)

    def choose(rows: slice) -> None:
        following[rows] = mdp.successors[rows].take(np.flatnonzero(choices[rows]))

    in_blocks(choose, mdp.size, _BLOCK)
    return following


def walk(following: Array, starts: Array, limit: int, regrets: Array | None = None) -> Array:
    """For each start: the wins, moves, perfect moves and regret."""
    sums, kernel = np.zeros((4, len(starts))), compile_kernel(_walk, threaded=True)
    lost = np.zeros(len(following)) if regrets is None else regrets

    def walk_block(block: slice) -> None:
        kernel(following, lost, limit, starts[block].astype(np.int32), *sums[:, block])

    in_blocks(walk_block, len(starts), _BLOCK)
    return sums


def _walk(
    following: Array,
    regrets: Array,
    limit: int,
    rows: Array,
    wins: Array,
    moves: Array,
    perfect_moves: Array,
    regret: Array,
) -> None:
    for first in range(0, len(rows), _WALKERS):
        for _ in range(limit):
            in_play = 0
            for episode in range(first, min(first + _WALKERS, len(rows))):
                row = rows[episode]
                if row != WIN:
                    rows[episode] = following[row]
                    moves[episode] += 1
                    perfect_moves[episode] += regrets[row] < TOLERANCE
                    regret[episode] += regrets[row]
                    in_play += 1
            if not in_play:
                break
    for episode in range(len(rows)):
        wins[episode] = rows[episode] == WIN
