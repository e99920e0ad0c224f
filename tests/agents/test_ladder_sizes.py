"""The ladder's optimum at other sizes: from a table, and past its limit from a search."""

import gymnasium
import numpy as np
import pytest

from by_hand import WIN, ladder_move, ladder_states, sticky_values
from cylinder_agents import GroundTruth, diagnose, evaluate, record, score, solve
from cylinder_agents.core.task import Task
from cylinder_agents.solvers import search
from cylinder_agents.solvers.numbered import SearchedSpace
from cylinder_envs import CylinderError

HUGE = {"tiers": 6, "ring": 7}


def size(tiers, ring, speed_sum):
    return {"tiers": tiers, "ring": ring, "speed_sum": speed_sum}


@pytest.mark.parametrize(
    ("env", "options", "figures"),
    [
        ("LadderTiny-v0", {}, (250, 125, 389, 5)),
        ("Ladder-v0", size(3, 5, 6), (10_500, 3_500, 15_104, 6)),
        ("LadderSmall-v0", {}, (28_812, 9_604, 45_685, 7)),
        *(
            pytest.param("Ladder-v0", size(*row[:3]), row[3:], marks=pytest.mark.heavy)
            for row in [
                (4, 6, 8, 855_360, 213_840, 1_243_204, 8),
                (4, 12, 8, 13_685_760, 3_421_440, 24_010_377, 10),
                (5, 5, 10, 15_640_625, 3_128_125, 21_392_397, 9),
                (6, 3, 6, 2_020_788, 336_798, 2_760_911, 11),
            ]
        ),
    ],
)
def test_the_figures_of_an_independent_solver(env, options, figures):
    found = solve(env, **options)
    assert (
        len(GroundTruth(env, **options)),
        found.starts,
        found.total_moves,
        found.longest,
    ) == figures


@pytest.mark.parametrize(
    ("sizes", "lost"),
    [
        ((2, 4, 4), "60 of 80"),
        pytest.param((2, 6, 4), "90 of 180", marks=pytest.mark.heavy),
        pytest.param((3, 3, 6), "252 of 756", marks=pytest.mark.heavy),
    ],
)
def test_solve_says_how_many_starts_cannot_be_won(sizes, lost):
    with pytest.raises(CylinderError, match=rf"cannot be won \({lost}\)"):
        solve("Ladder-v0", **size(*sizes))


def test_a_start_that_cannot_be_won_is_a_time_out_for_perfect_play_too():
    states = ladder_states(2, 4, 4)
    moves = -sticky_values(states, ladder_move(4), 3, sticky=0, sweeps=100)[0].max(axis=1)
    found = evaluate("Ladder-v0", "optimal", **size(2, 4, 4))
    assert (found.exact, found.win_rate, found.ratio) == (True, 0.25, 1)
    assert found.optimal_moves == moves[[tier == 1 for *_, tier in states]].mean()


@pytest.mark.parametrize("sizes", [(2, 4, 4), (3, 7, 6)])
def test_a_search_finds_the_tables_distances(sizes):
    truth = GroundTruth("Ladder-v0", **size(*sizes))
    rows = np.random.default_rng(0).integers(len(truth), size=150)
    searched = SearchedSpace(Task.of("Ladder-v0", size(*sizes)).world)
    assert (searched.moves_to_win(rows) == -truth.values()[rows]).all()


@pytest.mark.heavy
def test_the_large_ladders_table_agrees_with_a_search():
    truth, found = GroundTruth("LadderLarge-v0"), solve("LadderLarge-v0")
    assert (len(truth), found.starts) == (84_119_035, 16_823_807)
    rows = np.random.default_rng(0).integers(len(truth), size=300)
    searched = SearchedSpace(Task.of("LadderLarge-v0").world)
    assert (searched.moves_to_win(rows) == truth.distances[rows]).all()


def test_past_the_limit_for_a_table_a_score_is_against_a_search_and_says_so(cli, tmp_path):
    found = evaluate("Ladder-v0", "optimal", episodes=4, **HUGE)
    assert (found.ratio, found.exact, found.optimal_move_share) == (1, False, None)
    assert "a search from each start" in found.note
    record("Ladder-v0", "greedy", tmp_path / "e.jsonl", episodes=2, **HUGE)
    assert score(tmp_path / "e.jsonl").ratio > 1
    assert cli("export", tmp_path / "e.jsonl", "--out", tmp_path / "e.npz").code == 0
    with np.load(tmp_path / "e.npz") as arrays:
        assert np.isnan(arrays["optimal_action_values"]).all()

    env = gymnasium.make("Cylinder/LadderClassic-v0", **HUGE)
    env.reset()
    state = tuple(env.unwrapped.state)
    for key in solve("LadderClassic-v0", **HUGE).actions:
        state = ladder_move(7)(state, key)
    assert state == WIN


@pytest.mark.parametrize("ask", [solve, GroundTruth, lambda env, **o: diagnose(env, "random", **o)])
def test_what_needs_every_state_is_refused_with_the_limit(ask):
    with pytest.raises(CylinderError, match=r"limited to 250,000,000 states.*has 4,368,072,072"):
        ask("Ladder-v0", **HUGE)


def test_a_search_has_a_limit(monkeypatch):
    monkeypatch.setattr(search, "MAX_SEARCHED", 50)
    with pytest.raises(CylinderError, match="A search is limited to 50 states"):
        solve("Ladder-v0", "8.1625")
