"""The `diagnose` command: what it prints, what it writes, and what it refuses."""

import json
import re
from pathlib import Path

import pytest

from cylinder_agents import diagnose
from cylinder_envs.support.locks import exclusive

RANDOM = ("diagnose", "Maze-v0", "--agent", "random", "--gamma", 0.99)


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (code := tmp_path / "code").mkdir()
    monkeypatch.syspath_prepend(code)
    (code / "downwards.py").write_text(
        "import numpy as np\n"
        "def q(seen):\n"
        "    print('thinking')\n"
        "    return np.tile([0, 7.0, 0, 0], (len(seen), 1))\n"
    )


def table_after(text, heading):
    lines = text.split(heading)[1].split("\n\n")[0].splitlines()[3:]
    return [re.split(r"\s{2,}", line.strip()) for line in lines]


def test_json_is_strict_and_alone_on_standard_output(cli):
    done = cli("diagnose", "Maze-v0", "--q", "downwards:q", "--gamma", 1, "--json")
    found = json.loads(done.out, parse_constant=pytest.fail)
    assert (found["estimate"], found["policy_value"]) == (7, None)
    assert found["optimal_value"] == pytest.approx(-932 / 36)


@pytest.mark.parametrize("reward", ["--reward=sparse", "--set=reward=sparse"])
def test_the_flags_reach_the_diagnosis(cli, reward):
    done = cli(*RANDOM, reward, "--episodes", 40, "--seed", 3, "--max-episode-steps", 9, "--json")
    asked = {"gamma": 0.99, "reward": "sparse", "episodes": 40, "seed": 3, "max_episode_steps": 9}
    assert done.json() == json.loads(json.dumps(diagnose("Maze-v0", "random", **asked).to_json()))


def test_the_printed_parts_and_bands_add_up_to_the_whole(cli):
    found, text = diagnose("Maze-v0", "random", gamma=0.99), cli(*RANDOM).out
    assert text.startswith("random on Maze-v0: the figures are exact\n\nIts policy falls short.")
    assert "wastes 173.01 moves an episode, beyond the 25.89" in text  # 198.90 in all
    for name in ("distance", "cell"):
        *parts, total = [float(row[1]) for row in table_after(text, f"comes from, by {name}")]
        assert (len(parts), parts[0]) == (9, round(max(p.loss for p in found.loss[name]), 2))
        assert [sum(parts), total] == pytest.approx([found.gap] * 2, abs=9 * 0.005)
    bands = table_after(text, "By moves from the win")
    mean = sum(float(row[1].strip("<%")) / 100 * float(row[3]) for row in bands)
    assert len(bands) <= 8
    assert mean == pytest.approx(found.visited.optimal_value, rel=0.005)


def test_a_stuck_agent_is_shown_its_loops(cli):
    text = cli("diagnose", "Maze-v0", "--q", "downwards:q", "--gamma", 1).out
    assert "it expects 7.00, and its greedy play is worth -inf" in text
    assert "From 100.0% of the starts it goes round" in text
    assert {row[1] for row in table_after(text, "The loops that")} == {"6"}
    assert "Give a lower gamma" in text


@pytest.mark.parametrize(("kind", "mark"), [("svg", b"<svg"), ("pdf", b"%PDF"), ("png", b"PNG")])
def test_it_writes_the_page_and_the_figures(cli, monkeypatch, kind, mark):
    monkeypatch.setattr("cylinder_envs.maze.game.Maze.state_grid", lambda _: None)  # for speed
    arguments = ["--out", "new/a.html", "--figures", "new", "--format", kind, "--json"]
    assert cli("diagnose", "Maze-v0", "--agent", "optimal", *arguments).json()["gap"] == 0
    assert {path.name for path in Path("new").iterdir()} == {"a.html", f"values_by_distance.{kind}"}
    assert mark in Path(f"new/values_by_distance.{kind}").read_bytes()[:400]
    assert "wastes no move" in Path("new/a.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--out a.htm", ".html"),
        ("--out folder.html", "is a folder"),
        ("--out file/a.html", "Cannot write"),
        ("--out busy.html", "Another command"),
        ("--figures busy.html", "Another command"),
        ("--figures file", "is a file"),
        ("--figures new --format gif", "svg, pdf, png"),
    ],
)
def test_a_bad_output_is_refused_before_the_work(cli, monkeypatch, flags, cause):
    monkeypatch.setattr("cylinder_agents.api.diagnose", lambda *_, **__: pytest.fail("it began"))
    Path("folder.html").mkdir(), Path("file").touch()
    with exclusive("busy.html"):
        done = cli(*RANDOM, *flags.split())
    assert (done.code, cause in done.err) == (1, True)
    assert {path.name for path in Path().iterdir()} == {"code", "folder.html", "file"}
