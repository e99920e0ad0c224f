"""The scripts' set-up, with a stand-in for pip, so that nothing is fetched."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

SCRIPTS = Path(__file__).parents[2] / "scripts"


@pytest.mark.parametrize("version", ["3.6", "3.9", "3.10"])
def test_an_old_python_is_told_what_it_needs(version):
    python = shutil.which(f"python{version}")
    environment = os.environ | {"PYENV_VERSION": version, "PYTHONDONTWRITEBYTECODE": "1"}
    settings = {"env": environment, "capture_output": True, "text": True}
    if python is None or subprocess.run([python, "--version"], **settings).returncode:
        pytest.skip(f"Python {version} is not on PATH")
    for script in ("demo.py", "test.py"):
        done = subprocess.run([python, SCRIPTS / script], **settings)
        assert done.returncode == 1
        assert done.stderr.startswith(
            f"cylinder-gym needs Python 3.11 or later, and this is {version}."
        )


@pytest.fixture
def set_up(tmp_path, monkeypatch, capsys):
    """Runs the set-up where pip offers these versions of torch, and tells what it installed."""
    run_with = runpy.run_path(str(SCRIPTS / "environment.py"))["run_with"]

    def set_up_(offered, platform="linux", has_torch=False):
        seen = SimpleNamespace(requirement=None, was_warned=None)

        def pip(command, **_settings):
            if command[3] == "install":
                seen.requirement = command[-1]
                said = capsys.readouterr().out
                seen.was_warned = "several GB" in said and "PIP_EXTRA_INDEX_URL" in said
            listed = f"torch (x)\r\nAvailable versions: {offered}\r\n" if offered else ""
            failed = command[3] == "show" and not has_torch
            return subprocess.CompletedProcess(command, failed, listed.encode(), b"")

        monkeypatch.setattr("venv.create", lambda *_, **__: None)
        monkeypatch.setattr("subprocess.run", pip)
        monkeypatch.setattr("subprocess.call", lambda *_, **__: 0)
        monkeypatch.setattr("sys.platform", platform)
        return run_with("train", folder=tmp_path), seen.requirement, seen.was_warned

    return set_up_


@pytest.mark.parametrize(
    ("offered", "platform", "requirement", "is_warned"),
    [
        ("2.16.0+cpu, 2.16.0, 2.13.0+cpu, 2.13.0", "linux", "torch==2.13.0+cpu", False),
        ("2.17.0, 2.16.0+cpu, 2.15.0+cpu, 2.13.0", "linux", "torch==2.16.0+cpu", False),
        ("2.16.0, 2.13.0", "linux", "torch==2.13.0", True),
        ("2.16.0, 2.15.0", "linux", "torch", True),
        ("2.16.0, 2.13.0", "darwin", "torch==2.13.0", False),
        ("2.16.0", "win32", "torch", False),
    ],
)
def test_it_takes_the_torch_on_offer_and_warns_before_cuda(
    set_up, offered, platform, requirement, is_warned
):
    assert set_up(offered, platform) == (0, requirement, is_warned)


def test_a_torch_that_is_installed_is_left_alone(set_up):
    assert set_up("2.16.0", has_torch=True) == (0, ".[train]", False)


def test_at_a_terminal_the_user_can_stop_before_cuda(set_up, monkeypatch):
    def interrupt(_prompt):
        raise KeyboardInterrupt

    monkeypatch.setattr("builtins.input", interrupt)
    for stream in (sys.stdin, sys.stdout):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    assert set_up("2.13.0") == (130, None, None)
    assert set_up("2.13.0+cpu")[:2] == (0, "torch==2.13.0+cpu")


def test_a_python_with_no_torch_is_named(set_up):
    with pytest.raises(SystemExit, match=r"no torch for Python 3\.\d+"):
        set_up("")


def test_what_pip_does_not_compile_python_may_keep(tmp_path, monkeypatch):
    def call(_command, env, **_settings):
        program = "import sys; print(sys.dont_write_bytecode)"
        return real([sys.executable, "-c", program], env=env, capture_output=True).stdout.strip()

    real, run_with = subprocess.run, runpy.run_path(str(SCRIPTS / "environment.py"))["run_with"]
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setattr("venv.create", lambda *_, **__: None)
    monkeypatch.setattr("subprocess.run", lambda *_, **__: None)
    monkeypatch.setattr("subprocess.call", call)
    assert run_with("train", folder=tmp_path, torch=False) == b"False"
