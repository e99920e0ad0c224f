import numpy as np
import pytest

from cylinder_envs.core.parts import parts_of
from cylinder_envs.registry import make_game


@pytest.mark.parametrize(
    ("options", "same"),
    [
        ({}, [True, True, True]),
        ({"start_cells": [3]}, [False, True, True]),
        ({"history": 2}, [True, False, True]),
        ({"reveal": True}, [True, False, True]),
        ({"reward": "shaped"}, [True, True, False]),
    ],
)
def test_each_option_decides_one_part(options, same):
    plain, changed = (parts_of(make_game("Maze-v0", each)) for each in ({}, options))
    assert [len({one, other}) == 1 for one, other in zip(plain, changed, strict=True)] == same
    assert (plain.world.setup == changed.world.setup) == same[0]


def test_worlds_with_the_same_options_and_other_rules_differ():
    assert parts_of(make_game("Maze-v0")).world != parts_of(make_game("MazeClassic-v0")).world


def test_worlds_differ_by_their_setup_even_if_a_game_keeps_no_note_of_the_option():
    one, other = make_game("Maze-v0"), make_game("Maze-v0")
    one.setup, other.setup = (np.arange(3),), (np.arange(4),)
    assert parts_of(one).world == parts_of(one).world != parts_of(other).world
