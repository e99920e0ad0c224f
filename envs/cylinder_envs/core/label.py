"""An env labels its observation space with its game, so that a saved model knows what it learned.

Stable-Baselines3 keeps that very space in a model, in its network and in its zip. The label is
plain data, which loads without this package, and spaces compare as they would without it.
"""

from copy import copy, deepcopy
from typing import Any, TypeVar

from cylinder_envs.core.game import Game

LABEL = "cylinder_game"
"""The attribute's name. It is stored in users' zips, as are the label's keys."""

Space = TypeVar("Space")


def labelled(space: Space, game: Game[Any], move_limit: int | None = None) -> Space:
    """A copy of the space. A single env has no `move_limit` to give: its `TimeLimit` has that."""
    limit = {} if move_limit is None or move_limit < 0 else {"max_episode_steps": int(move_limit)}
    kind, space = type(game), copy(space)
    label = {
        "game": f"{kind.__module__}:{kind.__qualname__}",
        "options": deepcopy(game.options) | limit,
    }
    setattr(space, LABEL, label)
    return space
