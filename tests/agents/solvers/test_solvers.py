import itertools
from fractions import Fraction

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cylinder_agents import GroundTruth, evaluate, load_agent, solve
from cylinder_agents.core.task import Task
from cylinder_agents.solvers import beliefs, cache, numbered
from cylinder_agents.solvers.exploring import explored_space
from cylinder_agents.solvers.mdp import UnsolvableError
from cylinder_agents.solvers.space import ExploredSpace
from cylinder_envs import CylinderError
from cylinder_envs.core.trail import Trail


@pytest.fixture(scope="module")
def ladder():
    return GroundTruth("Ladder-v0")


def test_the_published_start_is_won_in_six_moves_in_exactly_two_ways(ladder):
    assert solve("LadderClassic-v0").actions == [4, 1, 4, 2, 3, 1]
    transitions = ladder.transitions()

    def wins(row, moves):
        if row == -1 or moves == 0:
            return [[]] if row == -1 else []
        return [[key, *rest] for key in range(5) for rest in wins(transitions[row, key], moves - 1)]

    assert wins(ladder.row_of("2222.2222"), 6) == [[4, 1, 4, 2, 3, 1], [4, 1, 4, 2, 3, 2]]


def test_the_ladders_figures_at_sum_8(ladder):
    by_distance = [0, 257118, 415062, 623935, 773177, 853416, 839872, 511401, 56087, 192]
    assert np.bincount(ladder.distances).tolist() == by_distance
    solution = solve("Ladder-v0")
    assert (solution.total_moves, solution.starts) == (6_924_165, 1_082_565)
    assert (ladder.distances[ladder.starts] == 9).sum() == 185
    assert solve("Ladder-v0", "8.1625").moves == 9


@pytest.mark.parametrize(
    ("speed_sum", "states", "mean", "longest"),
    [
        (1, 104_976, 13.0375, 22),
        (4, 918_540, 7.1979, 10),
        (9, 5_773_680, 6.3314, 9),
        (12, 11_941_020, 6.1825, 9),
    ],
)
def test_the_ladders_figures_at_other_sums(speed_sum, states, mean, longest):
    truth = GroundTruth("Ladder-v0", speed_sum=speed_sum)
    assert (len(truth.distances), truth.distances.max()) == (states, longest)
    assert round(solve("Ladder-v0", speed_sum=speed_sum).moves, 4) == mean


def test_solving_without_a_transition_table_gives_the_same(monkeypatch):
    space = numbered.NumberedSpace(Task.of("Ladder-v0", {"speed_sum": 2}).world)
    with_table = space.solve()
    monkeypatch.setattr(numbered, "MAX_TABLE_STATES", 0)
    assert (space.solve() == with_table).all()
    monkeypatch.setattr("cylinder_agents.solvers.mdp.MAX_TABLE_STATES", 0)
    with pytest.raises(UnsolvableError, match="transition table is limited"):
        _ = space.table


def test_the_compiled_solver_agrees_with_the_plain_one():
    world = Task.of("Ladder-v0", {"speed_sum": 1}).world
    plain, compiled = ExploredSpace(world, [world.start_at(7)]), numbered.NumberedSpace(world)
    assert plain.size > 10_000
    assert (compiled.distances[compiled.numbers_of_states(plain.states)] == plain.distances).all()
    rows = compiled.numbers_of_states(plain.states)
    assert (compiled.table.events[rows] == plain.table.events).all()
    assert (compiled.fields_of(rows) == plain.fields_of(np.arange(plain.size))).all()


@settings(max_examples=15)
@given(st.integers(0, 4_330_259))
def test_a_search_from_one_start_agrees_with_the_table(ladder, row):
    state = ladder.state_at(row)
    actions = solve("Ladder-v0", state).actions
    assert len(actions) == ladder.distances[row]
    assert Trail(Task.of("Ladder-v0").game, state, actions).won


def test_one_start_is_solved_at_the_largest_sum():
    game = Task.of("Ladder-v0", {"start": "9999.1234"}).game
    actions = solve("Ladder-v0", "9999.1234").actions
    assert Trail(game, game.deal(0), actions).won
    shorter = itertools.product(range(5), repeat=len(actions) - 1)
    assert not any(Trail(game, game.deal(0), keys).won for keys in shorter)


