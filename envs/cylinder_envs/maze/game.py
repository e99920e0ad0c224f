"""What all mazes share, and the variants that are played on one fixed layout."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, ClassVar, TypeVar

import numpy as np

from cylinder_envs.core.game import PIXELS, Game
from cylinder_envs.core.grid import Grid
from cylinder_envs.core.narrator import Narrator
from cylinder_envs.core.rules import Rules
from cylinder_envs.maze import observations, survey, words
from cylinder_envs.maze.files import load_layout
from cylinder_envs.maze.grid import maze_grid
from cylinder_envs.maze.layout import SHIPPED
from cylinder_envs.maze.levels import layout_of, read_level, unpacked
from cylinder_envs.maze.notes import Aids
from cylinder_envs.maze.rules import (
    CELLS,
    DIRECTIONS,
    KEYS,
    MAX_SIDE,
    MIN_SIDE,
    SIDE,
    Event,
    Screen,
    Setup,
    State,
    move,
    screen,
    start_at,
    useful,
)
from cylinder_envs.maze.starts import lower_half, read_cell, read_fields, read_start_cells
from cylinder_envs.render.view import View
from cylinder_envs.support.errors import CylinderError, flag, whole_number

MAX_HISTORY = 64

_OURS = object()

AnyState = TypeVar("AnyState", bound=tuple[Any, ...])


class MazeFamily(Game[AnyState, Setup, Screen], ABC):
    """The keys, the screen and the options that every variant has."""

    keys = KEYS
    arrows: ClassVar = dict(enumerate(DIRECTIONS))
    events = Event
    draws_pixels = True
    aids = ("history", "visits", "chart")
    shaped_rewards: ClassVar = {Event.WON: 1.0, Event.FOUND_TREASURE: 1.0, Event.DISCOVERED: 0.01}
    hides_state = True
    start_options: ClassVar[tuple[str, ...]] = ("start_cells",)
    start_advice = "The option start_cells chooses the starts."
    region_field = "cell"
    checks_walls = True
    has_treasure = False

    def __init__(
        self,
        *,
        observation: str = "features",
        reward: str = "moves",
        size: int = SIDE,
        start_cells: Iterable[int] | None = None,
        history: int = 0,
        visits: bool = False,
        chart: bool = False,
        reveal: bool = False,
    ) -> None:
        super().__init__(observation, reward)
        self.side = _read_size(size)
        self.setup = Setup(
            start_cells=read_start_cells(start_cells, self.side),
            checks_walls=self.checks_walls,
            columns=(None,) * self.side,
        )
        self._aids = Aids(
            columns=self.setup.columns,
            checks_walls=self.checks_walls,
            has_treasure=self.has_treasure,
            history=whole_number("history", history, 0, MAX_HISTORY),
            shows_visits=flag("visits", visits),
            shows_chart=flag("chart", chart),
            counts_visits=visits or chart or reward == "shaped",
        )
        if (history or visits or chart) and observation != "features":
            raise CylinderError(
                f"history, visits and chart add to observation='features', not to {observation!r}."
            )
        if flag("reveal", reveal) and observation == PIXELS:
            raise CylinderError(
                "observation='pixels' shows only what the player sees. Use reveal with 'features' "
                "or 'raw', or render_mode='rgb_array' for a picture of the map."
            )
        self.options |= {
            "history": self._aids.history,
            "visits": visits,
            "chart": chart,
            "reveal": reveal,
        }
        if self.side != SIDE:
            self.options["size"] = self.side
        if self.setup.start_cells != lower_half(self.side):
            self.options["start_cells"] = list(self.setup.start_cells)

    @classmethod
    def scaled_move_limit(cls, usual: int, options: Mapping[str, Any]) -> int:
        """As many moves for each cell as at the original's size."""
        size = options.get("size")
        return usual if size is None else math.ceil(usual * _read_size(size) ** 2 / CELLS)

    @abstractmethod
    def cells_around(self, state: AnyState) -> bytes:
        """The values of the cells of the maze that `state` is in."""

    def state_grid(self) -> Grid:
        return maze_grid(self.side, self.setup.cells, self.setup.start_cells)

    def narrator(self) -> Narrator:
        return words.narrator(self.setup)

    def view(self) -> View:
        from cylinder_envs.maze.view import MazeView

        return MazeView(self.cells_around, partial(self.rules.screen, self.setup))


