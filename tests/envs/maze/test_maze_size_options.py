"""Mazes of every size, and generated levels as fixed layouts."""

import dataclasses
import itertools
import os
import pickle
import subprocess
import sys

import gymnasium
import networkx
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import data_equivalence

from cylinder_envs import CylinderError
from cylinder_envs.maze.levels import is_test_layout, layout_of

SIZES = range(3, 16)
WALLS = (4, 1, 8, 2)
heavy = pytest.mark.heavy


def make(name, **options):
    return gymnasium.make(f"Cylinder/{name}-v0", **options)


def most_loops(size):
    """The flat map's inner walls, less the passages of a tree that also has the one round it."""
    return networkx.grid_2d_graph(size, size).number_of_edges() - (size * size - 2)


def cells_of(rows):
    return [int(digit, 16) for row in rows for digit in f"{row:0{len(rows)}X}"[::-1]]


def passages(cells, size):
    ways = list(zip(WALLS, (-1, size, -size, 1), strict=True))
    return {(c, c + step) for c in range(size**2) for wall, step in ways if not cells[c] & wall}


def level_state(size, level, **options):
    return make("MazeRandom", size=size, **options).unwrapped.game.read_start({"level": level})


@pytest.mark.parametrize("size", SIZES)
def test_a_level_is_a_sound_maze_at_every_size(size):
    for level, loops in itertools.product([-1, 0, 1], [0, 2, most_loops(size)]):
        ways = passages(cells_of(level_state(size, level, loops=loops).rows), size)
        ((exit_, outside),) = [(a, b) for a, b in ways if not 0 <= b < size**2]
        inner = ways - {(exit_, outside)}
        assert outside == exit_ - size < 0
        assert inner == {(b, a) for a, b in inner}
        assert sum(b == a + 1 and b % size == 0 for a, b in inner) == 1
        graph = networkx.Graph(inner)
        assert len(graph) == size**2
        assert networkx.is_connected(graph)
        assert len(networkx.cycle_basis(graph)) == loops


@pytest.mark.parametrize("size", [s if s < 7 else pytest.param(s, marks=heavy) for s in SIZES])
def test_every_size_and_number_of_loops_has_layouts_for_testing_and_for_training(size):
    for loops in range(most_loops(size) + 1):
        test, training = (layout_of(level, loops, (None,) * size) for level in (-1, 0))
        assert is_test_layout(test)
        assert not is_test_layout(training)


@pytest.mark.parametrize("loops", [0, most_loops(3)])
def test_the_few_layouts_of_the_smallest_size_are_split_by_content(loops):
    game = make("MazeRandom", size=3, loops=loops).unwrapped.game
    test, training = (
        {game.read_start({"level": level}).rows for level in levels}
        for levels in (range(-500, 0), range(2000))
    )
    assert not test & training
    assert 1 < len(test) < len(training)


