"""Edited rules are followed, and rules that need not repeat are refused."""

import os
import pickle
import subprocess
import sys
import warnings
from types import ModuleType

import gymnasium
import numpy as np
import pytest

from cylinder_agents import GroundTruth, evaluate, record, score, solve
from cylinder_envs import CylinderError
from cylinder_envs.compiled.jit import compile_kernel
from cylinder_envs.core.parts import parts_of
from cylinder_envs.registry import make_game

# Walk from 0 to GOAL, so that the shortest win takes GOAL moves.
CELL = """
import functools, types
from typing import NamedTuple
import numba, numpy as np
import limits
from cylinder_envs import WON, Game, Rules, register

GOAL = 4
{helper}

class Place(NamedTuple):
    place: int

def start_at(setup, number): return Place(number)
def screen(setup, state): return state
def useful(setup, shown): return True, True
def move(setup, state, action):
    reached = Place(min(state.place + action, 9))
    return reached, WON if reached.place == goal() else 1

class Walk(Game):
    keys = ("a", "b")
    rules = Rules(start_at, move, screen, useful)
    starts = range(1)
    screen_sizes = (10,)

register("Walk-v0", Walk, move_limit=20)
"""
PLAIN = "def goal(): return GOAL"
JITTED = "@numba.njit\ndef goal(): return GOAL"
CLOSURE = "def make(m):\n def goal(): return m.GOAL\n return goal\ngoal = make(limits)"
COMPILABLE = {
    "a global": (PLAIN, "GOAL = 2"),
    "a helper": (PLAIN, "def goal(): return 2"),
    "another module": ("def goal(): return limits.GOAL", "limits.GOAL = 2"),
    "a module in a closure": (CLOSURE, "limits.GOAL = 2"),
    "a module by another name": ("def goal():\n m = limits\n return m.GOAL", "limits.GOAL = 2"),
    "an array": ("GOALS = np.array([4])\ndef goal(): return GOALS[0]", "GOALS[0] = 2"),
    "a global under njit": (JITTED, "GOAL = 2"),
    "a helper with njit": (JITTED, "@numba.njit\ndef goal(): return 2"),
    "njit with a signature": ("@numba.njit('uint8()')\ndef goal(): return GOAL", "GOAL = 258"),
    "njit within njit": (
        "@numba.extending.register_jitable\ndef inner(): return 0\n"
        "@numba.njit\ndef middle(): return GOAL\n"
        "@numba.njit\ndef goal(): return middle() + inner()",
        "GOAL = 2",
    ),
    "vectorize": (
        "@numba.vectorize\ndef add(n): return n + GOAL\ndef goal(): return add(0)",
        "GOAL = 2",
    ),
}
ONLY_PYTHON = {
    "a dict": ("SET = {'goal': 4}\ndef goal(): return SET['goal']", "SET['goal'] = 2"),
    "a class": ("class Set: goal = 4\ndef goal(): return Set.goal", "Set.goal = 2"),
    "a method": (
        "class Set:\n def get(self): return self.goal\nSET = Set()\nSET.goal = 4\ngoal = SET.get",
        "SET.goal = 2",
    ),
    "a partial": ("goal = functools.partial(lambda n: n + GOAL, 0)", "GOAL = 2"),
    "a cache": ("@functools.cache\ndef goal(): return GOAL", "GOAL = 2"),
    "recursion": ("def goal(n=3): return goal(n - 1) if n else GOAL", "GOAL = 2"),
}
EDITS = COMPILABLE | ONLY_PYTHON


@pytest.fixture
def run(monkeypatch):
    """Runs code in one module again and again, as a notebook does."""
    notebook, limits = ModuleType("notebook"), ModuleType("limits")
    limits.GOAL = 4
    for module in (notebook, limits):
        monkeypatch.setitem(sys.modules, module.__name__, module)

    def run(code):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*Overriding environment")
            exec(code, vars(notebook))
        return notebook

    yield run
    gymnasium.registry.pop("Cylinder/Walk-v0", None)


def moves_to_win(env):
    env.reset(seed=0)
    key = np.ones(env.action_space.shape, dtype=int)
    return next(move for move in range(1, 20) if np.all(env.step(key)[2]))


def world():
    return parts_of(make_game("Walk-v0")).world


@pytest.mark.parametrize("what", EDITS)
def test_the_env_and_the_solver_follow_an_edit(run, what):
    helper, edit = EDITS[what]
    run(CELL.format(helper=helper))
    before = world()
    assert moves_to_win(gymnasium.make("Cylinder/Walk-v0")) == solve("Walk-v0").moves == 4
    assert world() == before
    run(edit)
    assert moves_to_win(gymnasium.make("Cylinder/Walk-v0")) == solve("Walk-v0").moves == 2
    assert world() != before


@pytest.mark.parametrize("what", COMPILABLE)
def test_a_kernel_has_the_rules_of_when_it_was_made_whenever_it_first_runs(run, what):
    helper, edit = COMPILABLE[what]
    notebook = run(CELL.format(helper=helper) + "def kernel(): return goal()")
    early = compile_kernel(notebook.kernel)
    run(edit)
    assert (early(), compile_kernel(notebook.kernel)()) == (4, 2)


def test_plain_python_follows_an_edit_under_njit_too(run):
    notebook = run(CELL.format(helper=JITTED))
    assert notebook.goal() == 4
    run("GOAL = 2")
    assert parts_of(game := make_game("Walk-v0")).world.move(game.deal(0), 1)[1] == 1
    assert game.rules.move((), notebook.Place(1), 1)[1] == notebook.WON


