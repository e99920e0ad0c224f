"""Chooses the kind of state space that suits a world."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np

from cylinder_agents.solvers.mdp import UnsolvableError
from cylinder_agents.solvers.numbered import NumberedSpace, SearchedSpace
from cylinder_agents.solvers.search import shortest_line
from cylinder_agents.solvers.space import MAX_SOLVED, ExploredSpace, StateSpace, require_explorable
from cylinder_envs.compiled.observing import start_fields
from cylinder_envs.core.parts import World
from cylinder_envs.core.state import unflatten_all
from cylinder_envs.support import progress

MAX_EXPLORED_STARTS = 100_000


def state_space(world: World, starts: Iterable[Any] | None = None) -> StateSpace:
    """A space that holds at least all that can be reached from `starts`, or from the world's."""
    if world.numbering:
        return _numbered_space(world)
    if starts is not None:
        return ExploredSpace(world, starts)
    if len(world.starts) > MAX_EXPLORED_STARTS:
        raise UnsolvableError(
            f"This env has {len(world.starts):,} starts, and at most {MAX_EXPLORED_STARTS:,} "
            f"can be solved together. {world.game_class.start_advice}".rstrip()
        )
    return explored_space(world)


def shortest_win(world: World, start: Any) -> list[int] | None:
    """The keys of a shortest win if none sticks, or None if there is no win."""
    space = state_space(world, [start])
    return shortest_line(space, int(space.numbers_of_states([start])[0]))


@lru_cache(maxsize=4)
@progress.bar("Exploring the states")
def explored_space(world: World) -> ExploredSpace:
    require_explorable(len(world.starts))
    like, fields = world.blank_state(), start_fields(world)(np.array(world.starts))
    return ExploredSpace(world, unflatten_all(fields, like))


@lru_cache(maxsize=2)
def _numbered_space(world: World) -> StateSpace:
    assert world.numbering
    return (SearchedSpace if world.numbering.size > MAX_SOLVED else NumberedSpace)(world)
