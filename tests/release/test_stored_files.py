"""What users stored with the first release opens whole."""

import csv
import json
from pathlib import Path

import minari
import numpy as np
import pytest

from cylinder_agents import record, train
from cylinder_envs import read_episodes

ALGORITHMS = ["PPO", "A2C", "DQN", "MaskablePPO", "RecurrentPPO", "QLearning", "ValueLearning"]


def curve(run):
    with (run / "metrics.csv").open(newline="") as file:
        names = ("steps", "seconds", "win_rate", "mean_moves", "optimal_moves")
        return [[float(row[name]) for name in names] for row in csv.DictReader(file)]


def first_moves(run):
    """What the best and the latest weights play. Their scores would be time-outs, and so alike."""
    env, played = json.loads((run / "run.json").read_text())["config"]["env"], []
    for agent in (run, run / "latest.safetensors"):
        record(env, agent, "played.jsonl", episodes=8, deterministic=False, overwrite=True)
        played += [episode.trail.actions[:12] for episode in read_episodes("played.jsonl")]
    return " ".join("".join(map(str, actions)) for actions in played)


def contents(folder, pattern):
    return {path: path.read_bytes() for path in Path(folder).glob(pattern) if path.is_file()}


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_run_that_was_stopped_plays_the_same_and_resumes(frozen, stored, algorithm):
    run = stored / "runs" / algorithm
    assert first_moves(run) == frozen("run-play")[algorithm]
    before, budget = curve(run), json.loads((run / "run.json").read_text())["config"]["steps"]
    after = curve(train(f"runs/{algorithm}.toml", run, resume=True))
    assert after[: len(before)] == before
    assert before[-1][0] < budget <= after[-1][0]


def test_a_sweep_is_reported_again_with_no_job_repeated(stored, cli):
    old, jobs = json.loads(Path("sweep/results.json").read_text()), contents("sweep", "jobs/**/*")
    with Path("sweep/results.csv").open(newline="") as file:
        old_table = list(csv.DictReader(file))
    assert "5 jobs done, 5 of them earlier" in cli("benchmark", "suite.toml", "--out", "sweep").out
    assert contents("sweep", "jobs/**/*") == jobs

    new = json.loads(Path("sweep/results.json").read_text())
    with Path("sweep/results.csv").open(newline="") as file:
        tables = [(old_table, list(csv.DictReader(file)))]
    for then, now in [*tables, *((old[part], new[part]) for part in ("summary", "evaluations"))]:
        assert [{key: b[key] for key in a} for a, b in zip(then, now, strict=True)] == then


def test_a_search_goes_on_and_its_best_config_trains(stored, cli):
    assert Path(train("search/best.toml", "best"), "best.safetensors").is_file()
    trials = contents("search", "trial-*/*")
    tuned = cli("tune", "search.toml", "--out", "search", "--trials", 3, "--json").json()
    assert (tuned["trials"], tuned["failed_trials"]) == (3, 0)
    assert contents("search", "trial-[01]/*") == trials
    runs = Path("search").glob("trial-*")
    assert tuned["mean_moves"] == min(row[3] for run in runs for row in curve(run))


def test_an_npz_is_written_with_the_same_arrays(stored, cli):
    assert cli("export", "episodes.jsonl", "--out", "new.npz", "--set", "reward=shaped").code == 0
    with np.load("episodes.npz") as old, np.load("new.npz") as new:
        assert len(old.files) == 10
        for name in old.files:
            np.testing.assert_array_equal(new[name], old[name], name, strict=True)


def test_a_minari_dataset_recovers_its_env_and_replays(stored):
    dataset = minari.load_dataset("maze/sample-v0")
    env, facts = dataset.recover_environment(), dataset.storage.get_episode_metadata(range(3))
    for episode, fact, line in zip(dataset, facts, read_episodes("episodes.jsonl"), strict=True):
        first, _ = env.reset(options=fact["options"])
        seen, rewards, *_ = zip(*map(env.step, episode.actions), strict=True)
        assert np.array_equal(episode.observations, [first, *seen])
        assert (episode.rewards.tolist(), episode.actions.tolist()) == (
            list(rewards),
            line.trail.actions,
        )