@pytest.mark.parametrize("size", [3, 4, 15])
def test_every_move_follows_the_rules_on_the_level_that_the_endless_maze_has(size):
    cells = cells_of(level_state(size, 7).rows)
    ways = passages(cells, size)
    fixed = make("Maze", size=size, level=7, observation="raw").unwrapped
    endless = make("MazeRandom", size=size, levels=[7, 8], observation="raw").unwrapped
    moves = list(enumerate([-1, size, -size, 1]))
    for env, cell, (action, step) in itertools.product([fixed, endless], range(size**2), moves):
        env.reset(options={"start": cell})
        screen, _, won, _, _ = env.step(action)
        reached = cell + step if (cell, cell + step) in ways else cell
        assert (env.state.cell, won) == (reached, reached < 0)
        assert screen.tolist() == [0 if won else cells[reached], reached // size]


@pytest.mark.parametrize(("size", "first"), [(3, 6), (4, 8), (9, 45), (15, 120)])
def test_starts_are_the_lower_half(size, first):
    for env in make("Maze", size=size, level=0), make("MazeRandom", size=size, levels=1):
        game = env.unwrapped.game
        assert [game.start_at(number).cell for number in game.starts] == [*range(first, size**2)]


def test_the_treasure_can_lie_in_every_small_level():
    lone_ends_among_starts = 0
    for level in range(150):
        cells = cells_of(level_state(3, level).rows)
        ends = [cell for cell in range(9) if cells[cell].bit_count() == 3]
        game = make("MazeTreasure", size=3, level=level).unwrapped.game
        pairs = [(start, end) for start in (6, 7, 8) for end in ends if start != end]
        assert [game.start_at(number) for number in game.starts] == pairs
        if len(ends) == 1 and ends[0] >= 6:
            lone_ends_among_starts += 1
            with pytest.raises(CylinderError, match="nowhere to lie"):
                make("MazeTreasure", size=3, level=level, start_cells=ends)
    assert lone_ends_among_starts


def test_options_make_the_game_again_and_name_only_what_was_changed():
    assert not {"size", "level"} & make("MazeRandom", size=9).unwrapped.game.options.keys()
    assert not {"size", "level"} & make("Maze").unwrapped.game.options.keys()
    game = make("MazeTreasure", size=np.int64(5), level=np.int64(3)).unwrapped.game
    again = make("MazeTreasure", **game.options).unwrapped.game
    assert game.setup == again.setup == pickle.loads(pickle.dumps(game)).setup
    assert (type(game.options["size"]), type(game.options["level"])) == (int, int)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("MazeRandom", {"size": 2}, "size must be a whole number from 3 to 15"),
        ("MazeRandom", {"size": 16}, "from 3 to 15"),
        ("MazeRandom", {"size": "5"}, "from 3 to 15"),
        ("MazeRandom", {"size": 3, "loops": 6}, "loops must be a whole number from 0 to 5"),
        ("MazeRandom", {"size": 3, "start_cells": [9]}, "from 0 to 8"),
        ("Maze", {"size": 5}, "size needs a level"),
        ("Maze", {"level": 0, "size": 5.0}, "from 3 to 15"),
        ("Maze", {"level": -1001}, "level must be a whole number from -1000"),
        ("MazeTreasure", {"level": 0, "maze": "0" * 81}, "only one of them"),
        ("MazeClassic", {"level": 0}, "as published"),
        ("MazeClassic", {"size": 5}, "as published"),
    ],
)
def test_bad_sizes_and_levels_are_refused(name, options, message):
    for create in gymnasium.make, gymnasium.make_vec:
        with pytest.raises(CylinderError, match=message):
            create(f"Cylinder/{name}-v0", **options)


SMALL = {"size": 3, "level": 0, "observation": "raw"}
SMALL_LIMIT = 23  # 200 * 9 / 81, rounded up


def first_time_out(env):
    """Pressing down never wins."""
    env.reset(seed=0)
    key = np.ones(env.action_space.shape, dtype=int)
    return next((move for move in range(1, 251) if np.all(env.step(key)[3])), None)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, SMALL_LIMIT),
        ({"max_episode_steps": None}, SMALL_LIMIT),
        ({"max_episode_steps": 200}, 200),
        ({"max_episode_steps": 7}, 7),
        ({"max_episode_steps": -1}, None),
    ],
)
@pytest.mark.parametrize("mode", ["single", "sync", "vector_entry_point"])
def test_the_move_limit_follows_the_size_unless_it_is_given(mode, given, expected):
    def create(spec, **options):
        if mode == "single":
            return gymnasium.make(spec, **options)
        return gymnasium.make_vec(spec, vectorization_mode=mode, **options)

    env = create("Cylinder/Maze-v0", **SMALL, **given)
    assert first_time_out(env) == expected
    for spec in (
        env.spec,
        EnvSpec.from_json(env.spec.to_json()),
        pickle.loads(pickle.dumps(env.spec)),
    ):
        assert first_time_out(create(spec)) == expected
    if mode != "sync":  # Gymnasium's holds closures
        assert first_time_out(pickle.loads(pickle.dumps(env))) == expected


def test_registered_specs_keep_the_usual_limit_and_take_another_as_it_stands():
    assert make("MazeTreasure", level=0, size=15).spec.max_episode_steps == 1112
    assert make("MazeRandom", size=15).spec.max_episode_steps == 556
    spec = gymnasium.spec("Cylinder/Maze-v0")
    assert spec.max_episode_steps == make("Maze", level=0).spec.max_episode_steps == 200
    changed = dataclasses.replace(spec, max_episode_steps=200, kwargs=spec.kwargs | SMALL)
    assert first_time_out(gymnasium.make(changed)) == 200


