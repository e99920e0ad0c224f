"""The loops that play a batch of any game.

A step goes over each block of envs several times, in loops that are simple enough for the compiler
to turn into vector instructions.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from cylinder_envs.compiled.batch import ENDED, EVENT, KEY, LANES, STATE, Array, Batch, Outputs
from cylinder_envs.compiled.intrinsics import clear, load_state, store_state
from cylinder_envs.compiled.jit import compile_kernel
from cylinder_envs.compiled.observing import note_taker, row_writer
from cylinder_envs.compiled.pinning import Pinned, contents, keep
from cylinder_envs.core import rng
from cylinder_envs.core.parts import Observation, World
from cylinder_envs.core.rules import NO_ACTION, WON
from cylinder_envs.core.sticky import press

INVALID = -1
"""In place of the count of episodes that a step has ended: an action is out of range."""

Handle = Pinned[tuple[Batch, Outputs]]
"""A batch, with the arrays that `step_in_place` fills."""


class Kernels(NamedTuple):
    pin: Callable[[Handle, tuple[Batch, Outputs]], None]
    place: Callable[[Handle, Array], None]
    restart: Callable[[Handle, Array, bool], None]
    show: Callable[[Handle, Array, Array], None]
    mask: Callable[[Handle, Array], None]
    are_valid: Callable[[Handle, Array], bool]
    step: Callable[[Handle, Array, tuple[Array, ...]], int]
    step_in_place: Callable[[Handle, Array], int]
    step_blocks: Callable[[Handle, Array, tuple[Array, ...], int, int], int]
    restart_ended: Callable[[Handle, tuple[Array, ...], tuple[Array, ...]], None]


def batch_kernels(world: World, observation: Observation) -> Kernels:
    start_at, move, screen_of, useful = world.rules
    take_note, write_row = note_taker(world, observation), row_writer(world, observation)
    like = world.blank_state()  # its values are no part of a kernel's identity
    action_count, stride, is_sticky = world.action_count, world.starts.step, world.sticky > 0
    takes_notes = observation.observer.note is not None

    def state_in(block: Array, lane: int) -> Any:
        return load_state(block, STATE * LANES + lane, LANES, like)

    def put(block: Array, lane: int, state: Any) -> None:
        store_state(block, STATE * LANES + lane, LANES, like, state)

    def key_in(block: Array, lane: int) -> int:
        return int(block[KEY * LANES + lane]) - 1

    def deal(batch: Batch, env: int) -> None:
        batch.deals[env], drawn = rng.draw(batch.deals[env])
        batch.slips[env] = drawn
        state = start_at(batch.setup, batch.first_start + drawn % batch.start_count * stride)
        put(batch.blocks[env // LANES], env % LANES, state)

    def begin(batch: Batch, env: int) -> None:
        block, lane = batch.blocks[env // LANES], env % LANES
        batch.moves[env], block[KEY * LANES + lane] = 0, NO_ACTION + 1
        clear(batch.notes[env])
        take_note(batch, state_in(block, lane), batch.notes[env], NO_ACTION, NO_ACTION)

    def observe(batch: Batch, block: Array, lane: int, env: int, row: Array, mask: Array) -> None:
        write_row(batch, state_in(block, lane), batch.notes[env], key_in(block, lane), row, mask)

    def press_keys(batch: Batch, block: Array, first: int, lanes: int, actions: Array) -> None:
        """An env that has ended presses none."""
        moves, slips, chosen = batch.moves[first:], batch.slips[first:], actions[first:]
        for lane in range(lanes):
            key = chosen[lane]
            if is_sticky:
                slips[lane], key = press(
                    slips[lane], batch.slip_threshold, key_in(block, lane), key
                )
            block[KEY * LANES + lane] = (NO_ACTION if moves[lane] == ENDED else key) + 1

    def make_moves(batch: Batch, block: Array) -> None:
        for lane in range(LANES):
            state, key, event = state_in(block, lane), key_in(block, lane), WON
            if key != NO_ACTION:
                state, outcome = move(batch.setup, state, key)
                event = outcome + 0  # which turns an IntEnum into an int
            put(block, lane, state)
            block[EVENT * LANES + lane] = event

    def take_notes(batch: Batch, block: Array, first: int, lanes: int) -> None:
        notes = batch.notes[first:]
        for lane in range(lanes):
            key, event = key_in(block, lane), int(block[EVENT * LANES + lane])
            if key != NO_ACTION:
                event = take_note(batch, state_in(block, lane), notes[lane], key, event)
                block[EVENT * LANES + lane] = event

    def count_moves(batch: Batch, block: Array, first: int, lanes: int, out: Outputs) -> int:
        """Gives the number of episodes that end."""
        moves, terminated, truncated = (
            batch.moves[first:],
            out.terminated[first:],
            out.truncated[first:],
        )
        endings = 0
        for lane in range(lanes):
            count = moves[lane] + 1
            won = (count > 0) & (block[EVENT * LANES + lane] == WON)
            timed_out = count >= batch.move_limit
            terminated[lane], truncated[lane] = won, timed_out
            moves[lane] = ENDED if won | timed_out else count
            endings += won | timed_out
        return endings

    def pay_or_restart(batch: Batch, block: Array, first: int, lanes: int, out: Outputs) -> None:
        rewards, won, terminated = out.rewards[first:], out.won[first:], out.terminated[first:]
        restarts = 0
        for lane in range(lanes):
            rewards[lane] = batch.payoffs[block[EVENT * LANES + lane]]
        for lane in range(lanes):
            won[lane] = terminated[lane]
            restarts += key_in(block, lane) == NO_ACTION
        for lane in range(lanes if restarts else 0):
            if key_in(block, lane) == NO_ACTION:
                rewards[lane] = 0.0
                deal(batch, first + lane)
                begin(batch, first + lane)

    def observe_block(batch: Batch, block: Array, first: int, lanes: int, out: Outputs) -> None:
        rows, masks = out.rows[first : first + lanes], out.masks[first:]
        clear(rows)  # here, so that they are in the cache when they are written
        for lane in range(lanes):
            observe(batch, block, lane, first + lane, rows[lane], masks[lane])
            if is_sticky:
                out.pressed[first + lane] = key_in(block, lane)

    def advance(batch: Batch, actions: Array, out: Outputs, start: int, stop: int) -> int:
        """Move every env of these blocks, or restart it if it has ended."""
        endings = 0
        for number in range(max(start, 0), stop):
            block, first = batch.blocks[number], number * LANES
            lanes = min(len(actions) - first, LANES)
            press_keys(batch, block, first, lanes, actions)
            make_moves(batch, block)
            if takes_notes:
                take_notes(batch, block, first, lanes)
            endings += count_moves(batch, block, first, lanes, out)
            pay_or_restart(batch, block, first, lanes, out)
            observe_block(batch, block, first, lanes, out)
        return endings

    def all_valid(batch: Batch, actions: Array) -> bool:
        """An env that is about to restart may have any action."""
        invalid = 0
        for env in range(len(actions)):
            is_out = (actions[env] < 0) | (actions[env] >= action_count)
            invalid += is_out & (batch.moves[env] != ENDED)
        return invalid == 0

    def checked_step(batch: Batch, actions: Array, out: Outputs) -> int:
        if not all_valid(batch, actions):
            return INVALID
        return advance(batch, actions, out, 0, len(batch.blocks))

    # The kernels themselves.

    def pin(handle: Handle, value: tuple[Batch, Outputs]) -> None:
        keep(handle, value)

    def place(handle: Handle, numbers: Array) -> None:
        """Begin an episode in every env, at these start numbers."""
        batch, _ = contents(handle)
        for env in range(len(numbers)):
            put(batch.blocks[env // LANES], env % LANES, start_at(batch.setup, numbers[env]))
            begin(batch, env)

    def restart(handle: Handle, envs: Array, deal_anew: bool) -> None:
        """Begin an episode in `envs`, from a new deal or from the state that each is in."""
        batch, _ = contents(handle)
        for env in envs:
            if deal_anew:
                deal(batch, env)
            begin(batch, env)

    def show(handle: Handle, rows: Array, masks: Array) -> None:
        batch, _ = contents(handle)
        for env in range(len(rows)):
            observe(batch, batch.blocks[env // LANES], env % LANES, env, rows[env], masks[env])

    def mask(handle: Handle, masks: Array) -> None:
        batch, _ = contents(handle)
        for env in range(len(masks)):
            state = state_in(batch.blocks[env // LANES], env % LANES)
            is_useful = useful(batch.setup, screen_of(batch.setup, state))
            for action in range(action_count):
                masks[env, action] = is_useful[action]

    def are_valid(handle: Handle, actions: Array) -> bool:
        return all_valid(contents(handle)[0], actions)

    def step(handle: Handle, actions: Array, out: tuple[Array, ...]) -> int:
        """If an action is invalid, nothing changes."""
        return checked_step(contents(handle)[0], actions, Outputs(*out))

    def step_in_place(handle: Handle, actions: Array) -> int:
        batch, out = contents(handle)
        return checked_step(batch, actions, out)

    def step_blocks(
        handle: Handle, actions: Array, out: tuple[Array, ...], start: int, stop: int
    ) -> int:
        return advance(contents(handle)[0], actions, Outputs(*out), start, stop)

    def restart_ended(handle: Handle, step: tuple[Array, ...], final: tuple[Array, ...]) -> None:
        """Restart the envs that a step has ended, and move what they showed to `final`."""
        batch, out, (envs, final_masks) = contents(handle)[0], Outputs(*step), final
        for env in envs:
            for action in range(action_count):
                final_masks[env, action] = out.masks[env, action]
            deal(batch, env)
            begin(batch, env)
            clear(out.rows[env])
            block, lane = batch.blocks[env // LANES], env % LANES
            observe(batch, block, lane, env, out.rows[env], out.masks[env])
            out.won[env] = False
            if is_sticky:
                out.pressed[env] = NO_ACTION

    return Kernels(
        compile_kernel(pin),
        compile_kernel(place),
        compile_kernel(restart),
        compile_kernel(show),
        compile_kernel(mask),
        compile_kernel(are_valid),
        compile_kernel(step),
        compile_kernel(step_in_place),
        compile_kernel(step_blocks, threaded=True),
        compile_kernel(restart_ended),
    )
