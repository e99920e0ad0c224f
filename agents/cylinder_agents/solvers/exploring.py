"""Chooses the kind of state space that suits a world."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np

from cylinder_agents.solvers.mdp import UnsolvableError
from cylinder_agents.solvers.space import ExploredSpace, StateSpace, require_explorable
from cylinder_envs.core.parts import World
from cylinder_envs.core.state import unflatten

MAX_EXPLORED_STARTS = 100_000
_WORTH_COMPILING = 10_000


def state_space(world: World, starts: Iterable[Any]) -> StateSpace:
    """A space that holds at least all that can be reached from `starts`."""
    return ExploredSpace(world, starts) if world.numbering is None else whole_space(world)


def whole_space(world: World) -> StateSpace:
    """A space that holds all that can be reached from the world's own starts."""
    if world.numbering:
        from cylinder_agents.solvers.numbered import NumberedSpace  # loads Numba

        return NumberedSpace(world)
    if len(world.starts) > MAX_EXPLORED_STARTS:
        raise UnsolvableError(
            f"This env has {len(world.starts):,} starts, and at most {MAX_EXPLORED_STARTS:,} "
            f"can be solved together. {world.game_class.start_advice}".rstrip()
        )
    return explored_space(world)


@lru_cache(maxsize=4)
def explored_space(world: World) -> ExploredSpace:
    require_explorable(len(world.starts))
    if len(world.starts) <= _WORTH_COMPILING:
        return ExploredSpace(world, map(world.start_at, world.starts))
    from cylinder_envs.compiled.observing import start_fields  # loads Numba

    like, fields = world.blank_state(), start_fields(world)(np.array(world.starts))
    return ExploredSpace(world, (unflatten(row, like) for row in fields.tolist()))
