"""Other people's SB3 models must play here as they do in their own env, move for move."""

import shutil
import sys
from collections import OrderedDict
from functools import partial
from itertools import product

import gymnasium
import numpy as np
import pytest
import torch
import yaml
from gymnasium import wrappers
from sb3_contrib import ARS, QRDQN, MaskablePPO, RecurrentPPO
from sb3_contrib.common.recurrent.type_aliases import RNNStates
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecEnvWrapper,
    VecFrameStack,
    VecMonitor,
    VecNormalize,
)

from cylinder_agents import diagnose, evaluate, load_agent, make_vec_env, record
from cylinder_agents.benchmark.plan import load_suite
from cylinder_envs import CylinderError, read_episodes
from cylinder_envs.core.label import LABEL

MAZE, LIMIT = "Maze-v0", 12
ROLLOUT = {"n_steps": 16, "batch_size": 64, "n_epochs": 1}
REPLAY = {"learning_starts": 1000, "buffer_size": 100}
SETTINGS = {
    PPO: ("MlpPolicy", ROLLOUT),
    MaskablePPO: ("MlpPolicy", ROLLOUT),
    RecurrentPPO: ("MlpLstmPolicy", ROLLOUT | {"policy_kwargs": {"lstm_hidden_size": 8}}),
    DQN: ("MlpPolicy", REPLAY),
    QRDQN: ("MlpPolicy", REPLAY | {"policy_kwargs": {"n_quantiles": 4}}),
    ARS: ("MlpPolicy", {"n_delta": 1, "policy_kwargs": {"activation_fn": torch.nn.Tanh}}),
}
stack = partial(VecFrameStack, n_stack=4)


def trained(*layers, algorithm=PPO, envs=None, callback=None, seed=0, **options):
    """Barely trained, with weights large enough that every input has a say in the action."""
    envs = envs or make_vec_env(MAZE, 4, max_episode_steps=LIMIT, **options)
    for layer in layers:
        envs = layer(envs)
    policy, settings = SETTINGS[algorithm]
    model = algorithm(policy, envs, seed=seed, device="cpu", **settings)
    model.learn(128, callback)
    for weights in model.policy.parameters():
        torch.nn.init.normal_(weights, std=0.5 if weights.ndim > 1 else 0.01)
    return model


def saved(model, path, statistics="vecnormalize.pkl"):
    model.save(path)
    if statistics and model.get_vec_normalize_env():
        model.get_vec_normalize_env().save(path.parent / statistics)
    return path


def own_play(model, steps=3 * LIMIT):
    """Each step in its own env: what a plain env shows, what the model sees, and its answer."""
    envs = model.get_env()
    plain = make_vec_env(MAZE, 4, max_episode_steps=LIMIT, **envs.get_attr("game")[0].options)
    if statistics := model.get_vec_normalize_env():
        statistics.training = False
    envs.seed(5)
    plain.seed(5)
    seen, shown, state, begins = envs.reset(), plain.reset(), None, np.ones(4, bool)
    for _ in range(steps):
        masks = np.array(plain.env_method("action_masks"))
        extra = {"action_masks": masks} if isinstance(model, MaskablePPO) else {}
        actions, state = model.predict(seen, state, begins, deterministic=True, **extra)
        yield shown, begins, masks, seen, actions
        seen, (shown, _, begins, _) = envs.step(actions)[0], plain.step(actions)


def assert_plays_as(model, agent):
    state, played = None, set()
    for shown, begins, masks, _, actions in own_play(model):
        ours, state = agent.predict(shown, state, begins, True, masks)
        assert ours.tolist() == actions.tolist()
        played.update(actions)
    assert len(played) > 1
    return state


