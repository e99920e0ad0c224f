"""A run folder, a live model, its network and its zip all bring the game that they learned."""

import gymnasium
import pytest
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from cylinder_agents import diagnose, evaluate, load_agent, make_vec_env, train
from cylinder_agents.core.task import Task
from cylinder_envs import CylinderError
from cylinder_envs.core.label import LABEL

TINY = "LadderTiny-v0"


def model_on(env):
    model = PPO("MlpPolicy", env, n_steps=8, batch_size=8, n_epochs=1, seed=0).learn(8)
    for weights in model.policy.parameters():
        torch.nn.init.normal_(weights, std=0.5)
    return model


def single(env=TINY, **options):
    return gymnasium.make(f"Cylinder/{env}", **options)


def forms_of(model, folder):
    model.save(folder / "model.zip")
    return [model, model.policy, folder / "model.zip", PPO.load(folder / "model.zip")]


def test_every_form_is_shown_the_forecast_that_it_learned_with(tmp_path):
    model, env, moves = model_on(single(forecast=True)), single(forecast=True), 0
    game = env.unwrapped.game
    for number in game.starts:
        seen, _ = env.reset(options={"start": game.start_at(number)})
        ends = []
        while not any(ends):
            seen, _, *ends, _ = env.step(int(model.predict(seen, deterministic=True)[0]))
            moves += 1
    expected = pytest.approx(moves / len(game.starts))
    for agent in forms_of(model, tmp_path):
        assert evaluate(TINY, agent, trust=True).mean_moves == expected
    assert evaluate(TINY, model, forecast=False).mean_moves != expected


def test_every_form_brings_every_option_and_the_callers_win(tmp_path):
    options = {"sticky": 0.3, "speed_sum": 2, "reward": "sparse", "max_episode_steps": 12}
    listed = ", ".join(f"{name} = {value!r}" for name, value in options.items())
    (tmp_path / "mine.toml").write_text(
        f"env = '{TINY}'\nalgorithm = 'A2C'\nsteps = 8\nn_envs = 2\nevaluations = 1\n"
        f"options = {{ {listed} }}"
    )
    run = train(tmp_path / "mine.toml", tmp_path / "run")
    for agent in [run, *forms_of(model_on(make_vec_env(TINY, 1, **options)), tmp_path)]:
        assert load_agent(TINY, agent, trust=True).options.items() >= options.items()
        changed = load_agent(TINY, agent, trust=True, sticky=0.1, max_episode_steps=30).options
        assert changed.items() >= (options | {"sticky": 0.1, "max_episode_steps": 30}).items()


def test_a_model_is_scored_in_its_own_maze(tmp_path):
    for agent in forms_of(model_on(single("Maze-v0", level=3)), tmp_path):
        assert evaluate("Maze-v0", agent, trust=True).optimal_moves == pytest.approx(
            42.44, abs=0.01
        )


def test_a_live_model_brings_the_shortest_time_limit():
    env = gymnasium.wrappers.TimeLimit(single(max_episode_steps=12), 50)
    assert load_agent(TINY, model_on(env)).options["max_episode_steps"] == 12


def test_what_came_with_the_id_or_differs_among_its_envs_is_not_brought():
    classic = model_on(single("LadderClassic-v0"))
    assert load_agent("Ladder-v0", classic).task == Task.of("Ladder-v0", {})
    mixed = DummyVecEnv([lambda n=n: single("Maze-v0", level=n, visits=True) for n in (1, 2)])
    plain = Task.of("Maze-v0", {"visits": True})
    assert load_agent("Maze-v0", model_on(mixed)).task == plain


def test_a_new_env_counts_once_the_model_has_learned_in_it(tmp_path):
    model_on(single(forecast=True)).save(tmp_path / "model.zip")
    model = PPO.load(tmp_path / "model.zip", single())
    assert load_agent(TINY, model).options["forecast"]
    assert not load_agent(TINY, model.learn(8)).options["forecast"]


def test_the_label_survives_vec_normalize(tmp_path):
    model = model_on(VecNormalize(make_vec_env(TINY, 2, forecast=True)))
    model.save(tmp_path / "model.zip")
    model.get_vec_normalize_env().save(tmp_path / "vecnormalize.pkl")
    assert load_agent(TINY, tmp_path / "model.zip", trust=True).options["forecast"]


def test_a_zip_is_diagnosed_by_the_reward_that_it_learned(tmp_path):
    model, _, path, _ = forms_of(model_on(single(reward="sparse")), tmp_path)
    live, saved = diagnose(TINY, model), diagnose(TINY, path, trust=True)
    assert (saved.reward, saved.scalars()) == ("sparse", live.scalars())


def test_a_zip_that_records_nothing_is_asked_about(tmp_path):
    model = model_on(single(forecast=True, reward="sparse"))
    live = diagnose(TINY, model)
    delattr(model.observation_space, LABEL)
    *_, path, _ = forms_of(model, tmp_path)
    with pytest.raises(CylinderError, match="also fits forecast=True"):
        evaluate(TINY, path, trust=True)
    agent = load_agent(TINY, path, trust=True, forecast=True)
    with pytest.raises(CylinderError, match="--reward"):
        diagnose(TINY, agent)
    assert diagnose(TINY, agent, reward="sparse").scalars() == live.scalars()


@pytest.mark.parametrize(
    ("env", "options"),
    [("Maze-v0", {}), (TINY, {"observation": "raw"}), (TINY, {"observation": "index"})],
)
def test_nothing_is_asked_where_only_one_observation_fits(tmp_path, env, options):
    model = model_on(single(env, **options))
    delattr(model.observation_space, LABEL)
    *_, path, _ = forms_of(model, tmp_path)
    assert load_agent(env, path, trust=True, **options).task == Task.of(env, options)


def test_an_agents_options_serve_as_a_policys_env_options():
    agent = load_agent(TINY, model_on(single(forecast=True, reward="sparse")))

    class Relay:
        env_options, predict = agent.options, agent.predict

    assert evaluate(TINY, Relay()).mean_moves == pytest.approx(evaluate(TINY, agent).mean_moves)
