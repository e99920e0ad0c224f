"""Networks that see pixels: ours from a config, and other people's."""

from functools import partial

import gymnasium
import minari
import numpy as np
import pytest
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize

from cylinder_agents import diagnose, evaluate, load_agent, make_vec_env, record, train
from cylinder_agents.learning.config import load_config
from cylinder_agents.learning.training import check
from cylinder_envs import CylinderError, read_episodes
from cylinder_envs.support import memory

TINY, LIMIT = "LadderTiny-v0", 6
NARROW = {"features_extractor_kwargs": {"features_dim": 16}}
stack = partial(VecFrameStack, n_stack=3)


def single_env(env=TINY, **options):
    options = {"observation": "pixels", "max_episode_steps": LIMIT} | options
    return gymnasium.make(f"Cylinder/{env}", **options)


@pytest.fixture
def config(tmp_path):
    def write(algorithm, hyperparameters="", observation="pixels"):
        path = tmp_path / "pixels.toml"
        path.write_text(
            f"env = '{TINY}'\nalgorithm = '{algorithm}'\nsteps = 64\nn_envs = 8\nevaluations = 1\n"
            f"options = {{ observation = '{observation}', max_episode_steps = {LIMIT} }}\n"
            f"[hyperparameters]\n{hyperparameters}"
        )
        return path

    return write


def untrained(envs, algorithm=PPO, **policy):
    """With weights large enough that every pixel has a say in the action."""
    name = "CnnLstmPolicy" if algorithm is RecurrentPPO else "CnnPolicy"
    settings = {"buffer_size": 64} if algorithm is DQN else {"n_steps": 16, "batch_size": 16}
    settings |= {} if algorithm is DQN else {"n_epochs": 1}
    model = algorithm(name, envs, seed=0, device="cpu", policy_kwargs=NARROW | policy, **settings)
    model.learn(16)
    for weights in model.policy.parameters():
        torch.nn.init.normal_(weights, std=0.2 if weights.ndim > 1 else 0.001)
        if weights.ndim > 1:  # or one action would be the best for nearly every image
            weights.data -= weights.data.flatten(1).mean(1).reshape(-1, *[1] * (weights.ndim - 1))
    return model


def moves_by_hand(predict):
    """The mean over every start, played in the single env."""
    env, moves = single_env(), 0
    game = env.unwrapped.game
    for number in game.starts:
        seen, _ = env.reset(options={"start": game.write_start(game.start_at(number))})
        ends = []
        while not any(ends):
            seen, _, *ends, _ = env.step(int(predict(seen, deterministic=True)[0]))
            moves += 1
    return moves / len(game.starts)


@pytest.mark.parametrize(
    ("algorithm", "hyperparameters"),
    [
        ("PPO", "n_steps = 8\nn_epochs = 1"),
        ("RecurrentPPO", "n_steps = 8\nn_epochs = 1\npolicy_kwargs = { lstm_hidden_size = 8 }"),
        *(
            pytest.param(*case, marks=pytest.mark.heavy)
            for case in [("DQN", "buffer_size = 64"), ("A2C", ""), ("MaskablePPO", "n_steps = 8")]
        ),
    ],
)
def test_a_config_trains_a_cnn_that_is_scored_and_diagnosed(
    config, tmp_path, algorithm, hyperparameters
):
    run = train(config(algorithm, hyperparameters), tmp_path / "run")
    assert b"features_extractor.cnn.0.weight" in (run / "best.safetensors").read_bytes()
    score = evaluate(TINY, run, max_episode_steps=LIMIT)
    assert (score.exact, score.observes) == (True, "pixels")
    assert np.isfinite(diagnose(TINY, run, episodes=16, max_episode_steps=LIMIT).estimate)


def test_a_model_and_its_zip_score_as_in_their_own_env(tmp_path):
    model = untrained(single_env())
    model.save(tmp_path / "cnn.zip")
    expected = moves_by_hand(model.predict)
    assert expected < LIMIT
    for agent in (model, tmp_path / "cnn.zip"):
        score = evaluate(TINY, agent, trust=True, max_episode_steps=LIMIT)
        assert (score.exact, score.mean_moves) == (True, pytest.approx(expected))


