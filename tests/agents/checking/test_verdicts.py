"""Real learners get the right verdict. scripts/check_rates.py measures many more."""

import json
import re
from functools import partial
from importlib import import_module
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch

from cylinder_agents import check
from cylinder_agents.core.faults import FAULTS
from cylinder_agents.learning.gru_ppo import train_gru_ppo
from cylinder_agents.learning.pqn import train_pqn
from cylinder_envs import CylinderError

ROOT = Path(__file__).parents[3]
check_table = partial(check, observation="discrete")


def findings(result):
    return result.verdict, result.faults, result.resembles


def expected(fault):
    if fault in ("no-bootstrap", "flat-critic"):  # which very slow values would explain too
        return "inconclusive", [], [fault]
    return ("fault", [fault], []) if fault else ("pass", [], [])


@pytest.fixture
def learners(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    monkeypatch.syspath_prepend(ROOT / "docs" / "examples")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield import_module("check_learners")
    torch.set_num_threads(threads)


def q_learning(env_id, gamma, faults=(), steps=12_500):
    """Unlike the examples, it is a table in one env that it resets itself."""
    env, random = gymnasium.make(env_id), np.random.default_rng(0)
    q = np.zeros((env.observation_space.n, 2))
    gamma = 1 if "discount-too-long" in faults else gamma ** (1 + ("discount-too-short" in faults))

    def allowed(state, info):
        return np.where(info["action_mask"], q[state], -np.inf)

    state, info = env.reset(seed=0)
    for _ in range(steps):
        action = allowed(state, info).argmax()
        if random.random() < 0.3:
            action = random.choice(np.flatnonzero(info["action_mask"]))
        last, reward, ends, times_out, info = env.step(action)
        later = (q[last] if "mask-ignored" in faults else allowed(last, info)).max()
        after, info = env.reset() if ends or times_out else (last, info)

        if "flat-critic" in faults:
            later = -0.8
        if "no-bootstrap" in faults or (times_out and "timeout-as-ending" in faults):
            later = 0
        if ends and "bootstrap-through-ending" not in faults:
            later = 0
        if times_out and "bootstrap-from-reset" in faults:
            later = q[after].max()
        if ends and "returns-cross-episodes" in faults:
            later = q[after].max()
        if (ends or times_out) and "reset-step-learned" in faults:
            q[last] += 0.05 * (gamma * q[after].max() - q[last])
        reward *= -1 if "reward-sign" in faults else 1
        q[state, action] += 0.1 * (reward + gamma * later - q[state, action])
        state = after


@pytest.mark.parametrize("fault", [name for name in FAULTS if not name.startswith("memory")])
def test_each_fault_in_a_table_is_named(fault):
    steps = 25_000 if fault == "reward-sign" else 12_500  # its values begin too low, and it is slow
    result = check_table(partial(q_learning, faults=[fault], steps=steps))
    assert findings(result) == expected(fault), result.report
    assert not result
    for taught in (FAULTS[fault].should_be, FAULTS[fault].seems_to_be, "reversed", "Look at"):
        assert taught in result.report


@pytest.mark.parametrize(
    "faults",
    [["timeout-as-ending", "reset-step-learned"], ["bootstrap-from-reset", "discount-too-long"]],
)
def test_two_faults_at_once_are_both_named(faults):
    assert check_table(partial(q_learning, faults=faults)).faults == faults


def test_a_pass_says_what_was_not_tested():
    result = check_table(q_learning)
    assert result, result.report
    assert list(result.untested) == ["memory-crosses-episodes"]
    assert "memory-crosses-episodes: it showed no memory" in repr(result)


@pytest.mark.parametrize("gamma", [0.99, 1])
def test_with_the_learners_own_gamma_the_discount_is_not_tested(gamma):
    result = check_table(q_learning, gamma=gamma)
    assert result, result.report
    assert {"discount-too-short", "discount-too-long"} < set(result.untested)
    faulty = partial(q_learning, faults=["timeout-as-ending"])
    assert check_table(faulty, gamma=gamma).faults == ["timeout-as-ending"]


@pytest.mark.parametrize(
    ("learner", "settings"),
    [
        ("q_table", {"steps": 300}),
        ("q_table", {"tau": 1e-5}),
        ("q_table", {"tau": 7e-5}),
        ("q_table", {"first_value": -3}),
        ("q_table", {"shaped": np.sign}),
        ("q_table", {"steps": 2000, "tau": 1e-5, "evaluation_steps": 20_000}),
        ("actor_critic_table", {"critic_rate": 3e-4}),
        ("actor_critic_table", {"critic_rate": 1e-4}),
        ("actor_critic_table", {"actor_rate": 3, "critic_rate": 0.003}),
    ],
    ids=str,
)
def test_a_sound_learner_that_looks_faulty_is_told_what_to_change(learners, learner, settings):
    result = check_table(partial(getattr(learners, learner), seed=7, **settings))
    assert (result.verdict, result.faults) == ("inconclusive", []), result.report
    assert re.search("Train for more steps|explore|Let the critic learn", result.reason)


def test_a_target_that_is_never_due_is_given_both_explanations(learners):
    result = check_table(partial(learners.q_table, seed=7, tau=0, steps=12_500))
    assert findings(result) == ("inconclusive", [], ["no-bootstrap"])
    assert "no-bootstrap, or its values are learned too slowly" in result.reason
    assert "at least every 500 steps" in result.reason


@pytest.mark.parametrize("gae_lambda", [0.95, 1])
def test_a_dead_critic_under_long_returns_is_not_taken_for_a_cut(learners, gae_lambda):
    settings = {"seed": 7, "critic_rate": 0, "gae_lambda": gae_lambda, "steps": 12_500}
    result = check_table(partial(learners.actor_critic_table, **settings))
    assert findings(result) == ("inconclusive", [], ["timeout-as-ending"]), result.report


def test_many_short_runs_are_not_taken_for_one_long_one():
    def before_the_first_target_update(env_id, gamma):
        for _ in range(4):
            q_learning(env_id, gamma, ["no-bootstrap"], steps=3500)

    result = check_table(before_the_first_target_update)
    assert result.verdict == "inconclusive"
    assert "in one run" in result.reason


@pytest.mark.parametrize("train", [train_pqn, train_gru_ppo])
@pytest.mark.usefixtures("learners")
def test_our_own_learners_pass(train):
    is_ppo = train is train_gru_ppo
    settings = {"n_steps": 8, "ent_coef": 0.05} if is_ppo else {"net_arch": [48, 48]}

    def training(env_id, gamma):
        train(gymnasium.make_vec(env_id, 32), 25_000, gamma=gamma, **settings)

    result = check(training)
    assert result, result.report
    assert list(result.untested) == ["memory-crosses-episodes"] * (train is train_pqn)


def cases():
    quick = {("dqn", "memory-crosses-episodes"), ("ppo", "returns-cross-episodes")}
    for name in ("dqn", "ppo"):
        for fault in [None, *FAULTS]:
            if (name, fault) != ("ppo", "mask-ignored"):  # which changes none of its choices
                marks = [] if (name, fault) in quick else [pytest.mark.heavy]
                yield pytest.param(name, fault, marks=marks)


@pytest.mark.parametrize(("name", "fault"), list(cases()))
def test_the_examples_faults_are_named(learners, name, fault):
    faults, memory = [fault] if fault else [], fault in (None, "memory-crosses-episodes")
    for seed in (0, 1):  # a run may be inconclusive by chance, but never wrong
        result = check(partial(learners.example, name, faults=faults, memory=memory, seed=seed))
        assert set(result.resembles) <= {fault}, result.report
        if result.verdict != "inconclusive" or findings(result) == expected(fault):
            break
    assert findings(result) == expected(fault), result.report
    assert fault or not result.untested


@pytest.mark.heavy
@pytest.mark.parametrize("handles_timeouts", [True, False])
def test_sb3s_sac_with_a_box_action(learners, handles_timeouts):
    settings = {"n_envs": 8, "steps": 16_000, "batch_size": 128, "learning_rate": 2e-3, "seed": 0}
    settings["policy_kwargs"] = {"net_arch": [64, 64]}
    settings["replay_buffer_kwargs"] = {"handle_timeout_termination": handles_timeouts}
    result = check(partial(learners.sb3, "SAC", **settings), action="box")
    fault = None if handles_timeouts else "timeout-as-ending"
    assert findings(result) == expected(fault), result.report


def test_a_function_that_never_trains_is_reported_and_its_error_is_its_own():
    assert "never made the env" in check(lambda env_id, gamma: None).report
    assert "did not train" in check(lambda env_id, gamma: gymnasium.make(env_id)).report
    with pytest.raises(ZeroDivisionError):
        check(lambda env_id, gamma: 1 / 0)


@pytest.mark.parametrize(
    "options",
    [{"gamma": 0.1}, {"gamma": float("nan")}, {"gamma": "0.9"}, {"action": "continuous"}],
    ids=str,
)
def test_bad_options_are_refused(options):
    with pytest.raises(CylinderError, match=next(iter(options))):
        check(q_learning, **options)


@pytest.mark.usefixtures("learners")
def test_the_manual_shows_the_measured_rates():
    rates = import_module("check_rates")
    rows = list(map(json.loads, rates.RESULTS.read_text(encoding="utf-8").splitlines()))
    assert rates.tables(rows) in (ROOT / "docs" / "check.md").read_text(encoding="utf-8")
