"""The batched environment: any game behind Gymnasium's `VectorEnv`, stepped by compiled code."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from cylinder_envs.compiled.batch import ENDED, Array, Outputs, blank_batch, fields_of, set_fields
from cylinder_envs.compiled.jit import specialised
from cylinder_envs.compiled.kernels import INVALID, batch_kernels
from cylinder_envs.compiled.outputs import Info, Packer, Step
from cylinder_envs.compiled.pinning import Pinned
from cylinder_envs.compiled.stepper import default_threads, stepper
from cylinder_envs.core import rng
from cylinder_envs.core.game import Game
from cylinder_envs.core.label import labelled
from cylinder_envs.core.parts import parts_of
from cylinder_envs.core.state import flatten, unflatten_all
from cylinder_envs.core.sticky import PRESSED
from cylinder_envs.core.trail import Trail, view_of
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
from cylinder_envs.support.errors import flag, one_of, whole_number
from cylinder_envs.support.memory import require_room

MAX_ENVS = 1 << 20
_UNKNOWN_SEED = -1  # as Gymnasium spells it
_OBSERVATION_COPIES = 5  # the space's bounds, and the observations before and after a step
_ARRAY, _INT64, _SAME_STEP = np.ndarray, np.dtype(np.int64), AutoresetMode.SAME_STEP
_MADE_ON_LOADING = ("_kernels", "_step", "_restart_ended", "_handle", "_packer", "_outs", "_reused")


class CylinderVectorEnv(VectorEnv[Any, Any, Any]):
    """Equal, step for step, to a `SyncVectorEnv` of the single env with the same seed.

    `max_episode_steps` is the id's own by default, and -1 sets no limit. `threads` is by default
    one for each 262,144 envs, and never changes results. `render_mode` may also be "ansi_list" or
    "rgb_array_list", for each env's frames since the last `render()` or reset.
    """

    def __init__(
        self,
        game: str | Game,
        num_envs: int = 1,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        threads: int | None = None,
        copy: bool = True,
        **options: Any,
    ) -> None:
        self.game = game if isinstance(game, Game) else build_game(game, options)
        self._parts = parts = parts_of(self.game)
        self.num_envs = whole_number("num_envs", num_envs, 1, MAX_ENVS)
        threads = default_threads(self.num_envs) if threads is None else threads
        self._threads = whole_number("threads", threads, 1)
        self.copy = flag("copy", copy)
        """If false, each step overwrites the arrays that the last one returned."""
        self.autoreset_mode = read_autoreset_mode(autoreset_mode)
        self.metadata = render_metadata() | {"autoreset_mode": self.autoreset_mode}
        self._takes_limit_from_spec = max_episode_steps is None

        self.single_action_space = spaces.Discrete(len(self.game.keys))
        limit = read_move_limit(max_episode_steps)
        space = labelled(parts.observation.space, self.game, max_episode_steps)
        self.single_observation_space = space
        row_bytes = math.prod(space.shape or ()) * np.dtype(space.dtype).itemsize
        observations = _OBSERVATION_COPIES * self.num_envs * row_bytes
        require_room(f"A batch of {self.num_envs:,} envs", {"its observations": observations})
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(space, self.num_envs)

        self._batch = blank_batch(parts, self.num_envs, limit)
        self._batch.deals[:] = self.np_random.integers(rng.SPAN, size=self.num_envs)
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
        self._renderer = Renderer(partial(view_of, self.game), mode)

    @property
    def np_random(self) -> np.random.Generator:
        """Setting it gives every env a new stream of starts, drawn from it."""
        return super().np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self._batch.deals[:] = generator.integers(rng.SPAN, size=self.num_envs)
        self._np_random, self._np_random_seed = generator, _UNKNOWN_SEED

    @property
    def states(self) -> tuple[Any, ...]:
        """Each env's whole state, hidden parts included."""
        if not self._has_reset:
            raise NoStateError("There are no states before the first reset().")
        return tuple(unflatten_all(fields_of(self._batch), self._parts.world.blank_state()))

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

        # Work on copies, so that a bad seed or start leaves every env as it was.
        deals, slips, fields = self._batch.deals.copy(), self._batch.slips.copy(), []
        seeds = read_seeds(seed, count)
        for env, env_seed in enumerate(seeds):
            if env_seed is not None and mask[env]:
                deals[env] = rng.scramble(env_seed)
        for env in envs[chosen].tolist():
            deals[env], slips[env] = rng.draw(int(deals[env]))
            fields.append(flatten(self.game.read_start(starts[env], int(slips[env]))))
        self._batch.deals[:], self._batch.slips[:] = deals, slips
        set_fields(self._batch, envs[chosen], fields)
        self._seed_np_random(seeds)
        if self.copy and mask.all() and not chosen.any():
            return self._after_reset(mask, self._deal_by_stepping())
        self._kernels.restart(self._handle, envs[chosen], False)
        self._kernels.restart(self._handle, envs[~chosen], True)
        return self._after_reset(mask, self._show())

    def reset_to(self, numbers: Array) -> tuple[Array, Info]:
        """Reset each env to a start number, which is far faster than naming its start."""
        numbers = np.array(numbers, dtype=np.int64).reshape(self.num_envs)
        known = range(self.game.numbering.size) if self.game.numbering else self.game.starts
        for number in (numbers.min(), numbers.max()):
            whole_number("A start number", number, known.start, known.stop - 1)
        self._kernels.place(self._handle, numbers)
        if self._parts.world.sticky:
            self.seed_slips(self.np_random.integers(rng.SPAN, size=self.num_envs))
        return self._after_reset(np.ones(self.num_envs, np.bool_), self._show())

    def seed_slips(self, seeds: Array) -> None:
        """Decide which moves of the episodes in play will stick, by a number for each."""
        self._batch.slips[:] = seeds

    def step(self, actions: Any) -> Step:
        # In a small batch this method costs more than the kernel, so the usual case calls little.
        if not (
            type(actions) is _ARRAY
            and actions.dtype is _INT64
            and actions.strides == (8,)
            and len(actions) == self.num_envs
        ):
            actions = read_actions(actions, self.num_envs, len(self.game.keys))
        if not self._may_step:
            self._require_all_in_play()

        if self.copy:
            out = next(self._outs)
            endings = self._step(self._handle, actions, out)
            step = self._packer.step(out)
        else:
            endings = self._step(self._handle, actions)
            out, observations, rewards, terminated, truncated, info = self._reused
            step = observations, rewards, terminated, truncated, info.copy()  # wrappers add to it
        if endings:
            if endings == INVALID:
                self._refuse(actions)
            if self.autoreset_mode is _SAME_STEP:
                self._restart_ended(self._handle, out, self._packer.add_finals(out, step[-1]))
        if self._trails:
            self._follow(np.arange(self.num_envs), actions, step[-1].get(PRESSED, actions))
        return step

    def action_masks(self) -> NDArray[np.bool_]:
        """Which actions each env's screen shows to do something."""
        self._require_reset()
        masks = next(self._packer.masks)
        self._kernels.mask(self._handle, masks)
        return masks.view(np.bool_)

    def render(self) -> tuple[Any, ...] | None:
        self._require_reset()
        if not self._trails:
            return None
        return self._renderer.render(list(self._trails.values()), self.metadata["render_fps"])

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _MADE_ON_LOADING}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._load_kernels()

    def _load_kernels(self) -> None:
        self._kernels = batch_kernels(self._parts.world, self._parts.observation)
        self._step, self._restart_ended = self._first_step, self._first_restart
        self._packer = Packer(self._parts, self.num_envs)
        self._outs = self._packer.outs
        out = next(self._outs)  # untouched pages cost nothing
        self._reused = out, *self._packer.step(out)
        self._pin()

    def _pin(self) -> None:
        self._handle = Pinned((self._batch, Outputs(*self._reused[0])))
        self._kernels.pin(self._handle, self._handle.value)

    def _refuse(self, actions: Array) -> None:
        for env in np.flatnonzero(self._batch.moves != ENDED).tolist():
            whole_number(f"The action of env {env}", int(actions[env]), 0, len(self.game.keys) - 1)

    def _first_step(self, *arguments: Any) -> Any:
        """Every step passes the same types, so after this one Numba need not look at them."""
        self._step = stepper(self._kernels, self._threads, arguments)
        return self._step(*arguments)

    def _first_restart(self, *arguments: Any) -> Any:
        self._restart_ended = specialised(self._kernels.restart_ended, arguments)
        return self._restart_ended(*arguments)

    def _seed_np_random(self, seeds: Sequence[int | None]) -> None:
        """Its seed is the one that would seed every env so again, if there is such a one."""
        first = next((seed for seed in seeds if seed is not None), None)
        if first is not None:
            super().reset(seed=first)
            if any(seed != first + env for env, seed in enumerate(seeds)):
                self._np_random_seed = _UNKNOWN_SEED

    def _deal_by_stepping(self) -> tuple[Array, ...]:
        """A step begins every ended episode again, so the usual reset compiles nothing more."""
        self._batch.moves[:], out = ENDED, next(self._outs)
        self._step(self._handle, np.zeros(self.num_envs, np.int64), out)
        return out

    def _show(self) -> tuple[Array, ...]:
        out = next(self._outs)
        self._kernels.show(self._handle, *out[:2])
        return out

    def _after_reset(self, mask: Array, out: tuple[Array, ...]) -> tuple[Array, Info]:
        if self._takes_limit_from_spec and self.spec:  # `make_vec` sets that after `__init__`
            limit = read_move_limit(self.spec.max_episode_steps)
            if limit != self._batch.move_limit:
                self._batch = self._batch._replace(move_limit=limit)
                self._pin()
        self._has_reset = True
        self._may_step = self.autoreset_mode is not AutoresetMode.DISABLED
        if self.render_mode:
            self._follow(np.flatnonzero(mask))
        return self._packer.reset(out[0], out[1], mask)

    def _follow(self, envs: Array, *keys: Array) -> None:
        """Keep the trails that pictures are drawn from. After a step, give its two kinds of key."""
        states = self.states
        for env in envs.tolist():
            if keys and self._batch.moves[env] != 0:
                self._trails[env].play(*(int(kind[env]) for kind in keys))
            else:
                self._trails[env] = Trail(self.game, states[env])
        if self.render_mode == "human":
            self.render()

    def _require_reset(self) -> None:
        if not self._has_reset:
            raise ResetNeeded("No episode is in play: call reset() first.")

    def _require_all_in_play(self) -> None:
        self._require_reset()
        ended = np.flatnonzero(self._batch.moves == ENDED)
        if len(ended):
            raise ResetNeeded(
                f"Env {ended[0]} has ended and autoreset is disabled: "
                "call reset(options={'reset_mask': ...}) first."
            )
