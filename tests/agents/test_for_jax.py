"""What `make_gymnax` does before it needs JAX. The rest is in tests/with_jax."""

import sys

import gymnasium
import numpy as np
import pytest

from cylinder_agents import make_gymnax
from cylinder_agents.for_jax.tabulating import tabulate
from cylinder_envs import CylinderError, TabularEnv


@pytest.fixture(autouse=True)
def _short_check(monkeypatch):
    monkeypatch.setattr("cylinder_agents.tables.real_play.CHECKED_MOVES", 10)
    monkeypatch.setattr("cylinder_agents.tables.real_play.CHECKED_RESETS", 10)


def test_a_missing_extra_gives_the_install_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnax", None)
    with pytest.raises(CylinderError, match=r'gymnax.*pip install "\.\[jax\]"'):
        make_gymnax("Maze-v0")


@pytest.mark.parametrize(
    ("env", "options", "cause"),
    [
        ("Ladder-v0", {"ring": 12}, "limited to 12,000,000 states, and this game has 13,685,760"),
        ("Ladder-v0", {"observation": "pixels"}, "MB, and the limit is 1,000 MB"),
        ("MazeRandom-v0", {}, "starts, and at most 100,000"),
        ("MazeRandom-v0", {"levels": 1, "observation": "raw", "reveal": True}, "2,147,483,647"),
        ("Maze-v0", {"history": 3}, "more of the past than the last key"),
        ("Maze-v0", {"visits": True}, "more of the past than the last key"),
        ("Maze-v0", {"reward": "shaped"}, "depends on where the player has been"),
        ("CartPole-v1", {}, "has no table P"),
    ],
)
def test_what_does_not_fit_a_table_is_refused(env, options, cause):
    with pytest.raises(CylinderError, match=cause):
        tabulate(env, options)


def test_an_index_past_32_bits_is_refused():
    env, space = TabularEnv(np.zeros((1, 1, 1)), [[0]], [1]), gymnasium.spaces.Discrete(2**31 + 1)
    wide = gymnasium.wrappers.TransformObservation(env, lambda _: 2**31, space)
    with pytest.raises(CylinderError, match="index runs to 2,147,483,648"):
        tabulate(wide, {})


def test_an_ending_that_names_no_state_shows_the_state_that_it_left():
    env = TabularEnv(np.zeros((2, 1, 2)), [[0], [1]], [0, 1])
    env.P[1][0] = [(1.0, None, 1.0, True)]
    _, tables = tabulate(env, {})
    assert np.unpackbits(tables.observations[tables.successors[1]])[0] == 1