def test_a_world_follows_an_edit_to_the_bound_that_guides_its_searches(run):
    run(CELL.format(helper=PLAIN) + "LEAST = 3\nWalk.moves_at_least = lambda self, numbers: LEAST")
    before = world()
    run("LEAST = 1")
    assert world() != before


def test_a_batch_and_its_scores_follow_a_cell_that_is_run_again(run):
    for helper, moves in [(PLAIN, 4), (PLAIN, 4), ("def goal(): return GOAL - 1", 3)]:
        run(CELL.format(helper=helper))
        assert moves_to_win(gymnasium.make_vec("Cylinder/Walk-v0", 2)) == moves
        found = evaluate("Walk-v0", "optimal")
        assert (found.exact, found.mean_moves, found.optimal_moves) == (True, moves, moves)


def test_a_recording_is_read_by_the_rules_of_a_cell_that_is_run_again(run, tmp_path):
    for goal in (4, 3):
        run(CELL.format(helper="").replace("goal()", str(goal)))
        record("Walk-v0", "optimal", tmp_path / "a.jsonl", overwrite=True)
        assert score(tmp_path / "a.jsonl").optimal_moves == goal


def test_work_that_was_begun_before_an_edit_is_not_mixed_with_it(run):
    run(CELL.format(helper="GOAL = 6\n" + PLAIN))
    truth, env = GroundTruth("Walk-v0"), gymnasium.make("Cylinder/Walk-v0")
    run("GOAL = 2")
    assert truth.distances[truth.starts] == moves_to_win(env) == 6
    assert moves_to_win(pickle.loads(pickle.dumps(gymnasium.make("Cylinder/Walk-v0")))) == 2
    run("GOAL = 6")
    assert solve("Walk-v0").moves == 6


def test_an_edit_in_one_process_leaves_no_old_code_on_disk_for_the_next(tmp_path):
    (tmp_path / "limits.py").write_text("")
    (tmp_path / "walk.py").write_text(CELL.format(helper=PLAIN) + "def kernel(): return goal()")
    program = (
        "import sys, walk\n"
        "from cylinder_envs.compiled.jit import compile_kernel\n"
        "for walk.GOAL in map(int, sys.argv[1:]):\n"
        "    kernel = compile_kernel(walk.kernel)\n"
        "    print(kernel(), len(kernel.stats.cache_hits))\n"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def play(*goals):
        command = [sys.executable, "-c", program, *goals]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    assert play("4", "2") == "4 0\n2 0\n"
    assert play("2", "3", "4") == "2 1\n3 0\n4 1\n"


@pytest.mark.parametrize(
    ("head", "draw"),
    [
        ("import random", "random.random()"),
        ("from random import random", "random()"),
        ("from random import randint", "randint(0, 1)"),
        ("import random\nRNG = random.Random(0)", "RNG.random()"),
        ("", "np.random.rand()"),
        ("from numpy.random import rand", "rand()"),
        ("RNG = np.random.default_rng(0)", "RNG.random()"),
        ("draw = np.random.default_rng(0).random", "draw()"),
        ("limits.rng = np.random.default_rng(0)", "limits.rng.random()"),
        ("SET = types.SimpleNamespace(rng=np.random.default_rng(0))", "SET.rng.random()"),
        ("@numba.njit\ndef draw(): return np.random.random()", "draw()"),
        ("import os", "os.urandom(1)[0]"),
        ("import secrets", "secrets.randbits(1)"),
    ],
)
def test_rules_that_draw_random_numbers_are_refused_however_rarely(run, head, draw):
    run(CELL.format(helper=f"{head}\ndef goal(): return GOAL + ({draw} > 1e9)"))
    for use in (gymnasium.make, gymnasium.make_vec, GroundTruth, solve):
        with pytest.raises(CylinderError, match=r"Walk draw random numbers: \w+ uses .*TabularEnv"):
            use("Cylinder/Walk-v0")


def test_a_generator_in_the_setup_is_refused(run):
    run(CELL.format(helper=PLAIN) + "Walk.setup = (np.random.default_rng(0),)")
    with pytest.raises(CylinderError, match=r"the setup uses numpy\.random"):
        solve("Walk-v0")


@pytest.mark.parametrize(
    ("body", "cause"),
    [("global GOAL; GOAL = GOAL * 5 % 7", "assigns to GOAL"), ("import random", "imports random")],
)
def test_rules_with_a_state_or_an_import_of_their_own_are_refused(run, body, cause):
    run(CELL.format(helper=f"def goal():\n {body}\n return GOAL"))
    with pytest.raises(CylinderError, match=f"may not repeat: goal {cause}"):
        solve("Walk-v0")


def test_random_numbers_that_the_rules_never_reach_are_no_fault(run):
    helper = (
        "import random\nlimits.rng = np.random.default_rng()\n"
        "class Seed(NamedTuple): random: int\n"
        "def goal(): return np.minimum(Seed(limits.GOAL).random, 9)"
    )
    run(CELL.format(helper=helper))
    assert solve("Walk-v0").moves == 4


def test_a_single_env_does_not_import_numba():
    program = (
        "import sys, gymnasium\n"
        "gymnasium.make('cylinder_envs:Cylinder/Maze-v0').reset()\n"
        "assert 'numba' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
