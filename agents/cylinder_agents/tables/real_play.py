"""Checks a table against the env's real play, since a `step` or a wrapper can make it untrue.

Episodes take turns at playing well, and at seeking out the outcomes that have not yet been seen.
"""

from collections.abc import Hashable
from functools import lru_cache
from typing import Any

import gymnasium
import numpy as np

from cylinder_agents.core.table import TableTask
from cylinder_agents.core.task import MOVE_LIMIT, Array
from cylinder_agents.solvers.dynamic_programming import solve
from cylinder_agents.solvers.mdp import steps_to
from cylinder_agents.solvers.policy_evaluation import chain_of
from cylinder_agents.solvers.posing import table_mdp
from cylinder_agents.support.counts import are_plausible
from cylinder_envs.support.errors import CylinderError, quoted

CHECKED_MOVES, CHECKED_RESETS = 20_000, 5000

_AT_RANDOM = 0.1  # the share of the moves
_FORESIGHT = 200  # the moves that good play looks ahead

_Candidates = dict[Hashable, list[tuple[int, int]]]
"""Some states by what they show: the place of each among them, and its number."""


def check_against_play(env: gymnasium.Env[Any, Any], task: TableTask, limit: int) -> None:
    """Raises CylinderError with what the env did. It must not truncate before `limit` moves."""
    check, episode = _Check(env, task), 0
    while check.moves < CHECKED_MOVES:
        check.play(episode, limit)
        episode += 1
    for _ in range(episode, CHECKED_RESETS):
        check.reset()
    check.require_stated_chances()


