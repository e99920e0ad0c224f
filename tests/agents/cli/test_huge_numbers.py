"""A number too large to mean anything is refused at once."""

from pathlib import Path

import pytest

from cylinder_agents import record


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
