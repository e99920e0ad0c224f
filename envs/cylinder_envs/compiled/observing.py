"""Observations: of one env inside a kernel, and of many states with no env to step."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from cylinder_envs.compiled.batch import Array, Setups
from cylinder_envs.compiled.on_demand import on_demand
from cylinder_envs.core.parts import Observation, World
from cylinder_envs.core.primitives import load_state, store_state
from cylinder_envs.core.rules import NO_ACTION
from cylinder_envs.core.state import flatten


def _write_nothing(setup: Any, screen: Any, notes: Any, row: Any) -> None:
    pass


def _reveal_nothing(setup: Any, state: Any, row: Any) -> None:
    pass


def _note_nothing(setup: Any, screen: Any, notes: Any, action: int, event: int) -> int:
    return event


def note_taker(world: World, observation: Observation) -> Callable[..., int]:
    screen_of, note = world.rules.screen, observation.observer.note or _note_nothing

    def take_note(setups: Setups, state: Any, notes: Any, pressed: int, event: int) -> int:
        return note(setups.observer_setup, screen_of(setups.setup, state), notes, pressed, event)

    return take_note


def row_writer(world: World, observation: Observation) -> Callable[..., None]:
    screen_of, write = world.rules.screen, observation.observer.write or _write_nothing
    reveal = observation.observer.reveal or _reveal_nothing
    _, own_part, write_pressed, _ = observation.display

    def write_row(setups: Setups, state: Any, notes: Any, pressed: int, row: Array) -> None:
        """`row` must be all zeros."""
        screen, own = screen_of(setups.setup, state), row[own_part(setups.display_span)]
        write(setups.observer_setup, screen, notes, own)
        reveal(setups.observer_setup, state, own)
        write_pressed(setups.display_span, pressed, row)

    return write_row


def mask_writer(world: World) -> Callable[..., None]:
    screen_of, useful, action_count = world.rules.screen, world.rules.useful, world.action_count

    def write_mask(setup: Any, state: Any, mask: Array) -> None:
        is_useful = useful(setup, screen_of(setup, state))
        for action in range(action_count):
            mask[action] = is_useful[action]

    return write_mask


def start_fields(world: World) -> Callable[[Array], Array]:
    """A function from start numbers to their flattened states."""
    start_at, like = world.rules.start_at, world.blank_state()

    def spell_out(setup: Any, numbers: Array, fields: Array) -> None:
        for row in range(len(numbers)):
            store_state(fields[row], 0, 1, like, start_at(setup, numbers[row]))

    kernel, width = on_demand(spell_out), len(flatten(like))

    def fields_of(numbers: Array) -> Array:
        fields = np.empty((len(numbers), width), dtype=np.int64)
        kernel(world.setup, rows=(np.array(numbers, dtype=np.int64), fields))
        return fields

    return fields_of


class Observations:
    """What the env would show in given states, by the very code that the batch plays with."""

    def __init__(self, world: World, observation: Observation) -> None:
        take_note, write_row = note_taker(world, observation), row_writer(world, observation)
        write_mask, like = mask_writer(world), world.blank_state()

        def observe(
            setups: Setups,
            are_starts: bool,
            fields: Array,
            notes: Array,
            pressed: Array,
            rows: Array,
            masks: Array,
        ) -> None:
            for row in range(len(fields)):
                state = load_state(fields[row], 0, 1, like)
                if are_starts:
                    take_note(setups, state, notes[row], pressed[row], NO_ACTION)
                write_row(setups, state, notes[row], pressed[row], rows[row])
                write_mask(setups.setup, state, masks[row])

        self._observe, self._observation = on_demand(observe), observation
        self._setups = Setups(world.setup, observation.observer.setup, observation.display.span)
        self._action_count = world.action_count

    def of(
        self, fields: Array, notes: Array | None = None, pressed: Array | int = NO_ACTION
    ) -> tuple[Array, Array]:
        """The observations and masks of flattened states: with these notes, or with no past."""
        count, space = len(fields), self._observation.space
        kept = np.zeros((count, self._observation.observer.notes_size), dtype=np.uint8)
        if notes is not None:
            kept[:] = notes
        rows = np.zeros((count, *(space.shape or (1,))), space.dtype)
        masks = np.empty((count, self._action_count), dtype=np.int8)
        fields, keys = np.require(fields, np.int64, ["C", "W"]), np.full(count, pressed, np.int64)
        self._observe(self._setups, notes is None, rows=(fields, kept, keys, rows, masks))
        return rows[:, 0] if isinstance(space, spaces.Discrete) else rows, masks.view(np.bool_)
