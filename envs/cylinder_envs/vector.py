"""The batched environment: any game behind Gymnasium's `VectorEnv`, stepped by compiled code."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from cylinder_envs.compiled.kernels import (
    ALL_VALID,
    ENDED,
    MOVES,
    STATE,
    STREAM,
    Array,
    Batch,
    batch_kernels,
)
from cylinder_envs.compiled.stepper import default_threads, stepper
from cylinder_envs.core import rng
from cylinder_envs.core.game import Game
from cylinder_envs.core.parts import parts_of
from cylinder_envs.core.state import flatten, unflatten
from cylinder_envs.core.trail import Trail
from cylinder_envs.registry import build_game
from cylinder_envs.render.modes import LIST_MODES, MODES, Renderer, render_metadata
from cylinder_envs.support.batch_arguments import (
    one_each,
    read_actions,
    read_autoreset_mode,
    read_move_limit,
    read_reset_mask,
    read_seeds,
)
from cylinder_envs.support.conventions import AutoresetMode, NoStateError
from cylinder_envs.support.errors import one_of, whole_number
from cylinder_envs.support.memory import require_room

MAX_ENVS = 1 << 20
_UNKNOWN_SEED = -1  # as Gymnasium spells it
_OBSERVATION_COPIES = 5  # the space's bounds, and the observations before and after a step
_BOOL, _INT8, _INT64 = np.dtype(np.bool_), np.dtype(np.int8), np.dtype(np.int64)

Info = dict[str, Any]


class CylinderVectorEnv(VectorEnv[Any, Any, Any]):
    """Equal, step for step, to a `SyncVectorEnv` of the single env with the same seed."""

    def __init__(
        self,
        game: str | Game,
        num_envs: int = 1,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        threads: int | None = None,
        **options: Any,
    ) -> None:
        self.game = game if isinstance(game, Game) else build_game(game, options)
        world, observation, reward = parts_of(self.game)
        self._world, self._observation = world, observation
        self.num_envs = whole_number("num_envs", num_envs, 1, MAX_ENVS)
        threads = default_threads(self.num_envs) if threads is None else threads
        self._threads = whole_number("threads", threads, 1)
        self.autoreset_mode = read_autoreset_mode(autoreset_mode)
        self.metadata = render_metadata() | {"autoreset_mode": self.autoreset_mode}
        self._takes_limit_from_spec = max_episode_steps is None

        self.single_action_space = spaces.Discrete(len(self.game.keys))
        self.single_observation_space = space = observation.space
        row_bytes = math.prod(space.shape or ()) * np.dtype(space.dtype).itemsize
        observations = _OBSERVATION_COPIES * self.num_envs * row_bytes
        require_room(f"A batch of {self.num_envs:,} envs", {"its observations": observations})
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(space, self.num_envs)
        self._is_index = isinstance(space, spaces.Discrete)
        self._rows_shape = (self.num_envs, *(space.shape or (1,)))
        self._rows_type = space.dtype
        self._masks_shape = (self.num_envs, len(self.game.keys))
        self._everyone = np.ones(self.num_envs, dtype=np.bool_)

        self._like = world.blank_state()
        slots = np.zeros((self.num_envs, STATE + len(flatten(self._like))), dtype=np.int64)
        slots[:, STREAM] = self.np_random.integers(rng.SPAN, size=self.num_envs)
        self._batch = Batch(
            setup=world.setup,
            observer_setup=observation.observer.setup,
            first_start=world.starts.start,
            start_count=len(world.starts),
            move_limit=read_move_limit(max_episode_steps),
            payoffs=np.array(reward.payoffs, dtype=np.float64),
            slots=slots,
            notes=np.zeros((self.num_envs, observation.observer.notes_size), dtype=np.uint8),
        )
        self._restarts_at_once = self.autoreset_mode is AutoresetMode.SAME_STEP
        self._has_reset = self._may_step = False
        self._trails: dict[int, Trail[Any]] = {}
        self.render_mode = render_mode
        self._load_kernels()

    @property
    def render_mode(self) -> str | None:
        """If it is first set during episodes, those are drawn as if they began there."""
        return self._renderer.mode

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        if mode is None:
            self._trails = {}
        else:
            one_of("render_mode", mode, MODES + LIST_MODES)
            if mode not in self.metadata["render_modes"]:
                self.metadata["render_modes"].append(mode)
            if self._has_reset and not self._trails:
                self._trails = {env: Trail(self.game, s) for env, s in enumerate(self.states)}
        self._renderer = Renderer(self.game.view, mode)

    @property
    def np_random(self) -> np.random.Generator:
        """Setting it gives every env a new stream of starts, drawn from it."""
        return super().np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self._batch.slots[:, STREAM] = generator.integers(rng.SPAN, size=self.num_envs)
        self._np_random, self._np_random_seed = generator, _UNKNOWN_SEED

    @property
    def states(self) -> tuple[Any, ...]:
        """Each env's whole state, hidden parts included."""
        if not self._has_reset:
            raise NoStateError("There are no states before the first reset().")
        return tuple(unflatten(row, self._like) for row in self._batch.slots[:, STATE:].tolist())

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Array, Info]:
        """Options: `start` for every env, or `starts` with one for each; and `reset_mask`."""
        options = options or {}
        for name in options:
            one_of("reset option", name, ["start", "starts", "reset_mask"])
        count = self.num_envs
        mask = read_reset_mask(options.get("reset_mask"), count)
        if not mask.all():
            self._require_reset()
        starts = one_each("starts", options.get("starts", [options.get("start")] * count), count)
        envs = np.flatnonzero(mask)
        chosen = np.array([starts[env] is not None for env in envs.tolist()])

        # Work on a copy, so that a bad seed or start leaves every env as it was.
        slots = self._batch.slots.copy()
        seeds = read_seeds(seed, count)
        for env, env_seed in enumerate(seeds):
            if env_seed is not None and mask[env]:
                slots[env, STREAM] = rng.scramble(env_seed)
        for env in envs[chosen].tolist():
            slots[env, STREAM], drawn = rng.draw(int(slots[env, STREAM]))
            slots[env, STATE:] = flatten(self.game.read_start(starts[env], drawn))
        self._batch.slots[:] = slots
        self._seed_np_random(seeds)
        self._kernels.restart(self._batch, envs[chosen], False)
        self._kernels.restart(self._batch, envs[~chosen], True)
        return self._after_reset(mask)

    def reset_to(self, numbers: Array) -> tuple[Array, Info]:
        """Reset each env to a start number, which is far faster than naming its start."""
        numbers = np.array(numbers, dtype=np.int64).reshape(self.num_envs)
        known = range(self.game.numbering.size) if self.game.numbering else self.game.starts
        for number in (numbers.min(), numbers.max()):
            whole_number("A start number", number, known.start, known.stop - 1)
        self._kernels.place(self._batch, numbers)
        return self._after_reset(self._everyone)

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, Info]:
        # In a small batch this method costs more than the kernel, so the usual case calls little.
        count = self.num_envs
        is_ready = type(actions) is np.ndarray and actions.dtype is _INT64
        if not (is_ready and actions.shape == (count,) and actions.flags.carray):
            actions = read_actions(actions, count, len(self.game.keys))
        if not self._may_step:
            self._require_all_in_play()

        rows = np.zeros(self._rows_shape, self._rows_type)
        masks = np.empty(self._masks_shape, _INT8)
        rewards = np.empty(count)
        terminated = np.empty(count, _BOOL)
        truncated = np.empty(count, _BOOL)
        culprit = self._step(self._batch, actions, rows, masks, rewards, terminated, truncated)
        if culprit != ALL_VALID:
            last = len(self.game.keys) - 1
            whole_number(f"The action of env {culprit}", int(actions[culprit]), 0, last)

        info = _info(masks, terminated.copy(), self._everyone)
        if self._restarts_at_once:
            self._restart_now(terminated | truncated, rows, info)
        if self._trails:
            self._follow(np.arange(count), actions)
        return rows[:, 0] if self._is_index else rows, rewards, terminated, truncated, info

    def action_masks(self) -> NDArray[np.bool_]:
        """Which actions each env's screen shows to do something."""
        self._require_reset()
        return self._look()[1].view(np.bool_)

    def render(self) -> tuple[Any, ...] | None:
        self._require_reset()
        if not self._trails:
            return None
        return self._renderer.render(list(self._trails.values()), self.metadata["render_fps"])

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value for name, value in vars(self).items() if name not in ("_kernels", "_step")
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._load_kernels()

    def _load_kernels(self) -> None:
        self._kernels = batch_kernels(self._world, self._observation)
        self._step = self._first_step

    def _first_step(self, *arguments: Any) -> Any:
        """Every step passes the same types, so after this one Numba need not look at them."""
        self._step = stepper(self._kernels, self._threads, arguments)
        return self._step(*arguments)

    def _seed_np_random(self, seeds: Sequence[int | None]) -> None:
        """Its seed is the one that would seed every env so again, if there is such a one."""
        first = next((seed for seed in seeds if seed is not None), None)
        if first is not None:
            super().reset(seed=first)
            if any(seed != first + env for env, seed in enumerate(seeds)):
                self._np_random_seed = _UNKNOWN_SEED

    def _after_reset(self, mask: Array) -> tuple[Array, Info]:
        if self._takes_limit_from_spec and self.spec:  # `make_vec` sets that after `__init__`
            usual = self.spec.max_episode_steps
            limit = read_move_limit(usual and self.game.scaled_move_limit(usual, self.game.options))
            self._batch = self._batch._replace(move_limit=limit)
        self._has_reset = True
        self._may_step = self.autoreset_mode is not AutoresetMode.DISABLED
        rows, masks = self._look()
        masks[~mask] = 0
        if self.render_mode:
            self._follow(np.flatnonzero(mask))
        return self._observations(rows), _info(masks, np.zeros_like(mask), mask)

    def _observations(self, rows: Array) -> Array:
        return rows[:, 0] if self._is_index else rows

    def _look(self) -> tuple[Array, Array]:
        rows = np.zeros(self._rows_shape, self._rows_type)
        masks = np.empty(self._masks_shape, np.int8)
        self._kernels.show(self._batch, np.arange(self.num_envs), rows, masks)
        return rows, masks

    def _restart_now(self, ended: Array, rows: Array, info: Info) -> None:
        """Same-step autoreset: move what the ended envs showed to `final_obs` and `final_info`."""
        envs = np.flatnonzero(ended)
        if not len(envs):
            return
        final = np.full(self.num_envs, None, dtype=object)
        for env, observation in zip(envs.tolist(), self._observations(rows[envs]), strict=True):
            final[env] = observation
        masks, won = info["action_mask"], info["is_success"]
        info["final_obs"], info["_final_obs"] = final, ended
        info["final_info"] = _info(masks * ended[:, None], won.copy(), ended)
        info["_final_info"] = ended.copy()
        won[envs], rows[envs] = False, 0
        self._kernels.restart(self._batch, envs, True)
        self._kernels.show(self._batch, envs, rows, masks)

    def _follow(self, envs: Array, actions: Array | None = None) -> None:
        """Keep the trails that pictures are drawn from."""
        states = self.states
        for env in envs.tolist():
            if actions is None or self._batch.slots[env, MOVES] == 0:
                self._trails[env] = Trail(self.game, states[env])
            else:
                self._trails[env].play(int(actions[env]))
        if self.render_mode == "human":
            self.render()

    def _require_reset(self) -> None:
        if not self._has_reset:
            raise ResetNeeded("No episode is in play: call reset() first.")

    def _require_all_in_play(self) -> None:
        self._require_reset()
        ended = np.flatnonzero(self._batch.slots[:, MOVES] == ENDED)
        if len(ended):
            raise ResetNeeded(
                f"Env {ended[0]} has ended and autoreset is disabled: "
                "call reset(options={'reset_mask': ...}) first."
            )


def _info(masks: Array, won: Array, present: Array) -> Info:
    return {
        "action_mask": masks,
        "_action_mask": present.copy(),
        "is_success": won,
        "_is_success": present.copy(),
    }
