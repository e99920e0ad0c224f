"""The one loop in which any policy plays whole episodes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import repeat
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from cylinder_agents.core.batch_state import UnknownLayoutError, keep_episodes
from cylinder_agents.core.policy import Agent, Seeded, sample, with_masks
from cylinder_agents.core.task import Array
from cylinder_envs.core import rng
from cylinder_envs.core.sticky import PRESSED
from cylinder_envs.support.errors import CylinderError, quoted

BATCH_SIZE = 2048
NOT_PLAYED = -1

Starts: TypeAlias = Array | list[Any]
"""Start numbers, or states."""


class Ended(NamedTuple):
    """An episode, at the moment that it ends."""

    place: int
    """Among the starts."""
    actions: list[int]
    pressed: list[int]
    luck: int


OnEnd: TypeAlias = Callable[[Ended], None]


class Move(NamedTuple):
    """One move of the episodes that are still in play."""

    number: int
    episodes: Array
    """Their places among the starts."""
    actions: Array
    pressed: Array
    won: Array
    ended: Array
    state: Any
    observation: Array
    masks: Array
    places: Array
    """Their rows in those two, which are what the whole batch was shown before the move."""


@dataclass(frozen=True)
class Played:
    """A batch of episodes."""

    starts: list[Any]
    actions: Array
    """A row for each episode, with NOT_PLAYED after its end."""
    pressed: Array
    """The same, but where a sticky key was pressed again instead."""
    luck: Array
    """For each episode, the number that decided which of its moves stuck."""
    won: Array
    used_memory: bool

    @property
    def moves(self) -> Array:
        return np.asarray((self.actions != NOT_PLAYED).sum(axis=1))

    def only(self, episodes: Array) -> "Played":
        moves = np.s_[episodes, : self.moves[episodes].max()]
        return Played(
            [self.starts[episode] for episode in episodes],
            self.actions[moves],
            self.pressed[moves],
            self.luck[episodes],
            self.won[episodes],
            self.used_memory,
        )

    @classmethod
    def joined(cls, parts: Sequence["Played"]) -> "Played":
        width = max(part.actions.shape[1] for part in parts)
        return cls(
            [start for part in parts for start in part.starts],
            np.concatenate([_widened(part.actions, width) for part in parts]),
            np.concatenate([_widened(part.pressed, width) for part in parts]),
            np.concatenate([part.luck for part in parts]),
            np.concatenate([part.won for part in parts]),
            any(part.used_memory for part in parts),
        )


class _NoBatchError(Exception):
    """The policy cannot play in a batch from which finished episodes drop out."""


class Rollout:
    """Plays an agent, and asks it nothing about an episode that has ended.

    With `keeps_places`, finished episodes keep their places in the batch. A policy that draws a
    random number for each place needs that for a seed to keep its episodes.

    Keys stick as they do in a single env that is reset with `seed` and then without.
    """

    reads_observations = False
    """Whether `Move.observation` and `Move.masks` are used, and so must outlast the step."""

    def __init__(
        self, agent: Agent, deterministic: bool = True, keeps_places: bool = False, seed: int = 0
    ) -> None:
        self.luck = rng.random_numbers(seed) if agent.task.world.sticky else repeat(0)
        self.agent, self.deterministic, self._keeps_places = agent, deterministic, keeps_places
        self.one_at_a_time = False
        """Whether episodes are played alone, which is slow but right for any policy."""
        self._predict = with_masks(agent.policy.predict)
        may_be_kept = self.reads_observations or not agent.is_ours
        self._envs = cache(partial(agent.task.vector_env, copy=may_be_kept))

    def play(self, starts: Starts, on_end: OnEnd | None = None) -> Played:
        """One episode from each start, all in one batch."""
        states, luck = self.states_at(starts), np.fromiter(self.luck, np.int64, len(starts))
        actions, pressed = keys = np.full((2, len(starts), 1), NOT_PLAYED, dtype=np.int8)
        won, used_memory, length = np.zeros(len(starts), dtype=np.bool_), False, 0
        for move in self.moves(starts, luck):
            if move.number == keys.shape[-1]:
                actions, pressed = keys = _widened(keys, 2 * move.number)
            if move.number == 0:  # it may be beginning again, alone
                keys[:, move.episodes] = NOT_PLAYED
            actions[move.episodes, move.number], won[move.episodes] = move.actions, move.won
            pressed[move.episodes, move.number] = move.pressed
            used_memory, length = (
                used_memory or move.state is not None,
                max(length, move.number + 1),
            )
            if on_end:
                for episode in move.episodes[move.ended].tolist():
                    chosen, real = keys[:, episode, : move.number + 1].tolist()
                    on_end(Ended(episode, chosen, real, int(luck[episode])))
        return Played(states, actions[:, :length], pressed[:, :length], luck, won, used_memory)

    def repeats(self, played: Played, alone: bool = False) -> bool:
        """Whether the same starts and luck, in the opposite order, are played the same."""
        expected = _widened(played.actions, played.actions.shape[1] + 1)[::-1]
        return all(
            np.array_equal(move.actions, expected[move.episodes, move.number])
            for move in self.moves(played.starts[::-1], played.luck[::-1], alone)
        )

    def moves(self, starts: Starts, luck: Array, alone: bool = False) -> Iterator[Move]:
        """If the policy proves unable to play a batch, unfinished episodes begin again alone."""
        unfinished = np.ones(len(starts), dtype=np.bool_)
        if not (alone or self.one_at_a_time):
            try:
                for move in self._together(starts, luck):
                    unfinished[move.episodes[move.ended]] = False
                    yield move
            except _NoBatchError:
                self.one_at_a_time = True
        for episode in np.flatnonzero(unfinished):
            for move in self._together(starts[episode : episode + 1], luck[episode : episode + 1]):
                yield move._replace(episodes=move.episodes + episode)

    def states_at(self, starts: Starts) -> list[Any]:
        if isinstance(starts, list):
            return starts
        envs = self._envs(len(starts))
        envs.reset_to(starts)
        return list(envs.states)

    def _together(self, starts: Starts, luck: Array) -> Iterator[Move]:
        count, limit, envs = len(starts), self.agent.task.move_limit, self._envs(len(starts))
        if isinstance(starts, list):
            first, info = envs.reset(options={"starts": starts})
        else:
            first, info = envs.reset_to(starts)
        envs.seed_slips(luck)
        observation, masks = first.copy(), info["action_mask"].astype(np.bool_)
        first_masks, over = masks.copy(), np.zeros(count, dtype=np.bool_)
        asked, actions, state = np.arange(count), np.zeros(count, dtype=np.int64), None
        for number in range(limit):
            begins = over | (number == 0)
            actions[asked], state = self._ask(observation, masks, begins, state, asked, over)
            if number == 0 and count > 1 and not self._keeps_places:
                _require_known_layout(state, count)
            shown = observation, masks
            observation, _, won, _, info = envs.step(actions)
            masks, live = info["action_mask"].view(np.bool_), np.flatnonzero(~over)
            ended = won[live] | (number == limit - 1)
            keys = actions[live], info.get(PRESSED, actions)[live]
            yield Move(number, live, *keys, won[live], ended, state, *shown, live)
            if ended.all():
                return
            over |= won
            if not self._keeps_places and len(asked) > count - np.count_nonzero(over):
                with suppress(UnknownLayoutError):  # two of its axes are as long, for now
                    kept = np.flatnonzero(~over[asked])
                    state, asked = keep_episodes(state, kept, len(asked)), asked[kept]
            idle = asked[over[asked]]  # these wait at their start, which every policy can answer
            observation[idle], masks[idle] = first[idle], first_masks[idle]

    def _ask(
        self, observation: Array, masks: Array, begins: Array, state: Any, asked: Array, over: Array
    ) -> tuple[Array, Any]:
        policy: Any = self.agent.policy
        is_cut = len(asked) < len(masks)
        is_table = isinstance(policy, Seeded) and hasattr(policy, "action_probabilities")
        if is_table and self._keeps_places and self.agent.samples(self.deterministic):
            live = with_masks(policy.action_probabilities)(masks[~over], observation[~over])
            chances = np.ones(masks.shape, live.dtype)  # the finished draw too, at no question
            chances[~over] = live
            return sample(chances, policy.random), None
        if is_cut:
            observation, masks, begins = observation[asked], masks[asked], begins[asked]
        try:
            answer = self._predict(
                masks,
                observation,
                state=state,
                episode_start=begins,
                deterministic=self.deterministic,
            )
            return checked_answer(self.agent, answer, len(asked))
        except Exception as error:
            if is_cut:  # it may keep a memory for each place outside its state
                raise _NoBatchError from error
            raise


def play(agent: Agent, starts: Starts, deterministic: bool = True) -> Played:
    return Rollout(agent, deterministic).play(starts)


def checked_answer(agent: Agent, answer: Any, count: int) -> tuple[Array, Any]:
    """What `predict` gave, as one valid action for each observation, and the state."""
    if not isinstance(answer, tuple) or len(answer) != 2:
        raise CylinderError(f"predict must return (actions, state), not {quoted(answer)}.")
    array, choices = np.asarray(answer[0]), agent.task.world.action_count
    is_whole = array.size == count and array.dtype.kind in "iu"
    if not is_whole or array.min() < 0 or array.max() >= choices:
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


def _widened(actions: Array, width: int) -> Array:
    wider = np.full((*actions.shape[:-1], width), NOT_PLAYED, actions.dtype)
    wider[..., : actions.shape[-1]] = actions
    return wider
