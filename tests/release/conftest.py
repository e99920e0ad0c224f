"""The two promises to users, as tests against what earlier releases really did.

A program that follows a released manual keeps working, and what a release stored opens whole.
The folder tests/data/release-N was made by that release, and is never edited or made again.
"""

import json
import shutil
import sys

import gymnasium
import pytest


@pytest.fixture(scope="session")
def frozen(data):
    def read(name, release=1):
        return json.loads((data / f"release-{release}" / f"{name}.json").read_bytes())

    return read


def key_paths(value, path=""):
    if isinstance(value, list):
        return {found for item in value for found in key_paths(item, f"{path}[]")}
    if isinstance(value, dict):
        return {path}.union(*(key_paths(item, f"{path}.{key}") for key, item in value.items()))
    return {path}


@pytest.fixture(scope="session")
def lost_keys(frozen):
    """The keys that a command's JSON had in the first release, and that this output lacks."""
    return lambda command, printed: set(frozen("json-keys")[command]) - key_paths(printed)


@pytest.fixture
def release():
    """Whose samples `stored` copies. A test chooses another with a parameter of this name."""
    return 1


@pytest.fixture
def stored(data, release, tmp_path, monkeypatch):
    """A copy of a release's samples, as the current folder."""
    folder = shutil.copytree(data / f"release-{release}", tmp_path / "stored")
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
