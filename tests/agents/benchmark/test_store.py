"""What a sweep keeps, and what it does again, after a change, a failure or a full disk."""

import errno
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cylinder_agents
from cylinder_agents.benchmark.charts import Chart, Charts
from cylinder_agents.benchmark.plan import load_suite
from cylinder_agents.benchmark.worker import work
from cylinder_envs import CylinderError

SWEEP = ["benchmark", "suite.toml", "--out", "out"]
TABLE = """env = "MazeClassic-v0"
algorithm = "QLearning"
steps = 320
n_envs = 16
evaluations = 1
options = { observation = "index", reveal = true }
"""


@pytest.fixture(autouse=True)
def _suite_that_scores_one_training_twice(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("q.toml").write_text(TABLE)
    env = "{ env = 'MazeClassic-v0', evaluation_dial = { max_episode_steps = [10, 20] } }"
    Path("suite.toml").write_text(f"envs = [{env}]\nagents = [{{ config = 'q.toml' }}]")


@pytest.fixture
def steps(steps, monkeypatch):
    monkeypatch.setattr(Charts, "save", lambda *_: Chart("", "", {}))  # which takes the most time
    return steps


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_a_training_outlives_a_failure_to_score_it(cli, steps):
    steps.failing = ["scoring"]
    assert cli(*SWEEP).err.count("The scoring broke.") == 2
    steps.failing = ()
    assert (cli(*SWEEP).code, steps) == (0, {"training": 1, "scoring": 4})


def test_a_damaged_result_is_scored_again(cli, steps):
    cli(*SWEEP)
    for file, text in zip(Path("out").glob("jobs/*/result.json"), ("{", "{}"), strict=True):
        file.write_text(text)
    assert (cli(*SWEEP).code, steps) == (0, {"training": 1, "scoring": 4})


def test_a_failed_training_is_tried_once_and_fails_all_that_need_it(cli, steps):
    steps.failing = ["training"]
    assert (cli(*SWEEP).err.count("The training broke."), steps) == (2, {"training": 1})


def test_a_disk_that_fills_costs_no_stored_training(cli, steps, monkeypatch):
    replace, written, room = os.replace, [], None

    def while_there_is_room(source, target):
        if Path(target).parts[:2] == ("out", "jobs"):
            if len(written) == room:
                raise OSError(errno.ENOSPC, "No space left on device")
            written.append(Path(target).name)
        replace(source, target)

    monkeypatch.setattr(os, "replace", while_there_is_room)
    whole = [row["mean_moves"] for row in cli(*SWEEP, "--json").json()["summary"]]
    marks = [place for place, name in enumerate(written) if name in ("run.json", "result.json")]
    assert len(marks) == 3
    for place in marks:
        shutil.rmtree("out")
        written, room = [], place
        assert "No space left" in cli(*SWEEP).err
        steps.clear()
        room = None
        assert [row["mean_moves"] for row in cli(*SWEEP, "--json").json()["summary"]] == whole
        assert (steps["training"], steps["scoring"]) == (place == marks[0], 2 - (place == marks[2]))


def test_other_code_does_it_all_again_and_loses_nothing(cli, steps, monkeypatch):
    assert "run again" not in cli(*SWEEP).err
    jobs, results = contents("out/jobs"), Path("out/results.json").read_bytes()
    for module in ("plan", "worker"):
        monkeypatch.setattr(f"cylinder_agents.benchmark.{module}.installed_code", lambda: "later")
    assert "Jobs to run again: 2. Trainings among them: 1." in cli(*SWEEP).err
    assert "run again" not in cli(*SWEEP).err
    assert steps == {"training": 2, "scoring": 4}
    assert jobs.items() < contents("out/jobs").items()
    assert [file.read_bytes() for file in Path("out").glob("earlier-results-*")] == [results]


def test_an_edit_to_the_package_makes_a_new_job():
    ours = Path(cylinder_agents.__file__).parent
    shutil.copytree(ours, ours.name, ignore=shutil.ignore_patterns("weights", "__pycache__"))
    Path("suite.toml").write_text("envs = ['MazeClassic-v0']\nagents = ['memoryless']")
    program = """
from cylinder_agents.benchmark.plan import load_suite
print(load_suite("suite.toml").jobs[0].key)
with open("cylinder_agents/players/builtin.py", "a") as source:
    source.write("EDITED = True")
print(load_suite("suite.toml").jobs[0].key)
"""
    copied, edited = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert load_suite("suite.toml").jobs[0].key == copied != edited


def test_a_worker_with_other_code_does_nothing(tmp_path):
    job = {"env_name": "", "agent_name": "", "env": "Maze-v0", "episodes": 1, "code": "0.0.1"}
    Path("job.json").write_text(json.dumps(job))
    with pytest.raises(CylinderError, match=r"another release.*began with 0\.0\.1"):
        work(tmp_path, tmp_path / "made")
