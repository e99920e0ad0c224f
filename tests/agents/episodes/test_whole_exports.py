"""Every export is whole or absent, and one that failed never blocks its name."""

import subprocess
import sys
from pathlib import Path

import minari
import pytest
from minari.dataset.minari_storage import MinariStorage

from cylinder_agents import record
from cylinder_envs.support.locks import exclusive

EXPORT = ["export", "a.jsonl", "--minari", "mine/data-v0"]

STALLS_HALFWAY = f"""
import itertools, pathlib
from cylinder_agents.cli import main
from cylinder_agents.episodes.export import Dataset

def stall(dataset, replay=Dataset.replay):
    yield from itertools.islice(replay(dataset), 10)
    assert list(pathlib.Path("minari").rglob("*.arrow"))
    print(flush=True)
    input()

Dataset.replay = stall
main({EXPORT})
"""


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_recording(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    record("Maze-v0", "optimal", "a.jsonl", episodes=20)


def test_a_killed_export_leaves_no_dataset_and_frees_its_name(cli):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", STALLS_HALFWAY], **pipes) as first:
        assert first.stdout.readline()
        second = cli(*EXPORT)
        first.kill()
    assert "Another command is writing" in second.err
    assert minari.list_local_datasets() == {}

    assert cli(*EXPORT).code == 0
    assert minari.load_dataset("mine/data-v0").total_episodes == 20
    assert list(minari.list_local_datasets()) == ["mine/data-v0"]
    assert minari.namespace.list_local_namespaces() == ["mine"]
    assert list(Path("minari").rglob(".*")) == []


def test_a_dataset_is_measured_once_and_not_after_each_episode(cli, monkeypatch):
    sizes = [7.5]
    monkeypatch.setattr(MinariStorage, "get_size", lambda _: sizes.pop())
    assert cli(*EXPORT).code == 0
    assert minari.load_dataset("mine/data-v0").storage.metadata["dataset_size"] == 7.5


def test_minaris_folder_may_be_a_relative_path(cli, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", "here")
    assert cli(*EXPORT).code == 0
    assert minari.load_dataset("mine/data-v0").total_episodes == 20


@pytest.mark.parametrize("command", ["export a.jsonl --out b.npz", "render a.jsonl --out b.gif"])
def test_a_second_command_on_the_file_is_refused(cli, command):
    with exclusive(command.split()[-1]):
        assert "Another command is writing b." in cli(*command.split()).err
    assert list(Path().iterdir()) == [Path("a.jsonl")]