class Maze(MazeFamily[State]):
    """The maze with the wall check that its author had to cut."""

    rules = Rules(start_at, move, screen, useful)
    file_options = ("maze",)
    field_type = np.int16

    def __init__(self, *, maze: Any = _OURS, level: int | None = None, **options: Any) -> None:
        self._require_one_layout(maze is not _OURS, level is not None, "size" in options)
        super().__init__(**options)
        if level is None:
            self.layout = load_layout(SHIPPED if maze is _OURS else maze)
            self.options["maze"] = self.layout.portable
        else:
            self.options["level"] = level = read_level(level)
            self.layout = unpacked(layout_of(level, 0, self.setup.columns))
            self.is_held_out = level < 0
        self.setup = self.setup._replace(cells=self.layout.cells)
        self._passages = survey.passages(self.setup)
        self._escapable = survey.with_a_way_out(self._passages)
        self._require_way_out(self.setup.start_cells)
        self.setup = self._furnish(self.setup)
        self.starts = range(len(self.setup.start_cells))
        kind, reveal = self.options["observation"], self.options["reveal"]
        self.observer = observations.observer(kind, self._aids, reveal)

    @classmethod
    def still_applying(cls, trained: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        """A layout that is given replaces that of training, and only a level has a size."""
        kept = super().still_applying(trained, given)
        if "maze" in given or "level" in given:
            kept.pop("maze", None)
            kept.pop("level", None)
        if "level" not in {**kept, **given}:
            kept.pop("size", None)
        if given.get("size", kept.get("size", SIDE)) != trained.get("size", SIDE):
            kept.pop("start_cells", None)  # their numbers would mean other places
        return kept

    def read_start(self, start: Any, random_number: int = 0) -> State:
        return State(self._read_cell(start, read_fields(start, ["cell"])))

    def write_start(self, state: State) -> Any:
        return state.cell if state.cell < self.side**2 else {"cell": state.cell}

    def cells_around(self, state: State) -> bytes:
        return self.layout.cells

    def _require_one_layout(self, has_maze: bool, has_level: bool, has_size: bool) -> None:
        if has_level and has_maze:
            raise CylinderError("level and maze each choose the layout. Give only one of them.")
        if has_size and not has_level:
            raise CylinderError(
                f"size needs a level, as in level=0: our layout and maze files are {SIDE} by "
                f"{SIDE}, and only a generated layout can have another size."
            )

    def _read_cell(self, start: Any, fields: Mapping[str, Any]) -> int:
        """A bare cell must be in the maze. A whole state may be below it, as play can be."""
        cells = self.layout.cells if isinstance(start, State | Mapping) else self.layout.maze
        cell = read_cell("The start cell", fields.get("cell"), len(cells) - 1)
        self._require_way_out([cell])
        return cell

    def _furnish(self, setup: Setup) -> Setup:
        """The setup with whatever a variant puts into the maze."""
        return setup

    def _require_way_out(self, cells: Iterable[int]) -> None:
        stuck = [cell for cell in cells if cell not in self._escapable]
        if stuck:
            raise CylinderError(survey.no_way_out(self.layout, stuck))


class ClassicMaze(Maze):
    """The maze as published: walls are drawn but never checked."""

    checks_walls = False
    refused_options = ("level", "size")

    def _require_one_layout(self, has_maze: bool, has_level: bool, has_size: bool) -> None:
        if has_level or has_size:
            raise CylinderError(
                f"The classic maze is the game as published, {SIDE} by {SIDE}, so it takes neither "
                "level nor size. Maze-v0 and MazeTreasure-v0 take both."
            )


def _read_size(size: object) -> int:
    return whole_number("size", size, MIN_SIDE, MAX_SIDE)
