"""A sweep's scores are of the code as it is now, and a sweep leaves nothing running."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

import cylinder_agents
from cylinder_envs.support.locks import exclusive
from processes import HEEDS_CTRL_C, has_ended, stop

POLICY = """
import pathlib, subprocess, sys, time
import numpy as np
from habits import KEY

def play(observations):
    bias = int(pathlib.Path(__file__).with_name("weights").read_text())
    return np.full(len(observations), KEY + bias)

def hang(observations):
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])
    pathlib.Path(__file__).with_name("child").write_text(str(child.pid))
    time.sleep(300)
"""
SWEEP = ["benchmark", "suite.toml", "--out", "out"]
LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(autouse=True)
def _workshop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    for name, text in {"entry.py": POLICY, "habits.py": "KEY = 2", "weights": "0"}.items():
        Path(name).write_text(text)
    suite("entry:play")


@pytest.fixture
def start():
    with ExitStack() as stack:

        def start_(*arguments, cwd=None, **environment):
            command = [sys.executable, "-m", *map(str, arguments)]
            process = subprocess.Popen(
                command, cwd=cwd, env=os.environ | environment, **HEEDS_CTRL_C
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start_


@pytest.fixture
def scheduler(start):
    start("dask", "scheduler", *LOCAL, "--port", 0, "--scheduler-file", "address")
    return json.loads(once_written("address"))["address"]


def suite(agent):
    Path("suite.toml").write_text(f"envs = ['MazeClassic-v0']\nagents = ['{agent}']")


def eventually(condition):
    for _ in range(1800):
        if found := condition():
            return found
        time.sleep(0.1)
    pytest.fail("It never came about")


def once_written(name):
    return eventually(lambda: Path(name).exists() and Path(name).read_text())


def test_a_policy_is_scored_again_and_its_old_score_never_stands_in(cli):
    def moves():
        return [row["mean_moves"] for row in cli(*SWEEP, "--json").json()["summary"]]

    assert moves() == [7.5]
    Path("weights").write_text("-2")
    other = cylinder_agents.evaluate("MazeClassic-v0", lambda seen: [0] * len(seen))
    assert moves() == [other.mean_moves] != [7.5]
    Path("habits.py").write_text("KEY = (")
    assert moves() == []


@pytest.mark.heavy
def test_a_third_game_is_trained_again_only_once_one_of_its_modules_changes(data, start):
    game = (data / "release-1/games/jugs.py").read_text()
    Path("jugs.py").write_text(game.replace("move_limit=30", "move_limit=__import__('habits').KEY"))
    Path("q.toml").write_text(
        "env = 'Jugs-v0'\nalgorithm = 'A2C'\nsteps = 64\nn_envs = 4\nevaluations = 1"
    )
    Path("suite.toml").write_text("envs = ['Jugs-v0']\nagents = ['random', { config = 'q.toml' }]")

    def sweep():
        assert start("cylinder_agents.cli", "--game", "jugs", *SWEEP).wait() == 0
        (weights,) = Path("out").glob("jobs/*/run/best.safetensors")
        rows = json.loads(Path("out/results.json").read_text())["summary"]
        return weights.stat().st_mtime_ns, [row["mean_moves"] for row in rows]

    trained, moves = sweep()
    assert min(moves) > 1
    assert sweep() == (trained, moves)
    Path("habits.py").write_text("KEY = 1")
    retrained, moves = sweep()
    assert (retrained > trained, moves) == (True, pytest.approx([1] * len(moves)))
    (earlier,) = Path("out").glob("jobs/*/earlier-run-1/best.safetensors")
    assert earlier.stat().st_mtime_ns == trained


def test_a_second_sweep_on_the_same_folder_is_refused(cli):
    with exclusive("out"):
        done = cli(*SWEEP)
    assert (done.code, "Another command" in done.err, Path("out").exists()) == (1, True, False)


def test_a_job_that_ends_leaves_no_child_even_in_another_session(cli):
    child = "[sys.executable, '-c', 'import time; time.sleep(300)'], start_new_session=True"
    noted = f"pathlib.Path('child').write_text(str(subprocess.Popen({child}).pid))"
    Path("entry.py").write_text(f"{POLICY}\n{noted}")
    assert cli(*SWEEP).code == 0
    eventually(lambda: has_ended(Path("child").read_text()))


@pytest.mark.heavy
@pytest.mark.skipif(sys.platform == "win32", reason="it has no process groups")
def test_a_job_that_crashes_leaves_no_child(cli):
    Path("entry.py").write_text(f"{POLICY}\nimport os\ntime.sleep = os._exit\nhang(None)")
    assert "ended with code" in cli(*SWEEP).err
    eventually(lambda: has_ended(Path("child").read_text()))


@pytest.mark.heavy
def test_a_time_limit_ends_a_policys_children(cli):
    Path("entry.py").write_text(f"{POLICY}\nhang(None)")
    assert "time limit" in cli(*SWEEP, "--time-limit", 30).err
    eventually(lambda: has_ended(Path("child").read_text()))


@pytest.mark.heavy
@pytest.mark.parametrize("how", ["Ctrl-C", "kill"])
def test_stopping_a_sweep_ends_a_policys_children(start, how):
    Path("entry.py").write_text(f"{POLICY}\nhang(None)")
    sweep = start("cylinder_agents.cli", *SWEEP)
    child = once_written("child")
    stop(sweep, how)
    assert sweep.wait(120) != 0
    eventually(lambda: has_ended(child))


@pytest.mark.heavy
def test_a_scheduler_with_no_workers_is_given_up_on(cli, scheduler):
    done = cli(*SWEEP, "--scheduler", scheduler, "--wait-for-workers", 1)
    assert (done.code, "has no workers" in done.err, "for 1 s" in done.err) == (1, True, True)


@pytest.mark.heavy
def test_a_worker_with_other_code_fails_the_job_and_says_why(cli, start, scheduler, tmp_path):
    remote = tmp_path / "remote"
    ours = Path(cylinder_agents.__file__).parent
    shutil.copytree(ours, remote / ours.name, ignore=shutil.ignore_patterns("weights"))
    for name in ("entry.py", "habits.py", "weights"):
        shutil.copy(name, remote)
    start("dask", "worker", scheduler, *LOCAL, "--no-nanny", cwd=remote, PYTHONPATH=str(remote))
    command = [*SWEEP, "--scheduler", scheduler]

    for file, cause in {
        "entry.py": "another copy of the module entry",
        "habits.py": "another copy of the module habits",
        "cylinder_agents/api.py": "another release of cylinder-gym: 0.",
    }.items():
        text = (remote / file).read_text()
        (remote / file).write_text(f"{text}\nOLDER = True\n")
        done = cli(*command)
        assert (done.code, cause in done.err, list(Path("out/jobs").iterdir())) == (1, True, [])
        (remote / file).write_text(text)
    assert cli(*command, "--json").json()["summary"][0]["mean_moves"] == 7.5

    suite("entry:hang")
    sweep = start("cylinder_agents.cli", *command)
    child = once_written(remote / "child")
    stop(sweep, "Ctrl-C")
    eventually(lambda: has_ended(child))
