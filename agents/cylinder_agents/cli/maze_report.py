"""Everything that can be said exactly about a user's maze."""

from dataclasses import dataclass
from typing import Any

from cylinder_agents.solvers.answers import solve
from cylinder_envs.maze import survey
from cylinder_envs.maze.layout import Layout
from cylinder_envs.maze.rules import CELLS, Setup
from cylinder_envs.maze.starts import read_start_cells
from cylinder_envs.support import progress
from cylinder_envs.support.errors import CylinderError


@dataclass(frozen=True)
class Ceiling:
    env: str
    starts: int | None = None
    optimal_moves: float | None = None
    omniscient_moves: float | None = None
    note: str | None = None


@dataclass(frozen=True)
class MazeReport:
    digits: str
    maze: str
    """The value for `maze=` that needs no file."""
    exits: list[dict[str, Any]]
    one_way_walls: list[tuple[int, int]]
    unreachable_cells: list[int]
    cells_without_exit: list[int]
    starts_without_exit: list[int]
    ceilings: list[Ceiling]


@progress.bar("Solving the maze")
def report_on(layout: Layout, start_cells: Any = None) -> MazeReport:
    options = {"maze": layout.portable, "start_cells": start_cells}
    starts = read_start_cells(start_cells, layout.side)
    passages = survey.passages(Setup(layout.cells))
    stuck = set(range(CELLS)) - survey.with_a_way_out(passages)
    return MazeReport(
        digits=layout.digits,
        maze=layout.portable,
        exits=[{"cell": cell, "direction": way} for cell, way in survey.exits(layout)],
        one_way_walls=survey.one_way_walls(layout),
        unreachable_cells=sorted(set(range(CELLS)) - survey.reachable(passages, starts)),
        cells_without_exit=sorted(stuck),
        starts_without_exit=sorted(stuck.intersection(starts)),
        ceilings=[
            _ceiling(env, options) for env in ("MazeClassic-v0", "Maze-v0", "MazeTreasure-v0")
        ],
    )


def _ceiling(env: str, options: dict[str, Any]) -> Ceiling:
    try:
        solution = solve(env, **options)
    except CylinderError as reason:
        return Ceiling(env, note=str(reason))
    return Ceiling(
        env, solution.starts, solution.optimal_moves, solution.omniscient_moves, solution.note
    )