@pytest.mark.parametrize(
    ("algorithm", "layers"),
    [
        *product(SETTINGS, [[stack, VecMonitor, VecNormalize]]),
        *product([PPO, DQN, ARS], [[VecNormalize]]),
        *product([PPO, RecurrentPPO], [[VecNormalize, stack]]),  # SB3 cannot train a DQN so
        (PPO, [stack]),
        (QRDQN, []),
        (ARS, []),
    ],
)
@pytest.mark.filterwarnings("ignore:Evaluation environment is not wrapped")
def test_a_model_plays_as_in_its_own_env_live_and_from_its_zip(tmp_path, algorithm, layers):
    model = trained(*layers, algorithm=algorithm)
    path = saved(model, tmp_path / "best_model.zip")
    named = {"frame_stack": 4} if layers[:1] == [stack] else {}
    for agent in (load_agent(MAZE, path, trust=True, **named), load_agent(MAZE, model)):
        state = assert_plays_as(model, agent)
        has_memory = stack in layers or algorithm is RecurrentPPO
        assert (state is not None) == has_memory
        assert hasattr(agent.policy, "action_probabilities") != (has_memory or algorithm is ARS)
        assert hasattr(agent.policy, "estimates") != (algorithm is ARS)


def test_whole_numbers_are_cut_by_a_stack_as_sb3_cuts_them(tmp_path):
    model = trained(VecNormalize, stack, observation="raw")
    path = saved(model, tmp_path / "raw.zip")
    assert_plays_as(model, load_agent(MAZE, path, trust=True, observation="raw"))


def test_recordings_and_scores_are_of_its_own_play(tmp_path, cli):
    model = trained(stack, VecNormalize)
    path = saved(model, tmp_path / "model.zip", "kept.bin")
    first = np.array([step[-1] for step in own_play(model, LIMIT)])[:, 0].tolist()
    flags = [
        "--agent",
        path,
        "--trust",
        "--frame-stack",
        4,
        "--vec-normalize",
        tmp_path / "kept.bin",
    ]
    flags += ["--max-episode-steps", LIMIT, "--seed", 5]
    assert cli("record", MAZE, *flags, "--out", tmp_path / "zip.jsonl").code == 0
    record(MAZE, model, tmp_path / "live.jsonl", seed=5, max_episode_steps=LIMIT)
    for name in ("zip.jsonl", "live.jsonl"):
        assert next(read_episodes(tmp_path / name)).trail.actions == first
    live = evaluate(MAZE, model, max_episode_steps=LIMIT)
    score = cli("evaluate", MAZE, *flags, "--json").json()
    assert (score["exact"], score["optimal_move_share"]) == (True, live.optimal_move_share)

    agent, state = load_agent(MAZE, model), None
    for shown, *_, actions in own_play(model, LIMIT):
        action, state = agent.predict(shown[0], state, deterministic=True)
        assert (action.shape, action) == ((), actions[0])


@pytest.mark.parametrize("algorithm", [PPO, DQN, ARS])
@pytest.mark.filterwarnings("ignore:Evaluation environment is not wrapped")
def test_missing_statistics_are_refused_until_they_are_named(tmp_path, algorithm):
    model = trained(VecNormalize, algorithm=algorithm)
    path = saved(model, tmp_path / "model.zip", "kept.bin")
    for source in (path, algorithm.load(path)):
        with pytest.raises(CylinderError, match=r"statistics are missing.*--vec-normalize"):
            load_agent(MAZE, source, trust=True)
        for statistics in (tmp_path / "kept.bin", model.get_vec_normalize_env()):
            assert_plays_as(model, load_agent(MAZE, source, trust=True, vec_normalize=statistics))
    with pytest.raises(CylinderError, match=r"kept\.bin unpickles it"):
        load_agent(MAZE, model, vec_normalize=tmp_path / "kept.bin")
    with pytest.raises(CylinderError, match="was not saved by VecNormalize"):
        load_agent(MAZE, model, trust=True, vec_normalize=path)


def test_a_model_that_was_reloaded_without_its_wrapper_is_refused(tmp_path):
    path = saved(trained(VecNormalize), tmp_path / "model.zip")
    with pytest.raises(CylinderError, match="statistics are missing"):
        load_agent(MAZE, PPO.load(path, make_vec_env(MAZE, 4)))


