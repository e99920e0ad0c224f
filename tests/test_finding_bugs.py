"""Real training: a planted fault is suspected, and the same learner without it never is."""

import json
from importlib import import_module
from pathlib import Path

import pytest
import torch

from cylinder_agents import diagnose

pytestmark = pytest.mark.heavy


@pytest.fixture(autouse=True)
def _scripts_on_one_thread(monkeypatch):
    for folder in ("scripts", "docs/examples"):
        monkeypatch.syspath_prepend(Path(__file__).parents[1] / folder)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.mark.parametrize("seed", [0, 1, 2])
@pytest.mark.parametrize(
    "fault", [None, "timeout-as-ending", "bootstrap-through-ending", "discount-too-short"]
)
def test_each_fault_leaves_the_marks_that_its_target_implies(fault, seed):
    dqn = import_module("dqn")
    gamma, q = dqn.MAZE_GAMMA, dqn.train_on_maze([fault] if fault else [], seed=seed)
    found = diagnose(
        dqn.MAZE, q=q, gamma=gamma, max_episode_steps=dqn.MOVE_LIMIT, **dqn.MAZE_OPTIONS
    )
    assert found.exact
    assert set(found.suspects) <= {fault}
    assert not fault or fault in found.suspects + found.resembles

    # One move in MOVE_LIMIT times out, and so loses its next value.
    implied = {
        "timeout-as-ending": gamma * (1 - 1 / dqn.MOVE_LIMIT),
        "discount-too-short": gamma**2,
    }
    nearest = min([gamma, *implied.values()], key=lambda each: abs(each - found.fitted_gamma))
    assert nearest == implied.get(fault, gamma)

    # A winning move is worth its reward alone. The yardstick is the cost of one move.
    assert (abs(found.win_error) > 1) == (fault == "bootstrap-through-ending")

    # An error made at the win fades with distance, and one made at every move adds up.
    near, far = (
        sum(row.overestimation for row in rows) / len(rows)
        for rows in (found.by_distance[:3], found.by_distance[-10:])
    )
    if not fault:
        assert max(abs(near), abs(far)) < 0.1 / (1 - gamma)  # a tenth of the values' range
    elif fault == "bootstrap-through-ending":
        assert abs(near) > 2 * abs(far)
    else:
        assert far > 2 * abs(near)
        assert found.all_states.above_optimal > 0.5


def test_a_sound_ppo_has_no_suspects_at_any_length_of_training(monkeypatch):
    rates = import_module("diagnosis_rates")
    monkeypatch.setattr(rates, "LOOKS", rates.LOOKS[::4])
    row = rates.run("ppo", "ladder", None, seed=0)
    assert (row["accused"], row["looks"] > 5) == ({}, True)


def test_the_example_logs_as_it_learns(capsys):
    dqn = import_module("dqn")
    dqn.train_on_maze(steps=1000, n_envs=1, batch_size=8, watch=dqn.log_diagnosis)
    assert capsys.readouterr().out.count("fitted_gamma") == 2


def test_the_manual_shows_the_measured_rates():
    rates = import_module("diagnosis_rates")
    rows = list(map(json.loads, rates.RESULTS.read_text(encoding="utf-8").splitlines()))
    table, totals = rates.tables(rows).split("\n\n")
    page = (rates.ROOT / "docs" / "diagnosis.md").read_text(encoding="utf-8")
    assert table in page
    counts = {line.rpartition(" ")[2] for line in totals.splitlines()} - {"0", "1"}
    assert counts <= set(page.split(table)[1].split())