@pytest.mark.parametrize(
    ("algorithm", "layers", "named"),
    [
        (PPO, [stack], {}),
        (DQN, [stack], {}),
        (RecurrentPPO, [stack], {}),
        (PPO, [partial(stack, channels_order="last")], {"frame_stack": 3}),
        (PPO, [partial(VecNormalize, norm_obs=False), stack], {}),
        (PPO, [stack, VecNormalize], {}),
    ],
)
def test_stacked_and_scaled_images_are_shown_as_in_training(tmp_path, algorithm, layers, named):
    envs, plain = (
        make_vec_env(TINY, 4, observation="pixels", max_episode_steps=LIMIT) for _ in range(2)
    )
    for layer in layers:
        envs = layer(envs)
    model = untrained(envs, algorithm, normalize_images=VecNormalize not in layers)
    model.save(tmp_path / "cnn.zip")
    if statistics := model.get_vec_normalize_env():
        statistics.save(tmp_path / "vecnormalize.pkl")
        statistics.training = False

    for agent in (model, tmp_path / "cnn.zip"):
        agent = load_agent(TINY, agent, trust=True, **({} if agent is model else named))
        envs.seed(5)
        plain.seed(5)
        seen, shown, begins = envs.reset(), plain.reset(), np.ones(4, bool)
        memories, state, played = None, None, set()
        for _ in range(3 * LIMIT):
            theirs, memories = model.predict(seen, memories, begins, deterministic=True)
            ours, state = agent.predict(shown, state, begins, True)
            assert ours.tolist() == theirs.tolist()
            seen, (shown, _, begins, _) = envs.step(theirs)[0], plain.step(theirs)
            played.update(theirs)
        assert len(played) > 1


def test_make_vec_env_shows_the_pixels_of_single_envs():
    ours = make_vec_env(TINY, 3, observation="pixels", max_episode_steps=LIMIT)
    theirs = DummyVecEnv([single_env] * 3)
    ours.seed(1)
    theirs.seed(1)
    np.testing.assert_array_equal(ours.reset(), theirs.reset(), strict=True)
    for actions in np.random.default_rng(0).integers(3, size=(3 * LIMIT, 3)):
        np.testing.assert_array_equal(ours.step(actions)[0], theirs.step(actions)[0], strict=True)


@pytest.mark.filterwarnings("ignore:.*is set to None")
def test_exports_hold_the_very_pixels(tmp_path, cli, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    file, env, shown = tmp_path / "played.jsonl", single_env(max_episode_steps=99), []
    record(TINY, "optimal", file, episodes=3)
    for episode in read_episodes(file):
        start = env.unwrapped.game.write_start(episode.trail.states[0])
        first, _ = env.reset(options={"start": start})
        shown.append([first, *(env.step(action)[0] for action in episode.trail.actions)])

    pixels = ["--set", "observation=pixels"]
    assert cli("export", file, "--out", tmp_path / "a.npz", *pixels).code == 0
    with np.load(tmp_path / "a.npz") as arrays:
        expected = np.concatenate(shown)
        np.testing.assert_array_equal(arrays["observations"], expected, strict=True)
    assert cli("export", file, "--minari", "ladder/pixels-v0", *pixels).code == 0
    for episode, images in zip(minari.load_dataset("ladder/pixels-v0"), shown, strict=True):
        np.testing.assert_array_equal(episode.observations, np.array(images), strict=True)


def test_a_buffer_of_images_is_reckoned_as_sb3_allots_it(config, monkeypatch):
    buffer = DQN("CnnPolicy", single_env(), buffer_size=100).replay_buffer
    size = (buffer.observations.nbytes + buffer.next_observations.nbytes) * 10**5
    large = load_config(config("DQN", "buffer_size = 1e7"))
    monkeypatch.setattr(memory, "machine_memory", lambda: 3 * size)
    check(large)
    monkeypatch.setattr(memory, "machine_memory", lambda: size)
    with pytest.raises(CylinderError, match="mostly for the buffer"):
        check(large)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        (["QLearning"], 'needs observation = "index"'),
        (["ValueLearning"], 'needs observation = "features"'),
        (["PPO", "policy_kwargs.features_extractor_kwargs.features_dim = 0"], "features_dim is 0"),
        (["PPO", "policy_kwargs.features_extractor_kwargs = {}", "raw"], "is for the CNN"),
    ],
)
def test_what_does_not_suit_the_observation_is_refused(config, settings, complaint):
    with pytest.raises(CylinderError, match=complaint):
        check(load_config(config(*settings)))


@pytest.mark.heavy
def test_a_cnn_learns_the_tiny_ladder_from_pixels(tmp_path):
    score = evaluate(TINY, train("ladder-tiny-pixels", tmp_path / "run", steps=40_000))
    assert (score.exact, score.observes) == (True, "pixels")
    assert score.ratio < 1.15 < evaluate(TINY, "greedy").ratio
