"""The true values along an agent's play, row by row, and how far they fall short of the best."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from cylinder_agents.core.policy import with_masks
from cylinder_agents.core.task import Array
from cylinder_agents.evaluation.diagnosis.critic import Critic
from cylinder_agents.evaluation.diagnosis.following import Followed, Follower
from cylinder_agents.evaluation.scores import SAMPLED
from cylinder_agents.evaluation.statistics import Interval
from cylinder_agents.solvers.dynamic_programming import TIE, Solution, shortfall
from cylinder_agents.solvers.mdp import best_of, by_blocks
from cylinder_agents.solvers.posing import rewarded
from cylinder_envs.compiled.threads import blocks

NO_WIN = -1

_SELDOM = 0.01  # of the visits that the average state gets


class Values:
    """Where the player cannot tell rows apart, each figure is its mean over all that it may be."""

    def __init__(self, follower: Follower, followed: Followed) -> None:
        self.follower, self.followed, self.play = follower, followed, followed.chain
        self.task, self.discount = follower.objective
        self.move_limit = follower.agent.task.move_limit
        self.visits = self.play.chain.occupancy(self.play.starts, 1, self.move_limit)
        """How often it moves from each row, in an episode that ends at the limit."""
        self.returns = self.play.chain.values(self.play.rewards[:, None], self.discount, None)[:, 0]
        """The same as `own`, but with the luck of what the player does not know."""
        self.own = self.as_known(self.returns)

    @cached_property
    def sets(self) -> dict[str, Array]:
        """For each set of states that figures are given over, the weight of each row."""
        visited = self.visits / self.visits.sum()
        sets, everywhere = {"starts": self.play.starts, "visited": visited}, self.play.all_states
        if everywhere is not None and not self.follower.is_partially_observed:
            sets["all_states"], unvisited = everywhere, visited < _SELDOM * everywhere
            if self.play.episodes is None and unvisited.any():
                sets["unvisited"] = everywhere * unvisited
        return sets

    @property
    def widest_name(self) -> str:
        return "all_states" if "all_states" in self.sets else "visited"

    @property
    def widest(self) -> Array:
        return self.sets[self.widest_name]

    @property
    def is_sampled(self) -> bool:
        return self.followed.method == SAMPLED

    def sampled_episodes(self, rows: Array, states: str = "visited") -> Array | None:
        """The episode of each row, if figures over that set of states are estimates."""
        is_sample = self.is_sampled or states == "all_states"
        return self.play.episodes[rows] if is_sample and self.play.episodes is not None else None

    @property
    def is_certain(self) -> bool:
        """Whether an episode follows from its start."""
        return self.followed.repeats and not self.task.has_chance

    @property
    def has_luck(self) -> bool:
        """Whether a row's value is what happened to follow it in one episode."""
        hides_luck = self.is_sampled and self.follower.is_partially_observed
        return self.play.episodes is not None and (hides_luck or not self.is_certain)

    @property
    def bounds(self) -> Interval:
        """The least and the most that an episode could be worth, at gamma 1 within the limit."""
        moves, lasts = self.task.possible_rewards
        length = 1 / (1 - self.discount) if self.discount < 1 else self.move_limit
        ends = np.concatenate([moves * length, lasts, [0]])
        return float(ends.min()), float(ends.max())

    @property
    def possible(self) -> Interval:
        """The same with no limit, so that at gamma 1 the moves' rewards may add up without end."""
        (low, high), moves = self.bounds, self.task.possible_rewards[0] * (self.discount == 1)
        return -np.inf if (moves < 0).any() else low, np.inf if (moves > 0).any() else high

    @property
    def may_gain(self) -> bool:
        """Whether luck can make an episode go better than perfect play expects."""
        return self.task.has_chance or self.play.problem.beliefs is not None

    @cached_property
    def distances(self) -> Array:
        """The fewest moves to a win, or NO_WIN."""
        distances = self.play.problem.distances(self.play.rows)
        return np.nan_to_num(distances, posinf=NO_WIN).astype(np.int32)

    @cached_property
    def optimum(self) -> Solution:
        return rewarded(self.play.problem, self.task).solve(self.discount)

    @cached_property
    def optimal(self) -> Array:
        optimum, rows = self.optimum, self.play.rows
        return by_blocks(lambda block: optimum.values(rows[block]), len(rows))

    def of_chances(self, figure: Callable[[Array], Array]) -> Array | None:
        """In each row, a figure of the probabilities that the agent samples by, if it has them."""
        agent = self.follower.agent
        policy: Any = agent.policy
        if self.play.policy.dtype != np.bool_:  # or else it holds the choices that were made
            return figure(self.play.policy)

        def ask(seen: Array, masks: Array, state: Any, begins: Array) -> tuple[Array, Any]:
            if not hasattr(policy, "action_probabilities"):  # they depend on its memory
                _, state = agent.predict(seen, state, begins, True, masks)
                return figure(policy.latest_probabilities()), state
            return figure(np.asarray(with_masks(policy.action_probabilities)(masks, seen))), None

        return self.play.answers(Critic(agent.task, ask)) if agent.gives_probabilities else None

    def knowledge_of(self, rows: Array) -> Array | None:
        return None if self.play.knowledge is None else self.play.knowledge[rows]

    def as_known(self, values: Array, weights: Array | None = None) -> Array:
        groups, weights = self.play.knowledge, self.visits if weights is None else weights
        if groups is None:
            return values
        sums = np.bincount(groups, weights * np.where(weights > 0, values, 0))[groups]
        totals = np.bincount(groups, weights)[groups]
        return np.asarray(np.divide(sums, totals, out=values.astype(np.float64), where=totals > 0))


