import itertools

import gymnasium
import numpy as np
import pytest

from cylinder_envs import CylinderError

LEFT, DOWN, UP, RIGHT = range(4)
DIGITS = "D9AC89993DA66599ACA643D8B53435AC3D8A59A659A66EC36C936666C36CA6766593665A519993593"


def begin(name, start, **options):
    env = gymnasium.make(f"Cylinder/{name}-v0", **{"observation": "raw"} | options).unwrapped
    env.reset(options={"start": start})
    return env


@pytest.mark.parametrize("name", ["MazeClassic", "Maze"])
def test_every_move_from_every_cell_follows_the_rule_sheet(name):
    env = begin(name, 45)
    moves = [(-1, 4), (9, 1), (-9, 8), (1, 2)]
    for cell, (action, (step, wall)) in itertools.product(range(81), enumerate(moves)):
        env.state = cell
        is_blocked = name == "Maze" and bool(int(DIGITS[cell], 16) & wall)
        assert env.action_masks()[action] != is_blocked
        screen, reward, won, _, _ = env.step(action)
        reached = cell if is_blocked else cell + step
        assert (env.state.cell, reward, won) == (reached, -1, reached < 0)
        walls = 0 if won else int(DIGITS.ljust(198, "F")[reached], 16)
        assert screen.tolist() == [walls, reached // 9]


def test_the_passage_round_the_cylinder():
    env = begin("Maze", 18)
    assert [env.step(action)[0][1] for action in (LEFT, RIGHT)] == [1, 2]


def test_the_pointer_stops_at_the_last_row_of_the_screen():
    env = begin("MazeClassic", 80)
    rewards = [env.step(action)[1] for action in [DOWN] * 20 + [RIGHT]]
    assert (env.state.cell, sum(rewards)) == (197, -21)
    env.state = env.game.write_start(env.state)
    assert env.state.cell == 197


def test_starts_are_the_lower_half_unless_chosen():
    def dealt(**options):
        envs = gymnasium.make_vec("Cylinder/Maze-v0", 1000, **options)
        envs.reset(seed=0)
        return {state.cell for state in envs.states}

    assert dealt() == set(range(45, 81))
    assert dealt(start_cells=[3, 40]) == {3, 40}


@pytest.mark.parametrize("start", [" 52 ", np.int8(52), {"cell": 52}])
def test_a_start_is_a_cell(start):
    assert begin("Maze", start).state.cell == 52


@pytest.mark.parametrize("start", [-1, 81, 4.5, "x", [45]])
def test_a_bad_start_is_refused(start):
    with pytest.raises(CylinderError, match="start cell must be a whole number from 0 to 80"):
        begin("Maze", start)


def test_the_treasure_lies_in_another_dead_end():
    game = begin("MazeTreasure", 45).game
    dead_ends = [cell for cell in range(81) if DIGITS[cell] in "7BDE"]
    pairs = [(s, t) for s in range(45, 81) for t in dead_ends if s != t]
    assert [tuple(game.start_at(number)) for number in game.starts] == pairs
    assert len(pairs) == 250


def test_the_exit_opens_once_the_treasure_is_picked_up():
    env = begin("MazeTreasure", {"cell": 8, "treasure": 0})
    assert env.step(UP)[2] is False
    assert env.state.cell == 8
    env.state = {"cell": 1, "treasure": 0}
    assert env.step(LEFT)[0].tolist() == [13, 0, 1]
    env.state = env.state._replace(cell=8)
    assert env.step(UP)[2] is True


def test_a_treasure_outside_a_dead_end_is_refused():
    with pytest.raises(CylinderError, match=r"cannot lie in cell 1\..*dead ends 0, "):
        begin("MazeTreasure", {"cell": 45, "treasure": 1})


def test_the_shaped_reward_pays_once_for_each_new_cell():
    env = begin("Maze", 45, reward="shaped")
    assert [env.step(action)[1] for action in (UP, DOWN, UP, DOWN, DOWN)] == [0, 0.01, 0, 0, 0.01]
