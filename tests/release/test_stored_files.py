"""What users stored with an earlier release opens whole."""

import csv
import json
from pathlib import Path

import minari
import numpy as np
import pytest

from cylinder_agents import evaluate, record, score, train
from cylinder_envs import read_episodes

ALGORITHMS = ["PPO", "A2C", "DQN", "MaskablePPO", "RecurrentPPO", "QLearning", "ValueLearning"]
RUNS = [*((1, algorithm) for algorithm in ALGORITHMS), (2, "PQN"), (2, "GruPPO")]
FIGURES = ("win_rate", "mean_moves", "optimal_moves", "ratio")


def curve(run):
    with (run / "metrics.csv").open(newline="") as file:
        names = ("steps", "seconds", "win_rate", "mean_moves", "optimal_moves")
        return [[float(row[name]) for name in names] for row in csv.DictReader(file)]


def play_of(run, episodes):
    """The first greedy moves of the best and the latest weights, and any exact sampled score."""
    env, played = json.loads((run / "run.json").read_text())["config"]["env"], []
    for agent in (run, run / "latest.safetensors"):
        record(env, agent, "played.jsonl", episodes=8, overwrite=True)
        played += [episode.trail.actions[:12] for episode in read_episodes("played.jsonl")]
    sampled = evaluate(env, run, deterministic=False, episodes=episodes)
    return {
        "greedy": " ".join("".join(map(str, actions)) for actions in played),
        "sampled": sampled.mean_moves if sampled.exact else None,
    }


def exact_figures(rows):
    """By env, agent and way to play. An estimate depends on an agent's draws, which may change."""
    return {
        (row["env"], row["agent"], row["play"], name): float(row[name])
        for row in rows
        for name in FIGURES
        if str(row["exact"]) == "True"
    }


def tables_of(sweep):
    results = json.loads(Path(sweep, "results.json").read_text())
    with Path(sweep, "results.csv").open(newline="") as file:
        return [list(csv.DictReader(file)), results["summary"], results["evaluations"]]


def contents(folder, pattern):
    return {path: path.read_bytes() for path in Path(folder).glob(pattern) if path.is_file()}


@pytest.mark.parametrize(("release", "algorithm"), RUNS)
def test_a_run_that_was_stopped_plays_the_same_and_resumes(frozen, stored, algorithm):
    run = stored / "runs" / algorithm
    then = frozen("run-play", release=2)[algorithm]
    now = play_of(run, 8 if then["sampled"] is None else None)  # no estimate was stored
    assert now["greedy"] == then["greedy"]
    assert then["sampled"] is None or now["sampled"] == pytest.approx(then["sampled"], rel=1e-5)
    before, budget = curve(run), json.loads((run / "run.json").read_text())["config"]["steps"]
    after = curve(train(f"runs/{algorithm}.toml", run, resume=True))
    assert after[: len(before)] == before
    assert before[-1][0] < budget <= after[-1][0]


@pytest.mark.parametrize("release", [1, 2])
def test_a_sweep_that_is_run_again_keeps_its_stored_jobs_and_its_exact_figures(
    stored, cli, release, lost_keys, steps
):
    """Its jobs may run again, and a training need not repeat on another processor."""
    before, jobs = tables_of("sweep"), contents("sweep", "jobs/**/*")
    done = cli("benchmark", "suite.toml", "--out", "sweep", "--json")
    assert done.code == 0
    assert release != 1 or lost_keys("benchmark", done.json()) == set()
    assert jobs.items() <= contents("sweep", "jobs/**/*").items()

    for then, now in zip(before, tables_of("sweep"), strict=True):
        for old, new in zip(then, now, strict=True):
            assert old.keys() <= new.keys()
        labels = [key for key in ("env", "agent", "dial", "dial_value") if key in then[0]]
        rows = [sorted([str(row[key]) for key in labels] for row in table) for table in (then, now)]
        assert rows[0] == rows[1]
        untrained = exact_figures(row for row in then if row["agent"] not in ("PPO", "PQN"))
        assert untrained
        assert {key: exact_figures(now)[key] for key in untrained} == pytest.approx(untrained)


@pytest.mark.parametrize("release", [1, 2])
def test_the_runs_that_a_sweep_trained_still_get_their_stored_scores(stored):
    runs = list(Path("sweep").glob("jobs/*/run"))
    assert runs
    for run in runs:
        result = json.loads((run.parent / "result.json").read_text())
        then = next(each for each in result["evaluations"] if each["play"] == "greedy")
        now = evaluate(then["env"], run, **then["options"])
        assert (now.exact, now.mean_moves) == (True, pytest.approx(then["mean_moves"]))


@pytest.mark.parametrize("release", [2])
@pytest.mark.parametrize("name", ["sticky", "text"])
def test_a_recording_is_read_scored_and_reviewed_whole(frozen, stored, cli, name):
    file = Path(f"{name}.jsonl")
    lines = [json.loads(line) for line in file.read_bytes().splitlines()]
    for line, episode in zip(lines, read_episodes(file), strict=True):
        assert (episode.player, episode.outcome) == (line["player"], line["outcome"])
        assert episode.trail.actions == line["actions"]
        speeds, coords, tier = episode.trail.states[-1]
        assert [*speeds, *coords, tier] == line["end"]
        assert list(episode.probabilities or []) == line.get("probabilities", [])
    then, now = frozen("scores", release=2)[name], score(file)
    assert {key: getattr(now, key) for key in then} == pytest.approx(then)
    assert cli("render", file, "--out", "review.html").code == 0
    assert ("Let me think." in Path("review.html").read_text("utf-8")) == (name == "text")


def test_a_search_goes_on_and_its_best_config_trains(stored, cli):
    assert Path(train("search/best.toml", "best"), "best.safetensors").is_file()
    trials = contents("search", "trial-*/*")
    tuned = cli("tune", "search.toml", "--out", "search", "--trials", 3, "--json").json()
    assert (tuned["trials"], tuned["failed_trials"]) == (3, 0)
    assert contents("search", "trial-[01]/*") == trials
    runs = Path("search").glob("trial-*")
    assert tuned["mean_moves"] == min(row[3] for run in runs for row in curve(run))


@pytest.mark.parametrize(
    ("release", "file", "arguments"),
    [
        (1, "episodes.npz", "episodes.jsonl --set reward=shaped"),
        (2, "flat.npz", "sticky.jsonl --flat --gamma 0.9 --set reward=sparse"),
    ],
)
def test_an_npz_is_written_with_the_same_arrays(stored, cli, file, arguments):
    assert cli("export", *arguments.split(), "--out", "new.npz").code == 0
    with np.load(file) as old, np.load("new.npz") as new:
        assert len(old.files) >= 10
        for name in old.files:
            if "values" in name:  # a solver's last digits may change
                np.testing.assert_allclose(new[name], old[name], 1e-6, err_msg=name, strict=True)
            else:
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
