"""Every exact answer under sticky keys, against an independent solver and against real play."""

import re

import gymnasium
import numpy as np
import pytest

from by_hand import ladder_move, ladder_states, sticky_values
from cylinder_agents import GroundTruth, diagnose, evaluate, record, score, solve
from cylinder_agents.learning.config import Config
from cylinder_agents.learning.training import check
from cylinder_envs import CylinderError, read_episodes
from cylinder_envs.ladder import State

TINY, STICKY = "LadderTiny-v0", 0.25
STATES, MOVE = ladder_states(2, 5, 4), ladder_move(5)
STARTS = [tier == 1 for *_, tier in STATES]
HEAVY = pytest.mark.heavy


def keys_by_hand(observations):
    """A policy over `raw` that heeds the pressed key."""
    return (observations[:, 2] + observations[:, 3] + observations[:, -1]) % 3


TABLE = np.eye(3)[
    [keys_by_hand(np.array([[*s, *c, t, last] for s, c, t in STATES])) for last in range(-1, 3)]
]


@pytest.mark.parametrize(
    ("env", "options", "moves"),
    [
        (TINY, {"sticky": 0.1}, "3.297076"),
        (TINY, {"sticky": 0.25}, "3.643212"),
        ("LadderSmall-v0", {"sticky": 0.1}, "5.217279"),
        ("LadderSmall-v0", {"sticky": 0.25}, "6.105014"),
        ("Ladder-v0", {"sticky": 0.1, "speed_sum": 2}, "10.134778"),
        pytest.param("Ladder-v0", {"sticky": 0.25, "speed_sum": 2}, "11.811368", marks=HEAVY),
        pytest.param("Ladder-v0", {"sticky": 0.25}, "8.396986", marks=HEAVY),
        ("Maze-v0", {"sticky": 0.1}, "27.54275"),
        ("Maze-v0", {"sticky": 0.25}, "30.93903"),
        ("MazeTreasure-v0", {"sticky": 0.1}, "92.63917"),
        ("MazeTreasure-v0", {"sticky": 0.25}, "104.72665"),
    ],
)
def test_the_figures_of_an_independent_solver(env, options, moves):
    assert f"{solve(env, **options).moves:.{len(moves.partition('.')[2])}f}" == moves


def test_its_omniscient_and_discounted_figures_on_the_maze():
    assert solve("Maze-v0", sticky=STICKY).omniscient_moves == pytest.approx(30.121904, abs=1e-6)
    found = diagnose("Maze-v0", "random", gamma=0.99, sticky=STICKY)
    assert found.optimal_value == pytest.approx(-26.38119, abs=1e-5)


@pytest.mark.parametrize(
    ("reward", "gamma", "win", "step"), [("moves", 1, -1, -1), ("sparse", 0.9, 1, 0)]
)
def test_the_ground_truth_has_a_row_for_each_state_and_last_key(reward, gamma, win, step):
    truth = GroundTruth(TINY, sticky=STICKY, gamma=gamma, reward=reward, observation="raw")
    rows = np.array([[truth.row_of(State(*s), key) for s in STATES] for key in range(-1, 3)])
    assert sorted(rows.ravel()) == list(range(len(truth)))
    assert (truth.observations(rows)[..., -1] == truth.last_keys(rows)).all()

    def by_hand(**more):
        return sticky_values(STATES, MOVE, 3, STICKY, gamma, win, step, **more)

    assert truth.action_values()[rows] == pytest.approx(by_hand())
    assert truth.action_values(horizon=4)[rows] == pytest.approx(by_hand(sweeps=4))
    found = truth.action_values(keys_by_hand, horizon=30)[rows]
    assert found == pytest.approx(by_hand(policy=TABLE, sweeps=30))
    backed_up = truth.rewards() + gamma * truth.next_values(truth.values())
    assert backed_up == pytest.approx(truth.action_values())
    earned = truth.occupancy() @ truth.rewards()[np.arange(len(truth)), backed_up.argmax(axis=1)]
    assert earned == pytest.approx(truth.values()[truth.starts].mean())


