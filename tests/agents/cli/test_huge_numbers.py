"""A number too large to mean anything is refused at once."""

from pathlib import Path

import pytest

from cylinder_agents import evaluate, record
from cylinder_envs import CylinderError


@pytest.mark.parametrize("number", [10**22, 10**400], ids=["23 digits", "past any float"])
@pytest.mark.parametrize(
    "command",
    [
        "export a.jsonl --episodes",
        "render a.jsonl --out a.gif --episode",
        "evaluate MazeClassic-v0 --agent random --episodes",
        "train maze-ppo --out out --steps",
        "tune maze-ppo --out out --steps",
        "tune maze-ppo --out out --trials",
    ],
)
def test_it_gets_one_line_and_leaves_nothing(cli, tmp_path, monkeypatch, command, number):
    monkeypatch.chdir(tmp_path)
    record("MazeClassic-v0", "random", "a.jsonl")
    done = cli(*command.split(), number)
    assert (done.code, done.err.count("\n"), "1000000000" in done.err) == (1, 1, True)
    assert list(Path().iterdir()) == [Path("a.jsonl")]


@pytest.mark.parametrize("digits", [400, 9000])
@pytest.mark.parametrize(
    ("command", "text", "key"),
    [
        ("train", 'env = "Maze-v0"\nsteps = 100\nseed = {}', "seed"),
        ("train", 'env = "Maze-v0"\nsteps = 100\n[options]\nsticky = {}', "options.sticky"),
        ("train", "env = {}", "env"),
        ("benchmark", 'envs = ["Maze-v0"]\nagents = ["random"]\nseeds = [0, {}]', "seeds"),
    ],
)
def test_a_hex_number_in_settings_is_named(cli, tmp_path, command, text, key, digits):
    (file := tmp_path / "a.toml").write_text(text.format("0x" + "f" * digits))
    done = cli(*command.split(), file, "--out", tmp_path / "out")
    assert (done.code, done.err.count("\n")) == (1, 1)
    assert f"a.toml: {key} is limited to 300 digits" in done.err


@pytest.mark.parametrize("name", ["seed", "episodes", "history", "observation", "start_cells"])
def test_a_number_too_long_to_print_gets_our_error_in_python(name):
    with pytest.raises(CylinderError, match="thousands of digits"):
        evaluate("Maze-v0", "random", **{name: 16**9000})