def test_a_reloaded_model_whose_rewards_alone_were_scaled_plays_once_that_is_said(tmp_path):
    """Loading with an env drops the last observations, which would have told."""
    model = trained(partial(VecNormalize, norm_obs=False))
    reloaded = PPO.load(saved(model, tmp_path / "model.zip"), make_vec_env(MAZE, 4))
    with pytest.raises(CylinderError, match="If it had norm_obs=False, give vec_normalize=False"):
        load_agent(MAZE, reloaded)
    assert_plays_as(model, load_agent(MAZE, reloaded, vec_normalize=False))


@pytest.mark.parametrize("algorithm", [PPO, DQN])
def test_another_models_statistics_are_not_used(tmp_path, algorithm):
    saved(trained(VecNormalize, algorithm=algorithm, seed=1), tmp_path / "other.zip")
    plain = trained(algorithm=algorithm)
    assert_plays_as(plain, load_agent(MAZE, saved(plain, tmp_path / "plain.zip"), trust=True))
    path = saved(trained(VecNormalize, algorithm=algorithm), tmp_path / "mine.zip", None)
    with pytest.raises(CylinderError, match="was not saved with the statistics in"):
        load_agent(MAZE, path, trust=True)


def test_scaled_rewards_alone_need_no_statistics_to_play(tmp_path):
    model = trained(partial(VecNormalize, norm_obs=False))
    agent = load_agent(MAZE, saved(model, tmp_path / "model.zip", None), trust=True)
    assert_plays_as(model, agent)
    with pytest.raises(CylinderError, match="rewards may have been scaled"):
        agent.policy.estimates(np.zeros((1, 31), np.float32))


def test_each_checkpoint_gets_its_own_statistics(tmp_path):
    trained(
        VecNormalize, callback=CheckpointCallback(4, tmp_path, "my_run", save_vecnormalize=True)
    )
    for steps in (16, 64):
        envs = make_vec_env(MAZE, 4, max_episode_steps=LIMIT)
        envs = VecNormalize.load(tmp_path / f"my_run_vecnormalize_{steps}_steps.pkl", envs)
        path = tmp_path / f"my_run_{steps}_steps.zip"
        assert_plays_as(PPO.load(path, envs), load_agent(MAZE, path, trust=True))


@pytest.mark.parametrize("layers", [[], [VecNormalize]])
@pytest.mark.parametrize(("frames", "history"), [(4, 0), (2, 1)])
def test_a_stack_is_never_played_through_history(tmp_path, layers, frames, history):
    model = trained(partial(VecFrameStack, n_stack=frames), *layers, history=history)
    path = saved(model, tmp_path / "stacked.zip")
    with pytest.raises(CylinderError, match="--frame-stack"):
        load_agent(MAZE, path, trust=True)
    with pytest.raises(CylinderError, match=r"opposite order.*--frame-stack"):
        load_agent(MAZE, path, trust=True, history=3)
    assert_plays_as(model, load_agent(MAZE, path, trust=True, history=history, frame_stack=frames))


def test_history_is_known_by_its_label_or_else_asked_for(tmp_path):
    model = trained(history=3)
    path = saved(model, tmp_path / "history.zip")
    assert_plays_as(model, load_agent(MAZE, path, trust=True))
    delattr(model.observation_space, LABEL)
    model.save(path)
    with pytest.raises(CylinderError, match="1 if there was no stack"):
        load_agent(MAZE, path, trust=True, history=3)
    assert_plays_as(model, load_agent(MAZE, path, trust=True, history=3, frame_stack=1))


def zoo_run(folder, model, env_kwargs=None, **config):
    """Laid out as RL Zoo does it."""
    (folder / "Cylinder-Maze-v0").mkdir(parents=True, exist_ok=True)
    config["policy_kwargs"] = {"activation_fn": torch.nn.Tanh, "net_arch": (64, 64)}
    for name, values in (("config", config), ("args", {"env_kwargs": env_kwargs})):
        (folder / f"Cylinder-Maze-v0/{name}.yml").write_text(yaml.dump(OrderedDict(values)))
    return saved(model, folder / "best_model.zip", "Cylinder-Maze-v0/vecnormalize.pkl")


