"""The diagnosis tells each bug of docs/finding-bugs.md from the others, and from none."""

from importlib import import_module
from pathlib import Path

import pytest
import torch

from cylinder_agents import diagnose

pytestmark = pytest.mark.heavy


@pytest.fixture
def examples(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "docs" / "examples")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield import_module("dqn"), import_module("dqn_bugs").BUGS
    torch.set_num_threads(threads)


@pytest.mark.parametrize("seed", [0, 1, 2])
@pytest.mark.parametrize("bug", ["correct", "time-out ends", "through a win", "discount twice"])
def test_each_bug_leaves_the_marks_that_its_target_implies(examples, bug, seed):
    dqn, bugs = examples
    gamma = dqn.MAZE_GAMMA
    found = diagnose(
        dqn.MAZE, q=dqn.train_on_maze(bugs[bug], seed=seed), gamma=gamma, **dqn.MAZE_OPTIONS
    )
    assert found.exact

    # One move in MOVE_LIMIT times out, and so loses its next value.
    implied = {"time-out ends": gamma * (1 - 1 / dqn.MOVE_LIMIT), "discount twice": gamma**2}
    nearest = min([gamma, *implied.values()], key=lambda each: abs(each - found.fitted_gamma))
    assert nearest == implied.get(bug, gamma)

    # A winning move is worth its reward alone. The yardstick is the cost of one move.
    assert (abs(found.win_error) > 1) == (bug == "through a win")

    # An error made at the win fades with distance, and one made at every move adds up.
    near, far = (
        sum(row.overestimation for row in rows) / len(rows)
        for rows in (found.by_distance[:3], found.by_distance[-10:])
    )
    if bug == "correct":
        assert max(abs(near), abs(far)) < 0.1 / (1 - gamma)  # a tenth of the values' range
    elif bug == "through a win":
        assert abs(near) > 2 * abs(far)
    else:
        assert far > 2 * abs(near)
        assert found.all_states.above_optimal > 0.5


def test_the_example_logs_as_it_learns(examples, capsys):
    dqn, _ = examples
    dqn.train_on_maze(steps=1000, n_envs=1, batch_size=8, watch=dqn.log_diagnosis)
    assert capsys.readouterr().out.count("fitted_gamma") == 2
