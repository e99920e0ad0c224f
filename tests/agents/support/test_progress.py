"""In Python, a bar shows on a terminal once a task has lasted a moment, and nowhere else."""

import io
import sys
import time

import pytest

from cylinder_agents.support import progress, terminal


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def use_screen(monkeypatch):
    def use(screen, quiet_seconds):
        monkeypatch.setenv("TERM", "xterm")
        monkeypatch.setattr(sys, "stderr", screen)
        monkeypatch.setattr(terminal, "_QUIET_SECONDS", quiet_seconds)
        terminal._bars.cache_clear()
        return screen

    yield use
    terminal._bars.cache_clear()


def test_a_long_task_shows_a_bar_and_leaves_standard_output_alone(use_screen):
    screen, stdout = use_screen(Terminal(), 0), sys.stdout
    with progress.bar("Solving \x07[bold]", 2):
        for _ in range(3000):
            if "Solving" in screen.getvalue():
                break
            time.sleep(0.01)
        assert sys.stdout is stdout
    assert r"Solving \x07[bold]" in screen.getvalue()
    assert sys.stderr is screen


def test_a_quick_task_writes_nothing(use_screen):
    screen = use_screen(Terminal(), 3600)
    with progress.bar("Solving", 2) as advance:
        advance(2)
    assert screen.getvalue() == ""


@pytest.mark.parametrize("place", ["a pipe", "a worker process"])
def test_no_bar_is_made_elsewhere(use_screen, monkeypatch, place):
    use_screen(io.StringIO() if place == "a pipe" else Terminal(), 0)
    monkeypatch.setattr("multiprocessing.parent_process", lambda: place != "a pipe" or None)
    with progress.bar("Solving", 2) as advance:
        advance(1)
        assert not terminal._bars().tasks