def test_rl_zoos_folder_says_everything(tmp_path):
    options = {"visits": True, "reward": "shaped"}
    model = trained(VecNormalize, stack, **options)
    path = zoo_run(tmp_path, model, options, normalize=True, frame_stack=4)
    for zip_file in (path, shutil.copy(path, tmp_path / "rl_model_64_steps.zip")):
        agent = load_agent(MAZE, zip_file, trust=True)
        assert_plays_as(model, agent)
    assert agent.policy.objective == {"gamma": 0.99, "reward": "shaped"}
    zoo_run(tmp_path, model, env_wrapper=[{"gymnasium.wrappers.StickyAction": {"p": 0.1}}])
    with pytest.raises(CylinderError, match=r"wrapper 'gymnasium\.wrappers\.StickyAction'"):
        load_agent(MAZE, path, trust=True)


@pytest.mark.heavy
def test_a_sweep_carries_what_a_zip_needs_and_notices_new_statistics(tmp_path, cli):
    model = trained(VecNormalize, stack, visits=True)
    zoo_run(tmp_path / "zoo", model, {"visits": True}, normalize=True, frame_stack=4)
    saved(model, tmp_path / "model.zip", "kept.bin")
    (tmp_path / "suite.toml").write_text(
        f"envs = [{{ env = '{MAZE}', options = {{ max_episode_steps = {LIMIT} }} }}]\n"
        "episodes = 36\nagents = ['zoo/best_model.zip', { agent = 'model.zip', options = "
        "{ visits = true, frame_stack = 4, vec_normalize = 'kept.bin' } }]"
    )
    done = cli("benchmark", tmp_path / "suite.toml", "--out", tmp_path / "out", "--trust", "--json")
    greedy = [e["optimal_move_share"] for e in done.json()["evaluations"] if e["play"] == "greedy"]
    assert greedy == [evaluate(MAZE, model, max_episode_steps=LIMIT).optimal_move_share] * 2

    before = load_suite(tmp_path / "suite.toml", trust=True).jobs
    model.get_vec_normalize_env().obs_rms.mean += 0.1
    for name in ("kept.bin", "zoo/Cylinder-Maze-v0/vecnormalize.pkl"):
        model.get_vec_normalize_env().save(tmp_path / name)
    for old, new in zip(before, load_suite(tmp_path / "suite.toml", trust=True).jobs, strict=True):
        assert (old.key != new.key, new.runs_users_code) == (True, False)


def test_a_zip_with_a_layer_of_the_users_is_scored_afresh(tmp_path):
    class Swish(torch.nn.SiLU): ...

    settings = {"policy_kwargs": {"activation_fn": Swish}}
    PPO("MlpPolicy", make_vec_env(MAZE, 1), **settings).save(tmp_path / "model.zip")
    (tmp_path / "suite.toml").write_text(f"envs = ['{MAZE}']\nagents = ['model.zip']")
    assert load_suite(tmp_path / "suite.toml", trust=True).jobs[0].runs_users_code


def single(*layers, **options):
    env = gymnasium.make(f"cylinder_envs:Cylinder/{MAZE}", max_episode_steps=LIMIT, **options)
    for layer in layers:
        env = layer(env)
    return env


class Mirror(gymnasium.ActionWrapper):
    def action(self, action):
        return 3 - action


class Bonus(gymnasium.Wrapper):
    steps = 0

    def step(self, action):
        self.steps += 1
        observation, reward, *rest = self.env.step(action)
        return observation, reward + 1, *rest


class Watcher(VecEnvWrapper):
    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        return self.venv.step_wait()


class Dimmer(Watcher):
    def step_wait(self):
        observations, *rest = self.venv.step_wait()
        return observations / 2, *rest


class Twice(gymnasium.Wrapper):
    def step(self, action):
        result = self.env.step(action)
        return result if result[2] or result[3] else self.env.step(action)


class Keys(gymnasium.Wrapper):
    """Lists the keys that reach the game, and begins where it is told to."""

    def reset(self, seed=None, options=None):
        self.keys = []
        return self.env.reset(seed=seed, options={"start": getattr(self, "start", None)})

    def step(self, action):
        self.keys.append(int(action))
        return self.env.step(action)


