"""The behaviour policy of a recording: how it explores, and each action's probability under it.

A probability rests on a claim about the policy: that it always chooses the same, or that it draws
from its `action_probabilities`. We know which holds for our own players. A user's is tested
once the recording is over, so that the test cannot change what is recorded.
"""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from enum import IntEnum
from itertools import cycle, islice
from typing import Any

import numpy as np

from cylinder_agents.core.policy import Agent, PolicyWithMemory, Seeded, with_masks
from cylinder_agents.core.rollout import BATCH_SIZE, Move, Rollout, Starts, checked_answer
from cylinder_agents.core.task import Array
from cylinder_agents.core.trial import DEPENDS_ON_BATCH, try_out
from cylinder_envs.core import rng

_MOVES_TO_REPEAT = (200, 10_000)  # as many as were recorded, within these bounds
_MOVES_TO_DRAW = 50_000


class Claim(IntEnum):
    REPEATS = 0
    DRAWS = 1


class EpsilonRandom(Seeded):
    """A policy whose choice is replaced by a random one with probability `epsilon`."""

    def __init__(self, agent: Agent, epsilon: float) -> None:
        self._agent, self._epsilon = agent, epsilon
        self.chosen: Array = np.empty(0, np.int64)
        """The policy's own choices, the last time that it was asked."""

    def reseed(self, seed: int) -> None:
        super().reseed(rng.scramble(seed + 1))  # not the same numbers as the policy's own
        self._agent.reseed(seed)

    def predict(
        self, observation: Array, *args: Any, action_masks: Any = None, **kwargs: Any
    ) -> Any:
        count, choices = action_masks.shape
        answer = self._agent.predict(observation, *args, action_masks=action_masks, **kwargs)  # type: ignore[misc]
        self.chosen, state = checked_answer(self._agent, answer, count)
        explores = self.random.random(count) < self._epsilon
        actions = np.where(explores, self.random.integers(choices, size=count), self.chosen)
        if isinstance(self._agent.policy, PolicyWithMemory):
            state = self._agent.policy.overruled(state, actions)
        return actions, state


class Behaviour(Rollout):
    """Plays an agent, with `epsilon` mixed in, and notes each action's chance by each claim."""

    def __init__(self, agent: Agent, deterministic: bool, epsilon: float) -> None:
        self._own, self._epsilon = agent, epsilon
        self._explorer = EpsilonRandom(agent, epsilon) if epsilon else None
        if self._explorer:
            agent = replace(agent, name=f"{agent.name}, epsilon {epsilon:g}", policy=self._explorer)
        is_greedy = agent.is_ours and not agent.samples(deterministic)
        self.is_seeded = hasattr(agent.policy, "reseed") and not is_greedy
        super().__init__(agent, deterministic, keeps_places=self.is_seeded)

        self._open_claims = _claims(self._own, deterministic, epsilon)
        self.needs_proof = bool(self._open_claims) and not self._own.is_ours and epsilon < 1
        self.just_ended: deque[list[list[float]]] = deque()
        """For each episode that the last move ended, in turn: by claim, each action's chance."""

    @property
    def claim(self) -> Claim | None:
        """The first that nothing has refuted."""
        return min(self._open_claims, default=None)

    def moves(self, starts: Starts, alone: bool = False) -> Iterator[Move]:
        logs: dict[int, list[list[float]]] = {}
        for move in super().moves(starts, alone):
            if move.number == 0:
                logs.update({episode: [[], []] for episode in move.episodes.tolist()})
            for claim, chances in self._chances_of(move).items():
                for episode, chance in zip(move.episodes.tolist(), chances.tolist(), strict=True):
                    logs[episode][claim].append(chance)
            self.just_ended = deque(map(logs.pop, move.episodes[move.ended].tolist()))
            yield move

    def prove(self, starts: list[Any], moves: int, mean_moves: float) -> Claim | None:
        """Plays on from the recording's starts, to see which claim holds."""

        def enough_for(moves: float) -> list[Any]:
            return list(islice(cycle(starts), min(math.ceil(moves / mean_moves), BATCH_SIZE)))

        with suppress(Exception):  # whatever the policy does now, the recording is whole
            to_repeat = enough_for(float(np.clip(moves, *_MOVES_TO_REPEAT)))
            if Claim.REPEATS in self._open_claims and self._always_chooses_the_same(to_repeat):
                return Claim.REPEATS
            if Claim.DRAWS in self._open_claims and self._draws(enough_for(_MOVES_TO_DRAW)):
                return Claim.DRAWS
        return None

    def _chances_of(self, move: Move) -> dict[Claim, Array]:
        own = {}
        if Claim.REPEATS in self._open_claims:
            own[Claim.REPEATS] = move.actions == self._chosen(move)
        if Claim.DRAWS in self._open_claims and (table := self._stated(move)) is not None:
            own[Claim.DRAWS] = table[np.arange(len(table)), move.actions]
        at_random = self._epsilon / self.agent.task.world.action_count
        return {
            claim: np.minimum((1 - self._epsilon) * chances + at_random, 1)
            for claim, chances in own.items()
        }

    def _chosen(self, move: Move) -> Array:
        return self._explorer.chosen[move.places] if self._explorer else move.actions

    def _stated(self, move: Move) -> Array | None:
        """Its `action_probabilities`, unless this move shows that it does not draw from them."""
        from cylinder_agents.evaluation.tabulation import checked_probabilities  # loads SciPy

        masks, observation = move.masks[move.places], move.observation[move.places]
        with suppress(Exception):  # a method that play does not need must not stop it
            ask = with_masks(self._own.policy.action_probabilities)  # type: ignore[attr-defined]
            table = checked_probabilities("", np.array(ask(masks, observation), float), masks.shape)
            if move.state is None and table[np.arange(len(table)), self._chosen(move)].all():
                return table
        self._open_claims.discard(Claim.DRAWS)
        return None

    def _always_chooses_the_same(self, starts: list[Any]) -> bool:
        doubt = try_out(Rollout(self._own), starts).doubt
        if doubt and not (doubt == DEPENDS_ON_BATCH and self.one_at_a_time):
            return False
        plays = []
        for _ in range(2):  # exploring leads it to states that its own play never reaches
            if self._explorer:
                self._explorer.random = np.random.default_rng(0)
            plays.append(self.play(starts).actions)
        return np.array_equal(plays[0], plays[1])

    def _draws(self, starts: list[Any]) -> bool:
        from cylinder_agents.evaluation.tabulation import _could_come_from

        seen = []
        for move in super().moves(starts):
            if (table := self._stated(move)) is None:
                return False
            rows = [hash(row.tobytes()) for row in move.observation[move.places]]
            seen.append((table, move.masks[move.places], rows, self._chosen(move)))
        return _could_come_from(*map(np.concatenate, zip(*seen, strict=True)))


def _claims(agent: Agent, deterministic: bool, epsilon: float) -> set[Claim]:
    if epsilon == 1:  # its own choice has no weight, so either claim gives the same
        return {Claim.REPEATS}
    has_no_chance = agent.is_ours and not hasattr(agent.policy, "reseed")
    may_repeat = has_no_chance or not agent.samples(deterministic)
    may_draw = hasattr(agent.policy, "action_probabilities") and not (may_repeat and agent.is_ours)
    return {claim for claim, may in zip(Claim, (may_repeat, may_draw), strict=True) if may}
