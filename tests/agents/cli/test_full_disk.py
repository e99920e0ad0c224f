"""A write that fails says so in one line, and loses nothing that was there before."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from cylinder_agents import record, train
from cylinder_agents.learning.run import Run
from cylinder_envs import read_episodes

resource = pytest.importorskip("resource")


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_recording(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Under a size limit Python would leave a cut .pyc, which breaks the next import.
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    record("MazeClassic-v0", "optimal", "old.jsonl")


@contextmanager
def room_for(size):
    """The system cuts a write short at this limit just as it does on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


WRITERS = [
    "record MazeClassic-v0 --agent optimal --overwrite --out kept.jsonl",
    *(f"render old.jsonl --out kept.{kind}" for kind in ("gif", "png", "html", "mp4")),
    "export old.jsonl --overwrite --out kept.npz",
    f"maze {'0' * 81} --out kept.txt",
]


@pytest.mark.parametrize("command", WRITERS)
def test_the_earlier_file_is_kept(cli, command):
    kept = Path(command.split()[-1])
    kept.write_text("earlier")
    with room_for(100):
        done = cli(*command.split())
    assert (done.code, done.err) == (1, f"Error: Cannot write {kept}: File too large.\n")
    assert kept.read_text() == "earlier"
    assert len(list(Path().iterdir())) == 2


@pytest.mark.parametrize("command", [*WRITERS, "train maze-ppo --out kept", "benchmark --out kept"])
def test_a_folder_that_cannot_be_made_is_named(cli, command):
    done = cli(*command.replace("kept", "old.jsonl/kept").split())
    assert (done.code, done.err.count("\n")) == (1, 1)
    assert "Cannot write old.jsonl/kept" in done.err


def test_a_recording_keeps_whole_episodes_only(cli):
    with room_for(2000):
        done = cli("record", "MazeClassic-v0", "--agent", "optimal", "--episodes", 99, "--out", "a")
    assert (done.code, 1 < len(list(read_episodes("a"))) < 99) == (1, True)


@pytest.mark.parametrize("room", [100, 4000])
def test_a_minari_dataset_is_whole_or_absent(cli, monkeypatch, room):
    monkeypatch.setenv("MINARI_DATASETS_PATH", "minari")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    record("Maze-v0", "optimal", "many.jsonl", episodes=20)
    with room_for(room):
        done = cli("export", "many.jsonl", "--minari", "mine/a-v0")
    assert (done.code, done.err) == (1, "Error: Cannot write minari/mine/a-v0: File too large.\n")
    assert list(Path("minari").iterdir()) == []


def test_training_goes_on_once_there_is_room(cli, tiny_config):
    config = tiny_config()
    with room_for(80_000):  # enough for the weights until the optimiser's moments join them
        done = cli("train", config, "--out", "run")
    assert (done.code, done.err.endswith("latest.safetensors: File too large.\n")) == (1, True)
    assert Run.open("run").load("latest.safetensors")[1].steps == 0
    assert Run.open(train(config, "run", resume=True)).metrics()[-1].steps == 1024


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_output_with_nowhere_to_go():
    command = [sys.executable, "-m", "cylinder_agents.cli", "list"]
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (1, "Error: [Errno 28] No space left on device.\n")
