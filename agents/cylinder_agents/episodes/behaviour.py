"""The behaviour policy of a recording: how it explores, and each action's probability under it.

A probability rests on a claim about the policy: that it always chooses the same, or that it draws
from its `action_probabilities`. We know which holds for our own players. A user's is tested
on the recorded moves once the recording is over, so that the test cannot change what is recorded.
"""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from enum import IntEnum
from typing import Any

import numpy as np

from cylinder_agents.core.policy import Agent, PolicyWithMemory, Seeded, with_masks
from cylinder_agents.core.rollout import Ended, Move, Rollout, Starts, checked_answer
from cylinder_agents.core.task import Array
from cylinder_agents.core.trial import DEPENDS_ON_BATCH, global_generators
from cylinder_envs.core import rng

_MOVES_TO_REPEAT, _DRAWS_TO_TEST = 10_000, 50_000


class Claim(IntEnum):
    REPEATS = 0
    DRAWS = 1


class _Overruled:
    """A policy that is asked as usual, while other actions may be played."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self.chosen: Array = np.empty(0, np.int64)
        """The policy's own choices, the last time that it was asked."""

    def predict(
        self, observation: Array, *args: Any, action_masks: Any = None, **kwargs: Any
    ) -> Any:
        answer = self._agent.predict(observation, *args, action_masks=action_masks, **kwargs)  # type: ignore[misc]
        self.chosen, state = checked_answer(self._agent, answer, len(action_masks))
        actions = self._played()
        if isinstance(self._agent.policy, PolicyWithMemory):
            state = self._agent.policy.overruled(state, actions)
        return actions, state

    def _played(self) -> Array:
        raise NotImplementedError


class EpsilonRandom(_Overruled, Seeded):
    """A policy whose choice is replaced by a random one with probability `epsilon`."""

    def __init__(self, agent: Agent, epsilon: float) -> None:
        super().__init__(agent)
        self._epsilon = epsilon

    def reseed(self, seed: int) -> None:
        super().reseed(rng.scramble(seed + 1))  # not the same numbers as the policy's own
        self._agent.reseed(seed)

    def _played(self) -> Array:
        count, choices = len(self.chosen), self._agent.task.world.action_count
        explores = self.random.random(count) < self._epsilon
        return np.where(explores, self.random.integers(choices, size=count), self.chosen)


class _Led(_Overruled):
    """A policy that is led through one recorded episode."""

    def __init__(self, agent: Agent, actions: list[int]) -> None:
        super().__init__(agent)
        self._actions = iter(actions)

    def _played(self) -> Array:
        return np.array([next(self._actions)])


