"""Other people's algorithms and wrappers, on our ids as `gymnasium.make` gives them."""

import re
import subprocess
import sys
from pathlib import Path

import av
import gymnasium
import numpy as np
import pytest
import yaml
from gymnasium import wrappers
from gymnasium.utils.env_checker import data_equivalence
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.vec_env import SubprocVecEnv

from cylinder_agents import load_agent, solve
from cylinder_envs.registry import env_specs

STEP = ("observation", "reward", "terminated", "truncated")
ROLLOUT = {"n_steps": 16, "batch_size": 16, "n_epochs": 1}
ALGORITHMS = [
    (PPO, "MlpPolicy", ROLLOUT),
    (A2C, "MlpPolicy", {}),
    (DQN, "MlpPolicy", {"learning_starts": 8, "buffer_size": 100}),
    (MaskablePPO, "MlpPolicy", ROLLOUT),
    (RecurrentPPO, "MlpLstmPolicy", ROLLOUT | {"policy_kwargs": {"lstm_hidden_size": 8}}),
]


def full_id(env_id):
    return f"cylinder_envs:Cylinder/{env_id}"


def assert_learns_on(env, algorithm, policy, settings):
    model = algorithm(policy, env, seed=0, device="cpu", **settings)
    before = model.policy.parameters_to_vector()
    after = model.learn(16).policy.parameters_to_vector()
    assert np.isfinite(after).all()
    assert (after != before).any()


def test_every_algorithm_trains_with_no_wrapper(env_id):
    for each in ALGORITHMS:
        assert_learns_on(gymnasium.make(full_id(env_id)), *each)


@pytest.mark.heavy
@pytest.mark.parametrize("game", ["Ladder", "Maze"])
def test_every_algorithm_trains_in_spawned_processes(game):
    """One batch holds every id that has the game's own size, and so its spaces."""
    space = gymnasium.make(full_id(f"{game}-v0")).observation_space
    ids = [i for i in map(full_id, env_specs()) if gymnasium.make(i).observation_space == space]
    assert len(ids) > 1
    envs = SubprocVecEnv([lambda name=name: gymnasium.make(name) for name in ids], "spawn")
    try:
        for each in ALGORITHMS:
            assert_learns_on(envs, *each)
    finally:
        envs.close()


@pytest.mark.heavy
def test_spawned_async_envs_play_as_the_compiled_batch(env_id):
    limit = {"max_episode_steps": 5}
    remote = gymnasium.make_vec(full_id(env_id), 1, "async", {"context": "spawn"}, **limit)
    native = gymnasium.make_vec(full_id(env_id), 1, **limit)
    try:
        assert data_equivalence(remote.reset(seed=4), native.reset(seed=4), exact=True)
        for actions in np.random.default_rng(0).integers(4, size=(20, 1)):
            assert data_equivalence(remote.step(actions), native.step(actions), exact=True)
    finally:
        remote.close()


@pytest.mark.heavy
def test_statistics_frame_stacking_and_video(env_id, tmp_path):
    env = gymnasium.make(full_id(env_id), render_mode="rgb_array", max_episode_steps=4)
    env = wrappers.RecordVideo(env, tmp_path / "videos", disable_logger=True)
    env = wrappers.FrameStackObservation(wrappers.RecordEpisodeStatistics(env), 3)
    env.reset(seed=0)
    frames, *_, info = [env.step(1) for _ in range(4)][-1]
    env.close()
    assert frames in env.observation_space
    assert (info["episode"]["l"], info["episode"]["r"]) == (4, -4)
    with av.open(tmp_path / "videos" / "rl-video-episode-0.mp4") as video:
        assert len(list(video.decode())) == 5


def test_vector_wrappers_on_the_compiled_batch():
    envs = wrappers.vector.RecordEpisodeStatistics(
        gymnasium.make_vec(full_id("LadderClassic-v0"), 2)
    )
    envs = wrappers.vector.DictInfoToList(wrappers.vector.NormalizeObservation(envs))
    envs.reset(seed=0)
    *_, (winner, idler) = [envs.step([key, 0]) for key in solve("LadderClassic-v0").actions][-1]
    assert (winner["episode"]["r"], winner["is_success"], "episode" in idler) == (-6, True, False)


