"""Puzzles of a single turn: a position, to be answered with a line of keys that wins."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from cylinder_agents.core.task import END, Array, Task
from cylinder_agents.solvers.exploring import state_space
from cylinder_agents.solvers.space import StateSpace
from cylinder_envs.core import rng
from cylinder_envs.core.state import flatten
from cylinder_envs.core.trail import Trail
from cylinder_envs.registry import make_game
from cylinder_envs.support.errors import CylinderError, one_of, quoted, whole_number
from cylinder_envs.text.replies import ReplyReader
from cylinder_envs.text.wrapper import MAX_REPLY_LENGTH

_TEST_SHARE = 8  # one position in so many
_QUESTION = (
    "Find the shortest line of keys that wins from this position. You may reason first. End with "
    '"Answer:" and the keys in order, with spaces between them.'
)


@dataclass(frozen=True)
class Puzzle:
    """Every field is plain JSON, so `Puzzle(**fields)` makes it again in another process."""

    prompt: str
    env: str
    options: dict[str, Any]
    start: Any
    distance: int
    """The fewest moves that win."""
    solution: str
    """One shortest line. Any other is as good."""

    def read(self, reply: str) -> tuple[int, ...] | None:
        """The actions in a reply's last stated answer, or None if it is unreadable."""
        if not isinstance(reply, str):
            raise CylinderError(f"A reply must be text, not {quoted(reply)}.")
        reader = ReplyReader(make_game(self.env, self.options))
        return reader.line(reply) if len(reply) <= MAX_REPLY_LENGTH else None

    def score(self, reply: str) -> float:
        """`distance` over the number of keys if they win, and otherwise 0."""
        game, line = make_game(self.env, self.options), self.read(reply) or ()
        trail = Trail(game, game.read_start(self.start))
        for action in line:
            trail.play(action)
            if trail.won:
                return self.distance / len(line)  # keys after the win count, or guessing would pay
        return 0.0


def puzzles(
    env: str, distance: int, *, split: str = "train", seed: int = 0, **options: Any
) -> Iterator[Puzzle]:
    """Puzzles without end, `distance` moves from the win. None repeats until all have come up.

    A position's content alone decides whether it is in the split "train" or "test".
    """
    is_test = one_of("split", split, ["train", "test"]) == "test"
    task, random = Task.of(env, options), np.random.default_rng(whole_number("seed", seed, 0))
    if not task.world.numbering or task.world.hides_state or task.world.sticky:
        raise CylinderError(
            "A line of keys can be planned only in a game that numbers its states, hides nothing "
            "and has no sticky keys, such as Ladder-v0."
        )
    space = state_space(task.world)
    distances = space.distances
    longest = int(distances.max(initial=1, where=distances != np.iinfo(distances.dtype).max))
    numbers = np.flatnonzero(distances == whole_number("distance", distance, 1, longest))
    if not any(_is_for_testing(space.state_at(int(number))) == is_test for number in numbers):
        raise CylinderError(
            f"None of the {len(numbers)} positions at distance {distance} is in the {split} split."
        )
    return _shuffled(task, space, numbers, is_test, random)


def _shuffled(
    task: Task, space: StateSpace, numbers: Array, is_test: bool, random: np.random.Generator
) -> Iterator[Puzzle]:
    game, narrator = task.game, task.game.narrator()
    while True:
        for number in map(int, random.permutation(numbers)):
            if _is_for_testing(state := space.state_at(number)) == is_test:
                screen, line = narrator.describe(task.world.screen(state)), _line(space, number)
                yield Puzzle(
                    prompt=f"{narrator.rules}\n\n{screen}\n\n{_QUESTION}",
                    env=task.env,
                    options=game.options,
                    start=game.write_start(state),
                    distance=len(line),
                    solution=" ".join(game.keys[action] for action in line),
                )


def _line(space: StateSpace, number: int) -> list[int]:
    line, numbers = [], np.array([number])
    while numbers[0] != END:
        actions = space.best_actions(numbers)
        line.append(int(actions[0]))
        numbers = space.successor(numbers, actions)
    return line


def _is_for_testing(state: Any) -> bool:
    digest = reduce(lambda digest, field: rng.scramble(digest + field + 1), flatten(state), 0)
    return digest % _TEST_SHARE == 0
