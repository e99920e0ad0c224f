"""The diagnosis in a run's metrics."""

import csv
import json
import shutil

import gymnasium
import numpy as np
import pytest
from safetensors.numpy import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from cylinder_agents import diagnose, load_agent, train
from cylinder_agents.benchmark.curves import learning_curves
from cylinder_agents.evaluation.diagnosis.facts import SCALARS
from cylinder_agents.learning import diagnosing
from cylinder_agents.learning.config import Config
from cylinder_agents.learning.run import LATEST, Metrics, Run
from cylinder_agents.learning.training import train_run

PPO = {"n_steps": 8, "batch_size": 64, "n_epochs": 1, "gamma": 0.9}
STARTS, SEED = range(45, 81), 1988


def trained(folder, env="MazeClassic-v0", limit=20, options=(), **settings):
    values = {"name": "tiny", "env": env, "steps": 128, "n_envs": 8, "evaluations": 1}
    values |= {"options": {"max_episode_steps": limit, **dict(options)}, "hyperparameters": PPO}
    return train_run(Config.read(values | settings), folder)


def table(run):
    with (run.folder / "metrics.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_the_figures_are_under_the_runs_own_gamma_and_reward(tmp_path):
    run = trained(tmp_path, training_options={"reward": "sparse"})
    agent, estimates, values = load_agent("MazeClassic-v0", tmp_path / LATEST), [], []
    env = gymnasium.make("Cylinder/MazeClassic-v0", reward="sparse", max_episode_steps=20)
    for cell in STARTS:
        seen, value, is_over, move = env.reset(options={"start": cell})[0], 0, False, 0
        estimates.append(agent.policy.estimates(seen)[0])
        while not is_over:
            seen, reward, won, cut, _ = env.step(agent.predict(seen, deterministic=True)[0])
            value, is_over, move = value + 0.9**move * reward, won or cut, move + 1
        values.append(value)
    expected = {
        # The critic is held to sampled play, from starts that are drawn.
        "estimate": np.mean(np.take(estimates, agent.task.draw_starts(64, SEED))),
        "policy_value": np.mean(values),
        "optimal_value": np.mean([0.9 ** (cell // 9) for cell in STARTS]),  # straight up
    }
    row, log = table(run)[-1], EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    for name, value in expected.items():
        assert float(row[name]) == pytest.approx(value, abs=1e-6)
        assert log.Scalars(f"diagnosis/{name}")[-1].value == pytest.approx(value, abs=1e-6)
    assert row["all_states/true_error"] == ""  # the maze hides its state


@pytest.mark.parametrize(
    ("algorithm", "hyperparameters", "options"),
    [
        ("A2C", {}, {}),
        ("DQN", {"buffer_size": 200, "learning_starts": 16}, {"reveal": True}),
        ("MaskablePPO", PPO, {}),
        ("RecurrentPPO", PPO | {"policy_kwargs": {"lstm_hidden_size": 8}}, {}),
        ("QLearning", {}, {"reveal": True, "observation": "index"}),
        ("ValueLearning", {"net_arch": [8]}, {"speed_sum": 1}),
    ],
)
def test_every_learner_is_diagnosed(tmp_path, algorithm, hyperparameters, options):
    env = "Ladder-v0" if algorithm == "ValueLearning" else "MazeClassic-v0"
    run = trained(tmp_path, env, 20, options, algorithm=algorithm, hyperparameters=hyperparameters)
    logged = run.metrics()[-1].diagnosis
    alone = diagnose(env, tmp_path / LATEST, episodes=64, seed=SEED, max_episode_steps=20).scalars()
    assert {"estimate", "optimal_value", "visited/bellman_error", "stuck"} <= logged.keys()
    if env == "MazeClassic-v0":  # both play all 36 starts
        assert logged == pytest.approx(alone, abs=1e-5)
    json.dumps(logged, allow_nan=False)  # with gamma 1 a loop is worth minus infinity


def test_in_a_shaped_maze_play_is_counted_in_moves_and_the_critic_keeps_its_reward(tmp_path):
    row = table(trained(tmp_path, training_options={"reward": "shaped"}))[-1]
    assert float(row["optimal_value"]) == pytest.approx(-np.mean([c // 9 + 1 for c in STARTS]))
    assert 0 <= float(row["true_value"]) < 2


def test_a_diagnosis_that_fails_changes_nothing_else(tmp_path, monkeypatch, caplog):
    whole = trained(tmp_path / "whole")

    def run_out_of_memory(*_):
        raise MemoryError

    monkeypatch.setattr(diagnosing, "scalars_of", run_out_of_memory)
    bare = trained(tmp_path / "bare")
    assert [row.diagnosis for row in bare.metrics()] == [{}, {}]
    assert caplog.text.count("could not be made. MemoryError") == 1
    one, other = (load_file(run.folder / LATEST) for run in (whole, bare))
    assert all(np.array_equal(one[name], other[name]) for name in one)


def test_a_run_with_five_columns_gains_the_rest_as_it_resumes(data, tmp_path):
    shutil.copytree(data / "release-1" / "runs" / "PPO", tmp_path / "run")
    before = Run.open(tmp_path / "run").metrics()
    run = Run.open(train(data / "release-1" / "runs" / "PPO.toml", tmp_path / "run", resume=True))
    assert run.metrics()[: len(before)] == before
    assert [Metrics.of(row) for row in table(run)] == run.metrics()
    assert (table(run)[0]["estimate"], "estimate" in run.metrics()[-1].diagnosis) == ("", True)


def test_the_most_evaluations_still_fit_in_a_checkpoint(tmp_path):
    run = Run.create(tmp_path, Config(name="long", env="Maze-v0", steps=1, evaluations=10_000))
    row = Metrics(10**12, 1 / 3, 1 / 3, 1 / 3, 1 / 3, dict.fromkeys(SCALARS, -1e-5 / 3))
    run.save(LATEST, {"weights": np.zeros(1)}, row, [row] * 10_001)
    assert len(run.metrics()) == 10_002


@pytest.mark.parametrize("sticky", [0, 0.25])
def test_a_curve_has_a_band_only_where_its_games_are_a_sample(tmp_path, sticky):
    run = trained(tmp_path, options={"sticky": sticky})
    last, row = run.metrics()[-1], table(run)[-1]
    charts = learning_curves({"run": run.metrics()}, {}).axes
    for axes, name, most in zip(charts, ("mean_moves", "win_rate"), (20, 1), strict=True):
        low, mean, high = (getattr(last, name + end) for end in ("_low", "", "_high"))
        if sticky:
            assert 0 <= low <= mean <= high <= most
            assert low < high
            assert 1 <= last.mean_moves_low < last.mean_moves
            assert float(row[f"{name}_low"]) == low
            assert {low, high} <= {*axes.collections[0].get_paths()[0].vertices[:, 1]}
        else:
            assert (low, row[f"{name}_low"], [*axes.collections]) == (None, "", [])
