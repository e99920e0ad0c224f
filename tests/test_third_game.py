"""A game from outside the packages, docs/examples/jugs.py, through every tool."""

import json
import os
import pickle
import subprocess
import sys
from itertools import product
from pathlib import Path

import gymnasium
import networkx
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from PIL import Image

from cylinder_agents import GroundTruth, RegretReward, diagnose, evaluate, solve, train
from cylinder_envs import CylinderError, TextPlay

EXAMPLES = Path(__file__).parents[1] / "docs" / "examples"
CONFIGS = {
    "PPO": "[hyperparameters]\nn_steps = 16\nbatch_size = 256\ngamma = 0.9\nlearning_rate = 5e-3",
    "QLearning": "options = { observation = 'index' }",
}


@pytest.fixture(autouse=True)
def game(monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    monkeypatch.syspath_prepend(EXAMPLES)
    import jugs

    yield jugs
    gymnasium.registry.pop("Cylinder/Jugs-v0")
    del sys.modules["jugs"]


@pytest.mark.parametrize("observation", ["features", "raw", "index"])
def test_it_gets_both_envs(observation):
    check_env(gymnasium.make("Cylinder/Jugs-v0", observation=observation).unwrapped)
    native, sync = (
        gymnasium.make_vec("Cylinder/Jugs-v0", 8, mode, observation=observation)
        for mode in ("vector_entry_point", "sync")
    )
    assert data_equivalence(native.reset(seed=0), sync.reset(seed=0), exact=True)
    for actions in np.random.default_rng(0).integers(6, size=(100, 8)):
        assert data_equivalence(native.step(actions), sync.step(actions), exact=True)


@pytest.mark.parametrize("observation", ["features", "raw", "index"])
def test_it_can_be_pickled_in_the_middle_of_an_episode(observation):
    for create, action in ((gymnasium.make, 4), (gymnasium.make_vec, [4])):
        env = create("Cylinder/Jugs-v0", observation=observation, render_mode="ansi")
        env.reset(seed=0, options={"start": [3, 0]})
        copy = pickle.loads(pickle.dumps(env))
        played = [(each.step(action), each.render(), each.reset()) for each in (env, copy)]
        assert data_equivalence(*played, exact=True)


def test_it_can_be_debugged_with_the_compiler_off():
    program = "import jugs, cylinder_agents as a; print(a.evaluate('Jugs-v0', 'optimal').ratio)"
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    command = [sys.executable, "-W", "error", "-c", program]
    assert float(subprocess.check_output(command, env=environment)) == 1


def test_it_gets_the_solver():
    def is_one_move(a, b, c, d):
        fills_or_empties = (b == d and c in (0, 3)) or (a == c and d in (0, 5))
        return fills_or_empties or (a + b == c + d and (c in (0, 3) or d in (0, 5)))

    fillings = list(product(range(4), range(6)))
    graph = networkx.DiGraph(p for p in product(fillings, repeat=2) if is_one_move(*p[0], *p[1]))
    wins = {filling for filling in fillings if filling[1] == 4}
    expected = networkx.multi_source_dijkstra_path_length(graph.reverse(), wins)
    truth = GroundTruth("Jugs-v0")
    assert all(truth.distances[truth.row_of(f)] == expected[f] for f in set(fillings) - wins)
    assert solve("Jugs-v0", {"small": 0, "large": 0}).moves == 6  # the puzzle's well-known answer


@pytest.mark.parametrize("algorithm", CONFIGS)
def test_it_gets_training_and_evaluation(tmp_path, algorithm):
    head = f"env = 'Jugs-v0'\nalgorithm = '{algorithm}'\nsteps = 12_000\nevaluations = 2\n"
    (tmp_path / "jugs.toml").write_text(head + CONFIGS[algorithm])
    score = evaluate("Jugs-v0", train(tmp_path / "jugs.toml", tmp_path / "run"))
    assert (score.exact, score.starts, score.win_rate) == (True, 20, 1)
    assert score.ratio < 1.5 < 4 < evaluate("Jugs-v0", "random").ratio


def test_it_gets_recordings_and_sweeps(cli, tmp_path):
    def run(*arguments):
        done = cli("--game", "jugs", *arguments)
        assert (done.code, done.err) == (0, "")
        return done

    file = tmp_path / "jugs.jsonl"
    run("record", "Jugs-v0", "--agent", "optimal", "--start", "[0, 0]", "--out", file)
    assert "large: 4\nMoves 6. Key 6: won." in run("render", file).out
    run("render", file, "--out", tmp_path / "jugs.gif")
    run("render", file, "--out", tmp_path / "jugs.html")
    with Image.open(tmp_path / "jugs.gif") as gif:
        assert gif.n_frames == 7
    assert run("export", file, "--json").json()["steps"] == 6

    (tmp_path / "suite.toml").write_text("envs = ['Jugs-v0']\nagents = ['optimal']")
    run("benchmark", tmp_path / "suite.toml", "--out", tmp_path)
    assert json.loads((tmp_path / "results.json").read_text())["summary"][0]["ratio"] == 1


@pytest.mark.parametrize("start", [[0, 4], [9, 9], {"small": 1}, "ab", 3, [[0], 0]])
def test_a_start_that_is_never_dealt_is_refused(start):
    with pytest.raises(
        CylinderError, match=r'none of the game\'s starts, which look like \{"small'
    ):
        solve("Jugs-v0", start)


def test_wrong_screen_sizes_never_reach_memory(game, monkeypatch):
    monkeypatch.setattr(game.Jugs, "screen_sizes", (2, 2))
    with pytest.raises(CylinderError, match="outside its screen_sizes"):
        gymnasium.make_vec("Cylinder/Jugs-v0", 64).reset(seed=0)


def test_a_move_that_answers_whether_it_won_is_refused(game, monkeypatch):
    rules = game.Jugs.rules._replace(move=lambda setup, state, action: (state, False))
    monkeypatch.setattr(game.Jugs, "rules", rules)
    with pytest.raises(CylinderError, match=r"event that move gives.*not False"):
        solve("Jugs-v0")


def test_a_game_that_cannot_be_imported_is_named(cli):
    assert "No module named 'jug'" in cli("--game", "jug", "list").err
    assert "Jugs-v0" in cli("--game", "jugs.py", "list").out


def test_it_gets_exact_scores_values_and_a_diagnosis(game):
    fillings = [game.Litres(*each) for each in product(range(4), range(6)) if each[1] != 4]
    step = np.zeros((20, 20))
    for (row, filling), action in product(enumerate(fillings), range(6)):
        reached, _ = game.move((), filling, action)
        if reached.large != 4:
            step[row, fillings.index(reached)] += 1 / 6
    score = evaluate("Jugs-v0", "random")
    moves = sum(np.linalg.matrix_power(step, move).sum() for move in range(30)) / 20
    assert (score.method, score.mean_moves) == ("computed", pytest.approx(moves))
    value = -np.linalg.inv(np.eye(20) - 0.9 * step).sum() / 20
    assert GroundTruth("Jugs-v0", gamma=0.9).values("random").mean() == pytest.approx(value)
    assert diagnose("Jugs-v0", "random", gamma=0.9).policy_value == pytest.approx(value)


def test_it_can_be_played_in_text_with_sticky_keys(game, monkeypatch):
    env = RegretReward(TextPlay(gymnasium.make("Cylinder/Jugs-v0", sticky=0.2)))
    first, _ = env.reset(seed=0, options={"start": [2, 5]})
    assert "Key 5 pours" in first
    assert "small: 2\nlarge: 5" in first
    assert env.step("Answer: 6")[1:3] == (0, True)
    monkeypatch.setattr(game.Jugs, "__doc__", None)
    with pytest.raises(CylinderError, match="needs a docstring"):
        TextPlay(gymnasium.make("Cylinder/Jugs-v0"))
