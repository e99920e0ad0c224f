"""Envs that are not ours: Gymnasium's own, a lab's, and ones made from arrays."""

import json

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from sb3_contrib import MaskablePPO
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.monitor import Monitor

from cylinder_agents import DiagnosisCallback, GroundTruth, compare, diagnose, evaluate, load_agent
from cylinder_agents.tables.envs import read_env
from cylinder_agents.tables.wrappers import is_passive
from cylinder_envs import CylinderError, TabularEnv

LAKE = "FrozenLake-v1"


class Corridor(gymnasium.Env):
    """Action 1 goes right, and pays 1 at the end. It has a table, and no more."""

    observation_space, action_space = spaces.Discrete(4), spaces.Discrete(2)

    def __init__(self, starts=1, lasts=None):
        self.starts, self.lasts = starts, lasts
        self.P = [[[(1, s, 0, False)], [(1, s + 1, s // 3, s == 3)]] for s in range(4)]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at, self.moves = int(self.np_random.integers(self.starts)), 0
        return self.at, {}

    def step(self, action):
        _, self.at, reward, ends = self.P[self.at][action][0]
        self.moves += 1
        return self.at, reward, ends, self.moves == self.lasts, {}


@pytest.mark.parametrize(
    ("env", "options", "figures"),
    [
        (LAKE, {}, (0.542026, 0.012356, 0.744190, 0.013940)),
        (LAKE, {"map_name": "8x8"}, (0.414640, 0.001100, 0.640719, 0.001742)),
        ("Taxi-v4", {}, (6.327464, -384.804037, 7.930000, -771.090999)),
        ("Taxi-v4", {"is_rainy": True}, (2.247629, -385.529237, 3.954575, -772.516509)),
        ("CliffWalking-v1", {"is_slippery": True}, (-46.352672, -1072.236027)),
    ],
)
def test_the_figures_of_an_independent_solver(env, options, figures):
    truth, score = GroundTruth(env, gamma=0.99, **options), evaluate(env, "random", **options)
    values = (truth.start_distribution() @ truth.values(policy) for policy in (None, "random"))
    found = (*values, score.optimal_return, score.mean_return)
    assert found[: len(figures)] == pytest.approx(figures, abs=5e-7)
    assert (score.exact, score.win_rate, score.ratio, score.by_distance) == (True, None, None, [])


def test_optimal_earns_the_best_return_in_the_real_env():
    env, earned = gymnasium.make(LAKE), []
    agent, exact = load_agent(env, "optimal"), evaluate(LAKE, "optimal")
    assert (exact.exact, exact.worst_starts) == (True, [])
    assert exact.mean_return == pytest.approx(exact.optimal_return)
    for seed in range(600):
        (seen, _), state, endings = env.reset(seed=seed), None, []
        while not any(endings):
            action, state = agent.predict(seen, state)
            seen, reward, *endings, _ = env.step(int(action))
        earned.append(reward)
    assert np.mean(earned) == pytest.approx(0.744, abs=0.05)
    low, high = evaluate(LAKE, agent, episodes=5000).mean_return_interval
    assert low < 0.744190 < high < low + 0.03


def test_where_waiting_costs_nothing_optimal_still_hurries():
    found = evaluate(LAKE, "optimal", is_slippery=False)
    assert (found.mean_return, found.mean_moves, found.method) == (1, 6, "every-start")
    assert "FrozenLake-v1 with is_slippery=False" in found.title


def test_an_agent_is_given_the_envs_masks_and_is_asked_only_about_states_in_play():
    env = gymnasium.make("Taxi-v4")
    best = GroundTruth(env, gamma=0.99).action_values()

    def driver(states, action_masks):
        for state, mask in zip(states.tolist(), action_masks, strict=True):
            _, _, passenger, destination = env.unwrapped.decode(state)
            assert passenger != destination
            assert np.array_equal(mask, env.unwrapped.action_mask(state))
        return best[states].argmax(axis=1)

    found = compare(env, driver, "random")
    assert (found.exact, found.win_rate_difference) == (True, None)
    assert found.mean_return_difference == pytest.approx(7.93 + 771.090999)


def test_a_diagnosis_of_the_true_table_and_of_a_wrong_one(tmp_path):
    truth = GroundTruth(LAKE, gamma=0.99)
    for critic in ({"q": truth.action_values()}, {"v": truth.values()}):
        found = diagnose(LAKE, gamma=0.99, **critic)
        assert (found.exact, found.policy_value) == (True, pytest.approx(0.542026, abs=1e-6))
        assert (found.gap, found.all_states.true_error) == pytest.approx((0, 0), abs=1e-9)
    dry = GroundTruth(LAKE, gamma=0.99, is_slippery=False).action_values()
    found, sample = (diagnose(LAKE, q=dry, gamma=0.99, episodes=n) for n in (None, 4000))
    assert found.policy_value == pytest.approx(truth.values(dry.argmax(axis=1))[0])
    assert sample.policy_value == pytest.approx(found.policy_value, abs=0.01)
    assert sum(part.loss for part in found.loss["state"]) == pytest.approx(found.gap)
    found.save(tmp_path / "lake.html")
    assert "Loss by state" in (tmp_path / "lake.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gymnasium.make("Taxi-v4", fickle_passenger=True), "not how it really plays"),
        (
            lambda: wrappers.TransformReward(gymnasium.make(LAKE, map_name="8x8"), lambda r: 2 * r),
            r"paid 2 and ended the episode, which P\[\d+\]\[\d\] does not list",
        ),
        (lambda: wrappers.StickyAction(gymnasium.make(LAKE), 0.25), "not how it really plays"),
        (
            lambda: wrappers.TransformAction(gymnasium.make(LAKE), lambda a: 3 - a, None),
            "not how it really plays",
        ),
        (lambda: gymnasium.make("CartPole-v1"), "has no table P"),
        (lambda: gymnasium.make("Blackjack-v1"), "has no table P"),
        (lambda: wrappers.ClipReward(gymnasium.make("Cylinder/Maze-v0"), 0, 1), "reveal=True"),
        (lambda: Corridor(starts=2), "initial_state_distrib"),
        (lambda: Corridor(lasts=3), "after 3 moves. If that is its move limit"),
        (lambda: "FrozenLake-v0", "Cannot make the env"),
        (lambda: "no_such_module:Grid-v0", "Cannot make the env"),
    ],
)
def test_an_env_whose_table_is_missing_or_untrue_is_refused(make, message):
    with pytest.raises(CylinderError, match=message):
        evaluate(make(), "random")


@pytest.mark.parametrize("fault", ["chances", "starts", "sum", "shape"])
def test_a_table_that_was_typed_wrongly_is_refused(fault):
    real = TabularEnv(np.full((2, 1, 2), 0.4), [[0], [1]], [0.5, 0.5])
    outcomes = {
        "chances": [(0.5, 0, 0, False), (0.3, 1, 0, False), (0.2, 0, 0, True)],
        "sum": [(0.9, 0, 0, False)],
        "shape": [(1, 0, 0)],
    }
    real.P[0][0] = outcomes.get(fault, real.P[0][0])
    if fault == "starts":
        real = Corridor(starts=2)
        real.initial_state_distrib = [0.7, 0.3, 0, 0]
    messages = {"chances": "as often as P", "starts": "did not come up", "sum": "add up to 0.9"}
    with pytest.raises(CylinderError, match=messages.get(fault, r"P\[0\]\[0\] .* must list")):
        GroundTruth(real)


def test_a_labs_own_env_with_or_without_a_move_limit():
    env = Corridor()
    env.reset(seed=0), env.step(1)
    found = evaluate(env, "random")
    assert (found.mean_return, found.mean_moves, found.timeout_rate) == pytest.approx((1, 8, 0))
    assert env.at == 1  # only a copy was played
    assert evaluate(Corridor(lasts=4), "random", max_episode_steps=4).mean_return == 1 / 16
    assert GroundTruth(env).transitions().tolist() == [[0, 1], [1, 2], [2, 3], [3, -1]]
    with pytest.raises(CylinderError, match="no move limit"):
        evaluate(env, "random", episodes=10)


def test_arrays_with_unequal_starts_losing_endings_and_features():
    random = np.random.default_rng(0)
    transitions = random.dirichlet(np.ones(6), (5, 3))[..., :5]
    rewards, start = random.normal(size=(5, 3)), np.array([0.7, 0, 0.2, 0.1, 0])
    env = TabularEnv(transitions, rewards, start, features=np.eye(5))
    own = best = np.zeros(5)
    for _ in range(6):
        own, best = (rewards + transitions @ own)[:, 1], (rewards + transitions @ best).max(axis=1)

    def always_one(features):
        return features.sum(axis=1).astype(int)

    exact, sample = (
        evaluate(env, always_one, max_episode_steps=6, episodes=n) for n in (None, 9000)
    )
    assert (exact.mean_return, exact.optimal_return) == pytest.approx((start @ own, start @ best))
    assert sample.mean_return_interval[0] < exact.mean_return < sample.mean_return_interval[1]
    truth = GroundTruth(env, gamma=0.9)
    assert truth.transition_matrix().toarray() == pytest.approx(transitions.reshape(15, 5))
    assert (truth.distances, truth.observations().tolist()) == (None, np.eye(5).tolist())

    blind = TabularEnv(transitions, rewards, start, features=np.ones((5, 1)))
    found = evaluate(blind, always_one, max_episode_steps=6)
    assert (found.reference, found.mean_return) == ("omniscient", pytest.approx(start @ own))
    with pytest.raises(CylinderError, match="'optimal' cannot play"):
        evaluate(blind, "optimal")


def test_an_sb3_model_is_scored_and_diagnosed_while_it_learns(tmp_path):
    env = wrappers.FlattenObservation(gymnasium.make(LAKE))
    model = DQN("MlpPolicy", env, gamma=0.9, buffer_size=500, seed=0)
    model.learn(300, callback := DiagnosisCallback(env, every=200, episodes=20))
    actions = model.predict(np.eye(16, dtype=np.int64), deterministic=True)[0]
    value = GroundTruth(LAKE, gamma=0.9).values(actions)[0]
    assert (callback.latest.gamma, callback.latest.env) == (0.9, LAKE)
    assert diagnose(env, model).policy_value == pytest.approx(value)
    with pytest.raises(CylinderError, match="has the wrapper FlattenObservation"):
        evaluate(LAKE, model)

    PPO("MlpPolicy", LAKE, seed=0, device="cpu").save(tmp_path / "ppo.zip")
    found = evaluate(LAKE, tmp_path / "ppo.zip", trust=True, deterministic=False)
    assert (found.exact, found.mean_return) == (True, pytest.approx(0.01394, abs=1e-3))


@pytest.mark.parametrize("episodes", [None, 2000])
def test_an_agents_draws_have_nothing_to_do_with_the_starts(episodes):
    env = TabularEnv(np.zeros((2, 2, 2)), np.eye(2), [0.49, 0.51])
    found = evaluate(env, "random", max_episode_steps=5, episodes=episodes)
    assert (found.exact, found.mean_return) == (not episodes, pytest.approx(0.5, abs=0.04))


def test_masks_for_maskable_ppo_are_read_or_refused():
    def off_the_cliff(env):
        return np.array([env.unwrapped.P[env.unwrapped.s][a][0][2] > -100 for a in range(4)])

    env = ActionMasker(gymnasium.make("CliffWalking-v1", max_episode_steps=12), off_the_cliff)
    found = evaluate(env, MaskablePPO("MlpPolicy", env, device="cpu"), deterministic=False)
    assert (found.exact, found.mean_return) == (True, pytest.approx(-12))
    with pytest.raises(CylinderError, match="masks actions"):
        evaluate(ActionMasker(Corridor(), lambda env: np.array([env.at > 0, True])), "random")


def test_one_of_our_games_under_a_wrapper_is_scored_by_its_table():
    options = {"observation": "index", "sticky": 0.2, "max_episode_steps": 6}
    env = wrappers.FlattenObservation(gymnasium.make("Cylinder/LadderTiny-v0", **options))
    wrapped, plain = evaluate(env, "random"), evaluate("LadderTiny-v0", "random", **options)
    for figure in ("mean_return", "optimal_return", "timeout_rate"):
        assert getattr(wrapped, figure) == pytest.approx(getattr(plain, figure))
    with pytest.raises(CylinderError, match="with its move limit"):
        evaluate(env.unwrapped, "random")


def test_the_truth_of_an_unwrapped_env_needs_no_move_limit():
    for env_id, options in {
        "Cylinder/LadderTiny-v0": {"speed_sum": 2, "reward": "sparse"},
        "FrozenLake-v1": {"is_slippery": False},
    }.items():
        bare = gymnasium.make(env_id, **options).unwrapped
        found, named = GroundTruth(bare, gamma=0.9), GroundTruth(env_id, gamma=0.9, **options)
        assert found.values("random") == pytest.approx(named.values("random"))
    assert found.values()[0] == pytest.approx(0.9**5)  # six moves cross the lake


def test_a_monitor_leaves_a_game_ours_and_a_namesake_does_not():
    env = gymnasium.make("Cylinder/LadderTiny-v0", max_episode_steps=6)
    assert read_env(Monitor(env), {}) == read_env(env, {})
    namesake = type("Monitor", (gymnasium.RewardWrapper,), {})
    assert not is_passive(namesake)


@pytest.mark.parametrize("step", [-0.04, 0])
def test_a_goal_that_absorbs_and_never_ends(step):
    transitions = np.eye(3)[[[0, 1], [0, 2], [2, 2]]]
    env = TabularEnv(transitions, [[step, step], [step, 1], [0, 0]], [1, 0, 0])
    assert GroundTruth(env).values() == pytest.approx([1 + step, 1, 0])
    assert evaluate(env, "optimal").mean_return == pytest.approx(1 + step)


def test_a_random_walk_has_one_action():
    walk = TabularEnv(np.full((2, 1, 2), 0.25), [[1], [2]], [1, 0])
    found = diagnose(walk, q=GroundTruth(walk, gamma=0.9).action_values(), gamma=0.9)
    assert found.visited.true_error == pytest.approx(0, abs=1e-12)


def test_the_commands(cli, tmp_path, monkeypatch):
    lake = LAKE, "--set", "map_name=8x8", "--agent", "random"
    assert "best return   0.6407" in cli("evaluate", *lake).out
    assert "mean return  -0.6390" in cli("compare", *lake, "--versus", "optimal").out
    assert cli("diagnose", *lake, "--gamma", 0.99, "--json").json()["gap"] == pytest.approx(
        0.414640 - 0.001100, abs=1e-6
    )
    assert (
        "unexpected keyword"
        in cli("evaluate", LAKE, "--set", "mapname=8x8", "--agent", "random").err
    )
    assert "Unknown env id" in cli("record", LAKE, "--agent", "random", "--out", tmp_path / "a").err

    monkeypatch.chdir(tmp_path)
    (tmp_path / "stays_put.py").write_text("def up(seen): return 0 * seen")
    stuck = cli("evaluate", "CliffWalking-v1", "--agent", "stays_put:up", "--json").out
    found = json.loads(stuck, parse_constant=pytest.fail)
    assert (found["mean_return"], found["optimal_return"], found["timeout_rate"]) == (None, -13, 1)
