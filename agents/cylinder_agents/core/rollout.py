"""The one loop in which any policy plays whole episodes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from cylinder_agents.core.batch_state import UnknownLayoutError, keep_episodes
from cylinder_agents.core.policy import Agent, PolicyWithMemory, as_array, with_masks
from cylinder_agents.core.task import Array, FiniteTask, Starts
from cylinder_envs.core import rng
from cylinder_envs.support.errors import CylinderError, quoted

BATCH_SIZE = 2048
NOT_PLAYED = -1

_INT8_MAX = np.iinfo(np.int8).max

Overrule = Callable[[int, Array, Array], Array]
"""(the move's number, some episodes, the policy's choice in each) -> the actions to play."""


class Move(NamedTuple):
    """One move of the episodes that are still in play."""

    number: int
    episodes: Array
    """Their places among the starts."""
    choices: Array
    actions: Array
    outcomes: Array
    terminations: Array
    has_memory: bool
    observation: Array
    """What the policy was asked about, which may include finished episodes."""
    masks: Array
    places: Array
    """The rows of `episodes` in those two."""


@dataclass(frozen=True)
class Played:
    """A batch of episodes. Each array has a row for each, with NOT_PLAYED after its end."""

    starts: list[Any]
    choices: Array
    """What the policy chose."""
    actions: Array
    """The same, but where it was overruled."""
    outcomes: Array
    """What chance made of each action: the key that was pressed, or an outcome of a table."""
    seeds: Array
    """For each episode, the number that decided those."""
    terminated: Array
    """For each episode, whether it ended before the move limit stopped it. In a game, it won."""
    used_memory: bool

    @property
    def moves(self) -> Array:
        return np.asarray((self.actions != NOT_PLAYED).sum(axis=1))

    def only(self, episodes: Array) -> "Played":
        moves = np.s_[episodes, : self.moves[episodes].max()]
        return Played(
            [self.starts[episode] for episode in episodes],
            self.choices[moves],
            self.actions[moves],
            self.outcomes[moves],
            self.seeds[episodes],
            self.terminated[episodes],
            self.used_memory,
        )

    @classmethod
    def joined(cls, parts: Sequence["Played"]) -> "Played":
        width = max(part.actions.shape[1] for part in parts)
        return cls(
            [start for part in parts for start in part.starts],
            np.concatenate([_widened(part.choices, width) for part in parts]),
            np.concatenate([_widened(part.actions, width) for part in parts]),
            np.concatenate([_widened(part.outcomes, width) for part in parts]),
            np.concatenate([part.seeds for part in parts]),
            np.concatenate([part.terminated for part in parts]),
            any(part.used_memory for part in parts),
        )


class _NoBatchError(Exception):
    """The policy cannot play in a batch from which finished episodes drop out."""


class Rollout:
    """Plays an agent, and asks it nothing about an episode that has ended.

    Keys stick as they do in a single env that is reset with `seed` and then without.
    """

    def __init__(self, agent: Agent[FiniteTask], deterministic: bool = True, seed: int = 0) -> None:
        if agent.cannot_sample and not deterministic:
            raise CylinderError(agent.cannot_sample)
        self.agent, self.deterministic, self.seeds = agent, deterministic, rng.random_numbers(seed)
        self.one_at_a_time = False
        """Whether episodes are played alone, which is slow but right for any policy."""
        self._predict = with_masks(agent.policy.predict)
        self._batch = lru_cache(maxsize=4)(agent.task.batch)

    def play(
        self,
        starts: Starts,
        overrule: Overrule | None = None,
        watch: Callable[[Move], None] | None = None,
    ) -> Played:
        """One episode from each start, all in one batch. `watch` is shown every move."""
        seeds = np.fromiter(self.seeds, np.int64, len(starts))
        states, length, used_memory = self._states_at(starts, seeds), 0, False
        keys = np.full((3, len(starts), 1), NOT_PLAYED, dtype=np.int8)
        terminated = np.zeros(len(starts), dtype=np.bool_)
        for move in self._moves(starts, seeds, overrule, self.one_at_a_time):
            if move.number == keys.shape[-1]:
                keys = _widened(keys, 2 * move.number)
            if move.number == 0:  # it may be beginning again, alone
                keys[:, move.episodes] = NOT_PLAYED
            made = np.array([move.choices, move.actions, move.outcomes])
            if keys.itemsize == 1 and np.count_nonzero(made > _INT8_MAX):
                keys = keys.astype(np.int32)
            keys[:, move.episodes, move.number], terminated[move.episodes] = made, move.terminations
            length, used_memory = max(length, move.number + 1), used_memory or move.has_memory
            if watch:
                watch(move)
        choices, actions, outcomes = keys[..., :length]
        return Played(states, choices, actions, outcomes, seeds, terminated, used_memory)

    def repeats(self, played: Played, alone: bool = False) -> bool:
        """Whether it chooses the same when it is led through these episodes, in reverse order."""
        choices, actions = played.choices[::-1], played.actions[::-1]
        moves = self._moves(
            played.starts[::-1],
            played.seeds[::-1],
            lambda number, episodes, _: actions[episodes, number],
            alone or self.one_at_a_time,
        )
        return all(np.array_equal(m.choices, choices[m.episodes, m.number]) for m in moves)

    def _states_at(self, starts: Starts, seeds: Array) -> list[Any]:
        if isinstance(starts, list):
            return starts
        batch = self._batch(len(starts))
        batch.begin(starts, seeds)
        return batch.states

    def _moves(
        self, starts: Starts, seeds: Array, overrule: Overrule | None, alone: bool
    ) -> Iterator[Move]:
        """If the policy proves unable to play a batch, unfinished episodes begin again alone."""
        episodes, last = np.arange(len(starts)), self.agent.task.move_limit - 1
        unfinished = np.ones(len(starts), dtype=np.bool_)
        if not alone:
            try:
                for move in self._together(starts, seeds, episodes, overrule):
                    unfinished[move.episodes] = ~move.terminations & (move.number < last)
                    yield move
            except _NoBatchError:
                self.one_at_a_time = True
        for episode in np.flatnonzero(unfinished):
            one = slice(episode, episode + 1)
            yield from self._together(starts[one], seeds[one], episodes[one], overrule)

    def _together(
        self, starts: Starts, seeds: Array, episodes: Array, overrule: Overrule | None
    ) -> Iterator[Move]:
        count, batch, policy = len(starts), self._batch(len(starts)), self.agent.policy
        first = observations, masks = tuple(part.copy() for part in batch.begin(starts, seeds))
        asked, over, state = np.arange(count), np.zeros(count, dtype=np.bool_), None
        for number in range(self.agent.task.move_limit):
            # An episode that cannot be dropped waits at its start, which any policy can answer.
            shown, is_idle = (observations[asked], masks[asked]), over[asked]
            if np.count_nonzero(is_idle):
                for part, at_first in zip(shown, first, strict=True):
                    part[is_idle] = at_first[asked[is_idle]]
            chosen, state = self._ask(*shown, is_idle | (number == 0), state, len(asked) < count)
            if number == 0 and count > 1 and not self.agent.is_ours:  # ours can wait at a start
                _require_known_layout(state, count)

            places, actions = (~is_idle).nonzero()[0], np.zeros(count, dtype=np.int64)
            live, choices = asked[places], chosen[places]
            actions[live] = overrule(number, episodes[live], choices) if overrule else choices
            if overrule and isinstance(policy, PolicyWithMemory):
                state = policy.overruled(state, actions[asked])
            observations, masks, _, terminations, outcomes = batch.step(actions)
            made = choices, actions[live], outcomes[live], terminations[live]
            yield Move(number, episodes[live], *made, state is not None, *shown, places)

            over |= terminations
            if (ended := np.count_nonzero(over)) == count:
                return
            if ended > count - len(asked):  # some that are still asked
                with suppress(UnknownLayoutError):  # two of its axes are as long, for now
                    kept = np.flatnonzero(~over[asked])
                    state, asked = keep_episodes(state, kept, len(asked)), asked[kept]

    def _ask(
        self, observation: Array, masks: Array, begins: Array, state: Any, is_cut: bool
    ) -> tuple[Array, Any]:
        try:
            answer = self._predict(
                masks,
                observation,
                state=state,
                episode_start=begins,
                deterministic=self.deterministic,
            )
            return checked_answer(self.agent, answer, len(begins))
        except Exception as error:
            if is_cut:  # it may keep a memory for each place outside its state
                raise _NoBatchError from error
            raise


def play(agent: Agent[FiniteTask], starts: Starts, deterministic: bool = True) -> Played:
    return Rollout(agent, deterministic).play(starts)


def checked_answer(agent: Agent[FiniteTask], answer: Any, count: int) -> tuple[Array, Any]:
    """What `predict` gave, as one valid action for each observation, and the state."""
    if not isinstance(answer, tuple) or len(answer) != 2:
        raise CylinderError(f"predict must return (actions, state), not {quoted(answer)}.")
    array, choices = as_array(answer[0]), agent.task.action_count
    is_whole = array.dtype.kind in "iu" or (array.dtype.kind == "f" and not (array % 1).any())
    if array.size != count or not is_whole or np.count_nonzero((array < 0) | (array >= choices)):
        raise CylinderError(
            f"Given a batch of {count}, the agent {quoted(agent.name)} must answer with as many "
            f"whole numbers from 0 to {choices - 1}, not {quoted(answer[0])}."
        )
    return array.reshape(count).astype(np.int64), answer[1]


def _require_known_layout(state: Any, count: int) -> None:
    try:
        keep_episodes(state, np.arange(1), count)
    except UnknownLayoutError:
        raise _NoBatchError from None


def _widened(keys: Array, width: int) -> Array:
    wider = np.full((*keys.shape[:-1], width), NOT_PLAYED, keys.dtype)
    wider[..., : keys.shape[-1]] = keys
    return wider
