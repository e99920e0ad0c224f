import errno
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from cylinder_envs import CylinderError
from cylinder_envs.support.files import replacing
from cylinder_envs.support.locks import exclusive

HOLDER = """
from cylinder_envs.support.locks import exclusive
with exclusive("out"):
    print(flush=True)
    input()
"""
WITHOUT_FLOCK = """
import errno, fcntl, socket
def flock(*_):
    raise OSError(errno.ENOSYS, "Function not implemented")
fcntl.flock, socket.gethostname = flock, lambda: {host!r}
"""


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_refused(path):
    with pytest.raises(CylinderError) as refusal, exclusive(path):
        pass
    assert f"Another command is writing {path}." in str(refusal.value)


def test_a_second_holder_is_refused_under_any_name_for_the_output():
    with exclusive("runs/a"):
        assert_refused("runs/a")
        Path("runs/a").mkdir()
        for name in ("runs/a/", "runs/../runs/a", Path("runs/a").absolute()):
            assert_refused(name)
        with exclusive("runs/b"), exclusive("runs/a/inner"):
            pass
    assert list(Path("runs").rglob("*")) == [Path("runs/a")]


@pytest.mark.skipif(sys.platform == "win32", reason="a link needs an administrator")
def test_a_second_holder_is_refused_through_a_link():
    Path("out").mkdir()
    Path("link").symlink_to("out")
    with exclusive("out"):
        assert_refused("link")


@pytest.mark.filterwarnings("ignore:flock not supported")
@pytest.mark.parametrize("machine", ["this", "another"])
def test_a_killed_holder_on_a_disk_without_flock(monkeypatch, machine):
    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", flock)
    host = socket.gethostname() if machine == "this" else "node-7"
    program = WITHOUT_FLOCK.format(host=host) + HOLDER
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as holder:
        holder.stdout.readline()
        assert_refused("out")
        holder.kill()
    if machine == "another":
        with pytest.raises(CylinderError) as refusal, exclusive("out"):
            pass
        Path(str(refusal.value).partition(", remove ")[2].removesuffix(".")).unlink()
    with exclusive("out"):
        assert_refused("out")
    assert list(Path().iterdir()) == []


def test_another_process_holds_it_until_it_is_killed():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER], **pipes) as holder:
        holder.stdout.readline()
        assert_refused("out")
        holder.kill()
    with exclusive("out"):
        assert_refused("out")
    assert list(Path().iterdir()) == []


def test_the_next_holder_removes_what_a_killed_writer_had_begun():
    for name in ("a[1].gif", "other.gif", ".mine.a[1].gif"):
        Path(name).touch()
    before = set(Path().iterdir())
    with replacing("a[1].gif") as scratch:
        scratch.touch()
    scratch.touch()
    with exclusive("a[1].gif"):
        pass
    assert set(Path().iterdir()) == before


def test_a_failure_passes_through_and_leaves_nothing():
    with pytest.raises(TimeoutError), exclusive("new/folders/out"):
        raise TimeoutError
    assert list(Path().iterdir()) == []


def test_a_place_that_cannot_be_written_is_named():
    Path("file").touch()
    with pytest.raises(CylinderError, match=r"^Cannot write file/out: "), exclusive("file/out"):
        pass


def test_a_folder_may_be_the_only_place_that_can_be_written(monkeypatch, tmp_path):
    Path("out").mkdir()
    monkeypatch.setattr(os, "access", lambda path, *_, **__: Path(path) != tmp_path)
    with exclusive("out"):
        assert list(Path().iterdir()) == [Path("out")]
        assert_refused("out")
    assert list(Path("out").iterdir()) == []
