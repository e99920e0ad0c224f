"""The shortest win from one state, without solving the rest."""

from collections import defaultdict

import numpy as np

from cylinder_agents.core.task import END, Array
from cylinder_agents.solvers.deterministic import MoveGraph
from cylinder_agents.solvers.mdp import UnsolvableError

MAX_SEARCHED = 20_000_000


def shortest_line(space: MoveGraph, start: int) -> list[int] | None:
    """The actions of a shortest win, or None if there is no win.

    This is A*, in which all states of the same depth and the same promise are expanded together.
    """
    first = np.array([start])
    waiting = defaultdict(list, {(int(space.moves_at_least(first)[0]), 0): [first]})
    expanded: dict[int, list[Array]] = defaultdict(list)
    seen = np.array([END])
    while waiting:
        _, depth = soonest = min(waiting)
        numbers = np.sort(np.concatenate(waiting.pop(soonest)))
        is_seen = seen[np.searchsorted(seen, numbers, "right") - 1] == numbers
        numbers = numbers[(np.diff(numbers, prepend=END) > 0) & ~is_seen]
        seen = np.sort(np.concatenate([seen, numbers]), kind="stable")  # which merges sorted runs
        if len(seen) > MAX_SEARCHED:
            raise UnsolvableError(
                f"A search is limited to {MAX_SEARCHED:,} states, and found no win in so many."
            )
        expanded[depth].append(numbers)
        reached = space.successors(numbers).ravel()
        if (reached == END).any():
            return _traced_back(space, [np.concatenate(expanded[d]) for d in range(depth + 1)])
        at_least = space.moves_at_least(reached)
        for moves in np.flatnonzero(np.bincount(at_least)).tolist():
            waiting[depth + 1 + moves, depth + 1].append(reached[at_least == moves])
    return None


def _traced_back(space: MoveGraph, by_depth: list[Array]) -> list[int]:
    line, target = [], END
    for numbers in map(np.sort, reversed(by_depth)):
        row, action = np.argwhere(space.successors(numbers) == target)[0]
        line.append(int(action))
        target = numbers[row]
    return line[::-1]
