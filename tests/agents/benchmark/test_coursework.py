"""Marking a class: policies with the mistakes that students make."""

import csv
import sys

import pytest

from cylinder_agents import evaluate
from cylinder_envs import CylinderError

UP = """
import numpy as np

class Policy:
    env_options = {"observation": "raw"}

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        print("thinking")
        _walls, rows = observation.T
        return np.full(len(rows), 2), None
"""

FILES = {
    "student-01": UP,
    "20231": UP,
    "code": UP,
    "misspelt": UP.replace("np.full", "pn.full"),
    "unclosed": "x = (\n",
    "exits": "import sys\nsys.exit()",
    "asks": "input()",
    "hangs": "import time\ntime.sleep(600)",
    "quits": UP.replace('print("thinking")', "raise SystemExit"),
    "floats": UP.replace("rows), 2)", "rows), 2.5)"),
    "picky": UP.replace('"observation": "raw"', '"start_cells": [0]'),
}


@pytest.fixture(autouse=True)
def _class_folder(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / f"{name}.py").write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield
    for name in FILES.keys() - {"code"}:
        sys.modules.pop(name, None)


def marks(cli, folder, students, *flags):
    agents = [f"{student}:Policy" for student in students]
    (folder / "class.toml").write_text(f"envs = ['MazeClassic-v0']\nagents = {agents}")
    assert cli("benchmark", "class.toml", "--out", "marks", *flags).code == 1
    with (folder / "marks" / "results.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_every_student_gets_one_row_whatever_the_others_did(cli, tmp_path):
    good, *failed = marks(cli, tmp_path, ["unclosed", "student-01", "exits", "asks", "misspelt"])
    assert (good["agent"], good["mean_moves"], good["observes"]) == (
        "student-01:Policy",
        "7.5",
        "raw",
    )
    causes = ["never closed (unclosed.py, line 1)", "(exits.py, line 2)", "EOF", "t.py, line 10)"]
    for row, cause in zip(failed, causes, strict=True):
        assert (cause in row["error"], row["mean_moves"]) == (True, "")
    assert "exits:Policy on MazeClassic-v0" in (tmp_path / "marks" / "results.md").read_text()


def test_a_long_cause_is_kept_whole(cli, tmp_path):
    (row,) = marks(cli, tmp_path, ["floats"])
    assert row["error"].startswith("Given a batch of 1, the agent 'floats:Policy'")


def test_a_policy_that_exits_while_it_plays_is_an_error(cli):
    done = cli("evaluate", "MazeClassic-v0", "--agent", "quits:Policy")
    assert (done.code, "sys.exit()" in done.err) == (1, True)


def test_a_time_limit_ends_a_job_that_hangs(cli, tmp_path):
    (row,) = marks(cli, tmp_path, ["hangs"], "--time-limit", 1)
    assert "time limit of 1 s" in row["error"]


@pytest.mark.parametrize("agent", ["student-01:Policy", "20231.py:Policy"])
def test_ordinary_file_names_load_and_prints_stay_out_of_the_json(cli, agent):
    done = cli("evaluate", "MazeClassic-v0", "--agent", agent, "--json")
    assert (done.json()["mean_moves"], "thinking" in done.err) == (7.5, True)
    assert cli("record", "MazeClassic-v0", "--agent", agent, "--out", "a", "--json").json()["wins"]


@pytest.mark.parametrize(
    ("student", "message"),
    [
        ("code", "already has a module called code. Rename code.py"),
        ("exits", "SystemExit"),
        ("picky", "option in env_options 'start_cells'"),
    ],
)
def test_a_policy_that_cannot_be_scored_says_why(student, message):
    with pytest.raises(CylinderError, match=message):
        evaluate("MazeClassic-v0", f"{student}:Policy")
