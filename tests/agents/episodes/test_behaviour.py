import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from cylinder_agents import load_agent, record
from cylinder_agents.core.policy import sample
from cylinder_envs import CylinderError, read_episodes
from cylinder_envs.episodes import file

pytestmark = pytest.mark.usefixtures("empty_folder")

ENV, UP = "MazeClassic-v0", 2
LEANING = np.array([0.1, 0.05, 0.7, 0.15])


def recorded(agent, env=ENV, **settings):
    record(env, agent, "a.jsonl", overwrite=True, **{"episodes": 40} | settings)
    return list(read_episodes("a.jsonl"))


def up(observation):
    return np.full(len(observation), UP)


class Leaning:
    """Draws by `real`, and says that it draws by LEANING."""

    def __init__(self, real=LEANING, always_draws=False):
        self.real, self.always_draws, self.random = real, always_draws, np.random.default_rng(0)

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        if deterministic and not self.always_draws:
            return up(observation), None
        return sample(np.tile(self.real, (len(observation), 1)), self.random), None

    def action_probabilities(self, observation):
        return np.tile(LEANING, (len(observation), 1))


class Broken(Leaning):
    def action_probabilities(self, observation):
        raise NotImplementedError


@pytest.mark.parametrize(
    ("agent", "settings", "chances"),
    [
        ("random", {}, [0.25] * 4),
        (up, {"episodes": 1}, [0, 0, 1, 0]),
        (up, {"epsilon": 0.4}, [0.1, 0.1, 0.7, 0.1]),
        (Leaning(), {}, [0, 0, 1, 0]),
        (Leaning(), {"deterministic": False}, LEANING),
        (Leaning(always_draws=True), {}, LEANING),
        (Leaning(), {"deterministic": False, "epsilon": 0.2}, 0.8 * LEANING + 0.05),
        (Broken(), {"deterministic": False, "epsilon": 1, "episodes": 3}, [0.25] * 4),
    ],
)
def test_each_action_has_its_probability(agent, settings, chances):
    for episode in set(recorded(agent, **settings)):
        assert episode.probabilities == pytest.approx(np.take(chances, episode.trail.actions))


def seldom_strays(observation, random=np.random.default_rng(0)):  # noqa: B008
    return np.where(random.random(len(observation)) < 0.02, 0, UP)


def lost_off_its_path(cells, random=np.random.default_rng(0)):  # noqa: B008
    return np.where(cells[:, 0] % 9 == 47 % 9, UP, random.choice([0, UP], len(cells)))


@pytest.mark.parametrize(
    ("agent", "settings"),
    [
        (seldom_strays, {}),
        (lost_off_its_path, {"epsilon": 0.3, "start": 47, "observation": "raw", "reveal": True}),
        (Leaning([0.1, 0.05, 0.65, 0.2]), {"deterministic": False, "episodes": 400}),
        (Leaning([0, 0, 1, 0]), {"deterministic": False}),
        (Broken(), {"deterministic": False}),
    ],
)
def test_a_probability_that_is_not_known_is_left_out(agent, settings):
    assert {episode.probabilities for episode in recorded(agent, **settings)} == {None}


@pytest.mark.parametrize("episodes", [1, 30])
@pytest.mark.parametrize("settings", [{}, {"epsilon": 0.3}, {"deterministic": False}])
@pytest.mark.parametrize("always_draws", [False, True])
def test_a_recorded_move_costs_at_most_three_questions(episodes, settings, always_draws):
    asked = []

    class Counted(Leaning):
        def predict(self, observation, state=None, episode_start=None, deterministic=False):
            asked.append(len(observation))
            return super().predict(observation, state, episode_start, deterministic)

    found = recorded(Counted(always_draws=always_draws), episodes=episodes, **settings)
    assert all(episode.probabilities for episode in found)
    assert sum(asked) <= 3 * sum(len(episode.trail.actions) for episode in found)


def test_epsilon_mixes_with_the_choice_of_a_player_with_memory():
    agent = load_agent("Maze-v0", "wall-follower")
    env = gymnasium.make("Cylinder/Maze-v0", **agent.options)
    for episode in recorded("wall-follower", "Maze-v0", episodes=4, epsilon=0.2):
        observation, state = env.reset(options={"start": episode.trail.states[0]})[0], None
        for action, chance in zip(episode.trail.actions, episode.probabilities, strict=True):
            own, state = agent.predict(observation, state)
            assert chance == pytest.approx(0.85 if action == own else 0.05)
            state = agent.policy.overruled(state, np.array([action]))
            observation = env.step(action)[0]
    (sure,) = recorded("explorer", "Maze-v0", episodes=1, deterministic=False)
    assert set(sure.probabilities) == {1}


@pytest.mark.heavy
def test_a_recurrent_network_has_the_probabilities_that_sb3_gives_the_whole_episode():
    import torch

    agent = load_agent("Maze-v0", "pretrained:maze-lstm")
    network, env = agent.policy._network, gymnasium.make("Cylinder/Maze-v0", **agent.options)
    blank = (torch.zeros(network.lstm_hidden_state_shape),) * 2
    for episode in recorded(agent, "Maze-v0", episodes=6, deterministic=False, epsilon=0.2):
        actions = episode.trail.actions
        seen = [env.reset(options={"start": episode.trail.states[0]})[0]]
        seen += [env.step(action)[0] for action in actions[:-1]]
        found, _ = network.get_distribution(
            torch.tensor(np.array(seen)), blank, torch.zeros(len(seen))
        )
        own = found.log_prob(torch.tensor(actions)).exp().detach().numpy()
        assert episode.probabilities == pytest.approx(0.8 * own + 0.05, abs=1e-4)


def test_probabilities_are_those_under_the_masks():
    class AnyOpenKey(Leaning):
        def predict(
            self, rows, state=None, episode_start=None, deterministic=False, *, action_masks
        ):
            return sample(self.action_probabilities(rows, action_masks), self.random), None

        def action_probabilities(self, observation, action_masks):
            return action_masks / action_masks.sum(axis=1, keepdims=True)

    env = gymnasium.make("Cylinder/Maze-v0")
    for episode in recorded(AnyOpenKey(), "Maze-v0", episodes=12, deterministic=False):
        infos = [env.reset(options={"start": episode.trail.states[0]})[1]]
        infos += [env.step(action)[4] for action in episode.trail.actions[:-1]]
        assert episode.probabilities == pytest.approx([1 / i["action_mask"].sum() for i in infos])


def test_probabilities_never_make_a_line_too_long_to_read(monkeypatch):
    monkeypatch.setattr(file, "MAX_LINE_CHARACTERS", 1000)
    (episode,) = recorded("random", "Maze-v0", episodes=1)
    assert (len(episode.trail.actions), episode.probabilities) == (200, None)


@pytest.mark.parametrize("bad", [[1] * 5, [0] * 6, [1.5] * 6, [True] * 6, [float("nan")] * 6, 1])
def test_probabilities_that_cannot_be_are_refused(bad):
    (episode,) = recorded("optimal", episodes=1, start=47)
    Path("a.jsonl").write_text(json.dumps(episode.to_json() | {"probabilities": bad}))
    with pytest.raises(CylinderError, match=r"line 1: .*'probabilities' must be"):
        list(read_episodes("a.jsonl"))