EVERY_AID = {"history": 2, "visits": True, "chart": True, "reveal": True, "reward": "shaped"}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("Maze", SMALL),
        ("MazeRandom", {"size": 4, "loops": 2, "observation": "pixels"}),
        *(
            pytest.param(name, options | {"size": size} | shown, marks=heavy)
            for name, options, size, shown in [
                ("MazeRandom", {"loops": 40}, 15, EVERY_AID),
                ("MazeRandom", {"levels": "test"}, 3, EVERY_AID),
                ("MazeRandom", {}, 15, {"observation": "raw", "reveal": True}),
                ("MazeTreasure", {"level": 0}, 15, EVERY_AID),
                ("MazeTreasure", {"level": 0}, 15, {"observation": "index", "reveal": True}),
                ("MazeTreasure", {"level": 1}, 3, {"observation": "pixels", "reward": "shaped"}),
            ]
        ),
    ],
)
def test_the_batch_equals_the_single_envs(name, options):
    options = options | {"start_cells": range(options["size"] ** 2), "max_episode_steps": 60}
    native, sync = (
        gymnasium.make_vec(f"Cylinder/{name}-v0", 8, mode, **options) for mode in (None, "sync")
    )
    assert data_equivalence(native.reset(seed=3), sync.reset(seed=3), exact=True)
    for keys in np.random.default_rng(0).integers(4, size=(130, 8)):
        ours = native.step(keys)
        assert data_equivalence(ours, sync.step(keys), exact=True)
        assert ours[0] in native.observation_space
    assert native.states == sync.get_attr("state")


@heavy
def test_the_batch_again_with_bounds_checks_on():
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-m", "", "-k", "batch_equals"]
    done = subprocess.run(
        command, env=os.environ | {"NUMBA_BOUNDSCHECK": "1"}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("size", [3, 15])
def test_the_aids_and_the_shaped_reward_reckon_truly_over_a_whole_maze(size):
    env = make("Maze", size=size, level=2, visits=True, chart=True, reward="shaped").unwrapped
    ways = passages(cells_of(level_state(size, 2).rows), size)
    maze = networkx.Graph((a, b) for a, b in ways if b >= 0)
    steps, start = [-1, size, -size, 1], size**2 - 1
    env.reset(options={"start": start})
    entered = [start]
    for before, after, kind in networkx.dfs_labeled_edges(maze, start):
        if before == after or kind == "nontree":
            continue
        cell = after if kind == "forward" else before
        seen, reward, *_ = env.step(steps.index(cell - entered[-1]))
        assert reward == (0 if cell in entered else 0.01)
        entered.append(cell)
        blank = maze.subgraph(set(maze) - set(entered))
        visits, chart = seen[31:].reshape(2, 4, 5)
        for action, beyond in enumerate(cell + step for step in steps):
            if maze.has_edge(cell, beyond):
                assert visits[action].argmax() == min(entered.count(beyond), 4)
            if maze.has_edge(cell, beyond) and beyond in blank:
                truly_there = len(networkx.node_connected_component(blank, beyond))
                assert truly_there <= round(chart[action, 3] * size**2) <= len(blank)
    assert len(set(entered)) == size**2


@pytest.mark.parametrize("size", [3, 15])
def test_text_and_pictures_show_the_player_in_his_cell(size):
    cell = size**2 - 2
    row, column = divmod(cell, size)
    text, picture = (make("MazeRandom", size=size, render_mode=m) for m in ("ansi", "rgb_array"))
    for env in text, picture:
        env.reset(seed=0, options={"start": cell})
    lines = text.render().splitlines()
    assert lines[2 * row + 1][24 + 4 * column + 2] == "@"
    assert lines[row][20] == "+"
    red, green, blue = np.moveaxis(picture.render().astype(int), 2, 0)
    y, x = np.nonzero((red > 190) & (green < 130) & (blue < 60))
    assert ((y.mean() - 112) * size // 324, (x.mean() - 360) * size // 324) == (row, column)
