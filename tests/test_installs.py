"""The wheel that the sdist builds, in about the worst place that a user could install it."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.sdist import SdistBuilder
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]

SEVERAL_COMMANDS = """
import json, sys
sys.modules.update(dict.fromkeys(json.loads(sys.argv[1])))  # as if they were not installed
from cylinder_agents.cli import main
print(ascii(sys.modules["cylinder_agents"].__file__))
for command in sys.argv[2:]:
    try:
        main(command.split("|"))
    except SystemExit as stop:
        print("exit", stop.code)
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    with tarfile.open(*SdistBuilder(str(ROOT)).build(directory=str(folder))) as sdist:
        sdist.extractall(folder / "source", filter="data")
    (source,) = (folder / "source").iterdir()
    site = folder / "site päck ages"
    with zipfile.ZipFile(*WheelBuilder(str(source)).build(directory=str(folder))) as wheel:
        wheel.extractall(site)
    for package in [path for path in site.rglob("*") if path.is_dir()]:
        (package / "__pycache__").touch()  # permissions would not stop a test that runs as root
    return site


@pytest.fixture
def run(site, tmp_path):
    """Runs commands in an ASCII locale, with no home, from a folder with a name outside ASCII."""
    here = tmp_path / "мои опыты"
    here.mkdir()
    environment = {
        "PYTHONPATH": str(site),
        "HOME": os.devnull,
        "LC_ALL": "C",
        "PYTHONUTF8": "0",
        "PYTHONCOERCECLOCALE": "0",
    }

    def run_(*commands, without=(), keys=""):
        arguments = [json.dumps(without), *("|".join(command) for command in commands)]
        done = subprocess.run(
            [sys.executable, "-c", SEVERAL_COMMANDS, *arguments],
            cwd=here,
            env=environment,
            input=keys,
            capture_output=True,
            text=True,
        )
        assert "site p" in done.stdout.splitlines()[0]
        assert "Traceback" not in done.stderr, done.stderr
        codes = [int(line[5:]) for line in done.stdout.splitlines() if line.startswith("exit ")]
        return codes, done.stdout, done.stderr

    run_.here = here
    return run_


def test_the_wheel_has_the_configs_weights_and_templates(site):
    def files(folder):
        found = (path for path in folder.rglob("*") if path.is_file())
        return {path.relative_to(folder) for path in found if "__pycache__" not in path.parts}

    package = site / "cylinder_agents"
    assert files(package / "configs") == files(ROOT / "configs")
    for part in ("weights", "templates"):
        assert files(package / part) == files(ROOT / "agents" / "cylinder_agents" / part) != set()


def test_with_no_torch_it_plays_solves_scores_and_renders(run):
    codes, out, err = run(
        ["play", "LadderClassic-v0", "--record", "é 1.jsonl", "--name", "élève"],
        ["solve", "Maze-v0"],
        ["evaluate", "Maze-v0", "--agent", "wall-follower"],
        ["record", "Maze-v0", "--agent", "optimal", "--start", "45", "--out", "ü 2.jsonl"],
        ["render", "ü 2.jsonl", "--out", "ü 2.html"],
        ["render", "é 1.jsonl", "--out", "é 1.png"],
        ["evaluate", "Maze-v0", "--agent", "pretrained"],
        without=["torch", "stable_baselines3", "sb3_contrib", "safetensors"],
        keys="414231",
    )
    assert codes == [0] * 6 + [1], err
    assert all(said in out for said in ("You won in 6 moves", "25.8889", "77.3333"))
    assert 'pip install ".[train]"' in err
    assert "ü 2.jsonl" in (run.here / "ü 2.html").read_text(encoding="utf-8")


def test_worker_processes_know_the_ids_and_draw_with_no_display(site):
    program = """
import sys, gymnasium
for context in ("spawn", "forkserver"):
    name, settings = "cylinder_envs:Cylinder/Maze-v0", {"context": context}
    envs = gymnasium.make_vec(name, 1, "async", settings, render_mode="rgb_array")
    envs.reset(seed=0)
    print(envs.render()[0].shape, "pygame" in sys.modules)
    envs.close()
"""
    environment = {"PYTHONPATH": str(site)}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert printed == "(496, 720, 3) False\n" * 2


@pytest.mark.heavy
def test_with_torch_it_trains_and_has_the_shipped_agents(run, tiny_config):
    shutil.copy(tiny_config(), run.here / "essai é.toml")
    codes, out, err = run(
        ["train", "essai é.toml", "--out", "résultat 1"],
        ["evaluate", "MazeClassic-v0", "--agent", "résultat 1"],
        ["evaluate", "MazeClassic-v0", "--agent", "pretrained"],
    )
    assert codes == [0] * 3, err
    assert "7.5000" in out
    assert json.loads((run.here / "résultat 1/run.json").read_text())["config"]["name"] == "essai é"
