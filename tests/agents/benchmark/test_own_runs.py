import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from cylinder_agents import evaluate, train
from cylinder_agents.benchmark.plan import load_suite
from cylinder_envs import CylinderError

CONFIG = """env = "MazeClassic-v0"
algorithm = "QLearning"
steps = 3200
n_envs = 16
evaluations = 1
options = { observation = "index", reveal = true }
"""


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study [1]")
    (folder / "q.toml").write_text(CONFIG)
    for name, seed, steps in (("a", 3, 32_000), ("b", 5, 16)):
        train(folder / "q.toml", folder / "runs" / name, seed=seed, steps=steps)
    (folder / "runs" / "notes.txt").touch()
    return folder


def suite(folder, row):
    (folder / "suite.toml").write_text(f'envs = ["MazeClassic-v0"]\nagents = [{{ {row} }}]')
    return folder / "suite.toml"


@pytest.mark.heavy
def test_own_runs_are_the_seeds_of_one_row(runs, cli, tmp_path):
    file = suite(runs, 'name = "mine", runs = ["runs/b", "runs/*"]')
    (row,) = cli("benchmark", file, "--out", tmp_path, "--json").json()["summary"]
    ratios = [evaluate("MazeClassic-v0", runs / "runs" / name).ratio for name in "ba"]
    assert (row["runs"], row["seeds"], row["ratios"]) == (["runs/b", "runs/a"], [5, 3], ratios)
    assert row["ratio_interval"] == pytest.approx(
        np.clip(stats.ttest_1samp(ratios, 0).confidence_interval(), 1 / 7.5, 200 / 7.5)
    )
    with (tmp_path / "results.csv").open(newline="") as table:
        assert [line["run"] for line in csv.DictReader(table)] == row["runs"]
    assert f"runs/a</dt> <dd>ratio {ratios[1]:.3f}" in Path(tmp_path, "report.html").read_text(
        "utf-8"
    )


def test_patterns_name_each_run_once(runs):
    jobs = load_suite(suite(runs, 'name = "mine", runs = ["runs/b", "runs/*"]')).jobs
    assert [(job.agent_name, job.run, job.seed) for job in jobs] == [
        ("mine", "runs/b", 5),
        ("mine", "runs/a", 3),
    ]


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        ('runs = ["runs/a"]', "needs a name"),
        ('name = "x", runs = ["runs/a"], agent = "random"', "Give either agent"),
        ('name = "x", runs = ["runs/a", "runs/c*"]', r"'runs/c\*' in runs matches no run"),
        ('name = "x", runs = ["runs/a", "copy"]', "runs/a and copy are copies"),
    ],
)
def test_a_row_that_would_mislead_is_refused(runs, row, complaint):
    shutil.copytree(runs / "runs" / "a", runs / "copy", dirs_exist_ok=True)
    with pytest.raises(CylinderError, match=complaint):
        load_suite(suite(runs, row))
