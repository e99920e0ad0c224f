"""An agent's figures from each start, and how they are read off played episodes."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from cylinder_agents.core.rollout import Played
from cylinder_agents.core.task import Array, Task
from cylinder_agents.solvers.judge import OMNISCIENT, TOLERANCE, Judge, judge_for


@dataclass(frozen=True, eq=False)
class Scores:
    """Each array has an entry for each episode. Where it was computed, that is an expectation."""

    reference: str
    starts: Array
    """Start numbers."""
    wins: Array
    moves: Array
    reference_moves: Array
    distances: Array
    perfect_moves: Array
    regret: Array
    """NaN, as `perfect_moves` is, where moves were not judged."""

    def __len__(self) -> int:
        return len(self.moves)

    def first(self, count: int) -> "Scores":
        return replace(self, **{name: getattr(self, name)[:count] for name in _ARRAYS})

    @classmethod
    def joined(cls, parts: Sequence["Scores"]) -> "Scores":
        arrays = {name: np.concatenate([getattr(p, name) for p in parts]) for name in _ARRAYS}
        references = [part.reference for part in parts]
        return cls(OMNISCIENT if OMNISCIENT in references else references[0], **arrays)


_ARRAYS = [field.name for field in fields(Scores)[1:]]


def played_scores(task: Task, played: Played, starts: Array, judge: Judge | None = None) -> Scores:
    judge = judge or judge_for(task, played.starts)
    first = judge.begin(played.starts)
    perfect_moves, regret = np.zeros((2, len(starts)))
    if not judge.space.is_tabulated:  # a search for every action of every move would take hours
        perfect_moves[:] = regret[:] = np.nan
    else:
        for actions, (episodes, before, after) in zip(
            played.actions.T, judge.follow(played), strict=True
        ):
            lost = judge.regret(before, actions[episodes], after)
            perfect_moves[episodes] += lost < TOLERANCE
            regret[episodes] += lost
    return Scores(
        reference=judge.reference,
        starts=starts,
        wins=played.won,
        moves=played.moves,
        reference_moves=judge.perfect_moves(first, task.move_limit),
        distances=judge.space.moves_to_win(first.states),
        perfect_moves=perfect_moves,
        regret=regret,
    )
