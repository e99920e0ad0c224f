"""The treasure hunt that the maze's author had no room for."""

from typing import Any

from cylinder_envs.maze import survey
from cylinder_envs.maze.game import Maze
from cylinder_envs.maze.rules import HELD, Setup, State
from cylinder_envs.maze.starts import read_cell, read_fields
from cylinder_envs.support.errors import CylinderError, quoted


class TreasureMaze(Maze):
    """The maze with a treasure hidden in a dead end, to be found before the exit opens."""

    has_treasure = True

    def read_start(self, start: Any, random_number: int = 0) -> State:
        fields = read_fields(start, State._fields)
        cell = self._read_cell(start, fields)
        if fields.get("treasure") in ("held", HELD):
            return State(cell, HELD)
        places = self._hiding_places(cell)
        treasure = fields.get("treasure", places[random_number % len(places)])
        treasure = read_cell("The treasure", treasure, self.side**2 - 1)
        if treasure not in places:
            raise CylinderError(
                f"The treasure cannot lie in cell {quoted(treasure)}. From start {cell} it can be "
                f"in the dead ends {', '.join(map(str, places))}, or 'held'."
            )
        return State(cell, treasure)

    def write_start(self, state: State) -> Any:
        return {
            "cell": state.cell,
            "treasure": "held" if state.treasure == HELD else state.treasure,
        }

    def _furnish(self, setup: Setup) -> Setup:
        starts = list(setup.start_cells)
        if len(ends := survey.dead_ends(self.layout)) == 1:  # as in a small maze with no fork
            starts = [cell for cell in starts if cell not in ends] or starts
        pairs = [(cell, place) for cell in starts for place in self._hiding_places(cell)]
        cells, places = zip(*pairs, strict=True)
        return setup._replace(start_cells=bytes(cells), treasure_cells=bytes(places))

    def _hiding_places(self, start: int) -> list[int]:
        """The other dead ends that can be entered from `start` and then left for an exit."""
        usable = (survey.reachable(self._passages, [start]) & self._escapable) - {start}
        places = [cell for cell in survey.dead_ends(self.layout) if cell in usable]
        if not places:
            raise CylinderError(
                f"The treasure has nowhere to lie: from start {start}, no other cell with three "
                "walls can be reached and left again."
            )
        return places
