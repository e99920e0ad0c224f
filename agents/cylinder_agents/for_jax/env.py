"""A gymnax env that plays by looking up tables."""

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from gymnasium.spaces import Box, Discrete
from gymnax.environments import environment, spaces

from cylinder_agents.for_jax.tabulating import MAX_INT, Layout, Tables, thresholds_of
from cylinder_envs.core.rules import NO_ACTION
from cylinder_envs.core.sticky import PRESSED

_BITS_OF_BYTES = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)


@struct.dataclass
class EnvState(environment.EnvState):
    number: jax.Array
    """The state's number, which is its row in `GroundTruth`."""
    last_key: jax.Array
    """The key that was really pressed last, or -1."""


@struct.dataclass
class EnvParams(environment.EnvParams):
    """The tables are here so that a compiled program gets them as arguments, not as constants."""

    tables: Tables = struct.field(kw_only=True, repr=False)


class TableEnv(environment.Environment):
    def __init__(self, layout: Layout, tables: Tables) -> None:
        self._layout, self._shown = layout, layout.task.observation_space
        self._dtype = jax.dtypes.canonicalize_dtype(self._shown.dtype)
        limit = layout.task.horizon or MAX_INT
        self._params = EnvParams(max_steps_in_episode=limit, tables=jax.device_put(tables))

    @property
    def default_params(self) -> EnvParams:
        return self._params

    @property
    def name(self) -> str:
        return self._layout.task.env

    @property
    def num_actions(self) -> int:
        return self._layout.task.action_count

    # gymnax looks up the default parameters while it compiles, which would make them constants.
    def reset(self, key: jax.Array, params: EnvParams | None = None) -> Any:
        return super().reset(key, params or self._params)

    def step(
        self, key: jax.Array, state: EnvState, action: Any, params: EnvParams | None = None
    ) -> Any:
        """As gymnax's own. `info["action_mask"]` goes with the observation that is returned."""
        return self._step(key, state, action, params or self._params)

    @partial(jax.jit, static_argnames="self")
    def _step(self, key: jax.Array, state: EnvState, action: Any, params: EnvParams) -> Any:
        # gymnax builds two observations and picks one. Building the right one is faster.
        _, state, *rest, info = super().step(key, state, action, params)
        info["action_mask"] = self.action_mask(state, params)
        return self.get_obs(state, params), state, *rest, info

    def reset_env(self, key: jax.Array, params: EnvParams) -> tuple[jax.Array, EnvState]:
        starts, thresholds = params.tables.starts, params.tables.start_thresholds
        if thresholds is None:
            place = jax.random.randint(key, (), 0, len(starts))
        else:
            place = _drawn(key, thresholds, 0, len(starts), len(starts))
        state = EnvState(time=jnp.int32(0), number=starts[place], last_key=jnp.int32(NO_ACTION))
        return self.get_obs(state, params), state

    def step_env(self, key: jax.Array, state: EnvState, action: Any, params: EnvParams) -> Any:
        """Compiled code cannot raise an error, so an action that does not exist pays NaN."""
        layout, tables = self._layout, params.tables
        pressed = jnp.clip(action, 0, self.num_actions - 1).astype(jnp.int32)
        exists, info = pressed == action, {}
        if layout.sticky:  # only in a game, which has no other use for the key
            slips = jax.random.bits(key, dtype=jnp.uint32) < thresholds_of(layout.sticky)
            pressed = jnp.where(slips & (state.last_key != NO_ACTION), state.last_key, pressed)
            info[PRESSED] = pressed
        outcome = state.number * self.num_actions + pressed
        if tables.firsts is not None:
            first, end = tables.firsts[outcome], tables.firsts[outcome + 1]
            outcome = _drawn(key, tables.thresholds, first, end, layout.most_outcomes)
        state = EnvState(time=state.time + 1, number=tables.successors[outcome], last_key=pressed)
        reward = jnp.where(exists, tables.payoffs[tables.events[outcome]], jnp.nan)
        info["final_action_mask"] = self.action_mask(state, params)
        info["discount"] = self.discount(state, params)
        return self.get_obs(state, params), state, reward, self.is_terminated(state, params), info

    def is_terminated(self, state: EnvState, params: EnvParams) -> jax.Array:
        return state.number >= self._layout.playing_states

    def get_obs(
        self, state: EnvState, params: EnvParams | None = None, key: Any = None
    ) -> jax.Array:
        tables, shape = (params or self._params).tables, self._shown.shape or ()
        shown = tables.observations[self._row(state)]
        if self._layout.is_packed:
            shown = _unpacked(shown, math.prod(shape), self._dtype).reshape(shape)
        if tables.key_marks is not None:
            shown = shown + tables.key_marks[state.last_key + 1]
        return shown.astype(self._dtype)

    def action_mask(self, state: EnvState, params: EnvParams | None = None) -> jax.Array:
        """Whether each action does something."""
        masks = (params or self._params).tables.masks
        return _unpacked(masks[self._row(state)], self.num_actions, jnp.bool_)

    def action_space(self, params: EnvParams | None = None) -> spaces.Discrete:
        return spaces.Discrete(self.num_actions)

    def observation_space(self, params: EnvParams | None = None) -> spaces.Space:
        space = self._shown
        if isinstance(space, Box):
            return spaces.Box(space.low, space.high, space.shape, self._dtype)
        if not isinstance(space, Discrete):  # MultiBinary
            return spaces.Box(0, 1, space.shape, self._dtype)
        if space.start:
            return spaces.Box(space.start, space.start + space.n - 1, (), self._dtype)
        return spaces.Discrete(int(space.n), dtype=jnp.promote_types(self._dtype, jnp.int32))

    def state_space(self, params: EnvParams) -> spaces.Dict:
        return spaces.Dict(
            {
                "time": spaces.Discrete(params.max_steps_in_episode),
                "number": spaces.Discrete(self._layout.playing_states),
                "last_key": spaces.Box(NO_ACTION, self.num_actions - 1, (), jnp.int32),
            }
        )

    def _row(self, state: EnvState) -> jax.Array:
        rows = self._layout.rows_per_state
        return state.number if rows == 1 else state.number * rows + state.last_key + 1


def _unpacked(packed: jax.Array, count: int, dtype: Any) -> jax.Array:
    """On a CPU, looking each byte up is twice as fast as `unpackbits`."""
    return jnp.asarray(_BITS_OF_BYTES, dtype)[packed].ravel()[:count]


def _drawn(key: jax.Array, thresholds: jax.Array, first: Any, end: Any, most: int) -> jax.Array:
    """One of the choices from `first` to before `end`, by bisection among at `most` so many."""
    drawn, place = jax.random.bits(key, dtype=jnp.uint32), first
    for power in reversed(range((most - 1).bit_length())):
        further = jnp.minimum(place + 2**power, end - 1)
        place = jnp.where(thresholds[further] <= drawn, further, place)
    return place
