"""The loops that play a batch of any game."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from numpy.typing import NDArray

from cylinder_envs.compiled.intrinsics import load_state, store_state
from cylinder_envs.compiled.jit import compile_kernel
from cylinder_envs.core import rng
from cylinder_envs.core.parts import Observation, World
from cylinder_envs.core.rules import NO_ACTION, WON

Array: TypeAlias = NDArray[Any]

# The columns of an env's slot. Its state takes up the rest of the row.
STREAM, MOVES, STATE = range(3)
ENDED = -1
"""In the MOVES column: the episode is over and no new one has begun."""

ALL_VALID = -1


class Batch(NamedTuple):
    """Everything that lasts from one step to the next."""

    setup: Any
    observer_setup: Any
    first_start: int
    start_count: int
    move_limit: int
    payoffs: Array
    slots: Array
    notes: Array


class Kernels(NamedTuple):
    place: Callable[[Batch, Array], None]
    restart: Callable[[Batch, Array, bool], None]
    show: Callable[[Batch, Array, Array, Array], None]
    check: Callable[[Batch, Array], int]
    step: Callable[[Batch, Array, Array, Array, Array, Array, Array], int]


def _write_nothing(setup: Any, screen: Any, notes: Any, row: Any) -> None:
    pass


def _reveal_nothing(setup: Any, state: Any, row: Any) -> None:
    pass


def _note_nothing(setup: Any, screen: Any, notes: Any, action: int, event: int) -> int:
    return event


def batch_kernels(world: World, observation: Observation) -> Kernels:
    start_at, move, screen_of, useful = world.rules
    write = observation.observer.write or _write_nothing
    reveal = observation.observer.reveal or _reveal_nothing
    note = observation.observer.note or _note_nothing
    like = world.blank_state()  # its values are no part of a kernel's identity
    action_count, stride = world.action_count, world.starts.step

    def deal(batch: Batch, env: int) -> Any:
        batch.slots[env, STREAM], drawn = rng.draw(batch.slots[env, STREAM])
        state = start_at(batch.setup, batch.first_start + drawn % batch.start_count * stride)
        store_state(batch.slots[env], STATE, like, state)

    def state_of(batch: Batch, env: int) -> Any:
        return load_state(batch.slots[env], STATE, like)

    def begin(batch: Batch, env: int) -> None:
        batch.slots[env, MOVES] = 0
        for byte in range(batch.notes.shape[1]):
            batch.notes[env, byte] = 0
        screen = screen_of(batch.setup, state_of(batch, env))
        note(batch.observer_setup, screen, batch.notes[env], NO_ACTION, NO_ACTION)

    def observe(batch: Batch, env: int, rows: Array, masks: Array) -> None:
        state = state_of(batch, env)
        screen = screen_of(batch.setup, state)
        write(batch.observer_setup, screen, batch.notes[env], rows[env])
        reveal(batch.observer_setup, state, rows[env])
        mask = useful(batch.setup, screen)
        for action in range(action_count):
            masks[env, action] = mask[action]

    def place(batch: Batch, numbers: Array) -> None:
        """Begin an episode in every env, at these start numbers."""
        for env in range(len(numbers)):
            store_state(batch.slots[env], STATE, like, start_at(batch.setup, numbers[env]))
            begin(batch, env)

    def restart(batch: Batch, envs: Array, deal_anew: bool) -> None:
        """Begin an episode in `envs`, from a new deal or from the state in the slot."""
        for env in envs:
            if deal_anew:
                deal(batch, env)
            begin(batch, env)

    def show(batch: Batch, envs: Array, rows: Array, masks: Array) -> None:
        for env in envs:
            observe(batch, env, rows, masks)

    def first_invalid(batch: Batch, actions: Array) -> int:
        """The first env whose action is out of range. One that is about to restart may have any."""
        for env in range(len(actions)):
            if not 0 <= actions[env] < action_count and batch.slots[env, MOVES] != ENDED:
                return env
        return ALL_VALID

    def check(batch: Batch, actions: Array) -> int:
        return first_invalid(batch, actions)

    def step(
        batch: Batch,
        actions: Array,
        rows: Array,
        masks: Array,
        rewards: Array,
        terminated: Array,
        truncated: Array,
    ) -> int:
        """Move every env, or restart it if it has ended.

        If an action is invalid, change nothing and return the number of its env.
        """
        culprit = first_invalid(batch, actions)
        if culprit != ALL_VALID:
            return culprit

        slots = batch.slots
        for env in range(len(slots)):
            if slots[env, MOVES] == ENDED:
                deal(batch, env)
                begin(batch, env)
                rewards[env], terminated[env], truncated[env] = 0.0, False, False
            else:
                action = actions[env]
                state, outcome = move(batch.setup, state_of(batch, env), action)
                store_state(slots[env], STATE, like, state)
                screen = screen_of(batch.setup, state)
                # Adding 0 turns an IntEnum into the int that Numba wants here.
                event = note(batch.observer_setup, screen, batch.notes[env], action, outcome + 0)
                moves = slots[env, MOVES] + 1
                won, timed_out = event == WON, moves >= batch.move_limit
                slots[env, MOVES] = ENDED if won or timed_out else moves
                rewards[env] = batch.payoffs[event]
                terminated[env], truncated[env] = won, timed_out
        # In a loop of its own, because the processor overlaps more envs when a loop is short.
        for env in range(len(slots)):
            observe(batch, env, rows, masks)
        return ALL_VALID

    return Kernels(
        compile_kernel(place),
        compile_kernel(restart),
        compile_kernel(show),
        compile_kernel(check),
        compile_kernel(step, threaded=True),
    )
