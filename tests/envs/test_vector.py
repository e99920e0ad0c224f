"""The compiled batch against Gymnasium's own `SyncVectorEnv` of the plain env."""

import copy
import itertools
import os
import pickle
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

from cylinder_envs import CylinderError
from cylinder_envs.support.conventions import AutoresetMode

COUNT = 8
MANY = 70  # two whole blocks of the compiled batch, and part of a third
HAS_MODES = hasattr(gymnasium.vector, "AutoresetMode")


def pair(env_id, mode=AutoresetMode.NEXT_STEP, count=COUNT, batch=(), **options):
    name = f"Cylinder/{env_id}"
    native = gymnasium.make_vec(name, count, autoreset_mode=mode, **dict(batch), **options)
    if not HAS_MODES and mode is not AutoresetMode.NEXT_STEP:
        pytest.skip("Gymnasium 1.0 has no such mode to compare with")
    settings = {"autoreset_mode": mode} if HAS_MODES else {}
    return native, gymnasium.make_vec(name, count, "sync", settings, **options)


def near_the_end(env_id):
    """Options under which random keys often win."""
    if env_id == "LadderClassic-v0":
        return {"start": {"speeds": [2, 2, 2, 2], "coords": [1, 2, 3, 7], "tier": 4}}
    if env_id == "MazeTreasure-v0":
        return {"maze": "D1" + "0" * 79, "start_cells": [1, 2]}
    return {"any_tier": True} if env_id == "Ladder-v0" else {"start_cells": range(9)}


def assert_parity(native, sync, steps=250):
    assert native.observation_space == sync.observation_space
    assert native.action_space == sync.action_space
    assert native.metadata == sync.metadata or not HAS_MODES
    assert data_equivalence(native.reset(seed=11), sync.reset(seed=11), exact=True)
    wins = timeouts = 0
    shape = steps, native.num_envs
    for actions in np.random.default_rng(0).integers(native.single_action_space.n, size=shape):
        ours, theirs = native.step(actions), sync.step(actions)
        assert data_equivalence(ours, theirs, exact=True)
        wins, timeouts = wins + ours[2].sum(), timeouts + ours[3].sum()
        ended = ours[2] | ours[3]
        if native.autoreset_mode is AutoresetMode.DISABLED and ended.any():
            resets = [env.reset(options={"reset_mask": ended}) for env in (native, sync)]
            assert data_equivalence(*resets, exact=True)
    assert min(wins, timeouts) > 5
    assert native.states == sync.get_attr("state")
    assert (native.action_masks() == sync.call("action_masks")).all()


@pytest.mark.parametrize("mode", AutoresetMode)
def test_parity_in_every_autoreset_mode(env_id, mode):
    assert_parity(*pair(env_id, mode, max_episode_steps=12, **near_the_end(env_id)))


@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        ("Ladder-v0", {"observation": "raw", "reward": "shaped", "speed_sum": 36}),
        ("Ladder-v0", {"observation": "index", "reward": "sparse", "speed_sum": 1}),
        ("Ladder-v0", {"forecast": True, "speed_sum": 36}),
        ("Ladder-v0", {"tiers": 6, "ring": 12, "speed_sum": [1, 36], "observation": "index"}),
        ("Ladder-v0", {"tiers": 2, "ring": 5, "observation": "pixels", "sticky": 0.3}),
        ("Maze-v0", {"history": 1, "visits": True, "reward": "shaped", "sticky": 0.5}),
        ("MazeClassic-v0", {"observation": "raw"}),
        ("MazeTreasure-v0", {"observation": "index", "reward": "shaped"}),
        ("MazeTreasure-v0", {"history": 5, "visits": True, "reward": "shaped", "reveal": True}),
        ("MazeTreasure-v0", {"observation": "index", "reveal": True}),
        ("MazeRandom-v0", {"history": 2, "visits": True, "reveal": True, "loops": 9}),
        ("MazeRandom-v0", {"history": 2, "chart": True, "reveal": True, "loops": 9}),
        ("MazeRandom-v0", {"observation": "raw", "reveal": True, "levels": "test"}),
    ],
)
def test_parity_under_options(env_id, options):
    settings = options | near_the_end(env_id) | {"max_episode_steps": 12}
    steps = 1000 if options.get("ring") == 12 else 250  # wins are rare there
    assert_parity(*pair(env_id, AutoresetMode.SAME_STEP, **settings), steps)


