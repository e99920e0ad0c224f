"""The fast path for a policy that leaves nothing to chance: it has one episode from each start."""

import numpy as np

from cylinder_agents.core.task import END, Array
from cylinder_envs.compiled.on_demand import on_demand
from cylinder_envs.compiled.threads import in_blocks

_BLOCK = 1 << 14
_WALKERS = 256  # so many episodes wait for memory together


def walk(following: Array, gains: Array, starts: Array, limit: int) -> tuple[Array, Array, Array]:
    """For each start: whether its episode ends, its moves, and the sum of each column of `gains`.

    `following` has the row that each row leads to.
    """
    rows, moves, width = starts.astype(np.int32), np.zeros(len(starts)), gains.shape[1]

    def walk_some(
        following: Array, gains: Array, limit: int, rows: Array, moves: Array, sums: Array
    ) -> None:
        for first in range(0, len(rows), _WALKERS):
            for _ in range(limit):
                in_play = 0
                for episode in range(first, min(first + _WALKERS, len(rows))):
                    if rows[episode] != END:
                        row = np.uint32(rows[episode])  # unsigned, so its sign is never checked
                        rows[episode] = following[row]
                        moves[episode] += 1
                        for kind in range(width):
                            sums[episode, kind] += gains[row, kind]
                        in_play += 1
                if not in_play:
                    break

    def walk_block(block: slice) -> None:
        kernel(following, gains, limit, rows=(rows[block], moves[block], sums[block]))

    sums, kernel = np.zeros((len(starts), width)), on_demand(walk_some, threaded=True)
    in_blocks(walk_block, len(starts), _BLOCK)
    return rows == END, moves, sums
