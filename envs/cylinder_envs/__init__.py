"""Gymnasium environments where the right answer is known. Importing this registers the ids."""

from cylinder_envs import ladder, maze
from cylinder_envs.episode import read_episodes
from cylinder_envs.errors import CylinderError
from cylinder_envs.recorder import RecordEpisodes
from cylinder_envs.registry import register

__all__ = ["CylinderError", "RecordEpisodes", "ladder", "maze", "read_episodes"]

register("LadderClassic-v0", ladder.ClassicLadder, move_limit=100)
register("Ladder-v0", ladder.Ladder, move_limit=100)
register("MazeClassic-v0", maze.ClassicMaze, move_limit=200)
register("Maze-v0", maze.Maze, move_limit=200)
register("MazeTreasure-v0", maze.TreasureMaze, move_limit=400)
register("MazeRandom-v0", maze.RandomMaze, move_limit=200)
