"""Perfect play heeds the move limit, so that no fair agent beats it."""

from collections import defaultdict
from functools import cache

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cylinder_agents import evaluate, load_agent


def fewest_moves_by_hand(limit, **options):
    """Tries every way to play Maze-v0 from the screens, on the env's own steps."""
    env = gymnasium.make("Cylinder/Maze-v0", observation="raw", **options).unwrapped

    @cache
    def step(cell, key):
        env.reset(options={"start": cell})
        screen, _, won, _, _ = env.step(key)
        return won, screen.tobytes(), env.state.cell

    @cache
    def moves(cells, left):
        totals = []
        for key in range(4 if left else 0):
            by_screen = defaultdict(list)
            for won, screen, reached in (step(cell, key) for cell in cells):
                by_screen[screen] += [reached] * (not won)
            later = (moves(tuple(sorted(each)), left - 1) for each in by_screen.values() if each)
            totals.append(len(cells) + sum(later))
        return min(totals, default=0)

    openings = defaultdict(list)
    for cell in range(45, 81):
        openings[env.reset(options={"start": cell})[0].tobytes()].append(cell)
    return sum(moves(tuple(cells), limit) for cells in openings.values()) / 36


@pytest.mark.parametrize("limit", [1, 14, 17, 20, 25, 33, 60])
def test_the_optimum_within_a_limit_is_that_of_trying_every_way(limit):
    found = evaluate("Maze-v0", "optimal", max_episode_steps=limit)
    assert (found.method, found.ratio) == ("every-start", 1)
    assert found.mean_moves == pytest.approx(fewest_moves_by_hand(limit))


def test_the_figures_of_an_independent_solver():
    maze = evaluate("Maze-v0", "random", max_episode_steps=20)
    hunt = evaluate("MazeTreasure-v0", "optimal", max_episode_steps=60)
    assert (round(maze.optimal_moves, 4), hunt.ratio) == (19.1389, 1)
    assert hunt.mean_moves <= 53.628


@pytest.mark.parametrize(("env", "limit"), [("LadderTiny-v0", 4), ("Maze-v0", 24)])
def test_with_sticky_keys_optimal_earns_the_optimum_within_the_limit(env, limit):
    options = {"sticky": 0.3, "max_episode_steps": limit}
    exact, played = (evaluate(env, "optimal", episodes=n, **options) for n in (None, 20_000))
    assert (exact.exact, exact.ratio) == (True, pytest.approx(1, abs=1e-12))
    assert played.mean_moves_interval[0] < exact.mean_moves < played.mean_moves_interval[1]


class Strays:
    """Plays as `optimal` does under another limit, but for one key of its own at one move."""

    def __init__(self, env, options, own_limit, move, key):
        self.inner = load_agent(env, "optimal", **options | {"max_episode_steps": own_limit})
        self.env_options, self.move, self.key = {"observation": "raw"}, move, key

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        moves, memory = state or (np.zeros(len(observation), int), None)
        actions, memory = self.inner.predict(observation, memory, episode_start)
        actions = np.where(moves == self.move, self.key, actions)
        return actions, (moves + 1, self.inner.policy.overruled(memory, actions))


@settings(max_examples=12)
@given(
    level=st.integers(0, 3),
    has_treasure=st.booleans(),
    limits=st.tuples(st.integers(1, 30), st.integers(1, 30)),
    stray=st.tuples(st.integers(0, 30), st.integers(0, 3)),
)
def test_no_agent_with_memory_who_sees_only_the_screen_beats_it(level, has_treasure, limits, stray):
    env, options = "MazeTreasure-v0" if has_treasure else "Maze-v0", {"size": 5, "level": level}
    agent = Strays(env, options, limits[1], *stray)
    found = evaluate(env, agent, max_episode_steps=limits[0], **options)
    assert (found.exact, found.reference) == (True, "optimal")
    assert found.ratio >= 1 - 1e-12


@settings(max_examples=12)
@given(
    env=st.sampled_from(["LadderTiny-v0", "MazeClassic-v0", "Maze-v0"]),
    sticky=st.sampled_from([0, 0.3]),
    limit=st.integers(1, 40),
    seed=st.integers(0, 1000),
)
def test_no_agent_without_memory_beats_it(env, sticky, limit, seed):
    options = {"sticky": sticky, "max_episode_steps": limit, "observation": "index"}
    real = gymnasium.make(f"Cylinder/{env}", **options)
    table = np.random.default_rng(seed).integers(real.action_space.n, size=real.observation_space.n)
    found = evaluate(real, lambda seen: table[seen])
    assert found.ratio >= 1 - 1e-12 or not found.exact
    assert evaluate(real, "optimal").ratio == pytest.approx(1, abs=1e-12)