@pytest.mark.heavy
def test_pixels_train_a_cnn_policy(env_id):
    env = wrappers.AddRenderObservation(gymnasium.make(full_id(env_id), render_mode="rgb_array"))
    env = wrappers.ResizeObservation(env, (48, 48))
    model = A2C("CnnPolicy", env, n_steps=2, seed=0, device="cpu")
    before = model.policy.parameters_to_vector()
    assert (model.learn(2).policy.parameters_to_vector() != before).any()
    assert model.observation_space.shape == (3, 48, 48)


ZOO = """
import sys
from rl_zoo3.train import train
for flags in sys.argv[2:]:
    sys.argv[2:] = f"--algo ppo --gym-packages cylinder_envs -n 32 --seed 0 --env {flags}".split()
    sys.argv += "--eval-freq 32 --eval-episodes 1".split()
    sys.argv += "--hyperparams n_envs:2 n_steps:16 batch_size:32".split()
    train()
"""


@pytest.mark.heavy
def test_rl_zoo_trains_every_id_from_the_shipped_config(tmp_path):
    """In a process of its own, since importing RL Zoo patches Gymnasium."""
    config = Path(__file__).parents[1] / "configs" / "rl-zoo-ppo.yml"
    ids = re.findall(r"^(Cylinder/\S+):[^#\n]*#?(.*)", config.read_text(), re.MULTILINE)
    command = [sys.executable, "-c", ZOO, f"--conf-file={config}", *map(" ".join, ids)]
    subprocess.run(command, cwd=tmp_path, check=True)
    for env_id in env_specs():
        model = tmp_path / f"logs/ppo/Cylinder-{env_id}_1/Cylinder-{env_id}.zip"
        assert model.with_name("evaluations.npz").exists()
        options = yaml.safe_load(config.read_text())[f"Cylinder/{env_id}"]["env_kwargs"]
        options.pop("max_episode_steps", None)
        assert load_agent(env_id, model, trust=True, **options).options.items() >= options.items()
    assert "rl_zoo3" not in sys.modules


@pytest.mark.heavy
@pytest.mark.parametrize("observation", ["features", "raw", "index"])
def test_torchrl_plays_what_gymnasium_plays(env_id, observation):
    from torchrl.envs import GymEnv, check_env_specs

    settings = {"observation": observation, "max_episode_steps": 20}
    theirs = GymEnv(f"Cylinder/{env_id}", categorical_action_encoding=True, **settings)
    check_env_specs(theirs)
    start = gymnasium.make(full_id(env_id)).unwrapped.game.deal(1)
    first = theirs.reset(options={"start": theirs.unwrapped.game.write_start(start)})
    rollout = theirs.rollout(50, auto_reset=False, tensordict=first)

    plain = gymnasium.make(full_id(env_id), **settings)
    plain.reset(options={"start": plain.unwrapped.game.write_start(start)})
    for moment in rollout:
        *step, _ = plain.step(int(moment["action"]))
        for name, value in zip(STEP, step, strict=True):
            assert (moment["next", name].numpy() == value).all()
    assert any(step[2:])


@pytest.mark.heavy
def test_torchrl_takes_an_id_and_nothing_else(env_id):
    from torchrl.envs import GymEnv

    assert (GymEnv(f"Cylinder/{env_id}").rollout(3)["next", "reward"] == -1).all()


@pytest.mark.heavy
def test_gymnasiums_play_knows_the_keys(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    import pygame
    from gymnasium.utils.play import play

    keys = [pygame.K_5, pygame.K_8, pygame.K_LEFT, pygame.K_DOWN, pygame.K_UP, pygame.K_RIGHT]
    events = [
        [pygame.event.Event(kind, key=key)]
        for key in [*keys, pygame.K_ESCAPE]
        for kind in (pygame.KEYDOWN, pygame.KEYUP)
    ]
    monkeypatch.setattr(pygame.event, "get", iter(events).__next__)
    actions = []
    env = gymnasium.make(full_id("Maze-v0"), render_mode="rgb_array")
    play(env, fps=1000, seed=0, wait_on_player=True, callback=lambda *step: actions.append(step[2]))
    assert actions == [0, 3, 0, 1, 2, 3]
