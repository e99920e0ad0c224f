import gymnasium
import networkx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cylinder_envs import CylinderError
from cylinder_envs.maze.levels import MAX_LEVELS, is_test_layout, layout_of, max_loops

MAX_LOOPS = max_loops(9)


def dealt(count, **options):
    envs = gymnasium.make_vec("Cylinder/MazeRandom-v0", count, **options)
    envs.reset(seed=0)
    return envs.states


def every_layout(**options):
    envs = gymnasium.make_vec("Cylinder/MazeRandom-v0", 1, start_cells=[45], **options)
    starts = envs.game.starts
    envs = gymnasium.make_vec("Cylinder/MazeRandom-v0", len(starts), start_cells=[45], **options)
    envs.reset_to(list(starts))
    return [state.rows for state in envs.states]


@given(st.integers(-1000, MAX_LEVELS - 1), st.sampled_from([0, 0, 1, 7, MAX_LOOPS]))
def test_a_level_is_a_sound_maze_in_the_originals_spirit(level, loops):
    cells = [int(digit, 16) for row in layout_of(level, loops) for digit in f"{row:09X}"[::-1]]
    ways = [(4, -1), (1, 9), (8, -9), (2, 1)]
    open_ = {(c, c + step) for c in range(81) for wall, step in ways if not cells[c] & wall}
    (exit_,) = [(a, b) for a, b in open_ if not 0 <= b < 81]
    inner = open_ - {exit_}
    assert exit_[0] < 9
    assert exit_[1] == exit_[0] - 9
    assert inner == {(b, a) for a, b in inner}
    assert sum(b == a + 1 and b % 9 == 0 for a, b in inner) == 1
    graph = networkx.Graph(inner)
    assert len(graph) == 81
    assert networkx.is_connected(graph)
    assert len(networkx.cycle_basis(graph)) == loops


def test_a_level_is_its_seed_on_both_paths():
    for state in dealt(30, loops=3):
        assert state.rows == layout_of(state.level, 3)


@pytest.mark.parametrize("loops", [0, MAX_LOOPS])
def test_test_levels_are_disjoint_from_training_by_content(loops):
    # With every inner wall gone there are only 72 layouts, so a split by seed alone would leak.
    test, training = (
        every_layout(levels="test", loops=loops),
        every_layout(levels=20_000, loops=loops),
    )
    assert len(test) == 1000
    assert not set(test) & set(training)
    assert all(map(is_test_layout, test))
    if loops == 0:
        assert (len(set(test)), len(set(training))) == (1000, 20_000)


@pytest.mark.parametrize(
    ("levels", "expected"),
    [(3, {0, 1, 2}), ([7, 9], {7, 8}), (range(10**15, 10**15 + 1), {10**15})],
)
def test_levels_picks_the_range(levels, expected):
    assert {state.level for state in dealt(100, levels=levels)} == expected


@pytest.mark.parametrize("levels", [0, -5, "train", [5, 5], [-1000, 0], 2**53 + 1, 1.5])
def test_bad_levels_are_refused(levels):
    with pytest.raises(CylinderError, match="levels must be"):
        gymnasium.make("Cylinder/MazeRandom-v0", levels=levels)
