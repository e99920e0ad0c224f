"""`train` and `tune` lose nothing to a kill, a second command, or a file that is held open."""

import csv
import os
import shutil
from pathlib import Path

import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

from cylinder_agents import train
from cylinder_agents.learning.run import BEST, Run
from cylinder_envs.support.locks import exclusive

SHORT = "options.max_episode_steps = 12\n"  # an untrained agent plays each checkpoint to the limit
SEARCH = "[search]\ngamma = { low = 0.5, high = 0.99 }\nent_coef = { low = 0.0, high = 0.1 }"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def tune(cli, tiny_config):
    config = tiny_config(SHORT + SEARCH, steps=256)
    return lambda out, trials: cli("tune", config, "--out", out, "--trials", trials, "--json")


@pytest.fixture
def left_by_kills(monkeypatch):
    """Runs a command, and copies its folder as a kill before each replacement would leave it."""

    def run(command, out):
        copies, replace = [], os.replace

        def copy_and_replace(source, target):
            if Path(target).absolute().is_relative_to(Path(out).absolute()):
                copies.append(shutil.copytree(out, Path(f"killed-{len(copies)}")))
            replace(source, target)

        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", copy_and_replace)
            command()
        return copies

    return run


def table(run):
    with Path(run, "metrics.csv").open(newline="") as file:
        return [(int(row["steps"]), float(row["mean_moves"])) for row in csv.DictReader(file)]


def files(folder):
    paths = (path.relative_to(folder) for path in Path(folder).rglob("*"))
    return {path for path in paths if "tensorboard" not in path.parts}


def test_a_run_killed_at_any_write_ends_whole(tiny_config, left_by_kills):
    config = tiny_config(SHORT, steps=512)
    copies = left_by_kills(lambda: train(config, "run"), "run")
    assert len(copies) >= 8
    for folder in copies:
        run = Run.open(train(config, folder, resume=True))
        rows = run.metrics()
        assert table(folder) == [(row.steps, row.mean_moves) for row in rows]
        assert [row.steps for row in rows] == [0, 256, 512]
        assert run.load(BEST)[1] == min(reversed(rows), key=lambda row: row.mean_moves)
        assert files(folder) == files("run")


def test_a_search_killed_at_any_write_ends_as_an_unbroken_one(tune, left_by_kills):
    copies = left_by_kills(lambda: tune("search", 1), "search")
    assert len(copies) >= 8
    for folder in copies:
        assert tune(folder, 1).json()["failed_trials"] == 0
        assert (folder / "best.toml").read_text() == Path("search/best.toml").read_text()
        assert files(folder) == files("search")


def test_a_torn_journal_and_a_stale_lock_cost_no_trial(tune):
    tune("search", 1)
    journal = Path("search/study.jsonl")
    opening, *middle, last = journal.read_text().splitlines(keepends=True)
    whole = opening + "".join(middle)
    Path("search/study.jsonl.lock").touch()
    # The last is what Optuna made of a torn line when it was asked to go on.
    for ending in (last[:20], last[:-1], last + "\0" * 9, last[:20] + opening + opening):
        journal.write_text(whole + ending)
        tuned = tune("search", 2).json()
        assert (tuned["trials"], tuned["failed_trials"]) == (2, 0)

    storage = JournalStorage(JournalFileBackend(str(journal)))
    assert optuna.load_study(study_name="tune", storage=storage).best_value == tuned["mean_moves"]

    journal.write_text(damaged := opening + "{\n" + last)
    assert "study.jsonl is damaged at line 2" in tune("search", 2).err
    assert journal.read_text() == damaged


@pytest.mark.parametrize("command", ["train", "train --resume", "tune", "demo"])
def test_a_second_command_on_the_folder_is_refused(cli, tiny_config, command):
    config = [] if command == "demo" else [tiny_config(SEARCH)]
    with exclusive("out"):
        done = cli(*command.split(), *config, "--out", "out", "--steps", 256)
    assert (done.code, "Another command is writing out." in done.err) == (1, True)
    assert list(Path().iterdir()) == []


def test_training_goes_on_while_a_spreadsheet_holds_the_table(tiny_config, monkeypatch, caplog):
    config, replace = tiny_config(), os.replace

    def as_on_windows(source, target):
        if Path(target).name == "metrics.csv" and Path(target).exists():
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", as_on_windows)
        rows = Run.open(train(config, "run")).metrics()
    assert [row.steps for row in rows] == [0, 256, 512, 768, 1024]
    assert (len(table("run")), "metrics.csv is behind" in caplog.text) == (1, True)

    Path("run/metrics.csv").write_text("steps;seconds\n0;0,1\n")  # saved in its own manner
    train(config, "run", resume=True)
    assert table("run") == [(row.steps, row.mean_moves) for row in rows]
