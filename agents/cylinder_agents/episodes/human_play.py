"""One game played by a person, with undo and hints."""

from functools import cached_property
from typing import Any

from cylinder_agents.core.task import Task
from cylinder_agents.episodes.analysis import analyse
from cylinder_agents.solvers.judge import Judge, judge_for
from cylinder_agents.solvers.search import shortest_win
from cylinder_envs.core.trail import Trail
from cylinder_envs.episodes.file import Episode


class HumanGame:
    def __init__(self, task: Task, start: Any) -> None:
        self.task = task
        self.trail = Trail(task.game, start)
        self.undos = self.hints = 0

    def undo(self) -> None:
        self.undos += bool(self.trail.actions)
        self.trail = Trail(self.task.game, self.trail.states[0], self.trail.actions[:-1])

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
        return self._judge.reference

    def episode(self, player: str) -> Episode:
        helped = ", with help" if self.had_help else ""
        return Episode(self.task.env, player + helped, self.trail)

    @cached_property
    def _judge(self) -> Judge:
        return judge_for(self.task, self.trail.states[:1])

    def _best_line(self, trail: Trail[Any]) -> list[int] | None:
        if self._judge.plan is None:  # a search is quick where solving every state is not
            return shortest_win(self.task.world, trail.state)
        return analyse(self._judge, trail).perfect_lines()[-1]
