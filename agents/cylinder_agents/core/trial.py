"""Finds out how a policy can be played, from a few episodes alone and then together.

Alone is how it plays in an env of its own, so those episodes are right whatever the policy does.
"""

import pickle
import random
import sys
from typing import NamedTuple

import numpy as np

from cylinder_agents.core.rollout import OnEnd, Played, Rollout, Starts

_MOVES, _LEAST_EPISODES = 1000, 4

SAMPLES = "Its play does not repeat."
DRAWS = "It draws from a global random generator, so its play may not always repeat."
DEPENDS_ON_BATCH = "Its answers depend on the rest of the batch, so it played each episode alone."


class Trial(NamedTuple):
    played: Played
    """The episodes from the first starts."""
    doubt: str | None
    """Why its play may not be the same every time, if there is such a reason."""


def try_out(rollout: Rollout, starts: Starts, on_end: OnEnd | None = None) -> Trial:
    """Asks at most three times about a move. Afterwards `rollout` plays as suits the policy."""
    parts: list[Played] = []
    moves = 0
    while len(parts) < len(starts) and (moves < _MOVES or len(parts) < _LEAST_EPISODES):
        told = on_end and (lambda ended: on_end(ended._replace(place=len(parts))))
        parts.append(rollout.play(starts[len(parts) : len(parts) + 1], told))
        moves += int(parts[-1].moves[0])
    played = Played.joined(parts)
    return Trial(played, _doubt(rollout, played) if rollout.deterministic else SAMPLES)


def _doubt(rollout: Rollout, played: Played) -> str | None:
    before = global_generators()
    if rollout.repeats(played):
        return None if global_generators() == before else DRAWS
    if (
        rollout.one_at_a_time
        or global_generators() != before
        or not rollout.repeats(played, alone=True)
    ):
        return SAMPLES
    rollout.one_at_a_time = True
    return DEPENDS_ON_BATCH


def global_generators() -> bytes:
    torch = sys.modules.get("torch")
    torch_state = torch.get_rng_state().numpy() if torch else None
    return pickle.dumps([random.getstate(), np.random.get_state(), torch_state])  # noqa: NPY002