def test_parity_on_three_threads():
    options = {"max_episode_steps": 12, "history": 1} | near_the_end("MazeRandom-v0")
    threaded, sync = pair("MazeRandom-v0", count=MANY, batch={"threads": 3}, **options)
    assert_parity(threaded, sync, steps=40)
    threaded.reset()
    states = threaded.states
    with pytest.raises(CylinderError, match="action of env 69"):
        threaded.step([1] * 69 + [4])
    assert threaded.states == states


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("batch", [{}, {"copy": False}, {"copy": False, "threads": 2}])
def test_parity_with_sticky_keys_in_fresh_and_reused_arrays(mode, batch):
    options = {"max_episode_steps": 12, "sticky": 0.25}
    assert_parity(*pair("LadderTiny-v0", mode, MANY, batch, **options), steps=40)


def test_without_copies_a_step_reuses_its_arrays_and_heeds_no_edit_to_them():
    reusing, fresh = (
        gymnasium.make_vec("Cylinder/LadderTiny-v0", MANY, sticky=0.25, copy=copies)
        for copies in (False, True)
    )
    reusing = gymnasium.wrappers.vector.RecordEpisodeStatistics(pickle.loads(pickle.dumps(reusing)))
    reusing.reset(seed=0), fresh.reset(seed=0)
    places = set()
    for move in range(20):
        ours, theirs = reusing.step([move % 3] * MANY), fresh.step([move % 3] * MANY)
        assert data_equivalence(ours[:4], theirs[:4], exact=True)
        assert ("episode" in ours[4]) == ours[2].any()
        places.add(tuple(array.ctypes.data for array in ours[:4]))
        for array in (*ours[:4], ours[4]["action_mask"], ours[4]["pressed"]):
            array[...] = 1
    assert len(places) == 1


def test_parity_at_the_bottom_of_the_screen_and_the_registered_limit():
    native, sync = pair("MazeClassic-v0", history=1, visits=True, chart=True)
    assert data_equivalence(native.reset(seed=0), sync.reset(seed=0), exact=True)
    for actions in np.random.default_rng(0).choice([0, 1, 1, 3, 3], size=(200, COUNT)):
        ours = native.step(actions)
        assert data_equivalence(ours, sync.step(actions), exact=True)
    assert ours[3].all()


