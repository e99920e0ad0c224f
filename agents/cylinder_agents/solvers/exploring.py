"""Chooses the kind of state space that suits a world."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np

from cylinder_agents.solvers.mdp import UnsolvableError
from cylinder_agents.solvers.search import shortest_line
from cylinder_agents.solvers.space import MAX_SOLVED, ExploredSpace, StateSpace, require_explorable
from cylinder_agents.solvers.sticky import with_sticky_keys
from cylinder_envs.core.parts import World
from cylinder_envs.core.state import unflatten_all

MAX_EXPLORED_STARTS = 100_000
_WORTH_COMPILING = 10_000


def state_space(world: World, starts: Iterable[Any]) -> StateSpace:
    """A space that holds at least all that can be reached from `starts`."""
    if world.numbering:
        return whole_space(world)
    return with_sticky_keys(ExploredSpace(world, starts))


def shortest_win(world: World, start: Any) -> list[int] | None:
    """The keys of a shortest win if none sticks, or None if there is no win."""
    space = _numbered_space(world) if world.numbering else ExploredSpace(world, [start])
    return shortest_line(space, int(space.numbers_of_states([start])[0]))


def whole_space(world: World) -> StateSpace:
    """A space that holds all that can be reached from the world's own starts."""
    if world.sticky:
        return _sticky_space(world)
    return _whole_plain_space(world)


@lru_cache(maxsize=2)
def _sticky_space(world: World) -> StateSpace:
    """Kept, since its values take many sweeps."""
    return with_sticky_keys(_whole_plain_space(world))


def _numbered_space(world: World) -> StateSpace:
    from cylinder_agents.solvers.numbered import NumberedSpace  # loads Numba

    assert world.numbering
    if world.numbering.size > MAX_SOLVED:
        return _searched_space(world)
    return NumberedSpace(world)


@lru_cache(maxsize=1)
def _searched_space(world: World) -> StateSpace:
    """Kept, so that a player and its judge share their searches."""
    from cylinder_agents.solvers.searched import SearchedSpace

    return SearchedSpace(world)


def _whole_plain_space(world: World) -> StateSpace:
    if world.numbering:
        return _numbered_space(world)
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
    return ExploredSpace(world, unflatten_all(fields, like))
