"""The behaviour policy of a recording: how it explores, and each action's probability under it.

A probability rests on a claim about the policy: that it always chooses the same, or that it draws
from its `action_probabilities`. We know which holds for our own players. A user's is tested on
the recorded moves, since a wrong probability is worse than none. It must repeat its first 10,000
moves, or else its first 50,000 draws must agree with its probabilities.
"""

from contextlib import suppress
from enum import IntEnum
from typing import Any

import numpy as np

from cylinder_agents.core.policy import Agent, with_masks
from cylinder_agents.core.rollout import Move, Played, Rollout
from cylinder_agents.core.task import Array
from cylinder_agents.core.trial import Repetition, repetition_of
from cylinder_agents.evaluation.tabulation import checked_probabilities, could_come_from

_MOVES_TO_REPEAT, _DRAWS_TO_TEST = 10_000, 50_000


class Claim(IntEnum):
    REPEATS = 0
    DRAWS = 1


class Behaviour:
    """Plays an agent with `epsilon` mixed in, and notes each action's chance by each claim."""

    def __init__(self, agent: Agent, deterministic: bool, epsilon: float, seed: int) -> None:
        agent.reseed(seed)
        self._agent, self._rollout = agent, Rollout(agent, deterministic, seed)
        self._epsilon, self._random = epsilon, np.random.default_rng([seed, 1])
        self._open_claims = _claims(agent, deterministic, epsilon)
        self.needs_proof = bool(self._open_claims) and not agent.is_ours and epsilon < 1
        self.is_on_trial = not agent.is_ours and deterministic
        """Whether episodes are still to be played alone, to see if its play repeats."""
        self._alone: list[Played] = []
        self._draws: list[tuple[Array, Array, list[int], Array]] = []
        self._moves_alone = self._draws_kept = 0

    @property
    def claim(self) -> Claim | None:
        """The first that nothing has refuted."""
        return min(self._open_claims, default=None)

    def play(self, starts: list[Any]) -> tuple[Played, Array]:
        """The episodes, and an array of episodes by claims by moves with each action's chance."""
        if self.is_on_trial and self._moves_alone >= _MOVES_TO_REPEAT:
            self._end_trial()
        noted: list[tuple[Array, int, Array]] = []
        played = self._rollout.play(
            starts,
            self._explore if self._epsilon else None,
            lambda move: noted.append((move.episodes, move.number, self._chances_of(move))),
        )
        chances = np.zeros((len(starts), len(Claim), played.actions.shape[1]))
        for episodes, number, by_claim in noted:
            if number < chances.shape[-1]:  # an episode that began again alone may be shorter
                chances[episodes, :, number] = by_claim
        if self.is_on_trial:
            self._alone.append(played)
            self._moves_alone += int(played.moves.sum())
        return played, chances

    def prove(self) -> Claim | None:
        """The claim that holds, once the recording is over."""
        if self.is_on_trial:
            with suppress(Exception):  # whatever the policy does now, the recording is whole
                self._end_trial()
        if self.claim is Claim.REPEATS and not self.is_on_trial:
            return self.claim
        seen = map(np.concatenate, zip(*self._draws, strict=True))
        return Claim.DRAWS if Claim.DRAWS in self._open_claims and could_come_from(*seen) else None

    def _end_trial(self) -> None:
        play = repetition_of(self._rollout, Played.joined(self._alone))
        if play not in (Repetition.REPEATS, Repetition.DEPENDS_ON_BATCH) and self._epsilon < 1:
            self._open_claims.discard(Claim.REPEATS)
        self.is_on_trial = False

    def _explore(self, _number: int, _episodes: Array, choices: Array) -> Array:
        explores = self._random.random(len(choices)) < self._epsilon
        at_random = self._random.integers(self._agent.task.action_count, size=len(choices))
        return np.where(explores, at_random, choices)

    def _chances_of(self, move: Move) -> Array:
        own = np.zeros((len(move.episodes), len(Claim)))
        own[:, Claim.REPEATS] = move.actions == move.choices
        if Claim.DRAWS in self._open_claims and (table := self._stated(move)) is not None:
            own[:, Claim.DRAWS] = table[np.arange(len(table)), move.actions]
            if self.needs_proof and self._draws_kept < _DRAWS_TO_TEST:
                situations = [hash(row.tobytes()) for row in move.observation[move.places]]
                self._draws.append((table, move.masks[move.places], situations, move.choices))
                self._draws_kept += len(situations)
        at_random = self._epsilon / self._agent.task.action_count
        return np.minimum((1 - self._epsilon) * own + at_random, 1)

    def _stated(self, move: Move) -> Array | None:
        """Its `action_probabilities`, unless this move shows that it does not draw from them."""
        policy: Any = self._agent.policy
        masks, observation = move.masks[move.places], move.observation[move.places]
        if _tells_its_draws(self._agent):
            chances = policy.latest_probabilities()[move.places]
            return checked_probabilities("Its probabilities", chances.astype(float), masks.shape)
        with suppress(Exception):  # a method that play does not need must not stop it
            chances = np.array(with_masks(policy.action_probabilities)(masks, observation), float)
            table = checked_probabilities("", chances, masks.shape)
            if not move.has_memory and table[np.arange(len(table)), move.choices].all():
                return table
        self._open_claims.discard(Claim.DRAWS)
        return None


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
