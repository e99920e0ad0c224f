"""One game played by a person, with undo and hints."""

import json
import secrets
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, Self

from cylinder_agents.core.task import Task
from cylinder_agents.episodes.analysis import analyse
from cylinder_agents.solvers.exploring import shortest_win
from cylinder_agents.solvers.mdp import UnsolvableError
from cylinder_agents.solvers.posing import problem_of
from cylinder_agents.solvers.problem import OMNISCIENT, Problem
from cylinder_envs.core import rng, sticky
from cylinder_envs.core.rules import NO_ACTION
from cylinder_envs.core.trail import Trail
from cylinder_envs.episodes.file import Episode
from cylinder_envs.support.errors import whole_number


class HumanGame:
    def __init__(self, task: Task, start: Any, slips: int = 0) -> None:
        self.task = task
        self.trail = Trail(task.game, start)
        self.undos = self.hints = 0
        self._slips = [slips]
        """The stream before each move, so that an undo cannot change which moves stick."""

    @classmethod
    def deals(
        cls, env: str, options: Mapping[str, Any], start: Any, seed: int | None
    ) -> Iterator[Self]:
        """One game after another, from `start` or from the starts that an env would draw."""
        task = Task.of(env, options, start)
        seed = secrets.randbelow(rng.SPAN) if seed is None else whole_number("seed", seed, 0)
        return (cls(task, task.game.start_for(start, n), n) for n in rng.random_numbers(seed))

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

    def hint(self) -> str:
        """The best key, by what the player can know if that can be told."""
        self.hints += 1
        line = self._best_line(self.trail)
        return f"Hint: {self.task.game.key_name(line[0])}." if line else "No win is left: undo."

    def closing_words(self) -> list[str]:
        trail, game, count = self.trail, self.task.game, len(self.trail.actions)
        ending = f"{'won in' if trail.won else 'stopped after'} {count} move{'s' * (count != 1)}"
        helped = f" (hints: {self.hints}, undos: {self.undos})" if self.had_help else ""
        lines = [f"You {ending}{helped}."]
        if best := self._best_line(Trail(game, trail.states[0])):
            start = game.write_start(trail.states[0])
            start = start if isinstance(start, str) else json.dumps(start)
            keys = " ".join(game.keys[action] for action in best)
            proviso = ", if no key sticks" if self.task.world.sticky else ""
            lines.append(f"{self.adviser} takes {len(best)} from {start}{proviso}: {keys}")
        return lines

    @property
    def had_help(self) -> bool:
        return bool(self.undos or self.hints)

    @property
    def adviser(self) -> str:
        """Whose play the hints and the best line are."""
        if self._problem is None:
            return "The shortest win"
        return "Seeing everything" if self._problem.reference == OMNISCIENT else "Perfect play"

    def episode(self, player: str) -> Episode:
        helped = ", with help" if self.had_help else ""
        return Episode(self.task.env, player + helped, self.trail)

    @cached_property
    def _problem(self) -> Problem | None:
        """None if sticky keys make the game too large to solve. The shortest win then serves."""
        with suppress(UnsolvableError):
            return problem_of(self.task, self.trail.states[:1])
        return None

    def _best_line(self, trail: Trail[Any]) -> list[int] | None:
        problem = self._problem
        if not (problem and (problem.beliefs or self.task.world.sticky)):  # a search is quicker
            return shortest_win(self.task.world, trail.state)
        return analyse(problem, trail).perfect_lines()[-1]
