"""Solvers, players and recordings on mazes of other sizes."""

import functools
import math
from collections import defaultdict

import gymnasium
import networkx
import numpy as np
import pytest

from cylinder_agents import GroundTruth, diagnose, evaluate, record, score, solve, train
from cylinder_envs import CylinderError

HELD = "held"


class RuleSheet:
    """The rules again, from a level's walls. A state is a cell and a treasure, or None when out."""

    def __init__(self, env, size, level):
        endless = gymnasium.make("Cylinder/MazeRandom-v0", size=size).unwrapped
        endless.reset(options={"start": {"level": level}})
        self.size = size
        self.walls = [row >> 4 * x & 15 for row in endless.state.rows for x in range(size)]
        ends = [cell for cell, walls in enumerate(self.walls) if walls.bit_count() == 3]
        treasures = ends if "Treasure" in env else [HELD]
        cells = [cell for cell in range(size**2) if cell // size >= size / 2]
        self.starts = [(c, t) for c in cells for t in treasures if c != t]

    def after(self, state, key):
        cell, treasure = state
        step, wall = [(-1, 4), (self.size, 1), (-self.size, 8), (1, 2)][key]
        if self.walls[cell] & wall or (cell + step < 0 and treasure != HELD):
            return state
        cell += step
        return None if cell < 0 else (cell, HELD if cell == treasure else treasure)

    def told_apart(self, states):
        groups = defaultdict(list)
        for cell, treasure in filter(None, states):
            groups[self.walls[cell], cell // self.size, treasure == HELD].append((cell, treasure))
        return [tuple(sorted(group, key=str)) for group in groups.values()]

    def omniscient_total(self):
        graph, states = networkx.DiGraph(), list(self.starts)
        for state in states:
            reached = [self.after(state, key) for key in range(4)]
            states += [each for each in reached if each and each not in states]
            graph.add_edges_from((state, each or "out") for each in reached)
        distances = networkx.shortest_path_length(graph, target="out")
        return sum(distances[start] for start in self.starts)

    def optimal_total(self, horizon):
        """Tries every key after every history of screens."""

        @functools.cache
        def least(states, left):
            if not left:
                return math.inf
            return len(states) + min(
                sum(least(group, left - 1) for group in outcome) for outcome in outcomes(states)
            )

        @functools.cache
        def outcomes(states):
            return [self.told_apart(self.after(s, key) for s in states) for key in range(4)]

        return sum(least(group, horizon) for group in self.told_apart(self.starts))


@pytest.mark.parametrize(
    ("env", "size"),
    [("Maze-v0", 3), ("Maze-v0", 6), ("MazeTreasure-v0", 3), ("MazeTreasure-v0", 4)],
)
def test_optima_equal_a_brute_force(env, size):
    for level in range(4):
        sheet, solution = RuleSheet(env, size, level), solve(env, size=size, level=level)
        assert solution.starts == len(sheet.starts)
        assert solution.total_moves == sheet.optimal_total(horizon=3 * size**2)
        assert solution.omniscient_moves * solution.starts == pytest.approx(
            sheet.omniscient_total()
        )


SMALL = {"size": 4, "level": 1}


@pytest.mark.parametrize("env", ["Maze-v0", "MazeTreasure-v0"])
def test_perfect_players_reach_the_optima(env):
    solution = solve(env, **SMALL)
    assert evaluate(env, "optimal", **SMALL).mean_moves == pytest.approx(solution.optimal_moves)
    found = evaluate(env, "omniscient", **SMALL)
    assert found.mean_moves == pytest.approx(solution.omniscient_moves)


@pytest.mark.parametrize("agent", ["explorer", "wall-follower"])
@pytest.mark.parametrize(
    ("env", "options"),
    [
        ("MazeTreasure-v0", SMALL),
        ("MazeRandom-v0", {"size": 4, "levels": 10}),
        pytest.param("MazeRandom-v0", {"size": 3, "levels": 50}, marks=pytest.mark.heavy),
        pytest.param("MazeRandom-v0", {"size": 15, "levels": 2}, marks=pytest.mark.heavy),
    ],
)
def test_the_baselines_with_memory_always_get_out_in_time(agent, env, options):
    assert evaluate(env, agent, **options).win_rate == 1


def test_memoryless_play_lies_between_random_and_optimal():
    memoryless, random = (evaluate("Maze-v0", name, **SMALL) for name in ("memoryless", "random"))
    assert memoryless.optimal_moves <= memoryless.mean_moves < random.mean_moves


def always_down(observations):
    return np.ones(len(observations), dtype=int)


@pytest.mark.parametrize(("limit", "moves"), [({}, 40), ({"max_episode_steps": 200}, 200)])
def test_scores_and_recordings_time_out_at_the_limit_of_the_size(tmp_path, limit, moves):
    assert evaluate("Maze-v0", always_down, **SMALL, **limit).mean_moves == moves
    record("Maze-v0", always_down, tmp_path / "a.jsonl", episodes=3, **SMALL, **limit)
    found = score(tmp_path / "a.jsonl")
    assert (found.mean_moves, found.timeout_rate) == (moves, 1)
    assert found.options.items() >= SMALL.items()


def test_the_ground_truth_lies_on_a_grid_of_the_size():
    truth, sheet = GroundTruth("Maze-v0", **SMALL), RuleSheet("Maze-v0", **SMALL)
    grid = truth.grid(truth.distances)
    assert grid.shape == (4, 4)
    assert grid[2:].sum() == sheet.omniscient_total()


def test_a_diagnosis_from_pixels():
    found = diagnose("Maze-v0", always_down, observation="pixels", gamma=0.5, **SMALL)
    assert found.policy_value == pytest.approx(-2)


@pytest.mark.heavy
def test_a_trained_agent_plays_any_size_unless_it_was_shown_the_state(tiny_config, tmp_path):
    def trained(name, options):
        config = tiny_config(f"[options]\nsize = 4\nlevel = 1\n{options}")
        config.write_text(config.read_text().replace("MazeClassic-v0", "Maze-v0"))
        return train(config, tmp_path / name)

    assert evaluate("Maze-v0", trained("blind", ""), size=5).starts == 10
    with pytest.raises(CylinderError, match="trained with: Maze-v0 with size=4"):
        evaluate("Maze-v0", trained("sighted", "reveal = true"), size=5)


def test_a_test_level_cannot_be_trained_on(tiny_config, tmp_path):
    config = tiny_config("[options]\nlevel = -1")
    config.write_text(config.read_text().replace("MazeClassic-v0", "Maze-v0"))
    with pytest.raises(CylinderError, match="test levels"):
        train(config, tmp_path / "run")
