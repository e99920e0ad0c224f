import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy import sparse

from cylinder_envs import CylinderError, TabularEnv

TRANSITIONS = np.array([[[0.5, 0.5], [0.0, 0.25]], [[1.0, 0.0], [0.0, 0.0]]])
ARRAYS = {"transitions": TRANSITIONS, "rewards": [[0, 1], [-2, 3]], "start": [0.75, 0.25]}


@pytest.mark.parametrize("features", [None, [[0.5, -1], [2, 0]]])
def test_it_is_a_gymnasium_env(features):
    check_env(TabularEnv(**ARRAYS, features=features), skip_render_check=True)


@pytest.mark.parametrize(
    "form",
    [np.ndarray.tolist, np.float32, sparse.coo_array, lambda t: sparse.csr_matrix(t.reshape(4, 2))],
)
def test_dense_and_sparse_arrays_give_the_same_table(form):
    table = TabularEnv(**ARRAYS | {"transitions": form(TRANSITIONS)}).P
    assert table[0] == {
        0: [(0.5, 0, 0, False), (0.5, 1, 0, False)],
        1: [(0.25, 1, 1, False), (0.75, 0, 1, True)],
    }
    assert table[1] == {0: [(1, 0, -2, False)], 1: [(1, 1, 3, True)]}


def test_single_precision_leaves_no_chance_to_end():
    thirds = np.full((3, 1, 3), 1 / 3, np.float32)
    table = TabularEnv(thirds, np.zeros((3, 1)), thirds[0, 0]).P
    assert not any(ends for *_, ends in table[0][0])


def test_it_plays_by_its_chances():
    env, starts, endings = TabularEnv(**ARRAYS), [], []
    for episode in range(4000):
        starts.append(env.reset(seed=None if episode else 0)[0])
        endings.append(env.step(1)[2])
    assert (np.mean(starts), np.mean(endings)) == pytest.approx((0.25, 0.8125), abs=0.02)
    env.restore_state((1, True))
    env.step(1)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transitions": 1.5 * TRANSITIONS}, r"state 0 and action 0 are \[0.75, 0.75\]"),
        ({"transitions": -TRANSITIONS}, "must be probabilities"),
        ({"transitions": sparse.csr_array(np.full((4, 2), np.nan))}, "must be probabilities"),
        ({"transitions": TRANSITIONS[0]}, r"must have the shape \(2, 2, 2\)"),
        ({"transitions": "left"}, "an array of numbers"),
        ({"rewards": [1, 2]}, "states by actions"),
        ({"rewards": [[0, np.inf], [0, 0]]}, "finite"),
        ({"start": [1, 1]}, "add up to 1"),
        ({"start": 0}, "a probability for each of the 2 states"),
        ({"features": [1, 2]}, "a row for each"),
    ],
)
def test_bad_arrays_are_named(change, message):
    with pytest.raises(CylinderError, match=message):
        TabularEnv(**ARRAYS | change)