class Behaviour(Rollout):
    """Plays an agent, with `epsilon` mixed in, and notes each action's chance by each claim."""

    reads_observations = True

    def __init__(self, agent: Agent, deterministic: bool, epsilon: float, seed: int) -> None:
        self._own, self._epsilon = agent, epsilon
        self._explorer = EpsilonRandom(agent, epsilon) if epsilon else None
        if self._explorer:
            agent = replace(agent, name=f"{agent.name}, epsilon {epsilon:g}", policy=self._explorer)
        is_greedy = agent.is_ours and not agent.samples(deterministic)
        self.is_seeded = hasattr(agent.policy, "reseed") and not is_greedy
        super().__init__(agent, deterministic, self.is_seeded, seed)

        self._open_claims = _claims(self._own, deterministic, epsilon)
        self.needs_proof = bool(self._open_claims) and not self._own.is_ours and epsilon < 1
        self._at_random = epsilon / agent.task.world.action_count
        self._just_ended: deque[list[list[float]]] = deque()
        self._to_repeat: list[tuple[Any, Ended, list[float]]] = []
        self._draws: list[tuple[Array, Array, list[int], Array]] = []
        self._moves_kept = self._draws_kept = 0

    @property
    def claim(self) -> Claim | None:
        """The first that nothing has refuted."""
        return min(self._open_claims, default=None)

    def moves(self, starts: Starts, luck: Array, alone: bool = False) -> Iterator[Move]:
        logs: dict[int, list[list[float]]] = {}
        for move in super().moves(starts, luck, alone):
            if move.number == 0:
                logs.update({episode: [[], []] for episode in move.episodes.tolist()})
            for claim, chances in self._chances_of(move).items():
                for episode, chance in zip(move.episodes.tolist(), chances.tolist(), strict=True):
                    logs[episode][claim].append(chance)
            self._just_ended = deque(map(logs.pop, move.episodes[move.ended].tolist()))
            yield move

    def chances_in(self, start: Any, ended: Ended) -> list[list[float]]:
        """By claim, each action's chance. Ask about each episode in turn, as it ends."""
        by_claim = self._just_ended.popleft()
        if self.needs_proof and self._moves_kept < _MOVES_TO_REPEAT:
            self._to_repeat.append((start, ended, by_claim[Claim.REPEATS]))
            self._moves_kept += len(ended.actions)
        return by_claim

    def prove(self, doubt: str | None) -> Claim | None:
        """The claim that holds, given what a trial found. It asks about a move once at most."""
        from cylinder_agents.evaluation.tabulation import could_come_from  # loads SciPy

        if Claim.REPEATS in self._open_claims and (
            doubt == DEPENDS_ON_BATCH or (doubt is None and self._repeats_alone())
        ):
            return Claim.REPEATS
        seen = map(np.concatenate, zip(*self._draws, strict=True))
        return Claim.DRAWS if Claim.DRAWS in self._open_claims and could_come_from(*seen) else None

    def _chances_of(self, move: Move) -> dict[Claim, Array]:
        own = {}
        if Claim.REPEATS in self._open_claims:
            own[Claim.REPEATS] = move.actions == self._chosen(move)
        if Claim.DRAWS in self._open_claims and (table := self._stated(move)) is not None:
            own[Claim.DRAWS] = table[np.arange(len(table)), move.actions]
            if self.needs_proof and self._draws_kept < _DRAWS_TO_TEST:
                rows = [hash(row.tobytes()) for row in move.observation[move.places]]
                self._draws.append((table, move.masks[move.places], rows, self._chosen(move)))
                self._draws_kept += len(rows)
        return {
            claim: np.minimum((1 - self._epsilon) * chances + self._at_random, 1)
            for claim, chances in own.items()
        }

    def _chosen(self, move: Move) -> Array:
        return self._explorer.chosen[move.places] if self._explorer else move.actions

    def _stated(self, move: Move) -> Array | None:
        """Its `action_probabilities`, unless this move shows that it does not draw from them."""
        from cylinder_agents.evaluation.tabulation import checked_probabilities  # loads SciPy

        masks, observation = move.masks[move.places], move.observation[move.places]
        if _tells_its_draws(self._own):
            chances = self._own.policy.latest_probabilities()[move.places]  # type: ignore[attr-defined]
            return checked_probabilities("Its probabilities", chances.astype(float), masks.shape)
        with suppress(Exception):  # a method that play does not need must not stop it
            ask = with_masks(self._own.policy.action_probabilities)  # type: ignore[attr-defined]
            table = checked_probabilities("", np.array(ask(masks, observation), float), masks.shape)
            if move.state is None and table[np.arange(len(table)), self._chosen(move)].all():
                return table
        self._open_claims.discard(Claim.DRAWS)
        return None

    def _repeats_alone(self) -> bool:
        before = global_generators()
        with suppress(Exception):  # whatever the policy does now, the recording is whole
            repeats = all(self._agrees_with(*episode) for episode in self._to_repeat)
            return repeats and global_generators() == before
        return False

    def _agrees_with(self, start: Any, ended: Ended, chances: list[float]) -> bool:
        led = _Led(self._own, ended.actions)
        moves = Rollout(replace(self._own, policy=led)).moves([start], np.array([ended.luck]))
        return all(
            (led.chosen[0] == action) == (chance > self._at_random)
            for action, chance, _ in zip(ended.actions, chances, moves, strict=True)
        )


def _tells_its_draws(agent: Agent) -> bool:
    """A network with memory has no table, but knows what it has just drawn from."""
    return agent.is_ours and hasattr(agent.policy, "latest_probabilities")


def _claims(agent: Agent, deterministic: bool, epsilon: float) -> set[Claim]:
    if epsilon == 1:  # its own choice has no weight, so either claim gives the same
        return {Claim.REPEATS}
    has_no_chance = agent.is_ours and not hasattr(agent.policy, "reseed")
    may_repeat = has_no_chance or not agent.samples(deterministic)
    has_chances = hasattr(agent.policy, "action_probabilities") or _tells_its_draws(agent)
    may_draw = has_chances and not (may_repeat and agent.is_ours)
    return {claim for claim, may in zip(Claim, (may_repeat, may_draw), strict=True) if may}