@pytest.mark.parametrize("limit", [5, 100])
def test_an_exact_score_and_its_reference_heed_the_move_limit(limit):
    settings = {"sticky": STICKY, "observation": "raw", "max_episode_steps": limit}
    found = evaluate(TINY, keys_by_hand, **settings)
    own, best = (
        sticky_values(STATES, MOVE, 3, STICKY, policy=p, sweeps=limit) for p in (TABLE, None)
    )
    assert (found.exact, found.play) == (True, "greedy")
    assert found.mean_moves == pytest.approx(-(own * TABLE).sum(-1)[0, STARTS].mean())
    assert found.optimal_moves == pytest.approx(-best.max(-1)[0, STARTS].mean())
    low, high = evaluate(TINY, keys_by_hand, episodes=3000, **settings).mean_moves_interval
    assert low < found.mean_moves < high


def test_a_policy_that_reads_its_last_key_is_scored_exactly_where_none_sticks():
    settings = {"show_pressed": True, "observation": "raw"}
    moves, worth = (
        (sticky_values(STATES, MOVE, 3, 0, gamma, policy=TABLE, sweeps=n) * TABLE).sum(-1)[0]
        for gamma, n in ((1, 100), (0.9, 400))
    )
    found = evaluate(TINY, keys_by_hand, any_tier=True, **settings)
    assert (found.exact, found.mean_moves) == (True, pytest.approx(-moves.mean()))
    truth = GroundTruth(TINY, gamma=0.9, **settings)
    rows = [truth.row_of(State(*state)) for state in STATES]
    assert truth.values(keys_by_hand)[rows] == pytest.approx(worth)
    found = diagnose(TINY, keys_by_hand, v=lambda seen: seen[:, -1], gamma=0.9, **settings)
    assert (found.method, found.policy_value) == ("computed", pytest.approx(worth[STARTS].mean()))
    played = diagnose(
        TINY, keys_by_hand, v=lambda seen: seen[:, -1], gamma=0.9, episodes=125, **settings
    )
    assert played.visited.estimate == pytest.approx(found.visited.estimate)


@pytest.mark.parametrize("env", [TINY, "Maze-v0"])
def test_optimal_play_is_scored_exactly_and_really_plays_so(env):
    exact = evaluate(env, "optimal", sticky=STICKY)
    assert (exact.exact, exact.worst_starts) == (True, [])
    assert exact.mean_moves == pytest.approx(solve(env, sticky=STICKY).moves)
    assert (exact.ratio, exact.optimal_move_share) == pytest.approx((1, 1))
    played = evaluate(env, "optimal", sticky=STICKY, episodes=4000)
    assert (played.exact, played.optimal_move_share) == (False, 1)
    assert played.mean_moves == pytest.approx(exact.mean_moves, rel=0.015)


@pytest.mark.parametrize("agent", ["wall-follower", "explorer", "omniscient"])
def test_players_with_memory_follow_the_key_that_was_pressed(agent):
    found = evaluate("MazeRandom-v0", agent, sticky=0.1, episodes=30, max_episode_steps=3000)
    assert (found.win_rate, found.exact) == (1, False)


def test_where_a_slip_can_trap_him_no_win_is_sure_and_he_still_tries():
    # From cell 9, right and then up leads out. A second right drops him into a closed cell.
    maze = {"maze": "F6" + "F" * 7 + "D1F" + "F" * 69, "start_cells": [9], "sticky": STICKY}
    with pytest.raises(CylinderError, match="no sure win"):
        solve("Maze-v0", **maze)
    found = evaluate("Maze-v0", "omniscient", **maze)
    assert (found.win_rate, found.ratio) == pytest.approx((1 - STICKY, 1))


def test_a_diagnosis_has_the_true_values_and_parts_that_add_up():
    settings = {"sticky": STICKY, "observation": "raw", "gamma": 0.9}
    own, best = (sticky_values(STATES, MOVE, 3, STICKY, 0.9, policy=p) for p in (TABLE, None))
    found = diagnose(TINY, keys_by_hand, **settings)
    assert found.exact
    assert found.policy_value == pytest.approx((own * TABLE).sum(-1)[0, STARTS].mean())
    assert found.optimal_value == pytest.approx(best.max(-1)[0, STARTS].mean())
    assert sum(part.loss for part in found.loss["tier"]) == pytest.approx(found.gap)
    sampled = diagnose(TINY, keys_by_hand, episodes=1000, **settings)
    assert sampled.policy_value == pytest.approx(found.policy_value, rel=0.05)


