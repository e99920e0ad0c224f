"""Maze-K: dancresp's 2013 maze for the 1K ZX81, and the variants it had no room for."""

from cylinder_envs.maze.endless import RandomMaze
from cylinder_envs.maze.game import ClassicMaze, Maze
from cylinder_envs.maze.rules import State
from cylinder_envs.maze.treasure import TreasureMaze

__all__ = ["ClassicMaze", "Maze", "RandomMaze", "State", "TreasureMaze"]
