"""The two promises to users, as tests against what the first release really did.

Everything in tests/data/release-1 was made by that release. These tests use public names alone, so
no change to the code is a reason to edit them or to make a sample again.
"""

import json
import shutil
import sys

import gymnasium
import pytest


@pytest.fixture(scope="session")
def frozen(data):
    return lambda name: json.loads((data / "release-1" / f"{name}.json").read_bytes())


@pytest.fixture
def stored(data, tmp_path, monkeypatch):
    """A copy of the samples, as the current folder."""
    folder = shutil.copytree(data / "release-1", tmp_path / "stored")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(folder / "minari"))
    return folder


@pytest.fixture
def third_games(data, monkeypatch):
    monkeypatch.syspath_prepend(data / "release-1" / "games")
    import corridor
    import jugs

    yield
    for name in ("Jugs-v0", "Corridor-v0", "LitCorridor-v0"):
        del gymnasium.registry[f"Cylinder/{name}"]
    del sys.modules[jugs.__name__], sys.modules[corridor.__name__]
