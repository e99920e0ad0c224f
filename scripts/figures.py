"""Draws the docs' pictures again: python scripts/figures.py"""

import tempfile
from pathlib import Path

from cylinder_agents import record
from cylinder_agents.studying.films import write_film
from cylinder_envs import read_episodes
from cylinder_envs.registry import make_game
from cylinder_envs.trail import Trail

PICTURES = Path(__file__).resolve().parents[1] / "docs" / "pictures"

# A short game that shows every rule: a climb, a fall, and then the shortest way up.
LADDER_START, LADDER_KEYS = "3311.5162", [1, 2, 4, 1, 2, 0]
MAZE_START = 63


def main() -> None:
    ladder = make_game("Ladder-v0")
    write_film(Trail(ladder, ladder.read_start(LADDER_START), LADDER_KEYS), PICTURES / "ladder.gif")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "maze.jsonl")
        record("Maze-v0", "optimal", file, start=MAZE_START)
        (episode,) = read_episodes(file)
    write_film(episode.trail, PICTURES / "maze.gif")


if __name__ == "__main__":
    main()