def test_true_values_are_diagnosed_as_faultless():
    settings = {"sticky": STICKY, "observation": "index", "gamma": 0.9}
    truth = GroundTruth(TINY, **settings)
    for kind, table in (("q", truth.action_values()), ("v", truth.values())):
        critic = {kind: lambda seen, table=table: table[truth.rows_of_indices(seen)]}
        found = diagnose(TINY, **critic, **settings)
        errors = found.gap, found.all_states.true_error, found.all_states.bellman_error
        assert errors == pytest.approx((0, 0, 0), abs=1e-9)


@pytest.mark.parametrize("agent", ["optimal", lambda seen: seen.argmax(axis=1) % 4])
def test_a_recording_slips_as_an_env_with_that_seed_does(tmp_path, agent):
    record("Maze-v0", agent, tmp_path / "e.jsonl", episodes=8, seed=4, sticky=STICKY)
    env = gymnasium.make("Cylinder/Maze-v0", sticky=STICKY)
    for number, episode in enumerate(read_episodes(tmp_path / "e.jsonl")):
        env.reset(seed=None if number else 4)
        assert [env.step(a)[4]["pressed"] for a in episode.trail.actions] == episode.trail.pressed
        assert set(episode.probabilities) == {1}


def test_no_slip_is_blamed_on_the_player(cli, tmp_path, open_page):
    file = tmp_path / "e.jsonl"
    record("Maze-v0", "optimal", file, episodes=3, sticky=0.5)
    assert (score(file).optimal_move_share, score(file).regret_per_move) == pytest.approx((1, 0))
    cli("render", file, "--out", tmp_path / "e.html")
    page, trail = open_page(tmp_path / "e.html"), next(read_episodes(file)).trail
    assert "No mistakes." in page.inner_text(".summary")
    for _ in range(np.flatnonzero(np.subtract(trail.actions, trail.pressed))[0]):
        page.click("#forward")
    verdict = page.inner_text(".verdict")
    assert re.search("perfect. But key .* sticks, which is not his doing", verdict)


def test_an_export_has_both_keys_and_what_the_env_showed(cli, tmp_path):
    file = tmp_path / "e.jsonl"
    record(TINY, "random", file, seed=1, sticky=0.5)
    assert cli("export", file, "--out", tmp_path / "e.npz", "--gamma", 0.9).code == 0
    with np.load(tmp_path / "e.npz") as saved:
        arrays = dict(saved)
    env = gymnasium.make(f"Cylinder/{TINY}", sticky=0.5)
    truth, (first, _) = GroundTruth(TINY, sticky=0.5, gamma=0.9), env.reset(seed=1)
    assert (arrays["observations"][0] == first).all()
    assert (arrays["actions"] != arrays["pressed"]).any()
    for move, action in enumerate(arrays["actions"]):
        row = truth.row_of(env.unwrapped.state, env.unwrapped.pressed)
        assert arrays["true_action_values"][move] == pytest.approx(truth.action_values()[row])
        assert (env.step(action)[0] == arrays["observations"][move + 1]).all()


@pytest.mark.parametrize(
    ("algorithm", "shown"), [("QLearning", "index"), ("ValueLearning", "features")]
)
def test_learners_that_count_on_every_key_refuse(algorithm, shown):
    options = {"sticky": STICKY, "observation": shown}
    with pytest.raises(CylinderError, match="With sticky keys use DQN or PPO"):
        check(Config(name="n", env=TINY, algorithm=algorithm, steps=1, options=options))


def test_a_game_too_large_to_solve_with_sticky_keys_is_refused_with_the_limit():
    with pytest.raises(CylinderError, match="sticky keys is limited to 12,000,000 states"):
        evaluate("LadderLarge-v0", "random", sticky=STICKY)