class _Check:
    def __init__(self, env: gymnasium.Env[Any, Any], task: TableTask) -> None:
        self._env, self._name, self._table = env, task.env, task.table
        self._mdp, self._random = table_mdp(task.table), np.random.default_rng(0)
        states, any_action = np.arange(task.table.size), np.ones(task.table.masks.shape)
        self._graph = chain_of(self._mdp, any_action).matrix
        self._good = solve(self._mdp, 0.99, _FORESIGHT).best_actions(states)
        self._seen, self._begun = (
            np.zeros(len(task.table.state_actions)),
            np.zeros(len(task.starts)),
        )
        self._tried = [[0] * task.table.action_count for _ in states]
        self.moves = self._next_plan = 0
        self._paying = lru_cache(None)(self._outcomes_paying)  # most moves come up again and again
        self._starts = self._candidates(task.table.starts)
        has_masks = env.has_wrapper_attr("action_masks")
        self._masks_now = env.get_wrapper_attr("action_masks") if has_masks else None

    def reset(self) -> tuple[int, dict[str, Any]]:
        starts = self._table.starts
        observation, info = self._env.reset(seed=None if self.moves else 0)
        if (place := self._which(self._starts, observation)) is None:
            raise self._untrue(f"an episode began with {quoted(observation)}, which is no start")
        self._begun[place] += 1
        return starts[place], info

    def play(self, episode: int, limit: int) -> None:
        table, (state, info) = self._table, self.reset()
        for move in range(1, limit + 1):
            self._require_mask(state, info)
            action = self._action(state, explores=episode % 4 > 0)
            observation, reward, has_ended, is_cut_off, info = self._env.step(action)
            outcome = self._outcome(state, action, observation, float(reward), has_ended)
            self._seen[outcome] += 1
            self._tried[state][action] += 1
            state, self.moves = table.successors.item(outcome), self.moves + 1
            if is_cut_off and not has_ended and move < limit:
                raise CylinderError(
                    f"{self._name} cut an episode off after {move:,} moves. If that is its move "
                    f"limit, give it as {MOVE_LIMIT}."
                )
            if has_ended or self.moves == CHECKED_MOVES:
                return

    def require_stated_chances(self) -> None:
        table = self._table
        starts = self._mdp.start_distribution()[table.starts] * self._begun.sum()
        if not are_plausible(self._begun, starts):
            raise self._untrue("its starts did not come up as initial_state_distrib says")
        expected = np.ravel(self._tried)[table.state_actions] * table.chances
        states, actions = np.divmod(table.state_actions, table.action_count)
        # Outcomes that are alike are also counted together, which shows a smaller bias.
        alike = np.stack([actions, table.successors - states, table.chances.round(6)], axis=1)
        kinds = np.unique(alike, axis=0, return_inverse=True)[1].ravel()
        pooled = (np.bincount(kinds, counts) for counts in (self._seen, expected))
        if not (are_plausible(self._seen, expected) and are_plausible(*pooled)):
            raise self._untrue("its outcomes did not come up as often as P says")

    def _action(self, state: int, explores: bool) -> int:
        if self._random.random() < _AT_RANDOM:
            return int(self._random.integers(self._table.action_count))
        if not explores:
            return int(self._good[state])
        if self.moves >= self._next_plan:
            self._plan()
        tried = self._tried[state]
        is_near = self._distances[state] == 0 or 0 in tried
        return tried.index(min(tried)) if is_near else int(self._distances_after[state].argmin())

    def _plan(self) -> None:
        """The moves from each state, and after each action, to an outcome not yet seen."""
        table = self._table
        unseen = np.bincount(table.state_actions // table.action_count, self._seen == 0) > 0
        self._distances = np.minimum(steps_to(self._graph, unseen), table.size)
        after_ending = self._mdp.endings() * (self._distances.max() + 1)
        self._distances_after = self._mdp.next_values(self._distances) + after_ending
        self._distances_after += 1e-3 * self._random.random(after_ending.shape)  # to break ties
        self._next_plan = self.moves + max(50, len(table.state_actions) // 200)

    def _outcome(self, state: int, action: int, shown: Any, reward: float, has_ended: bool) -> int:
        fitting, successors = self._paying(state, action, reward, bool(has_ended))
        if has_ended and fitting:
            return fitting[0]
        if (place := self._which(successors, shown)) is None:
            raise self._untrue(
                f"action {action} in state {state} paid {reward:g} and "
                f"{'ended the episode' if has_ended else f'showed {quoted(shown)}'}, which "
                f"P[{state}][{action}] does not list"
            )
        return fitting[place]

    def _outcomes_paying(
        self, state: int, action: int, reward: float, has_ended: bool
    ) -> tuple[list[int], _Candidates]:
        """Those that P lists with this reward and ending, and the state that each leads to."""
        table, state_action = self._table, state * self._table.action_count + action
        listed = np.arange(*table.firsts[state_action : state_action + 2])
        is_paid = np.abs(table.rewards[listed] - reward) <= 1e-6 * abs(reward)
        fitting = listed[is_paid & (table.terminations[listed] == has_ended)]
        return fitting.tolist(), self._candidates(table.successors[fitting])

    def _which(self, states: _Candidates, shown: Any) -> int | None:
        """The place of the state that shows this. Where several do, the env's `s` tells."""
        places = states.get(_key(shown), [])
        if len(places) > 1:
            if not hasattr(self._env.unwrapped, "s"):
                raise CylinderError(
                    f"{self._name} shows several states alike. Keep its state's number in the "
                    "attribute s, as FrozenLake does, so that its table can be checked."
                )
            places = [each for each in places if each[1] == self._env.unwrapped.s]
        return places[0][0] if places else None

    def _candidates(self, states: Array) -> _Candidates:
        found: _Candidates = {}
        for place, state in enumerate(states.tolist()):
            found.setdefault(_key(self._table.observations[state]), []).append((place, state))
        return found

    def _require_mask(self, state: int, info: dict[str, Any]) -> None:
        shown = [info["action_mask"]] if "action_mask" in info else []
        shown += [self._masks_now()] if self._masks_now else []
        if any((np.asarray(m) > 0).tolist() != self._table.masks[state].tolist() for m in shown):
            raise CylinderError(
                f"{self._name} masks actions, and its mask in state {state} cannot be told from "
                "that state's number. Give it a method action_mask(state), as Taxi has."
            )

    def _untrue(self, evidence: str) -> CylinderError:
        return CylinderError(
            f"The table P of {self._name} is not how it really plays: {evidence}. So nothing exact "
            "can be said of it. Leave out the option or the wrapper that makes the difference."
        )


def _key(observation: Any) -> Hashable:
    """Equal for observations of the same shape and numbers, whatever their types."""
    if type(observation) is int:
        return (), observation
    array = np.asarray(observation)
    return None if array.dtype == object else (array.shape, *array.ravel().tolist())
