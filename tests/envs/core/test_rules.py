"""The types of a game's contract, as mypy sees them in a user's own file."""

import re
from pathlib import Path

import pytest
from mypy import api

PROGRAM = """
from typing import NamedTuple
from gymnasium import spaces
from cylinder_envs import Game, Numbering, Observer, Rules
from cylinder_envs.core.rules import Notes, Row

class Setup(NamedTuple): size: int
class State(NamedTuple): place: int; door: int
class Screen(NamedTuple): place: int

def start_at(setup: Setup, number: int) -> State: return State(number, 0)
def move(setup: Setup, state: State, action: int) -> tuple[State, int]: return state, 1
def screen(setup: Setup, state: State) -> Screen: return Screen(state.place)
def useful(setup: Setup, shown: Screen) -> tuple[bool, ...]: return (True,)
def write(setup: Setup, shown: Screen, notes: Notes, row: Row) -> None: ...
def no_event(setup: Setup, state: State, action: int) -> State: return state
def masks_by_state(setup: Setup, state: State) -> tuple[bool, ...]: return (True,)
def peeks(setup: Setup, state: State, notes: Notes, row: Row) -> None: ...
def by_screen(setup: Setup, shown: Screen) -> int: return 0

class Right(Game[State, Setup, Screen]):
    rules = Rules(start_at, move, screen, useful)
    observer = Observer(spaces.Discrete(2), write)

Rules(start_at, no_event, screen, useful)  # wrong
Rules(start_at, move, useful, screen)  # wrong
Rules(start_at, move, screen, masks_by_state)  # wrong

class Peeks(Game[State, Setup, Screen]):
    observer = Observer(spaces.Discrete(2), peeks)  # wrong
    numbering = Numbering(2, by_screen)  # wrong

class OfAnotherState(Game[Screen]):
    rules = Rules(start_at, move, screen, useful)  # wrong
"""


@pytest.mark.heavy
def test_mypy_catches_each_wrong_function_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[3])  # for the project's settings and cache
    (tmp_path / "mine.py").write_text(PROGRAM)
    report, _, _ = api.run([str(tmp_path / "mine.py")])
    wrong = {n for n, line in enumerate(PROGRAM.split("\n"), 1) if line.endswith("# wrong")}
    assert set(map(int, re.findall(r"mine.py:(\d+): error", report))) == wrong