def keys_in_its_own_env(model, start):
    envs, memory = model.get_env(), None
    if statistics := model.get_vec_normalize_env():
        statistics.training = False
    spy = envs.unwrapped.envs[0].spy
    spy.start = start
    seen, keys, done = envs.reset(), spy.keys, [False]
    while not done[0]:
        masked = isinstance(model, MaskablePPO)
        extra = {"action_masks": np.array(envs.env_method("action_masks"))} if masked else {}
        actions, memory = model.predict(seen, memory, deterministic=True, **extra)
        seen, _, done, _ = envs.step(actions)
    return keys


@pytest.mark.parametrize(
    ("algorithm", "own", "batch"),
    [
        (PPO, [Mirror], []),
        (RecurrentPPO, [Twice], [VecNormalize]),
        (DQN, [partial(wrappers.FrameStackObservation, stack_size=2)], []),
        (PPO, [lambda e: wrappers.TransformObservation(e, lambda o: 1 - o, None)], [stack]),
        (MaskablePPO, [lambda e: ActionMasker(e, lambda _: np.arange(4) > 0)], []),
        (PPO, [], [Dimmer, VecMonitor]),
    ],
)
def test_under_any_other_wrapper_it_plays_in_its_own_env(tmp_path, algorithm, own, batch):
    def make():
        spy = single(Keys, level=3)
        env = spy
        for layer in own:
            env = layer(env)
        return env, spy

    made = [make() for _ in range(4)]
    envs = DummyVecEnv([lambda env=env: env for env, _ in made])
    model = trained(*batch, algorithm=algorithm, envs=envs)
    agent, before = load_agent(MAZE, model), envs.get_attr("state")
    assert "played in a copy of that env" in agent.policy.inexact
    record(MAZE, agent, tmp_path / "played.jsonl", episodes=6)
    assert envs.get_attr("state") == before

    envs.envs[0].spy, played = made[0][1], set()
    for episode in read_episodes(tmp_path / "played.jsonl"):
        keys = keys_in_its_own_env(model, episode.trail.states[0])
        assert episode.trail.actions == keys
        played.update(keys)
    assert len(played) > 1


@pytest.mark.parametrize("env", ["LadderTiny-v0", "MazeTreasure-v0", "MazeRandom-v0"])
def test_a_wrapper_that_does_nothing_changes_no_move(tmp_path, env):
    envs = Watcher(make_vec_env(env, 4, max_episode_steps=LIMIT))
    model, played = trained(envs=envs), []
    for name, agent in (("own", model), ("bare", model.policy)):
        record(env, agent, tmp_path / name, episodes=10)
        played.append(sorted(episode.trail.actions for episode in read_episodes(tmp_path / name)))
    assert played[0] == played[1]


class Quitter(gymnasium.Wrapper):
    def step(self, action):
        observation, reward, _, truncated, info = self.env.step(action)
        return observation, reward, True, truncated, info


def test_what_cannot_be_had_from_play_in_its_own_env_is_refused():
    model = PPO("MlpPolicy", single(Bonus))
    with pytest.raises(CylinderError, match=r"wrapper Bonus.*model\.policy"):
        diagnose(MAZE, model)
    with pytest.raises(CylinderError, match=r"wrapper Bonus.*sticky keys.*model\.policy"):
        load_agent(MAZE, model, sticky=0.2)
    with pytest.raises(CylinderError, match="Quitter, which ends episodes"):
        evaluate(MAZE, PPO("MlpPolicy", single(Quitter)), episodes=4)


def test_wrappers_of_rewards_leave_play_exact_but_the_reward_unknown():
    class Halved(gymnasium.RewardWrapper):
        def reward(self, reward):
            return reward / 2

    envs = DummyVecEnv([partial(single, Halved, wrappers.NormalizeReward, history=1)] * 4)
    model = trained(VecNormalize, envs=envs)
    agent = load_agent(MAZE, model.predict)
    assert agent.policy.objective == {"gamma": 0.99}
    assert_plays_as(model, agent)


