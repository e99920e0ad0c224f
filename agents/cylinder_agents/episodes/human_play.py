"""One game played by a person, with undo and hints."""

from contextlib import suppress
from functools import cached_property
from typing import Any

from cylinder_agents.core.task import Task
from cylinder_agents.episodes.analysis import analyse
from cylinder_agents.solvers.exploring import shortest_win
from cylinder_agents.solvers.judge import OMNISCIENT, Judge, judge_for
from cylinder_agents.solvers.mdp import UnsolvableError
from cylinder_envs.core import sticky
from cylinder_envs.core.rules import NO_ACTION
from cylinder_envs.core.trail import Trail
from cylinder_envs.episodes.file import Episode


class HumanGame:
    def __init__(self, task: Task, start: Any, luck: int = 0) -> None:
        self.task = task
        self.trail = Trail(task.game, start)
        self.undos = self.hints = 0
        self._slips = [luck]
        """The stream before each move, so that an undo cannot change which moves stick."""

    def press(self, action: int) -> None:
        last = self.trail.pressed[-1] if self.trail.pressed else NO_ACTION
        threshold, moves = sticky.threshold_of(self.task.world.sticky), len(self.trail.actions)
        stream, pressed = sticky.press(self._slips[moves], threshold, last, action)
        self._slips[moves + 1 :] = [stream]
        self.trail.play(action, pressed)

    def undo(self) -> None:
        self.undos += bool(self.trail.actions)
        trail = self.trail
        self.trail = Trail(trail.game, trail.states[0], trail.actions[:-1], trail.pressed[:-1])

    def hint(self) -> int | None:
        """The best action, by what the player can know if that can be told. None if he is lost."""
        self.hints += 1
        line = self._best_line(self.trail)
        return line[0] if line else None

    def best_from_start(self) -> list[int] | None:
        return self._best_line(Trail(self.task.game, self.trail.states[0]))

    @property
    def had_help(self) -> bool:
        return bool(self.undos or self.hints)

    @property
    def adviser(self) -> str:
        """Whose play the hints and the best line are."""
        if self._judge is None:
            return "The shortest win"
        return "Seeing everything" if self._judge.reference == OMNISCIENT else "Perfect play"

    def episode(self, player: str) -> Episode:
        helped = ", with help" if self.had_help else ""
        return Episode(self.task.env, player + helped, self.trail)

    @cached_property
    def _judge(self) -> Judge | None:
        """None if sticky keys make the game too large to solve. The shortest win then serves."""
        with suppress(UnsolvableError):
            return judge_for(self.task, self.trail.states[:1])
        return None

    def _best_line(self, trail: Trail[Any]) -> list[int] | None:
        judge = self._judge
        if not (judge and (judge.plan or self.task.world.sticky)):  # a search is quicker
            return shortest_win(self.task.world, trail.state)
        return analyse(judge, trail).perfect_lines()[-1]
