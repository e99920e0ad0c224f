"""A critic is held only to the values that it learned."""

from functools import partial

import numpy as np
import pytest
import torch
from sb3_contrib import ARS, QRDQN
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import VecNormalize

from cylinder_agents import GroundTruth, diagnose, evaluate, load_agent, make_vec_env
from cylinder_envs import CylinderError

TINY = "LadderTiny-v0"
SETTINGS = {
    PPO: {"n_steps": 16, "batch_size": 16, "n_epochs": 1},
    DQN: {"learning_starts": 999, "buffer_size": 99},
    QRDQN: {"learning_starts": 999, "buffer_size": 99, "policy_kwargs": {"n_quantiles": 4}},
}


def trained(algorithm=PPO, wrapper=None, **options):
    envs = make_vec_env(TINY, 4, **options)
    envs = wrapper(envs) if wrapper else envs
    return algorithm("MlpPolicy", envs, gamma=0.9, seed=0, **SETTINGS[algorithm]).learn(64)


def networks_estimate(model, **options):
    """The mean over the starts, in the units that the network learned."""
    envs = load_agent(TINY, "random", **options).asked_task.vector_env(125)
    seen, _ = envs.reset_to(np.array(envs.game.starts))
    if statistics := model.get_vec_normalize_env():
        seen = statistics.normalize_obs(seen)
    seen = torch.tensor(seen)
    if isinstance(model, PPO):
        return model.policy.predict_values(seen).mean().item()
    values = model.q_net(seen) if isinstance(model, DQN) else model.quantile_net(seen).mean(1)
    return values.max(1).values.mean().item()


def near(value):
    return pytest.approx(value, rel=1e-3)


def spread(model):
    return np.sqrt(model.get_vec_normalize_env().ret_rms.var)


def test_no_discount_is_assumed():
    truth, table = (
        GroundTruth(TINY, gamma=0.99, reward="sparse", observation="index"),
        np.zeros((375, 3)),
    )
    table[truth.observations()] = truth.action_values()
    with pytest.raises(CylinderError, match="--gamma"):
        diagnose(TINY, q=table, reward="sparse")
    found = diagnose(TINY, q=table, reward="sparse", gamma=0.99)
    assert found.visited.overestimation == pytest.approx(0, abs=1e-6)
    with pytest.raises(CylinderError, match="--gamma"):
        diagnose(TINY, trained().policy)


def test_a_network_given_as_v_gives_its_values_and_not_its_actions():
    model = trained(forecast=True)
    expected = near(networks_estimate(model, forecast=True))
    assert diagnose(TINY, model, v=model.policy).estimate == expected
    assert diagnose(TINY, "greedy", v=model.policy, gamma=0.9).estimate == expected
    assert diagnose(TINY, v=model).estimate == expected


@pytest.mark.parametrize(("algorithm", "name"), [(DQN, "q_net"), (QRDQN, "quantile_net")])
def test_a_network_given_as_q_gives_its_action_values(algorithm, name):
    model = trained(algorithm, reward="sparse")
    found = diagnose(TINY, q=getattr(model, name), gamma=0.9)
    assert (found.estimate, found.reward) == (near(networks_estimate(model)), "sparse")


def test_a_models_own_network_stays_behind_its_wrappers():
    model = trained(DQN, VecNormalize)
    found = diagnose(TINY, model, q=model.q_net)
    assert found.estimate == near(networks_estimate(model) * spread(model))


def test_a_models_own_method_stays_behind_its_wrappers():
    model = trained(PPO, VecNormalize)
    found = diagnose(TINY, model, v=model.policy.predict_values)
    assert found.estimate == near(networks_estimate(model) * spread(model))


def test_a_critic_that_cannot_be_read_is_not_dropped_in_silence():
    class Cautious(PPO):
        def predict(self, observation, state=None, episode_start=None, deterministic=False):
            return super().predict(observation, deterministic=True)

    model = Cautious("MlpPolicy", make_vec_env(TINY, 1), gamma=0.9)
    with pytest.raises(CylinderError, match="critic of a Cautious cannot be read") as error:
        diagnose(TINY, model)
    play = eval(str(error.value).splitlines()[-1], {"model": model})
    alone, both = diagnose(TINY, play, gamma=0.9), diagnose(TINY, model, v=model.policy, gamma=0.9)
    assert (alone.estimate, both.estimate) == (None, near(networks_estimate(model)))
    assert alone.policy_value == near(both.policy_value)


