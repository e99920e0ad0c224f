"""Chooses the kind of state space that suits a world."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from cylinder_agents.solvers.mdp import UnsolvableError
from cylinder_agents.solvers.space import ExploredSpace, StateSpace
from cylinder_envs.core.parts import World

MAX_EXPLORED_STARTS = 100_000


def state_space(world: World, starts: Iterable[Any]) -> StateSpace:
    """A space that holds at least all that can be reached from `starts`."""
    return ExploredSpace(world, starts) if world.numbering is None else whole_space(world)


def whole_space(world: World) -> StateSpace:
    """A space that holds all that can be reached from the world's own starts."""
    if world.numbering is None:
        return explored_space(world)
    from cylinder_agents.solvers.numbered import NumberedSpace  # loads Numba

    return NumberedSpace(world)


@lru_cache(maxsize=4)
def explored_space(world: World) -> ExploredSpace:
    if len(world.starts) > MAX_EXPLORED_STARTS:
        raise UnsolvableError(
            f"This env has {len(world.starts):,} starts, and at most {MAX_EXPLORED_STARTS:,} "
            f"can be solved together. {world.game_class.start_advice}".rstrip()
        )
    return ExploredSpace(world, map(world.start_at, world.starts))
