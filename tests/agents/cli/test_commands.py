import shlex
import shutil
import subprocess
import sys

import pytest
from PIL import Image

from cylinder_agents.support import extras
from cylinder_envs.episodes.file import read_episodes
from cylinder_envs.maze.files import load_layout


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_list_names_envs_agents_and_configs(cli):
    listed = cli("list", "--json").json()
    assert {env["id"]: env["move_limit"] for env in listed["envs"]} == {
        "LadderClassic-v0": 100,
        "Ladder-v0": 100,
        "LadderTiny-v0": 100,
        "LadderSmall-v0": 100,
        "LadderLarge-v0": 100,
        "MazeClassic-v0": 200,
        "Maze-v0": 200,
        "MazeTreasure-v0": 400,
        "MazeRandom-v0": 200,
    }
    assert {"ladder-classic-ppo", "ladder-ppo", "maze-ppo"} <= set(listed["configs"])
    assert "wall-follower" in cli("list").out
    sized = {env["id"] for env in listed["envs"] if "size" in env["options"]}
    assert sized == {"Maze-v0", "MazeTreasure-v0", "MazeRandom-v0"}


@pytest.mark.parametrize(("argument", "unused"), [("--help", "numpy"), ("list", "numba")])
def test_quick_commands_load_nothing_heavy(argument, unused):
    command = [sys.executable, "-X", "importtime", "-m", "cylinder_agents.cli", argument]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in loaded
    assert not {unused, "torch", "scipy", "matplotlib"} & loaded


@pytest.mark.parametrize(
    ("arguments", "moves"),
    [
        ("LadderClassic-v0", 6),
        ("Cylinder/Ladder-v0 --start ' 0008,1625 '", 9),
        ("Ladder-v0 --set start=8.1625", 9),
        ("""Ladder-v0 --start '{"speeds": [2,0,4,2], "coords": [4,5,8,7], "tier": 4}'""", 1),
        ("Maze-v0", 932 / 36),
        ("Maze-v0 --start 7", 2),
        (f"Maze-v0 --set maze={'0' * 81} --set start_cells=[9,10]", 2),
    ],
)
def test_solve(cli, arguments, moves):
    assert cli("solve", *shlex.split(arguments), "--json").json()["moves"] == moves
    assert f"{moves:.4f}".removesuffix(".0000") in cli("solve", *shlex.split(arguments)).out


def test_evaluate_gives_the_promised_keys_and_says_when_it_has_only_a_bound(cli):
    score = cli("evaluate", "Maze-v0", "--agent", "optimal", "--json").json()
    promised = {"starts": 36, "exact": True, "win_rate": 1, "ratio": 1}
    assert (
        score.items()
        >= (promised | dict.fromkeys(["mean_moves", "optimal_moves"], 932 / 36)).items()
    )
    printed = cli("evaluate", "MazeRandom-v0", "--agent", "random", "--episodes", 20).out
    assert "an estimate from 20 episodes" in printed
    assert "a bound, not the optimum" in printed


@pytest.mark.parametrize("env", ["MazeTreasure-v0", "MazeRandom-v0"])
def test_the_worst_start_can_be_handed_to_record(cli, env):
    agent = ["--agent", "wall-follower"]
    worst = cli("evaluate", env, *agent, "--episodes", 50).out.splitlines()[-6]
    *start, moves, _, _ = shlex.split(worst)
    recorded = cli("record", env, *agent, *start, "--out", "worst.jsonl", "--json").json()
    assert recorded["mean_moves"] == float(moves)


