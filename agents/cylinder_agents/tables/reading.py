"""Reads what an env says of itself: its `P`, its starts, and what it shows in each state."""

import math
from collections import defaultdict
from collections.abc import Iterator
from inspect import signature
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from cylinder_agents.core.table import Table
from cylinder_agents.core.task import Array
from cylinder_envs.core.transitions import NoTableError
from cylinder_envs.support.errors import CylinderError, quoted, whole_number
from cylinder_envs.tabular import ROUNDING, TabularEnv, read_distribution

MAX_STATE_ACTIONS = 2_000_000
"""The most states times actions."""

_RESETS = 1000


def read_table(env: gymnasium.Env[Any, Any], wrappers: list[Any], name: str) -> Table:
    """`wrappers` are the env's own, from the inside out."""
    inner: Any = env.unwrapped
    size, actions = _sizes(env, name)
    outcomes = np.array([*_all_outcomes(_model(inner, name), size, actions, name)])
    state_actions, successors, rewards, terminations, chances = outcomes.T
    observations = _observations(env, wrappers, size, name)
    start = _start_distribution(inner, size, name)
    starts = np.flatnonzero(start)
    return Table(
        size=size,
        action_count=actions,
        starts=starts,
        start_chances=start[starts] if np.ptp(start[starts]) else None,
        observations=observations,
        observation_space=env.observation_space,
        masks=_masks(env, size, actions),
        state_actions=state_actions.astype(np.int64),
        chances=chances,
        successors=successors.astype(np.int64),
        rewards=rewards,
        terminations=terminations > 0,
    )


def _model(inner: Any, name: str) -> Any:
    try:
        return inner.P
    except NoTableError as reason:
        raise CylinderError(f"{name} has a wrapper that may change the game. {reason}") from None
    except AttributeError:
        raise CylinderError(
            f"{name} has no table P, so nothing exact can be said of it. If it has finitely many "
            "states, make it from its arrays with cylinder_envs.TabularEnv."
        ) from None


def _sizes(env: gymnasium.Env[Any, Any], name: str) -> tuple[int, int]:
    inner = env.unwrapped
    states = spaces.Discrete(inner.nS) if isinstance(inner, TabularEnv) else inner.observation_space
    if not all(isinstance(s, spaces.Discrete) and s.start == 0 for s in (states, env.action_space)):
        _model(inner, name)  # which is the likelier fault
        raise CylinderError(
            f"The observations and actions of {name} must be the numbers that its P goes by, not "
            f"{states} and {env.action_space}. TabularEnv takes features for each state."
        )
    size, actions = spaces.flatdim(states), spaces.flatdim(env.action_space)
    if size * actions > MAX_STATE_ACTIONS:
        raise CylinderError(
            f"A table is limited to {MAX_STATE_ACTIONS:,} states times actions, and {name} has "
            f"{size * actions:,}."
        )
    return size, actions


def _all_outcomes(model: Any, size: int, actions: int, name: str) -> Iterator[tuple[float, ...]]:
    for state_action in range(size * actions):
        state, action = divmod(state_action, actions)
        try:
            outcomes = _outcomes(model[state][action], state, size)
        except (LookupError, TypeError, ValueError) as error:
            raise CylinderError(
                f"P[{state}][{action}] of {name} must list (probability, next state, reward, "
                f"terminated) for each outcome. {type(error).__name__}: {error}"
            ) from None
        yield from ((state_action, *outcome, chance) for outcome, chance in outcomes.items())


def _outcomes(listed: Any, state: int, size: int) -> dict[tuple[int, float, bool], float]:
    """The chance of each different outcome. Where an ending leads makes no difference."""
    chances: dict[tuple[int, float, bool], float] = defaultdict(float)
    for chance, reached, reward, ends in listed or [(1, state, 0, True)]:  # none, after an ending
        if not (chance >= 0 and math.isfinite(reward)):
            raise ValueError(f"it has the probability {chance} and the reward {reward}.")
        if chance:
            after = state if ends else whole_number("the next state", reached, 0, size - 1)
            chances[after, float(reward), bool(ends)] += float(chance)
    if abs((total := sum(chances.values())) - 1) > ROUNDING:
        raise ValueError(f"its probabilities add up to {total:g}, and not to 1.")
    return {outcome: chance / total for outcome, chance in chances.items()}


def _observations(env: gymnasium.Env[Any, Any], wrappers: list[Any], size: int, name: str) -> Array:
    inner, space = env.unwrapped, env.observation_space
    if not isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiBinary):
        raise CylinderError(f"{name} must show a number or an array, not {space}.")
    has_features = isinstance(inner, TabularEnv) and inner.features is not None
    shown: Any = inner.features if has_features else range(size)  # type: ignore[attr-defined]
    for wrapper in wrappers:
        if isinstance(wrapper, gymnasium.ObservationWrapper):
            shown = [wrapper.observation(each) for each in shown]
    return np.array(shown, space.dtype)


def _start_distribution(inner: Any, size: int, name: str) -> Array:
    if hasattr(inner, "initial_state_distrib"):
        what = f"initial_state_distrib of {name}"
        return read_distribution(what, inner.initial_state_distrib, size)
    starts = {int(inner.reset(seed=seed)[0]) for seed in range(_RESETS)}
    if len(starts) > 1:
        raise CylinderError(
            f"{name} begins in several states, such as {quoted(sorted(starts))}. Give it the "
            "chance of each as initial_state_distrib, as FrozenLake has it."
        )
    return np.asarray(np.arange(size) == starts.pop(), np.float64)


def _masks(env: gymnasium.Env[Any, Any], size: int, actions: int) -> Array:
    """By a method such as MaskablePPO calls, or such as Taxi has. Real play then checks them."""
    inner: Any = env.unwrapped
    mask_of, masks = getattr(inner, "action_mask", None), np.ones((size, actions), np.bool_)
    env.reset(seed=0)
    for state in range(size):
        if hasattr(inner, "s") and env.has_wrapper_attr("action_masks"):
            inner.s = state
            masks[state] = env.get_wrapper_attr("action_masks")()
        elif callable(mask_of) and signature(mask_of).parameters:
            masks[state] = mask_of(state)
    return masks
