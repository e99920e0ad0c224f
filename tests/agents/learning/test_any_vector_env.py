"""The loops of PQN and GruPPO on envs that are not ours, held to values worked out by hand."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv

from cylinder_agents.learning.gru_ppo import train_gru_ppo
from cylinder_agents.learning.pqn import train_pqn
from cylinder_envs import CylinderError

GAMMA = 0.8
FORK, RICH, POOR, MASKED = range(4)
ONE_HOT = np.eye(4, dtype=np.float32)
# State: for each action its reward, the state shown next, terminated and truncated.
RULES = {
    FORK: [(0, RICH, False, True), (0.3, RICH, True, False), (0, MASKED, False, False)],
    RICH: [(1, POOR, True, False)] * 3,
    POOR: [(-1, RICH, True, False)] * 3,
    MASKED: [None, (-2, MASKED, True, False), None],
}
ACTION_VALUES = [[GAMMA, 0.3, -2 * GAMMA], [1] * 3, [-1] * 3]


class Fork(gymnasium.Env):
    """Its actions count from 5. Only one state gives a mask, and that is all zeros at the end."""

    observation_space, action_space = spaces.Box(0, 1, (4,)), spaces.Discrete(3, start=5)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.np_random.integers(3)
        return ONE_HOT[self.state].copy(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        reward, self.state, terminated, truncated = RULES[self.state][action - 5]
        mask = np.array([0, not terminated, 0], np.int8)
        info = {"action_mask": mask} if self.state == MASKED else {}
        return ONE_HOT[self.state].copy(), reward, terminated, truncated, info


class Cue(gymnasium.Env):
    """Shows a cue, and pays for repeating it one move later. Half the episodes hide the cue,
    which is then the last episode's: only a memory that crosses episodes can know it."""

    observation_space, action_space = spaces.Discrete(4, start=-1), spaces.Discrete(2)
    cue = 0

    def __init__(self, answers):
        self.answers = answers

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.moves, self.shows = 0, self.np_random.random() < 0.5
        self.cue = int(self.np_random.integers(2)) if self.shows else self.cue
        return self.cue if self.shows else -1, {}

    def step(self, action):
        self.moves += 1
        if self.moves == 2:
            self.answers[self.shows].append(action == self.cue)
        return 2, float(self.moves == 2 and action == self.cue), self.moves == 2, False, {}


@pytest.mark.parametrize("n_steps", [1, 3])
def test_pqn_learns_the_true_action_values(n_steps):
    envs = SyncVectorEnv([Fork] * 16)
    network = train_pqn(
        envs, 6000, gamma=GAMMA, net_arch=[16], exploration=0.5, n_steps=n_steps, q_lambda=0.5,
        learning_rate={"start": 0.03, "end": 0},
    )  # fmt: skip
    values = network(torch.eye(4)).detach().numpy()
    assert values[:MASKED] == pytest.approx(np.array(ACTION_VALUES), abs=0.05)
    assert values[MASKED, 1] == pytest.approx(-2, abs=0.05)


def test_gru_ppo_learns_the_best_action_and_the_true_values():
    envs = SyncVectorEnv([Fork] * 16)
    network = train_gru_ppo(envs, 6000, gamma=GAMMA, width=16, gru_size=8, n_steps=8)
    outputs = network(torch.eye(4)[None, :MASKED], torch.zeros(3, 8), torch.zeros(1, 3))
    assert outputs.logits[0, FORK].softmax(dim=0)[0] > 0.9
    assert outputs.values[0].tolist() == pytest.approx([GAMMA, 1, -1], abs=0.1)


def test_gru_ppo_remembers_within_an_episode_and_not_across_two():
    answers = {True: [], False: []}
    train_gru_ppo(SyncVectorEnv([lambda: Cue(answers)] * 16), 8000, width=16, gru_size=8, n_steps=8)
    assert np.mean(answers[True][-500:]) > 0.95
    assert np.mean(answers[False][-500:]) == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize("train", [train_pqn, train_gru_ppo])
def test_a_seed_repeats_and_the_callers_generator_is_left_alone(train):
    before = torch.get_rng_state()
    first, again, other = (
        train(gymnasium.make_vec("CartPole-v1", 4, "sync"), 200, seed).output.weight
        for seed in (1, 1, 2)
    )
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize("train", [train_pqn, train_gru_ppo])
def test_envs_that_the_loops_would_misread_are_refused(train):
    for envs, message in [
        (gymnasium.make("CartPole-v1"), "takes a vector env"),
        (gymnasium.make_vec("Pendulum-v1", 4, "sync"), "actions must be Discrete"),
        (gymnasium.make_vec("Blackjack-v1", 4, "sync"), "must be a Box or Discrete"),
        (gymnasium.make_vec("Cylinder/Maze-v0", 4, autoreset_mode="SameStep"), "not SameStep"),
        (gymnasium.make_vec("Cylinder/Maze-v0", 4, autoreset_mode="Disabled"), "not Disabled"),
    ]:
        with pytest.raises(CylinderError, match=message):
            train(envs, 100)
