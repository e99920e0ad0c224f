"""The loops that play a batch of any game.

A step goes over each block of envs several times, in loops that are simple enough for the compiler
to turn into vector instructions. Each is handed only what it needs, since the time to compile a
function grows with the fields of its arguments.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cylinder_envs.compiled.batch import (
    ENDED,
    EVENT,
    KEY,
    LANES,
    STATE,
    Array,
    Batch,
    Outputs,
    Setups,
)
from cylinder_envs.compiled.intrinsics import block_buffer, clear, fill_from, window
from cylinder_envs.compiled.jit import compile_kernel
from cylinder_envs.compiled.observing import mask_writer, note_taker, row_writer
from cylinder_envs.compiled.pinning import Pinned, contents, keep
from cylinder_envs.core import rng
from cylinder_envs.core.parts import Observation, World
from cylinder_envs.core.primitives import load_state, store_state
from cylinder_envs.core.reach import digest_of
from cylinder_envs.core.rules import NO_ACTION, WON
from cylinder_envs.core.state import flatten
from cylinder_envs.core.sticky import press

INVALID = -1
"""In place of the count of episodes that a step has ended: an action is out of range."""

_NARROW = 16  # rows up to this wide get a kernel for their width, which can write many at once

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


_made: dict[str, Kernels] = {}


def batch_kernels(world: World, observation: Observation) -> Kernels:
    start_at, move, write_mask = world.rules.start_at, world.rules.move, mask_writer(world)
    take_note, write_row = note_taker(world, observation), row_writer(world, observation)
    like = world.blank_state()  # its values are no part of a kernel's identity
    action_count, stride, is_sticky = world.action_count, world.starts.step, world.sticky > 0
    takes_notes = observation.observer.note is not None
    row_shape = observation.space.shape or (1,)
    is_narrow = len(row_shape) == 1 and row_shape[0] <= _NARROW
    block_width, mask_width = (None,) * (STATE + len(flatten(like))), (None,) * action_count
    row_width = (None,) * (row_shape[0] if is_narrow else 0)

    def state_in(block: Array, lane: int) -> Any:
        return load_state(block, STATE * LANES + lane, LANES, like)

    def put(block: Array, lane: int, state: Any) -> None:
        store_state(block, STATE * LANES + lane, LANES, like, state)

    def key_in(block: Array, lane: int) -> int:
        return int(block[KEY * LANES + lane]) - 1

    def event_in(block: Array, lane: int) -> int:
        return int(block[EVENT * LANES + lane]) - 1

    def begin(batch: Batch, env: int, deal_anew: bool) -> None:
        """Begin an episode, from a new deal or from the state that the env is in."""
        block, lane = batch.blocks[env // LANES], env % LANES
        if deal_anew:
            batch.deals[env], drawn = rng.draw(batch.deals[env])
            batch.slips[env], number = drawn, batch.first_start + drawn % batch.start_count * stride
            put(block, lane, start_at(batch.setups.setup, number))
        batch.moves[env], block[KEY * LANES + lane] = 0, NO_ACTION + 1
        if takes_notes:
            clear(batch.notes[env])
            take_note(batch.setups, state_in(block, lane), batch.notes[env], NO_ACTION, NO_ACTION)

    def press_keys(block: Array, chosen: Array, moves: Array, slips: Array, threshold: int) -> bool:
        """Says whether any of these envs has ended."""
        has_ended = False
        for lane in range(len(chosen)):
            key = chosen[lane]
            if is_sticky:
                slips[lane], key = press(slips[lane], threshold, key_in(block, lane), key)
            block[KEY * LANES + lane] = key + 1
            has_ended |= moves[lane] == ENDED
        return has_ended

    def make_moves(setup: Any, block: Array) -> None:
        """A move is worked out even where no key is pressed, since a branch would cost more."""
        moved = block_buffer(block, block_width)
        for lane in range(LANES):
            state, key = state_in(block, lane), key_in(block, lane)
            reached, event = move(setup, state, key if key > 0 else 0)
            put(moved, lane, state if key == NO_ACTION else reached)
            moved[KEY * LANES + lane] = key + 1
            moved[EVENT * LANES + lane] = 0 if key == NO_ACTION else event + 1
        fill_from(moved, block)

    def take_notes(setups: Setups, block: Array, notes: Array) -> None:
        for lane in range(len(notes)):
            key, event = key_in(block, lane), event_in(block, lane)
            if key != NO_ACTION:
                event = take_note(setups, state_in(block, lane), notes[lane], key, event)
                block[EVENT * LANES + lane] = event + 1

    def count_moves(block: Array, moves: Array, limit: int, wins: Array, time_outs: Array) -> int:
        """Gives the number of episodes that end."""
        endings = 0
        for lane in range(len(moves)):
            count = moves[lane] + (key_in(block, lane) != NO_ACTION)
            won, timed_out = event_in(block, lane) == WON, count >= limit
            wins[lane], time_outs[lane] = won, timed_out
            moves[lane] = ENDED if won | timed_out else count
            endings += won | timed_out
        return endings

    def pay(payoffs: Array, block: Array, rewards: Array) -> None:
        for lane in range(len(rewards)):  # an unsigned index is spared the check for being negative
            rewards[lane] = payoffs[np.uint8(block[EVENT * LANES + lane])]

    def write_wide_rows(setups: Setups, block: Array, notes: Array, rows: Array) -> None:
        clear(rows)  # here, so that they are in the cache when they are written
        for lane in range(len(rows)):
            write_row(setups, state_in(block, lane), notes[lane], key_in(block, lane), rows[lane])

    def write_narrow_rows(setups: Setups, block: Array, notes: Array, rows: Array) -> None:
        buffer = block_buffer(rows, row_width)
        for lane in range(len(rows)):
            row = window(buffer, lane * len(row_width), len(row_width))
            write_row(setups, state_in(block, lane), notes[lane], key_in(block, lane), row)
        fill_from(buffer, rows)

    write_rows = write_narrow_rows if is_narrow else write_wide_rows

    def write_masks(setup: Any, block: Array, masks: Array) -> None:
        buffer = block_buffer(masks, mask_width)
        for lane in range(LANES):
            mask = window(buffer, lane * action_count, action_count)
            write_mask(setup, state_in(block, lane), mask)
        fill_from(buffer, masks)

    def observe(setups: Setups, block: Array, lane: int, notes: Any, row: Any, mask: Any) -> None:
        state = state_in(block, lane)
        clear(row)
        write_row(setups, state, notes, key_in(block, lane), row)
        write_mask(setups.setup, state, mask)

    def advance(batch: Batch, actions: Array, out: Outputs, start: int, stop: int) -> int:
        """Move every env of these blocks. One that has ended presses no key, and begins again."""
        setups, endings = batch.setups, 0
        for number in range(start if start > 0 else 0, stop):
            block, first = batch.blocks[number], number * LANES
            lanes = len(actions) - first if len(actions) - first < LANES else LANES
            moves, notes = window(batch.moves, first, lanes), window(batch.notes, first, lanes)
            chosen, slips = window(actions, first, lanes), window(batch.slips, first, lanes)
            if press_keys(block, chosen, moves, slips, batch.slip_threshold):
                for lane in range(lanes):
                    if moves[lane] == ENDED:
                        begin(batch, first + lane, True)
            make_moves(setups.setup, block)
            if takes_notes:
                take_notes(setups, block, notes)
            wins = window(out.terminated, first, lanes)
            time_outs = window(out.truncated, first, lanes)
            endings += count_moves(block, moves, batch.move_limit, wins, time_outs)
            fill_from(wins, window(out.won, first, lanes))
            pay(batch.payoffs, block, window(out.rewards, first, lanes))
            if is_sticky:
                for lane in range(lanes):
                    out.pressed[first + lane] = key_in(block, lane)
            write_rows(setups, block, notes, window(out.rows, first, lanes))
            write_masks(setups.setup, block, window(out.masks, first, lanes))
        return endings

    def all_valid(moves: Array, actions: Array) -> bool:
        """An env that is about to restart may have any action."""
        invalid = 0
        for env in range(len(actions)):
            is_out = (actions[env] < 0) | (actions[env] >= action_count)
            invalid += is_out & (moves[env] != ENDED)
        return invalid == 0

    # The kernels themselves.

    def pin(handle: Handle, value: tuple[Batch, Outputs]) -> None:
        keep(handle, value)

    def place(handle: Handle, numbers: Array) -> None:
        """Begin an episode in every env, at these start numbers."""
        batch, _ = contents(handle)
        for env in range(len(numbers)):
            put(batch.blocks[env // LANES], env % LANES, start_at(batch.setups.setup, numbers[env]))
            begin(batch, env, False)

    def restart(handle: Handle, envs: Array, deal_anew: bool) -> None:
        batch, _ = contents(handle)
        for env in envs:
            begin(batch, env, deal_anew)

    def show(handle: Handle, rows: Array, masks: Array) -> None:
        batch, _ = contents(handle)
        for env in range(len(rows)):
            block, lane = batch.blocks[env // LANES], env % LANES
            observe(batch.setups, block, lane, batch.notes[env], rows[env], masks[env])

    def mask(handle: Handle, masks: Array) -> None:
        batch, _ = contents(handle)
        for first in range(0, len(masks), LANES):
            some = window(masks, first, min(len(masks) - first, LANES))
            write_masks(batch.setups.setup, batch.blocks[first // LANES], some)

    def are_valid(handle: Handle, actions: Array) -> bool:
        return all_valid(contents(handle)[0].moves, actions)

    def step(handle: Handle, actions: Array, out: tuple[Array, ...]) -> int:
        """If an action is invalid, nothing changes."""
        batch, _ = contents(handle)
        if not all_valid(batch.moves, actions):
            return INVALID
        return advance(batch, actions, Outputs(*out), 0, len(batch.blocks))

    def step_in_place(handle: Handle, actions: Array) -> int:
        batch, out = contents(handle)
        if not all_valid(batch.moves, actions):
            return INVALID
        return advance(batch, actions, out, 0, len(batch.blocks))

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
            begin(batch, env, True)
            block, lane = batch.blocks[env // LANES], env % LANES
            observe(batch.setups, block, lane, batch.notes[env], out.rows[env], out.masks[env])
            out.won[env] = False
            if is_sticky:
                out.pressed[env] = NO_ACTION

    plain: Any = (
        pin,
        place,
        restart,
        show,
        mask,
        are_valid,
        step,
        step_in_place,
        step_blocks,
        restart_ended,
    )
    if (digest := digest_of(plain)) not in _made:  # this reads the code that they share once
        _made[digest] = Kernels(*(compile_kernel(each, each is step_blocks) for each in plain))
    return _made[digest]