@pytest.mark.heavy
def test_all_that_again_with_bounds_checks_on():
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "test_parity"]
    done = subprocess.run(
        command, env=os.environ | {"NUMBA_BOUNDSCHECK": "1"}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout


@pytest.mark.heavy
def test_some_of_that_again_with_the_compiler_off():
    chosen = "test_parity_under_options or three_threads"
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", chosen]
    done = subprocess.run(
        command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(("limit", "moves"), [(None, [200]), (-1, []), (150, [150])])
def test_the_move_limit_means_what_it_does_in_sync_mode(limit, moves):
    for envs in pair("MazeClassic-v0", max_episode_steps=limit):
        envs.reset(seed=0)
        assert [move for move in range(1, 210) if envs.step([1] * COUNT)[3].any()] == moves


def test_np_random_follows_the_seed():
    envs = gymnasium.make_vec("Cylinder/Ladder-v0", 2)
    for seed, reported in ((4, 4), (None, 4), ([7, 8], 7), ([7, 3], -1), ([None, 3], -1)):
        envs.reset(seed=seed)
        assert envs.np_random_seed == reported
    envs.reset(seed=4)
    assert envs.np_random.random() == np.random.default_rng(4).random()


def test_setting_np_random_decides_the_starts_of_resets_and_autoresets():
    def starts(seed):
        envs = gymnasium.make_vec("Cylinder/Ladder-v0", 2, max_episode_steps=1)
        envs.reset()
        envs.np_random = np.random.default_rng(seed)
        envs.step([0, 0]), envs.step([0, 0])
        restarted = envs.states
        envs.reset()
        return restarted + envs.states

    assert starts(1) == starts(1)
    assert len({*starts(1), *starts(2)}) == 8


def test_chosen_starts_and_seed_lists_deal_as_the_single_env_does():
    native, sync = pair("MazeTreasure-v0", reveal=True, history=5)
    for arguments in (
        {"seed": list(range(70, 70 + COUNT)), "options": {"start": 50}},
        {"seed": [None, 3] * (COUNT // 2)},
        {},
    ):
        assert data_equivalence(native.reset(**arguments), sync.reset(**arguments), exact=True)


@pytest.mark.parametrize(
    "actions", [[0] * 7 + [5], [-1] + [0] * 7, [0.0] * 8, [0] * 7, [True] * 8, [[0], 1], "01230123"]
)
def test_bad_actions_are_refused_before_any_env_moves(actions):
    envs = gymnasium.make_vec("Cylinder/Ladder-v0", COUNT)
    envs.reset(seed=0)
    states = envs.states
    with pytest.raises(CylinderError, match="from 0 to 4, not"):
        envs.step(actions)
    assert envs.states == states


def test_actions_of_any_integer_type_and_layout():
    plain = np.arange(COUNT) % 5
    frozen = plain.copy()
    frozen.flags.writeable = False
    forms = [plain.tolist(), plain.astype("u1"), plain.astype(">i8"), plain.repeat(2)[::2], frozen]
    envs, states = gymnasium.make_vec("Cylinder/Ladder-v0", COUNT), set()
    for actions in [plain, *forms]:
        envs.reset(seed=0)
        envs.step(actions)
        states.add(envs.states)
    assert len(states) == 1


def test_a_bad_start_leaves_every_env_as_it_was():
    envs = gymnasium.make_vec("Cylinder/Maze-v0", 2)
    envs.reset(seed=0)
    states = envs.states
    with pytest.raises(CylinderError, match="not 99"):
        envs.reset(seed=1, options={"starts": [45, 99]})
    assert envs.states == states


def test_a_batch_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr("cylinder_envs.support.memory.machine_memory", lambda: 16 << 30)
    with pytest.raises(CylinderError, match=r"1,000,000 envs needs about 38 GiB.*has 16 GiB"):
        gymnasium.make_vec("Cylinder/Maze-v0", 1_000_000, history=64)


def test_stepping_needs_a_reset():
    envs = gymnasium.make_vec("Cylinder/Maze-v0", 1, autoreset_mode="Disabled", max_episode_steps=1)
    with pytest.raises(gymnasium.error.ResetNeeded):
        envs.step([0])
    envs.reset()
    envs.step([0])
    with pytest.raises(gymnasium.error.ResetNeeded, match="Env 0 has ended"):
        envs.step([0])


def arrays_in(value):
    if isinstance(value, np.ndarray) and value.dtype != object:
        yield value
    elif isinstance(value, tuple | list | dict | np.ndarray):
        for part in value.values() if isinstance(value, dict) else value:
            yield from arrays_in(part)


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_no_returned_array_is_reused_or_shared(mode):
    envs, _ = pair("Ladder-v0", mode, max_episode_steps=2)
    returned = [envs.reset(seed=0), *(envs.step([0] * COUNT) for _ in range(4)), envs.reset()]
    for one, other in itertools.combinations(arrays_in(returned), 2):
        assert not np.shares_memory(one, other)


def test_copies_continue_identically_and_independently():
    envs, _ = pair("MazeRandom-v0", history=2, max_episode_steps=3)
    envs.reset(seed=0)
    envs.step([1] * COUNT)
    copies = [envs, copy.deepcopy(envs), pickle.loads(pickle.dumps(envs))]
    first, *others = ([each.step([n % 4] * COUNT) for n in range(9)] for each in copies)
    assert all(data_equivalence(first, other, exact=True) for other in others)


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_a_batch_draws_what_the_single_envs_draw(mode):
    native, sync = pair("Maze-v0", mode, render_mode="ansi", max_episode_steps=4)
    native.reset(seed=0), sync.reset(seed=0)
    for actions in np.random.default_rng(0).integers(4, size=(12, COUNT)):
        native.step(actions), sync.step(actions)
        assert native.render() == sync.render()


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_a_batch_lists_the_frames_that_the_single_envs_list(mode):
    native, sync = pair("Maze-v0", mode, render_mode="ansi_list", max_episode_steps=4)
    assert native.metadata["render_modes"] == sync.metadata["render_modes"]
    native.reset(seed=0), sync.reset(seed=0)
    for moves in (2, 0, 1, 1, 3, 6, 1):
        for move in range(moves):
            native.step([move % 4] * COUNT), sync.step([move % 4] * COUNT)
        assert native.render() == sync.render()


def test_a_batch_lists_pictures():
    native, sync = (
        gymnasium.make_vec("Cylinder/Maze-v0", 1, how, render_mode="rgb_array_list")
        for how in (None, "sync")
    )
    for envs in (native, sync):
        envs.reset(seed=0), envs.step([1])
    assert data_equivalence(native.render(), sync.render(), exact=True)


def test_a_batch_obeys_a_render_mode_set_later():
    late, early = pair("Maze-v0")[0], pair("Maze-v0", render_mode="ansi")[1]
    late.reset(seed=0), early.reset(seed=0)
    late.render_mode = "ansi"
    late.step([1] * COUNT), early.step([1] * COUNT)
    assert late.render() == early.render()
    late.render_mode = None
    assert late.render() is None
