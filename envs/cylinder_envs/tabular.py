"""A Gymnasium env made from the arrays of a Markov decision process."""

from bisect import bisect_right
from functools import cached_property
from itertools import accumulate
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from cylinder_envs.core.transitions import Outcomes
from cylinder_envs.support.errors import CylinderError, quoted, whole_number

ROUNDING = 1e-6
"""Chances that add up to within this of 1 are scaled to 1, since single precision leaves a gap."""


class TabularEnv(gymnasium.Env[Any, Any]):
    """Any finite env, with a table `P` as FrozenLake has it.

    - `transitions` is states by actions by next states. It may also be a SciPy sparse array, of
      that shape or with a row for each state and action in turn. What the chances of a state and
      action lack of 1 is the chance that the episode ends there.
    - `rewards` is states by actions.
    - `start` has the chance that an episode begins in each state.
    - `features` has a row for each state, which is then observed in place of the state's number.

    It has no move limit of its own: wrap it in `gymnasium.wrappers.TimeLimit` for one.
    """

    def __init__(
        self,
        transitions: Any,
        rewards: ArrayLike,
        start: ArrayLike,
        features: ArrayLike | None = None,
    ) -> None:
        self.rewards = _numbers("rewards", rewards)
        if self.rewards.ndim != 2 or not self.rewards.size:
            raise CylinderError(f"rewards must be states by actions, not {self.rewards.shape}.")
        self.nS, self.nA = self.rewards.shape
        self.transitions, self._endings = _read_transitions(transitions, self.nS, self.nA)
        """A sparse array with a row for each state and action in turn."""
        self.initial_state_distrib = read_distribution("start", start, self.nS)
        self.features = None if features is None else _read_features(features, self.nS)
        self.action_space = spaces.Discrete(self.nA)
        self.observation_space = spaces.Discrete(self.nS)
        if self.features is not None:
            low, high = min(self.features.min(), 0), max(self.features.max(), 1)
            self.observation_space = spaces.Box(low, high, self.features.shape[1:], np.float32)
        self.s = 0
        """The state."""
        self._in_play = False

    @cached_property
    def P(self) -> Outcomes:  # noqa: N802
        """`P[state][action]` lists the outcomes. An ending leaves the state as it is."""
        return {s: {a: self._outcomes(s, a) for a in range(self.nA)} for s in range(self.nS)}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.s, self._in_play = self._drawn(self.initial_state_distrib.cumsum()), True
        return self._observation(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        action = whole_number("action", action, 0, self.nA - 1)
        if not self._in_play:
            raise gymnasium.error.ResetNeeded("No episode is in play: call reset() first.")
        outcomes = self._outcomes(self.s, action)
        thresholds = list(accumulate(each[0] for each in outcomes))
        _, self.s, reward, has_ended = outcomes[self._drawn(thresholds)]
        self._in_play = not has_ended
        return self._observation(), reward, has_ended, False, {}

    def clone_state(self) -> tuple[int, bool]:
        """All that decides how play goes on, but for the random generator."""
        return self.s, self._in_play

    def restore_state(self, saved: tuple[int, bool]) -> None:
        self.s, self._in_play = saved

    def _outcomes(self, state: int, action: int) -> list[tuple[float, int, float, bool]]:
        row, reward = state * self.nA + action, float(self.rewards[state, action])
        entries = slice(*self.transitions.indptr[row : row + 2])
        chances, states = self.transitions.data[entries], self.transitions.indices[entries]
        going_on = zip(chances.tolist(), states.tolist(), strict=True)
        ending = [(float(self._endings[row]), state, reward, True)] if self._endings[row] else []
        return [(chance, reached, reward, False) for chance, reached in going_on] + ending

    def _drawn(self, thresholds: Any) -> int:
        """A place at random, given the running sums of the chances."""
        return bisect_right(thresholds, self.np_random.random() * thresholds[-1])

    def _observation(self) -> Any:
        return self.s if self.features is None else self.features[self.s].copy()


def read_distribution(what: str, values: ArrayLike, states: int) -> NDArray[np.float64]:
    chances = _numbers(what, values)
    if chances.shape != (states,) or chances.min() < 0 or abs(chances.sum() - 1) > ROUNDING:
        raise CylinderError(
            f"{what} must have a probability for each of the {states:,} states, which add up to 1, "
            f"not {quoted(values)}."
        )
    return np.asarray(chances / chances.sum())


def _numbers(what: str, values: Any) -> NDArray[np.float64]:
    try:
        array = np.array(values.toarray() if hasattr(values, "toarray") else values, np.float64)
    except (TypeError, ValueError):
        raise CylinderError(f"{what} must be an array of numbers, not {quoted(values)}.") from None
    if not np.isfinite(array).all():
        raise CylinderError(f"{what} must be finite, but holds {array[~np.isfinite(array)][0]}.")
    return array


def _read_transitions(given: Any, states: int, actions: int) -> tuple[Any, NDArray[np.float64]]:
    """A matrix with a row for each state and action, and each row's chance to end."""
    from scipy import sparse  # not at the top, since every env's user imports this module

    array = given if sparse.issparse(given) else _numbers("transitions", given)
    flat = states * actions, states
    if array.shape not in [(states, actions, states), flat]:
        raise CylinderError(
            f"transitions must have the shape {(states, actions, states)} or {flat}, as the "
            f"rewards are for {states:,} states and {actions:,} actions, not {array.shape}."
        )
    matrix = sparse.csr_array(array.reshape(flat), dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    totals = matrix.sum(axis=1)
    if len(wrong := np.flatnonzero(~(totals <= 1 + ROUNDING) | ((matrix < 0).sum(axis=1) > 0))):
        state, action = divmod(int(wrong[0]), actions)
        raise CylinderError(
            "transitions must be probabilities that add up to at most 1, but those of state "
            f"{state} and action {action} are {quoted(matrix[wrong[:1]].data.tolist())}."
        )
    is_whole = totals >= 1 - ROUNDING
    matrix.data /= np.where(is_whole, totals, 1).repeat(np.diff(matrix.indptr))
    return matrix, np.where(is_whole, 0, 1 - totals)


def _read_features(given: ArrayLike, states: int) -> NDArray[np.float32]:
    features = _numbers("features", given)
    if features.ndim < 2 or len(features) != states or not features.size:
        raise CylinderError(
            f"features must have a row for each of the {states:,} states, not the shape "
            f"{features.shape}."
        )
    return features.astype(np.float32)
