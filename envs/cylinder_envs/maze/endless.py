"""The maze on a new layout each episode."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from cylinder_envs.core.primitives import pick
from cylinder_envs.core.rules import Observer, Row, Rules
from cylinder_envs.maze import observations
from cylinder_envs.maze.game import MazeFamily
from cylinder_envs.maze.levels import (
    MAX_LEVELS,
    TEST_LEVELS,
    Rows,
    layout_of,
    max_loops,
    read_level,
    unpacked,
    walls_at,
)
from cylinder_envs.maze.notes import Aids
from cylinder_envs.maze.rules import WALLS, Event, Screen, Setup, outcome, place_of, useful, walk
from cylinder_envs.maze.starts import read_cell, read_fields
from cylinder_envs.support.errors import CylinderError, quoted, whole_number

DEFAULT_LEVELS = 1 << 32


class LevelState(NamedTuple):
    cell: int
    level: int
    rows: Rows
    """The level's layout."""


def start_at(setup: Setup, number: int) -> LevelState:
    level, place = divmod(number, len(setup.start_cells))
    rows = layout_of(level, setup.loops, setup.columns)
    return LevelState(pick(setup.start_cells, place), level, rows)


def move(setup: Setup, state: LevelState, action: int) -> tuple[LevelState, Event]:
    reached = walk(setup, state.cell, walls_at(state.rows, state.cell), action)
    return LevelState(reached, state.level, state.rows), outcome(state.cell, reached)


def screen(setup: Setup, state: LevelState) -> Screen:
    walls = walls_at(state.rows, max(state.cell, 0)) * (state.cell >= 0)
    return Screen(walls, place_of(state.cell, len(state.rows))[0], 0)


def reveal_features(aids: Aids, state: LevelState, row: Row) -> None:
    column, side = observations.feature_count(aids), len(state.rows)
    row[column + state.cell % side] = 1
    for cell in range(side * side):
        walls = walls_at(state.rows, cell)
        for action in range(len(WALLS)):
            row[column + side + cell * len(WALLS) + action] = (walls & WALLS[action]) != 0


def reveal_raw(aids: Aids, state: LevelState, row: Row) -> None:
    row[0], row[1] = state.cell, state.level
    for number in range(len(state.rows)):
        row[2 + number] = state.rows[number]


class RandomMaze(MazeFamily[LevelState]):
    """The maze with the wall check, on a new layout each episode."""

    rules = Rules(start_at, move, screen, useful)
    field_type = np.int64
    is_one_world = False
    start_options = (*MazeFamily.start_options, "levels")
    start_advice = "The option levels chooses fewer, as in levels=test."

    def __init__(self, *, levels: Any = DEFAULT_LEVELS, loops: int = 0, **options: Any) -> None:
        super().__init__(**options)
        self.levels = _read_levels(levels)
        loops = whole_number("loops", loops, 0, max_loops(self.side))
        self.setup = self.setup._replace(loops=loops)
        per_level = len(self.setup.start_cells)
        self.starts = range(self.levels.start * per_level, self.levels.stop * per_level)
        self.is_held_out = self.levels == TEST_LEVELS
        span = "test" if self.is_held_out else [self.levels.start, self.levels.stop]
        self.options |= {"levels": span, "loops": self.setup.loops}
        self.observer = self._observer(self.options["observation"])

    def read_start(self, start: Any, random_number: int = 0) -> LevelState:
        fields = read_fields(start, ["cell", "level"])
        number = self.starts[random_number % len(self.starts)]
        level, place = divmod(number, len(self.setup.start_cells))
        cell = fields.get("cell", self.setup.start_cells[place])
        cell = read_cell("The start cell", cell, self.side**2 - 1)
        level = read_level(fields.get("level", level))
        return LevelState(cell, level, layout_of(level, self.setup.loops, self.setup.columns))

    def write_start(self, state: LevelState) -> Any:
        return {"level": state.level, "cell": state.cell}

    def cells_around(self, state: LevelState) -> bytes:
        return unpacked(state.rows).cells

    def _observer(self, kind: str) -> Observer[LevelState, Aids, Screen]:
        if not self.options["reveal"]:
            return observations.observer(kind, self._aids, reveal=False)
        side = self.side
        if kind == "features":
            size = observations.feature_count(self._aids) + side + side * side * len(WALLS)
            space = spaces.Box(0, 1, (size,), np.float32)
            plain = Observer(space, observations.writer_for(self._aids), reveal_features)
        elif kind == "raw":
            low = np.array([-side, TEST_LEVELS.start] + [0] * side)
            high = np.array([side * side - 1, MAX_LEVELS] + [16**side - 1] * side)
            plain = Observer(spaces.Box(low, high, dtype=np.int64), reveal=reveal_raw)
        else:
            raise CylinderError(
                "There are too many layouts to index. Use reveal with observation='features' or "
                "'raw'."
            )
        return observations.with_notes(kind, self._aids, plain)


def _read_levels(levels: Any) -> range:
    if isinstance(levels, str) and levels == "test":
        return TEST_LEVELS
    if isinstance(levels, range) and levels.step == 1:
        levels = (levels.start, levels.stop)
    if isinstance(levels, list | tuple) and len(levels) == 2:
        first = whole_number("The first of levels", levels[0], 0, MAX_LEVELS - 1)
        return range(first, whole_number("The end of levels", levels[1], first + 1, MAX_LEVELS))
    if isinstance(levels, int | np.integer):
        return range(whole_number("levels", levels, 1, MAX_LEVELS))
    raise CylinderError(
        f"levels must be a count, a range such as [100, 200], or 'test', not {quoted(levels)}."
    )