def test_a_recording_carries_its_maze_and_becomes_a_gif(cli, data, tmp_path):
    shutil.copy(data / "mazes" / "sample.p", "my maze é.p")
    record = [
        "record",
        "Maze-v0",
        "--agent",
        "optimal",
        "--set",
        "maze=my maze é.p",
        "--out",
        "a.jsonl",
    ]
    assert cli(*record, "--episodes", 3).code == 0
    assert "already exists" in cli(*record).err
    (tmp_path / "my maze é.p").unlink()
    assert cli("render", "a.jsonl", "--out", "new/a.gif", "--episode", 3).code == 0
    *_, last = read_episodes("a.jsonl")
    assert last.trail.game.layout == load_layout(data / "mazes" / "sample.p")
    with Image.open("new/a.gif") as gif:
        assert gif.n_frames == len(last.trail.states)
    assert (
        "no episode 4: a.jsonl holds 3"
        in cli("render", "a.jsonl", "--out", "b.gif", "--episode", 4).err
    )


def test_maze_reports_and_reads_its_own_output(cli, data, tmp_path):
    sample = data / "mazes" / "sample-1k.z81"
    report = cli("maze", sample, "--json", "--out", "maze.png").json()
    assert report["exits"] == [{"cell": 8, "direction": "up"}]
    assert report["ceilings"][1]["optimal_moves"] == 788 / 36
    with Image.open("maze.png") as picture:
        assert picture.format == "PNG"
    (tmp_path / "printed.txt").write_text(cli("maze", sample).out)
    assert cli("maze", "printed.txt", "--json").json()["digits"] == report["digits"]


def test_maze_reports_what_is_odd(cli):
    digits = "0" * 40 + "F" + "0" * 31 + "1" * 9
    report = cli("maze", digits, "--json").json()
    assert report["one_way_walls"] == [[31, 40], [39, 40], [41, 40], [49, 40], [80, 81]]
    assert (report["cells_without_exit"], len(report["exits"])) == ([40], 10)
    assert "nowhere to lie" in report["ceilings"][2]["note"]
    sealed = cli("maze", "F" * 81, "--json")
    assert sealed.json()["unreachable_cells"] == list(range(45))
    assert (sealed.code, "no way out from cell 45" in sealed.err) == (1, True)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("solve Lader-v0", "Unknown env id 'Lader-v0'. Did you mean 'Ladder-v0'?"),
        ("solve Ladder-v0 --start 12.34", "Cannot read the start '12.34'"),
        ("solve Ladder-v0 --start .5536", "from 1 to 36, not 0"),
        ("solve Ladder-v0 --set speed_sum=4 --start 2222.2222", "add up to 8"),
        ("solve Ladder-v0 --set speedsum=4", "Did you mean 'speed_sum'?"),
        ("solve Ladder-v0 --set env=4", "Unknown option 'env'"),
        ("solve Ladder-v0 --set speed_sum", "--set takes key=value"),
        ("evaluate Maze-v0 --agent random --episodes 0", "episodes must be a whole number from 1"),
        ("evaluate Maze-v0 --agent .", "Cannot read run.json"),
        ("record Maze-v0 --agent optimal --start 3 --out a", "this episode began elsewhere"),
        ("record Maze-v0 --agent random --seed -1 --out a", "seed must be a whole number"),
        ("train maze-po --out run", "Unknown config 'maze-po'. Did you mean 'maze-ppo'?"),
        ("train maze-ppo --out run --steps 0", "steps is 0"),
        ("render gone.jsonl --out a.gif", "Cannot read gone.jsonl"),
        ("render gone.jsonl --out a.bmp", "Unknown output type '.bmp'"),
        ("maze gone\x1b[2J.p", "Cannot read gone\\x1b[2J.p"),
    ],
)
def test_a_mistake_gets_one_clear_line_and_leaves_nothing(cli, tmp_path, command, message):
    done = cli(*command.split())
    assert (done.code, done.out, done.err.count("\n")) == (1, "", 1)
    assert message in done.err
    assert not list(tmp_path.iterdir())


def test_a_missing_extra_names_its_install_line(cli, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda module: None)
    assert 'pip install ".[train]"' in cli("train", "maze-ppo", "--out", "run").err
