"""A policy that is given to `diagnose` as its logits."""

import gymnasium
import numpy as np
import pytest
import torch

from cylinder_agents import diagnose
from cylinder_agents.tables.envs import read_env
from cylinder_envs import CylinderError

LAKE, GAMMA = "FrozenLake-v1", 0.9
LOGITS = np.random.default_rng(0).normal(size=(16, 4))
SOFTMAX = np.exp(LOGITS) / np.exp(LOGITS).sum(axis=1, keepdims=True)


@pytest.fixture(scope="module")
def lake():
    """Read, and checked against its play, just once."""
    return read_env(LAKE, {})[0]


def value_by_the_table(chances):
    """Of the start, by a linear solve on Gymnasium's own table."""
    moves, rewards = np.zeros((16, 16)), np.zeros(16)
    for state, by_action in gymnasium.make(LAKE).unwrapped.P.items():
        for action, outcomes in by_action.items():
            for chance, after, reward, ends in outcomes:
                rewards[state] += chances[state, action] * chance * reward
                moves[state, after] += chances[state, action] * chance * (not ends)
    return np.linalg.solve(np.eye(16) - GAMMA * moves, rewards)[0]


@pytest.mark.parametrize(
    "logits",
    [
        LOGITS,
        lambda states: LOGITS[states],
        torch.nn.Embedding.from_pretrained(torch.tensor(LOGITS)),
    ],
    ids=["array", "function", "module"],
)
@pytest.mark.parametrize(
    "critic", [{}, {"v": np.zeros(16)}, {"q": -LOGITS}], ids=["none", "v", "q"]
)
def test_logits_sample_by_their_softmax_or_play_the_highest(lake, logits, critic):
    for deterministic, chances in (False, SOFTMAX), (True, np.eye(4)[LOGITS.argmax(axis=1)]):
        found = diagnose(lake, logits=logits, gamma=GAMMA, deterministic=deterministic, **critic)
        assert found.exact
        assert found.policy_value == pytest.approx(value_by_the_table(chances))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"agent": "random", "logits": LOGITS}, "an agent or its logits"),
        ({"logits": "random"}, "is a whole agent"),
        ({"logits": LOGITS[:, :3]}, r"shape \(\d+, 4\)"),
    ],
)
def test_what_is_no_logits_is_refused(lake, given, message):
    with pytest.raises(CylinderError, match=message):
        diagnose(lake, **given)
