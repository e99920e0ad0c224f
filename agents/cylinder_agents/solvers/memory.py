"""An MDP's rows paired with something that the player remembers, which makes another MDP."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cylinder_agents.core.task import Array
from cylinder_agents.solvers.mdp import MDP, WIN, UnsolvableError

Remember = Callable[[Array, Array, Array, Array], tuple[Array, Array]]
"""(memories, keys pressed, rows reached, events) -> the next memories, and the events refined."""


class WithMemory(NamedTuple):
    mdp: MDP
    rows: Array
    """For each of its rows, the row of the plain MDP."""
    memories: Array


def with_memory(mdp: MDP, first: Array, remember: Remember, max_rows: int) -> WithMemory:
    """All pairs that play can lead to. Memories are numbers, and `first` has one for each start."""
    starts = first.astype(np.int64) * mdp.size + mdp.starts
    frontier = np.unique(starts)
    seen, layers = set(frontier.tolist()), []
    while len(frontier):
        memories, rows = np.divmod(frontier, mdp.size)
        reached, events = mdp.successors[rows].astype(np.int64), mdp.events[rows]
        moves = sources, actions = np.nonzero(reached != WIN)
        after, events[moves] = remember(memories[sources], actions, reached[moves], events[moves])
        reached[moves] += after * mdp.size
        layers.append((frontier, reached, events))
        fresh = set(reached[moves].tolist()) - seen
        seen |= fresh
        frontier = np.array(list(fresh), dtype=np.int64)
        if len(seen) > max_rows:
            raise UnsolvableError(f"The states and memories make more than {max_rows:,} pairs.")

    pairs, reached, events = (np.concatenate(part) for part in zip(*layers, strict=True))
    order = np.argsort(pairs)
    pairs, reached = pairs[order], reached[order]
    successors = np.where(reached == WIN, WIN, np.searchsorted(pairs, reached)).astype(np.int32)
    memories, rows = np.divmod(pairs, mdp.size)
    paired = replace(
        mdp,
        successors=successors,
        events=events[order],
        starts=np.searchsorted(pairs, starts),
        last_keys=None if mdp.last_keys is None else mdp.last_keys[rows],
    )
    return WithMemory(paired, rows, memories)
