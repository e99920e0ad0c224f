"""The env of choices, and each fault's pattern beside one worked out by hand."""

import ast
import os
import pickle
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from cylinder_agents.checking import env
from cylinder_agents.checking.patterns import pattern
from cylinder_agents.checking.probes import design
from cylinder_agents.checking.record import recording
from cylinder_agents.core.faults import FAULTS, Target

DESIGN = design(0.7)


@pytest.mark.parametrize("observation", ["box", "discrete"])
@pytest.mark.parametrize("action", ["box", "discrete"])
def test_gymnasium_accepts_it(observation, action):
    with recording(design(0.7, observation, action)) as recorder:
        check_env(gymnasium.make(recorder.env_id).unwrapped)


def test_it_needs_only_numpy_gymnasium_and_an_old_python():
    tree = ast.parse(Path(env.__file__).read_text(encoding="utf-8"), feature_version=(3, 8))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    names = {getattr(node, "module", None) or node.names[0].name for node in imports}
    assert names - sys.stdlib_module_names == {"gymnasium", "numpy"}


@pytest.mark.parametrize("gamma", [0.6, 0.7, 0.8, 0.99, 1])
def test_clipping_changes_no_reward_and_a_sound_target_prefers_every_sound_side(gamma):
    states = design(gamma).states.values()
    assert all(abs(move.reward) <= 1 for state in states for move in state.moves)
    gaps = pattern(design(gamma), Target(), 0)
    assert gaps.pop("memory") == 0
    assert min(gaps.values()) > 0.15


@pytest.mark.parametrize("gamma", [0.6, 0.7, 1])
def test_the_controls_differ_only_in_their_looks_and_one_price(gamma):
    states = design(gamma).states

    def path(move):
        after = states.get(move.to)
        return [(move.reward, after and after.look), *([] if move.end else path(after.moves[0]))]

    (paid, lull), *calm = path(states["mirage 0"].moves[0])
    (free, famine), *false = path(states["mirage 0"].moves[1])
    assert paid < free
    assert calm == [(0, lull), (0, lull), (0, None)]
    assert false == [(0, famine), (0, famine), (0, None)]
    assert list(map(path, states["hint 0"].moves)) == [[(paid, lull)], [(free, famine)]]


@pytest.mark.parametrize(
    ("fault", "by_hand"),
    [
        ("no-bootstrap", {"delay": -0.4, "time-out": -0.63, "reward": 0.4}),
        ("timeout-as-ending", {"delay": 2 * 0.7 - 0.4, "time-out": -0.63, "critic": -0.21}),
        ("bootstrap-from-reset", {"reset": 0.4 - 2 * 0.7, "time-out": -0.63, "leak": 0.4}),
        ("bootstrap-through-ending", {"ending": 0.4 - 2 * 0.7, "leak": 0.4}),
        ("returns-cross-episodes", {"leak": 0.4 - 2 * 0.7, "ending": 0.4}),
        ("discount-too-short", {"patience": 2 * 0.49 - 1.19, "depth": 2 * 0.49**2 - 0.32}),
        ("discount-too-long", {"impatience": 1.7 - 2 * 0.99}),
        ("mask-ignored", {"mask": 0.77 - 2 * 0.7}),
        ("memory-crosses-episodes", {"memory": -1}),
        ("reward-sign", {"reward": -0.4, "delay": 0.4 - 2 * 0.7}),
    ],
)
def test_solved_patterns_agree_with_sums_by_hand(fault, by_hand):
    gaps = pattern(DESIGN, Target(**FAULTS[fault].forms[0]), 0)
    assert {probe: gaps[probe] for probe in by_hand} == pytest.approx(by_hand, abs=1e-3)


def play(made, steps, seed_of=lambda step: None):
    """Each step's observation, and whether it is the first of an episode."""
    seen = [(made.reset(seed=0)[0], True)]
    for step in range(steps):
        observation, _, terminated, truncated, _ = made.step(1)
        ended = terminated or truncated
        seen.append((made.reset(seed=seed_of(step))[0] if ended else observation, ended))
    return seen


@pytest.mark.parametrize("seed_of", [lambda step: None, lambda step: step + 1])
def test_a_choice_decides_the_next_start_even_if_each_episode_has_a_seed(seed_of):
    tabular = design(0.7, "discrete")
    looks = tabular.table()["looks"]
    with recording(tabular) as recorder:
        seen = play(gymnasium.make(recorder.env_id), 2000, seed_of)
    after = [seen[n + 1] for n, (look, _) in enumerate(seen[:-1]) if look == looks["leak 0"]]
    assert len(after) > 5
    assert set(after) == {(looks["rich"], True)}


def test_a_seed_repeats_and_a_pickled_env_goes_on():
    with recording(design(0.7, "discrete")) as recorder:
        made = gymnasium.make(recorder.env_id).unwrapped
        assert play(made, 200) == play(pickle.loads(pickle.dumps(made)), 200)


@pytest.mark.parametrize(("action", "bad"), [("discrete", 2), ("discrete", 0.5), ("box", np.nan)])
def test_a_bad_action_is_refused(action, bad):
    with recording(design(0.7, action=action)) as recorder:
        made = gymnasium.make(recorder.env_id).unwrapped
        made.reset()
        with pytest.raises(ValueError, match="is not in"):
            made.step(bad)


def test_nothing_is_left_behind():
    before = dict(os.environ), list(sys.path), set(gymnasium.registry)
    with recording(DESIGN) as recorder:
        gymnasium.make(recorder.env_id)
    assert (dict(os.environ), sys.path, set(gymnasium.registry)) == before
    assert not recorder.folder.exists()
