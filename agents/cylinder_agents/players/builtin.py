"""The solvers and baselines by name, and which games each can play."""

from collections.abc import Callable
from typing import Any, NamedTuple

from cylinder_agents.core.policy import Agent, Policy
from cylinder_agents.core.task import FiniteTask, Task
from cylinder_envs.core.game import Game
from cylinder_envs.ladder.game import Ladder
from cylinder_envs.maze.game import MazeFamily
from cylinder_envs.support.errors import CylinderError

# Each player is imported on use: listing their names must not load Numba or SciPy.


def _random(task: FiniteTask) -> Policy:
    from cylinder_agents.players.baselines.uniform import Uniform

    return Uniform(task)


def _greedy(task: Task) -> Policy:
    from cylinder_agents.players.baselines.greedy import Greedy

    return Greedy(task)


def _memoryless(task: Task) -> Policy:
    from cylinder_agents.players.baselines.memoryless import Memoryless

    return Memoryless(task)


def _wall_follower(task: Task) -> Policy:
    from cylinder_agents.players.baselines.wall_follower import WallFollower

    return WallFollower(task)


def _explorer(task: Task) -> Policy:
    from cylinder_agents.players.baselines.explorer import Explorer

    return Explorer(task)


def _omniscient(task: FiniteTask) -> Policy:
    from cylinder_agents.players.optimal import StatePlayer

    return StatePlayer(task)


def _optimal(task: FiniteTask) -> Policy:
    from cylinder_agents.players.optimal import BeliefPlayer

    if isinstance(task, Task) and task.world.hides_state:
        return BeliefPlayer(task)
    return _omniscient(task)


class Builtin(NamedTuple):
    make: Callable[[Any], Policy]
    plays: Callable[[type[Game[Any]]], bool] = lambda _game: True
    sees_state: bool = False
    remembers: bool = False
    """Where state is hidden he goes by his past keys, so he must see which were really pressed."""


BUILTINS = {
    "random": Builtin(_random),
    "greedy": Builtin(_greedy, lambda game: issubclass(game, Ladder)),
    "memoryless": Builtin(_memoryless, lambda game: game.hides_state and game.is_one_world),
    "wall-follower": Builtin(
        _wall_follower, lambda game: issubclass(game, MazeFamily), remembers=True
    ),
    "explorer": Builtin(_explorer, lambda game: issubclass(game, MazeFamily), remembers=True),
    "optimal": Builtin(_optimal, lambda game: game.is_one_world, remembers=True),
    "omniscient": Builtin(_omniscient, sees_state=True),
}


def builtin_names(game: type[Game[Any]]) -> list[str]:
    return [name for name, builtin in BUILTINS.items() if builtin.plays(game)]


def builtin_agent(name: str, task: FiniteTask) -> Agent[FiniteTask]:
    is_hidden = isinstance(task, Task) and task.world.hides_state
    valid = ["random", *["optimal"] * (not task.is_partially_observed), "omniscient"]
    if isinstance(task, Task):
        valid = builtin_names(type(task.game))
    if name not in valid:
        raise CylinderError(
            f"The agent {name!r} cannot play {task.env}. These can: {', '.join(valid)}."
        )
    builtin = BUILTINS[name]
    raw = task.seen_raw(builtin.sees_state, builtin.remembers and is_hidden)
    return Agent(name, builtin.make(raw), raw, asked=task)
