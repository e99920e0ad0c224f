"""Gymnasium environments where the right answer is known. Importing this registers the ids."""

from cylinder_envs import ladder
from cylinder_envs.core.game import Game
from cylinder_envs.core.rules import WON, Numbering, Observer, Rules
from cylinder_envs.episodes.file import read_episodes
from cylinder_envs.episodes.wrapper import RecordEpisodes
from cylinder_envs.ladder.game import ClassicLadder, Ladder, LargeLadder, SmallLadder, TinyLadder
from cylinder_envs.maze.endless import RandomMaze
from cylinder_envs.maze.game import ClassicMaze, Maze
from cylinder_envs.maze.treasure import TreasureMaze
from cylinder_envs.registry import register
from cylinder_envs.support.errors import CylinderError
from cylinder_envs.tabular import TabularEnv
from cylinder_envs.text.wrapper import TextPlay

__all__ = [
    "WON",
    "CylinderError",
    "Game",
    "Numbering",
    "Observer",
    "RecordEpisodes",
    "Rules",
    "TabularEnv",
    "TextPlay",
    "ladder",
    "read_episodes",
    "register",
]

register("LadderClassic-v0", ClassicLadder, move_limit=100)
register("Ladder-v0", Ladder, move_limit=100)
register("LadderTiny-v0", TinyLadder, move_limit=100)
register("LadderSmall-v0", SmallLadder, move_limit=100)
register("LadderLarge-v0", LargeLadder, move_limit=100)
register("MazeClassic-v0", ClassicMaze, move_limit=200)
register("Maze-v0", Maze, move_limit=200)
register("MazeTreasure-v0", TreasureMaze, move_limit=400)
register("MazeRandom-v0", RandomMaze, move_limit=200)
