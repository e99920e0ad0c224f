"""An env's seed keeps its episodes: digests of all that envs return. Agents' draws may change."""

import hashlib
import json

import gymnasium
import numpy as np
import pytest

from cylinder_agents import GroundTruth, evaluate, record, solve
from cylinder_envs import read_episodes

OBSERVATIONS = [{"observation": kind} for kind in ("features", "raw", "index")]
REWARDS = [{"reward": "sparse"}, {"reward": "shaped"}]
LADDER = [*OBSERVATIONS, *REWARDS, {"forecast": True}]
MAZE = [
    *OBSERVATIONS,
    *REWARDS,
    *({"history": 3}, {"visits": True}, {"chart": True}),
    *({"reveal": True}, {"reveal": True, "observation": "raw"}),
    {"history": 1, "visits": True, "chart": True, "start_cells": [1, 7, 8, 17]},
]
FIXED_MAZE = [*MAZE, {"reveal": True, "observation": "index"}]
OPTIONS = {
    "LadderClassic-v0": LADDER,
    "Ladder-v0": [*LADDER, {"any_tier": True, "speed_sum": 3}, {"speed_sum": 36}],
    "MazeClassic-v0": FIXED_MAZE,
    "Maze-v0": FIXED_MAZE,
    "MazeTreasure-v0": [*FIXED_MAZE, {"maze": "D1" + "0" * 79, "start_cells": [1, 2]}],
    "MazeRandom-v0": [*MAZE, {"levels": "test"}, {"levels": [5, 9], "loops": 7}],
}
THIRD_GAMES = {
    "Jugs-v0": OBSERVATIONS,
    "Corridor-v0": [{"last_key": True, "reward": "shaped", "length": 3}, {"observation": "raw"}],
    "LitCorridor-v0": [{}],
}
SECOND_RELEASE = {
    "LadderTiny-v0": [{"sticky": 0.25}, {"observation": "pixels", "sticky": 0.5}, {"ring": 7}],
    "LadderSmall-v0": [{"observation": "index", "sticky": 0.25}],
    "LadderLarge-v0": [{}],
    "Maze-v0": [{"level": 3, "size": 5, "sticky": 0.25, "history": 2}, {"observation": "pixels"}],
    "MazeTreasure-v0": [{"level": 0, "size": 7, "observation": "raw", "sticky": 0.25}],
    "MazeRandom-v0": [{"size": 15}],
}
SOLVED = {
    "Ladder-v0": {"speed_sum": 2},
    "MazeClassic-v0": {},
    "Maze-v0": {},
    "MazeTreasure-v0": {},
    "MazeRandom-v0": {"levels": 2},
}
SHIPPED = [
    ("LadderClassic-v0", "ladder-classic-ppo", {"episodes": 200}),
    *(
        ("Ladder-v0", f"ladder-{name}", {"episodes": 200})
        for name in ("ppo", "dqn", "value", "value+search")
    ),
    ("MazeClassic-v0", "maze-classic-ppo", {}),
    ("Maze-v0", "maze-ppo", {}),
    ("Maze-v0", "maze-lstm", {}),
    ("MazeTreasure-v0", "maze-treasure", {}),
    ("MazeRandom-v0", "maze-random", {"episodes": 200, "levels": "test"}),
]


def digest(values):
    found = hashlib.sha256()
    for array in map(np.asarray, values):
        found.update(f"{array.dtype}{array.shape}".encode() + array.tobytes())
    return found.hexdigest()[:16]


def keys(choices, *shape):
    """The same on every NumPy, which makes no such promise for its generators."""
    noise = hashlib.shake_128(b"keys").digest(int(np.prod(shape)))
    return np.frombuffer(noise, np.uint8).astype(np.int64).reshape(shape) % choices


def shown(*returned):
    *values, info = returned
    return [*values, info["action_mask"], info["is_success"]]


def single_play(name, options):
    env = gymnasium.make(f"Cylinder/{name}", max_episode_steps=40, **options)
    yield from shown(*env.reset(seed=7))
    for action in keys(env.action_space.n, 400):
        step = env.step(action)
        yield from shown(*step)
        if step[2] or step[3]:
            yield from shown(*env.reset())


