"""An agent's figures from each start: computed from its table, or read off played episodes."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace

import numpy as np

from cylinder_agents.core.rollout import NOT_PLAYED, Played
from cylinder_agents.core.task import Array, FiniteTask, numbers_in
from cylinder_agents.evaluation.tabulation import PolicyTable
from cylinder_agents.solvers.mdp import UnsolvableError
from cylinder_agents.solvers.policy_evaluation import episode_totals
from cylinder_agents.solvers.posing import problem_of, rewarded, state_problem
from cylinder_agents.solvers.problem import OMNISCIENT, TOLERANCE, Problem

COMPUTED, EVERY_START, SAMPLED, RECORDED = "computed", "every-start", "sampled", "recorded"


@dataclass(frozen=True, eq=False)
class Scores:
    """Each array has an entry for each episode, which is NaN where the figure cannot be had.

    Where it was computed, an episode stands for all those from its start, and has their means.
    """

    reference: str
    has_wins: bool
    starts: Array
    """Start numbers."""
    weights: Array
    endings: Array
    """Whether it ended within the move limit. In a game, that is a win."""
    moves: Array
    returns: Array
    reference_moves: Array
    reference_returns: Array
    distances: Array
    best_moves: Array
    """How many of its moves had no regret."""
    regret: Array

    def __len__(self) -> int:
        return len(self.moves)

    def mean(self, figure: Array) -> float:
        return float(np.average(figure, weights=self.weights))

    def first(self, count: int) -> "Scores":
        return replace(self, **{name: getattr(self, name)[:count] for name in _ARRAYS})

    @classmethod
    def of_moves(cls, reference: str, wins: Array, moves: Array, best: Array) -> "Scores":
        """For games of which no more is known."""
        known = {"weights": np.ones(len(wins)), "endings": wins, "moves": moves}
        arrays = dict.fromkeys(_ARRAYS, _unknown(wins.shape)) | known | {"reference_moves": best}
        return cls(reference, True, **arrays)

    @classmethod
    def joined(cls, parts: Sequence["Scores"]) -> "Scores":
        arrays = {name: np.concatenate([getattr(p, name) for p in parts]) for name in _ARRAYS}
        references = [part.reference for part in parts]
        reference = OMNISCIENT if OMNISCIENT in references else references[0]
        return cls(reference, parts[0].has_wins, **arrays)


_ARRAYS = [field.name for field in fields(Scores)[2:]]


def computed_scores(task: FiniteTask, table: PolicyTable) -> Scores:
    """Follows every possible episode at once."""
    problem, firsts = table.problem, numbers_in(table.problem.mdp.starts)
    paying = None if is_flat(task) else _with_own_reward(problem, task)

    def gains(rows: Array, actions: Array) -> Array:
        columns = _judged(problem, rows, actions) if problem.judges_moves else []
        return np.column_stack([*columns, *([paying.rewards_of(rows, actions)] if paying else [])])

    has_gains = problem.judges_moves or paying
    endings, moves, sums = episode_totals(
        problem.mdp, table.policy, gains if has_gains else None, firsts, task.horizon
    )
    returns = sums[:, -1] if paying else flat_returns(task, moves, endings)
    judged = sums.T[:2] if problem.judges_moves else _unknown((2, len(moves)))
    reference = problem_of(task)
    if reference.beliefs and not problem.beliefs:  # the agent sees more than `optimal` does
        problem, firsts = reference, numbers_in(reference.mdp.starts)
    scores = _beside_perfect_play(
        task, problem, firsts, task.all_starts(), endings, moves, returns, *judged
    )
    return scores if task.start_chances is None else replace(scores, weights=task.start_chances)


def played_scores(
    task: FiniteTask,
    played: Played,
    starts: Array,
    sees_state: bool | Array,
    problem: Problem | None = None,
) -> Scores:
    """`problem` is the reference's. Moves are judged by what each episode's player could see."""
    problem = problem or problem_of(task, played.starts)
    by_state = state_problem(task, played.starts) if np.any(sees_state) else problem
    judged = _judged_along(by_state, played)
    if by_state is not problem and not np.all(sees_state):
        judged = np.where(sees_state, judged, _judged_along(problem, played))
    moves, endings = played.moves, played.terminated
    if is_flat(task) or not moves.any():
        returns = flat_returns(task, moves, endings)
    else:
        paid = task.rewards_along(played.starts, played.outcomes)
        returns = paid.sum(axis=1, where=played.actions != NOT_PLAYED, dtype=np.float64)
    firsts = problem.begin(played.starts)
    return _beside_perfect_play(task, problem, firsts, starts, endings, moves, returns, *judged)


def is_flat(task: FiniteTask) -> bool:
    """Whether all moves that go on pay the same, and all endings do: then counts give returns."""
    return all(len(rewards) == 1 for rewards in task.possible_rewards)


def flat_returns(task: FiniteTask, moves: Array, endings: Array) -> Array:
    if not is_flat(task):
        return _unknown(moves.shape)
    (move,), (last,) = task.possible_rewards
    return np.asarray((move * moves if move else 0) + (last - move) * endings)


def _judged_along(problem: Problem, played: Played) -> Array:
    """A row of each episode's best moves, and one of its regret."""
    if not problem.judges_moves:
        return _unknown((2, len(played.starts)))
    judged = np.zeros((2, len(played.starts)))
    for actions, (episodes, rows) in zip(played.actions.T, problem.follow(played), strict=True):
        judged[:, episodes] += _judged(problem, rows, actions[episodes])
    return judged


def _judged(problem: Problem, rows: Array, actions: Array) -> list[Array]:
    """Whether each move is a best one, and its regret. Both leave the move limit aside."""
    regrets = problem.solve().regrets(rows, actions)
    return [regrets < TOLERANCE, regrets]


def _beside_perfect_play(
    task: FiniteTask,
    problem: Problem,
    firsts: Array,
    starts: Array,
    endings: Array,
    moves: Array,
    returns: Array,
    best_moves: Array,
    regret: Array,
) -> Scores:
    has_wins, paying = problem.mdp.endings_are_wins, _with_own_reward(problem, task)
    best_moves_to_win = best_returns = _unknown(starts.shape)
    if has_wins:  # then each move of the problem pays -1
        best_moves_to_win = -problem.perfect_returns(firsts, task.horizon)
    with suppress(UnsolvableError):  # such as for a game that is too large for a table
        best_returns = paying.perfect_returns(firsts, task.horizon) if paying else best_returns
    return Scores(
        reference=problem.reference,
        has_wins=has_wins,
        starts=starts,
        weights=np.broadcast_to(1.0, len(starts)),
        endings=endings,
        moves=moves,
        returns=returns,
        reference_moves=best_moves_to_win,
        reference_returns=best_returns,
        distances=problem.distances(firsts),
        best_moves=best_moves,
        regret=regret,
    )


def _with_own_reward(problem: Problem, task: FiniteTask) -> Problem | None:
    with suppress(UnsolvableError):
        return rewarded(problem, task)
    return None


def _unknown(shape: tuple[int, ...]) -> Array:
    return np.broadcast_to(np.nan, shape)