@pytest.mark.parametrize("name", ["PPO", "DQN"])
def test_a_model_of_sbx_brings_its_critic(name, tmp_path):
    model = getattr(pytest.importorskip("sbx"), name)("MlpPolicy", make_vec_env(TINY, 1), gamma=0.9)
    truth, policy = GroundTruth(TINY, gamma=0.9), model.policy
    seen, state = truth.observations(), policy.vf_state if name == "PPO" else policy.qf_state
    values = np.asarray(state.apply_fn(state.params, seen)).max(axis=1)
    worth = truth.values(model.predict(seen, deterministic=True)[0])
    found = diagnose(TINY, model, vec_normalize=False)
    assert found.estimate == near(values[truth.starts].mean())
    assert found.policy_value == near(worth[truth.starts].mean())
    assert evaluate(TINY, model, deterministic=False).exact
    model.save(tmp_path / "model.zip")
    with pytest.raises(CylinderError, match="Load it with SBX"):
        evaluate(TINY, tmp_path / "model.zip", trust=True)


def test_values_of_another_game_or_no_values_at_all_are_refused():
    with pytest.raises(CylinderError, match="of another game"):
        diagnose(TINY, "greedy", v=trained(speed_sum=2))
    with pytest.raises(CylinderError, match="has no estimates"):
        diagnose(TINY, v=ARS("MlpPolicy", make_vec_env(TINY, 1)), gamma=0.9)


@pytest.mark.parametrize("was_on", [True, False])
def test_norm_reward_that_is_off_after_loading_is_not_taken_for_that_of_training(tmp_path, was_on):
    model = trained(wrapper=partial(VecNormalize, norm_reward=was_on))
    expected = near(networks_estimate(model) * (spread(model) if was_on else 1))
    assert diagnose(TINY, model).estimate == expected

    model.save(tmp_path / "model.zip")
    model.get_vec_normalize_env().save(file := tmp_path / "kept.pkl")
    envs = VecNormalize.load(file, make_vec_env(TINY, 4))
    loaded = PPO.load(tmp_path / "model.zip", envs)
    envs.norm_reward = False
    for envs.training in (True, False):
        with pytest.raises(CylinderError, match=r"norm_reward off.*--vec-normalize"):
            diagnose(TINY, loaded)
        assert diagnose(TINY, loaded, vec_normalize=file, trust=True).estimate == expected


def test_a_dqn_whose_rewards_alone_were_scaled_needs_its_statistics(tmp_path):
    model = trained(DQN, partial(VecNormalize, norm_obs=False))
    model.save(path := tmp_path / "model.zip")
    for agent in (path, DQN.load(path), DQN.load(path, make_vec_env(TINY, 4))):
        with pytest.raises(CylinderError, match="--vec-normalize"):
            diagnose(TINY, agent, trust=True)
    model.get_vec_normalize_env().save(tmp_path / "vecnormalize.pkl")
    expected = networks_estimate(model) * spread(model)
    assert diagnose(TINY, path, trust=True).estimate == near(expected)


def test_a_plain_dqn_needs_none(tmp_path):
    model = trained(DQN)
    model.save(path := tmp_path / "model.zip")
    expected = near(networks_estimate(model))
    assert diagnose(TINY, path, trust=True).estimate == expected
    reloaded = DQN.load(path, make_vec_env(TINY, 4))
    assert diagnose(TINY, reloaded, vec_normalize=False).estimate == expected


def test_a_clipped_win_is_counted_as_the_whole_win_that_it_was():
    model = trained(wrapper=partial(VecNormalize, clip_reward=0.25), reward="sparse")
    assert 1 / spread(model) > 1  # so the critic was paid 0.25 for a win of 1
    assert diagnose(TINY, model).estimate == near(networks_estimate(model) / 0.25)


def test_a_clip_that_makes_another_reward_is_refused():
    model = trained(wrapper=partial(VecNormalize, clip_reward=0.25), reward="shaped")
    with pytest.raises(CylinderError, match="clip_reward"):
        diagnose(TINY, model)