def batched_play(name, options, mode):
    settings = {"max_episode_steps": 40, "autoreset_mode": mode}
    envs = gymnasium.make_vec(f"Cylinder/{name}", 16, **settings, **options)
    yield from shown(*envs.reset(seed=7))
    for actions in keys(envs.single_action_space.n, 130, 16):
        step = envs.step(actions)
        yield from shown(*step)
        ended = step[2] | step[3]
        if mode == "SameStep" and ended.any():
            yield from step[4]["final_obs"][ended]
        if mode == "Disabled" and ended.any():
            yield from shown(*envs.reset(options={"reset_mask": ended}))


def env_digests(name, option_sets):
    return {
        json.dumps(options): [
            digest(single_play(name, options)),
            *(digest(batched_play(name, options, m)) for m in ("NextStep", "SameStep", "Disabled")),
        ]
        for options in option_sets
    }


def single_digests(name):
    return {json.dumps(each): digest(single_play(name, each)) for each in SECOND_RELEASE[name]}


def assert_solved_as_released(name, options, released):
    _digest_of_rows, total_moves, omniscient_moves, _reference = released
    truth = GroundTruth(name, **options)
    distances, following = np.asarray(truth.distances, float), truth.transitions()
    assert distances[truth.starts].mean() == pytest.approx(omniscient_moves, rel=1e-12)
    assert solve(name, **options).moves * len(truth.starts) == pytest.approx(total_moves, rel=1e-12)
    moves = 1 + np.where(following == -1, 0, distances[following])
    assert np.array_equal(moves.min(axis=1), distances)
    assert np.array_equal(truth.action_values(), -moves)


def figures(name, agent, settings):
    score = evaluate(name, f"pretrained:{agent}", **settings)
    labels = ("exact", "play", "observes", "reference", "starts")
    numbers = ("win_rate", "mean_moves", "optimal_moves", "optimal_move_share", "regret_per_move")
    return {key: getattr(score, key) for key in labels + numbers}


@pytest.mark.parametrize("name", OPTIONS)
def test_envs_single_and_batched(frozen, name):
    assert env_digests(name, OPTIONS[name]) == frozen("play")[name]


@pytest.mark.parametrize("name", SECOND_RELEASE)
def test_sticky_keys_pixels_and_other_sizes(frozen, name):
    assert single_digests(name) == frozen("play", release=2)[name]


@pytest.mark.parametrize("name", ["Ladder-v0", "MazeTreasure-v0", "MazeRandom-v0"])
def test_a_recording_has_the_starts_that_an_env_draws_from_its_seed(tmp_path, name):
    record(name, "random", tmp_path / "a.jsonl", episodes=12, seed=3, epsilon=0.25)
    env = gymnasium.make(f"Cylinder/{name}")
    for number, episode in enumerate(read_episodes(tmp_path / "a.jsonl")):
        env.reset(seed=None if number else 3)
        assert episode.trail.states[0] == env.unwrapped.state
    assert number == 11


@pytest.mark.parametrize("name", SOLVED)
def test_the_ground_truth_keeps_its_figures(frozen, name):
    assert_solved_as_released(name, SOLVED[name], frozen("truth")[name])


@pytest.mark.parametrize("name", THIRD_GAMES)
def test_games_written_for_the_first_release(frozen, third_games, cli, tmp_path, name):
    assert env_digests(name, THIRD_GAMES[name]) == frozen("play")[name]
    assert_solved_as_released(name, {}, frozen("truth")[name])
    assert evaluate(name, "optimal").ratio == 1
    record(name, "optimal", tmp_path / "a.jsonl")
    assert "won." in cli("render", tmp_path / "a.jsonl").out


@pytest.mark.parametrize(("name", "agent", "settings"), SHIPPED)
def test_the_shipped_agents_scores(frozen, name, agent, settings):
    found = figures(name, agent, settings)
    for key, old in frozen("scores")[agent].items():
        # Another processor may round a near tie between two actions the other way.
        assert found[key] == (pytest.approx(old, rel=2e-3) if isinstance(old, float) else old), key
