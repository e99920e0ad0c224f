"""The MDP in which each row has one observation, so that a policy without memory is a table.

Its rows are the states, paired with whatever the observation shows of the past.
"""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace

import numpy as np

from cylinder_agents.core.task import Array, Task
from cylinder_agents.solvers.exploring import state_space
from cylinder_agents.solvers.judge import judge_for
from cylinder_agents.solvers.mdp import UnsolvableError
from cylinder_agents.solvers.memory import with_memory
from cylinder_agents.solvers.space import MAX_EXPLORED, StateSpace, require_explorable
from cylinder_envs.compiled.observing import Observations
from cylinder_envs.compiled.threads import blocks
from cylinder_envs.core.parts import Observation
from cylinder_envs.core.rules import NO_ACTION

_BLOCK = 1 << 14


class ObservedMDP:
    def __init__(self, space: StateSpace, observation: Observation, anywhere: bool = False) -> None:
        """With `anywhere`, an episode may begin in any state, and not only at the env's starts."""
        self.space, self.observation = space, observation
        mdp = space.mdp
        self._roots = np.arange(space.size) if anywhere else mdp.starts
        self.mdp = replace(mdp, starts=self._roots)
        self.states: Array = np.arange(space.size, dtype=np.int32)
        """Each row's state, by its number."""
        self.note_numbers: Array = np.broadcast_to(0, space.size)
        self._notes: Array | None = None
        self._keys: Array | None = None
        self._observations = Observations(space.world, observation)
        if not observation.shows_past(space.world):
            return
        if observation.observer.note is None:
            require_explorable(space.size * (mdp.action_count + 1), "states and last keys")
        notebook = _Notebook(space, observation)
        # Enough to note the last action. Longer memories multiply the rows without end.
        room = min(space.size * (mdp.action_count + 1), MAX_EXPLORED)
        try:
            paired = with_memory(self.mdp, notebook.first(self._roots), notebook.remember, room)
        except UnsolvableError:
            raise UnsolvableError(
                "What this env shows depends on more of the past than the last key."
            ) from None
        self.mdp, self.states, self.note_numbers = paired
        self._notes = np.array([list(notes) for notes, _ in notebook.pages], dtype=np.uint8)
        if notebook.keeps_keys:
            self._keys = np.array([key for _, key in notebook.pages])

    def observe(self, rows: Array) -> tuple[Array, Array]:
        """The observations and the action masks."""
        states, pages = self.states[rows], self.note_numbers[rows]
        notes = None if self._notes is None else self._notes[pages]
        keys = self.space.last_keys(states) if self._keys is None else self._keys[pages]
        return self._observations.of(self.space.fields_of(states), notes, keys)

    def seen_as(self, observation: Observation) -> "ObservedMDP":
        """The same rows, shown in another way that needs no notes of its own."""
        if observation == self.observation:
            return self
        if observation.shows_past(self.space.world):
            raise UnsolvableError("The agent and its values are shown different notes of the past.")
        other = copy(self)
        other._observations = Observations(self.space.world, observation)
        other.observation, other._notes = observation, None
        return other

    def rows_of_starts(self, numbers: Array | slice) -> Array:
        """The rows in which episodes from the states with these numbers begin."""
        rows = np.empty(self.space.size, dtype=np.int64)
        rows[self._roots] = self.mdp.starts
        return np.asarray(rows[numbers])

    def in_blocks(self) -> Iterator[tuple[slice, Array, Array]]:
        """Every row's observation and mask, a block at a time."""
        for block in blocks(self.mdp.size, _BLOCK):
            yield block, *self.observe(np.arange(block.start, block.stop))


def observed_mdp(task: Task) -> ObservedMDP:
    """Over all of the env's starts, and without the notes that only a reward needs."""
    world, observation = task.world, task.presented(reward="moves").observation
    if observation.observer.note:  # one start shows far sooner if the notes are too long
        ObservedMDP(state_space(world, [task.game.deal(0)]), observation)
    return ObservedMDP(judge_for(task).space, observation)


class _Notebook:
    """Numbers the notes that an observer takes."""

    def __init__(self, space: StateSpace, observation: Observation) -> None:
        self._space, self._observer = space, observation.observer
        self.keeps_keys = observation.shows_pressed and not space.world.sticky
        """Whether the last key is shown, though no state holds it."""
        self.pages = [(bytes(self._observer.notes_size), NO_ACTION)]
        self._numbers = {self.pages[0]: 0}

    def first(self, starts: Array) -> Array:
        keys, no_events = self._space.last_keys(starts), np.full(len(starts), NO_ACTION)
        return self.remember(np.zeros_like(starts), keys, starts, no_events)[0]

    def remember(
        self, pages: Array, actions: Array, states: Array, events: Array
    ) -> tuple[Array, Array]:
        screens = self._space.screens.shown[states] if self._observer.note else 0 * states
        steps = np.stack([pages, screens, actions, events], axis=1)
        distinct, which = np.unique(steps, axis=0, return_inverse=True)
        noted = np.array([self._note(*step) for step in distinct.tolist()], dtype=np.int64)
        after, told = noted.reshape(-1, 2)[which.ravel()].T
        return after, told

    def _note(self, page: int, screen: int, action: int, event: int) -> tuple[int, int]:
        observer, notes = self._observer, bytearray(self.pages[page][0])
        if observer.note:
            shown = self._space.screens.distinct[screen]
            event = observer.note(observer.setup, shown, notes, action, event)
        written = bytes(notes), action if self.keeps_keys else NO_ACTION
        number = self._numbers.setdefault(written, len(self.pages))
        if number == len(self.pages):
            self.pages.append(written)
        return number, event