@pytest.mark.heavy
def test_envs_in_other_processes_are_read_too():
    def make(change):
        import gymnasium

        env = gymnasium.make("cylinder_envs:Cylinder/Maze-v0", max_episode_steps=12, history=1)
        if change == "rewards":
            return gymnasium.wrappers.TransformReward(env, lambda reward: reward / 2)
        return gymnasium.wrappers.TransformAction(env, lambda action: 3 - action, None)

    start = "spawn" if sys.platform == "win32" else "fork"  # which is quicker
    harmless, mirrored = (SubprocVecEnv([partial(make, c)] * 4, start) for c in ("rewards", ""))
    try:
        model = trained(stack, envs=harmless)
        assert_plays_as(model, load_agent(MAZE, model))
        assert load_agent(MAZE, model).task.move_limit == 12
        with pytest.raises(CylinderError, match=r"wrapper TransformAction.*DummyVecEnv"):
            load_agent(MAZE, trained(envs=mirrored))
    finally:
        harmless.close()
        mirrored.close()
    assert load_agent(MAZE, model).options["history"] == 1


def test_a_model_with_a_predict_of_its_own_keeps_it_and_its_wrappers(monkeypatch):
    class Contrary(PPO):
        def predict(self, observation, state=None, episode_start=None, deterministic=False):
            return 3 - super().predict(observation, deterministic=deterministic)[0], None

    monkeypatch.setitem(SETTINGS, Contrary, SETTINGS[PPO])
    model = trained(VecNormalize, algorithm=Contrary)
    assert_plays_as(model, load_agent(MAZE, model))


@pytest.mark.parametrize("algorithm", [PPO, MaskablePPO, RecurrentPPO, DQN, QRDQN])
def test_estimates_are_the_networks_own_in_the_envs_units(tmp_path, algorithm):
    unclipped = partial(VecNormalize, clip_reward=1e9)
    model = trained(stack, unclipped, algorithm=algorithm, reward="shaped")
    scale = np.sqrt(model.get_vec_normalize_env().ret_rms.var)
    live = load_agent(MAZE, model).policy
    path = saved(model, tmp_path / "model.zip")
    policy = load_agent(MAZE, path, trust=True, frame_stack=4, reward="shaped").policy
    assert live.objective == policy.objective == {"gamma": 0.99, "reward": "shaped"}
    state, lstm = None, RNNStates(*[(torch.zeros(1, 4, 8),) * 2] * 2)
    for shown, begins, _, seen, _ in own_play(model):
        seen = torch.tensor(seen)
        if algorithm is RecurrentPPO:
            _, expected, _, lstm = model.policy(seen, lstm, torch.tensor(begins).float())
        elif algorithm is QRDQN:
            expected = model.quantile_net(seen).mean(1)
        else:
            expected = model.q_net(seen) if algorithm is DQN else model.policy(seen)[1]
        values, state = policy.estimates(shown, state, begins)
        assert values.shape == ((4, 4) if algorithm in (DQN, QRDQN) else (4,))
        np.testing.assert_allclose(values, expected.detach().squeeze().numpy() * scale, rtol=1e-4)


def test_a_batch_of_indices_is_made_one_hot_a_part_at_a_time(monkeypatch):
    model, sizes = PPO("MlpPolicy", make_vec_env(MAZE, 1, observation="index"), seed=0), []
    policy, indices = load_agent(MAZE, model).policy, np.arange(368)
    whole = policy.action_probabilities(indices), policy.estimates(indices)[0]
    monkeypatch.setattr("cylinder_agents.learning.sb3.policies._INPUTS_AT_ONCE", 100 * 368)
    model.policy.features_extractor.register_forward_hook(lambda *call: sizes.append(len(call[2])))
    assert policy.action_probabilities(indices) == pytest.approx(whole[0], abs=1e-6)
    assert policy.estimates(indices)[0] == pytest.approx(whole[1], abs=1e-6)
    assert max(sizes) == 100
