"""What all mazes share, and the variants that are played on one fixed layout."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, ClassVar, TypeVar

from cylinder_envs.core.game import Game
from cylinder_envs.core.grid import Grid
from cylinder_envs.core.rules import Rules
from cylinder_envs.maze import observations, survey
from cylinder_envs.maze.files import load_layout
from cylinder_envs.maze.grid import maze_grid
from cylinder_envs.maze.layout import SHIPPED
from cylinder_envs.maze.notes import Aids
from cylinder_envs.maze.rules import (
    CELLS,
    DIRECTIONS,
    KEYS,
    LAST_CELL,
    Event,
    Screen,
    Setup,
    State,
    move,
    screen,
    start_at,
    useful,
)
from cylinder_envs.maze.starts import LOWER_HALF, read_cell, read_fields, read_start_cells
from cylinder_envs.render.view import View
from cylinder_envs.support.errors import CylinderError, flag, whole_number

MAX_HISTORY = 64

AnyState = TypeVar("AnyState", bound=tuple[Any, ...])


class MazeFamily(Game[AnyState, Setup, Screen], ABC):
    """The keys, the screen and the options that every variant has."""

    keys = KEYS
    arrows: ClassVar = dict(enumerate(DIRECTIONS))
    events = Event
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
        start_cells: Iterable[int] = LOWER_HALF,
        history: int = 0,
        visits: bool = False,
        chart: bool = False,
        reveal: bool = False,
    ) -> None:
        super().__init__(observation, reward)
        self.setup = Setup(
            start_cells=read_start_cells(start_cells), checks_walls=self.checks_walls
        )
        self._aids = Aids(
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
        self.options |= {
            "history": self._aids.history,
            "visits": visits,
            "chart": chart,
            "reveal": flag("reveal", reveal),
        }
        if self.setup.start_cells != bytes(LOWER_HALF):
            self.options["start_cells"] = list(self.setup.start_cells)

    @abstractmethod
    def cells_around(self, state: AnyState) -> bytes:
        """The values of the cells of the maze that `state` is in."""

    def state_grid(self) -> Grid:
        return maze_grid(self.setup.cells)

    def view(self) -> View:
        from cylinder_envs.maze.view import MazeView

        return MazeView(self.cells_around, partial(self.rules.screen, self.setup))


class Maze(MazeFamily[State]):
    """The maze with the wall check that its author had to cut."""

    rules = Rules(start_at, move, screen, useful)
    file_options = ("maze",)

    def __init__(self, *, maze: Any = SHIPPED, **options: Any) -> None:
        super().__init__(**options)
        self.layout = load_layout(maze)
        self.options["maze"] = self.layout.portable
        self.setup = self.setup._replace(cells=self.layout.cells)
        self._passages = survey.passages(self.setup)
        self._escapable = survey.with_a_way_out(self._passages)
        self._require_way_out(self.setup.start_cells)
        self.setup = self._furnish(self.setup)
        self.starts = range(len(self.setup.start_cells))
        kind, reveal = self.options["observation"], self.options["reveal"]
        self.observer = observations.observer(kind, self._aids, reveal)

    def read_start(self, start: Any, luck: int = 0) -> State:
        return State(self._read_cell(start, read_fields(start, ["cell"])))

    def write_start(self, state: State) -> Any:
        return state.cell if state.cell < CELLS else {"cell": state.cell}

    def cells_around(self, state: State) -> bytes:
        return self.layout.cells

    def _read_cell(self, start: Any, fields: Mapping[str, Any]) -> int:
        """A bare cell must be in the maze. A whole state may be below it, as play can be."""
        last = LAST_CELL if isinstance(start, State | Mapping) else CELLS - 1
        cell = read_cell("The start cell", fields.get("cell"), last)
        self._require_way_out([cell])
        return cell

    def _furnish(self, setup: Setup) -> Setup:
        """The setup with whatever a variant puts into the maze."""
        return setup

    def _require_way_out(self, cells: Iterable[int]) -> None:
        stuck = [cell for cell in cells if cell not in self._escapable]
        if stuck:
            raise CylinderError(survey.no_way_out(self.layout.cells, stuck))


class ClassicMaze(Maze):
    """The maze as published: walls are drawn but never checked."""

    checks_walls = False
