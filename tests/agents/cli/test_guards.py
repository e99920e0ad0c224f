"""What `evaluate` prints beside its scores, and the limits and locks of other commands."""

from pathlib import Path

import pytest

from cylinder_agents import evaluate, record
from cylinder_envs.support.locks import exclusive

MAZE = "D9AC89993DA66599ACA643D8B53435AC3D8A59A659A66EC36C936666C36CA6766593665A519993593"


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_evaluate_prints_the_moves_wasted_and_its_note(cli, monkeypatch):
    score = evaluate("Maze-v0", "wall-follower")
    object.__setattr__(score, "note", "Mind this.")
    monkeypatch.setattr("cylinder_agents.api.evaluate", lambda *_, **__: score)
    text = cli("evaluate", "Maze-v0", "--agent", "wall-follower").out
    assert f"wasted moves  {score.mean_moves - 932 / 36:.4f}\nMind this.\n" in text
    assert "regret" not in text


@pytest.mark.parametrize("flag", ["--jobs", "--time-limit"])
def test_benchmark_refuses_a_huge_number(cli, flag):
    Path("suite.toml").write_text('envs = ["MazeClassic-v0"]\nagents = ["random"]\n')
    done = cli("benchmark", "suite.toml", "--out", "out", flag, 10**400)
    assert (done.code, "from 1 to" in done.err, Path("out").exists()) == (1, True, False)


@pytest.mark.parametrize(
    ("command", "out"),
    [("render a.jsonl", "a.html"), (f"maze {MAZE}", "a.png"), (f"maze {MAZE}", "a.txt")],
    ids=["page", "picture", "drawing"],
)
def test_an_output_has_one_writer(cli, command, out):
    record("MazeClassic-v0", "optimal", "a.jsonl")
    with exclusive(out):
        done = cli(*command.split(), "--out", out)
    assert (done.code, "Another command" in done.err, Path(out).exists()) == (1, True, False)