class Losses:
    """An agent's play against perfect play. `ranks` are its action values, if it has them."""

    def __init__(self, values: Values, ranks: Array | None) -> None:
        if ranks is None and not values.followed.repeats:
            ranks = values.of_chances(np.asarray)
        self.values, self._ranks = values, values.play.policy if ranks is None else ranks
        self.firsts = np.flatnonzero(values.play.starts)

    def at(self, rows: Array, with_luck: bool = False) -> dict[str, Array]:
        """The play's fields of `Figures`, in each of these rows."""
        values = self.values
        return {
            "policy_value": (values.returns if with_luck else values.own)[rows],
            "optimal_value": values.optimal[rows],
            "best_first": self.best_first[rows],
        }

    @cached_property
    def gaps(self) -> Array:
        """What it loses from each start."""
        best = self.values.optimal[self.firsts]
        lost = shortfall(best, self.values.returns[self.firsts])
        return np.where(np.abs(lost) <= TIE * np.abs(best), 0, lost)

    @cached_property
    def moves(self) -> tuple[Array, Array] | None:
        """From each start of a game, its moves and those of perfect play, within the limit."""
        values, play, played = self.values, self.values.play, self.values.followed.played
        if not play.problem.mdp.endings_are_wins:
            return None
        own = play.chain.values(np.ones((len(play.rows), 1)), 1, values.move_limit)[self.firsts, 0]
        problem = play.problem if played else values.follower.problem()
        starts = problem.begin(played.starts) if played else self.firsts
        return own, -problem.perfect_returns(starts, values.move_limit)

    @cached_property
    def by_row(self) -> Array:
        """What the moves in each row cost against perfect play. These add up to the whole gap.

        That is the performance difference lemma: each move's shortfall, times its occupancy.
        """
        occupancy, lost = self.costs()
        return np.asarray(
            occupancy * np.where(occupancy > 0, self.values.as_known(lost, occupancy), 0)
        )

    def costs(self) -> tuple[Array, Array]:
        """Each row's occupancy, and the shortfall of its move, with the luck of what is hidden."""
        values, play, best = self.values, self.values.play, self.values.optimal
        lost = shortfall(best, play.rewards + values.discount * (play.chain.matrix @ best))
        if values.discount < 1:
            occupancy = play.chain.occupancy(play.starts, values.discount, None)
        else:  # a loop is visited without end, so all that it costs is charged as it is entered
            occupancy = play.chain.arrivals(play.starts)
            lost = np.where(play.chain.is_trapped, shortfall(best, values.returns), lost)
        return occupancy, lost

    @cached_property
    def best_first(self) -> Array:
        """Whether the action that is ranked first is a best one. Those ranked alike share it."""
        ranks, found = self._ranks, np.empty(len(self._ranks))
        for block in blocks(len(ranks)):
            is_best = self.values.optimum.are_best(self.values.play.rows[block])
            is_first = ranks[block] == best_of(ranks[block])[:, None]
            found[block] = (is_first & is_best).sum(axis=1) / is_first.sum(axis=1)
        return found
