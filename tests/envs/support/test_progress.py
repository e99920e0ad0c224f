"""A wait that lasts says what it is doing, on a terminal or anywhere else."""

import io
import os
import subprocess
import sys
import threading
import time

import pytest

from cylinder_envs.support import progress, terminal


class Screen(io.StringIO):
    def __init__(self, is_terminal):
        super().__init__()
        self.isatty, self._changed = lambda: is_terminal, threading.Condition()

    def write(self, text):
        with self._changed:
            self._changed.notify()
            return super().write(text)

    def comes_to_show(self, text):
        with self._changed:
            return self._changed.wait_for(lambda: text in self.getvalue(), 30)


@pytest.fixture
def use_screen(monkeypatch):
    def use(is_terminal, quiet_seconds):
        monkeypatch.setenv("TERM", "xterm")
        monkeypatch.delenv("CYLINDER_GYM_QUIET")
        monkeypatch.setattr(sys, "stderr", Screen(is_terminal))
        monkeypatch.setattr(progress, "_log", progress._Log())
        monkeypatch.setattr(progress, "_TICK_SECONDS", 0.002)
        for module in (terminal, progress):
            monkeypatch.setattr(module, "_QUIET_SECONDS", quiet_seconds)
        terminal._bars.cache_clear()
        return sys.stderr

    yield use
    terminal._bars.cache_clear()


@pytest.mark.parametrize("total", [2, None])
@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_long_wait_is_named_and_leaves_standard_output_alone(use_screen, is_terminal, total):
    screen, stdout = use_screen(is_terminal, 0), sys.stdout
    with progress.bar("Solving \x07[bold]", total):
        assert screen.comes_to_show(r"Solving \x07[bold]")
        assert sys.stdout is stdout
    assert sys.stderr is screen


def test_a_log_names_each_task_once_and_then_repeats_how_far_it_is(use_screen, monkeypatch):
    screen = use_screen(False, 0)
    with progress.bar("Training", 4) as advance:
        assert screen.comes_to_show("Training")
        advance(1)
        for _ in range(2):
            with progress.bar("Compiling"):
                assert screen.comes_to_show("Compiling")
                time.sleep(0.02)
        assert screen.getvalue() == "Training: 0% ...\nTraining: 25% > Compiling ...\n"
        advance(2)
        monkeypatch.setattr(progress, "_REPEAT_SECONDS", 0)
        assert screen.comes_to_show("Training: 75% ...\n")


def test_a_log_does_not_say_the_same_twice(use_screen, monkeypatch):
    screen = use_screen(False, 0)
    monkeypatch.setattr(progress, "_REPEAT_SECONDS", 0)
    with progress.bar("Compiling"), progress.bar("Compiling"):
        assert screen.comes_to_show("Compiling")
        time.sleep(0.02)
    assert screen.getvalue() == "Compiling ...\n"


@pytest.mark.parametrize("is_terminal", [True, False])
@pytest.mark.parametrize("why", ["quick", "in a worker", "asked to be quiet"])
def test_nothing_is_written(use_screen, monkeypatch, is_terminal, why):
    screen = use_screen(is_terminal, 3600 if why == "quick" else 0)
    monkeypatch.setattr("multiprocessing.parent_process", lambda: why == "in a worker" or None)
    monkeypatch.setenv("CYLINDER_GYM_QUIET", "1" * (why == "asked to be quiet"))
    with progress.bar("Solving", 2) as advance:
        advance(1)
        time.sleep(0.03)
    assert screen.getvalue() == ""


def test_the_compiler_says_so_and_leaves_the_collector_on(tmp_path):
    program = (
        "import gc\n"
        "from cylinder_envs.compiled.jit import compile_kernel\n"
        "from cylinder_envs.support import progress\n"
        "progress._TICK_SECONDS, progress._QUIET_SECONDS = 0.002, 0\n"
        "print(compile_kernel(lambda x: x + 1)(1), gc.isenabled())\n"
    )
    loud = os.environ | {"CYLINDER_GYM_QUIET": ""}
    done = subprocess.run([sys.executable, "-c", program], env=loud, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("2 True\n", "Compiling ...\n")