def test_action_values_are_minus_the_moves_to_a_win(ladder):
    values = ladder.action_values()
    assert (values.max(axis=1) == -ladder.distances).all()
    assert values[ladder.row_of("2222.2222")].argmax() == 4
    row = ladder.row_of("143.4398")
    assert values[row, 1] == -1 - int(ladder.distances[row])  # key 1 is refused


@pytest.mark.parametrize(
    ("env", "file", "optimal", "omniscient"),
    [
        ("MazeClassic-v0", None, Fraction(15, 2), Fraction(15, 2)),
        ("Maze-v0", None, Fraction(932, 36), Fraction(908, 36)),
        ("MazeTreasure-v0", None, Fraction(21687, 250), Fraction(13733, 250)),
        ("Maze-v0", "sample.p", Fraction(788, 36), Fraction(774, 36)),
        ("Maze-v0", "sample-1k.z81", Fraction(788, 36), Fraction(774, 36)),
        ("Maze-v0", "sample-new-layout.z81", Fraction(788, 36), Fraction(774, 36)),
    ],
)
def test_the_mazes_figures_are_computed_and_then_achieved(data, env, file, optimal, omniscient):
    options = {"maze": data / "mazes" / file} if file else {}
    solution = solve(env, **options)
    assert (solution.moves, solution.omniscient_moves) == (float(optimal), float(omniscient))
    for agent, moves in (("optimal", optimal), ("omniscient", omniscient)):
        score = evaluate(env, agent, **options)
        assert (score.exact, score.win_rate, score.mean_moves) == (True, 1, float(moves))


def test_the_way_out_goes_round_the_cylinder_from_26_starts():
    game = Task.of("Maze-v0").game
    trails = [Trail(game, game.read_start(c), solve("Maze-v0", c).actions) for c in range(45, 81)]
    assert sum((18, 17) in itertools.pairwise(s.cell for s in t.states) for t in trails) == 26


def test_a_solver_plays_in_a_users_own_loop():
    agent = load_agent("Maze-v0", "optimal")
    env, total = gymnasium.make("Cylinder/Maze-v0", **agent.options), 0
    for cell in range(45, 81):
        (observation, _), state, won = env.reset(options={"start": cell}), None, False
        while not won:
            action, state = agent.policy.predict(observation, state)
            observation, reward, won, _, _ = env.step(action)
            total -= reward
    assert total == 932


def test_where_the_screen_cannot_tell_a_safe_move_from_a_trap_only_the_bound_is_given():
    # Cells 10 and 12 look alike. One is safe only to the left, the other only to the right.
    options = {"maze": "6FFF6FFFF" + "19F95FFFF" + "F" * 63, "start_cells": [10, 12]}
    solution = solve("Maze-v0", **options)
    assert (solution.reference, solution.moves, solution.optimal_moves) == ("omniscient", 3, None)
    with pytest.raises(CylinderError, match="may trap him"):
        load_agent("Maze-v0", "optimal", **options)


def test_planning_stops_at_its_limit(monkeypatch):
    monkeypatch.setattr(beliefs, "MAX_WEIGHED_STATES", 1000)
    with pytest.raises(UnsolvableError, match="limit of 1,000 states"):
        beliefs.Beliefs(explored_space(Task.of("MazeTreasure-v0").world))


def test_endless_levels_are_solved_one_range_at_a_time():
    with pytest.raises(UnsolvableError, match="levels=test"):
        solve("MazeRandom-v0")
    solution = solve("MazeRandom-v0", levels=2)
    each = [
        solve("MazeRandom-v0", {"level": n, "cell": c}).moves for n in (0, 1) for c in range(45, 81)
    ]
    assert (solution.reference, solution.total_moves) == ("omniscient", sum(each))


def test_a_cached_table_is_used_until_it_is_stale_or_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("CYLINDER_GYM_CACHE", str(tmp_path))
    solves = []

    def fetch(digest):
        found = cache.cached(
            "t", digest, 4, lambda: solves.append(1) or np.arange(4, dtype=np.uint8)
        )
        assert found.tolist() == [0, 1, 2, 3]
        return len(solves)

    assert [fetch("old"), fetch("old"), fetch("new"), fetch("new")] == [1, 1, 2, 2]
    (path,) = tmp_path.iterdir()
    for damaged in (path.read_bytes()[:-1], path.read_bytes()[:-1] + b"\x09", b""):
        path.write_bytes(damaged)
        assert len(solves) + 1 == fetch("new") == fetch("new")
    monkeypatch.setenv("CYLINDER_GYM_CACHE", str(path / "not a folder"))
    assert fetch("new") == 6
