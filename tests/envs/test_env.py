"""What every id must do as a single env."""

import copy
import pickle
import random
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from stable_baselines3.common.env_checker import check_env as sb3_check_env

from cylinder_envs import CylinderError


def make(env_id, **options):
    return gymnasium.make(f"cylinder_envs:Cylinder/{env_id}", **options)


def play(env, moves=300):
    """Everything that an env returns for a fixed run of keys."""
    returned = []
    for action in np.random.default_rng(0).integers(env.action_space.n, size=moves):
        returned.append(env.step(action))
        if any(returned[-1][2:4]):
            returned.append(env.reset())
    return returned


@pytest.mark.parametrize("observation", ["features", "raw", "index"])
def test_both_checkers_pass_without_warnings(env_id, observation):
    check_env(make(env_id, observation=observation).unwrapped)  # the suite makes warnings errors
    sb3_check_env(make(env_id, observation=observation))


@pytest.mark.parametrize("observation", ["features", "raw", "index"])
def test_observations_stay_in_their_space_to_the_last(env_id, observation):
    from cylinder_agents import solve

    env = make(env_id, observation=observation)
    env.reset(seed=0)
    start = env.unwrapped.game.write_start(env.unwrapped.state)
    steps = [env.step(action) for action in solve(env_id, start).actions]
    assert steps[-1][2] is steps[-1][4]["is_success"] is True
    env.reset()
    assert all(step[0] in env.observation_space for step in steps + play(env))


def test_a_seed_repeats_in_a_used_env_and_leaves_global_generators_alone(env_id):
    env, globals_before = make(env_id), (random.getstate(), np.random.get_state())  # noqa: NPY002
    first = [env.reset(seed=5), *play(env)]
    assert data_equivalence(first, [env.reset(seed=np.int64(5)), *play(env)], exact=True)
    assert data_equivalence(globals_before, (random.getstate(), np.random.get_state()))  # noqa: NPY002


def test_unseeded_resets_continue_the_stream_and_follow_np_random():
    def starts(env):
        return [env.reset()[0] for _ in range(5)]

    one, other = make("Ladder-v0", observation="index"), make("Ladder-v0", observation="index")
    assert starts(one) != starts(other)
    one.np_random, other.np_random = np.random.default_rng(1), np.random.default_rng(1)
    dealt = starts(one)
    assert dealt == starts(other)
    assert len(set(dealt)) == 5


def test_a_new_process_deals_the_same_and_loads_neither_numba_nor_torch():
    program = (
        "import sys, gymnasium\n"
        "env = gymnasium.make('cylinder_envs:Cylinder/MazeRandom-v0')\n"
        "env.reset(seed=3), env.step(0)\n"
        "print(env.unwrapped.state, {'numba', 'torch', 'PIL'} & set(sys.modules))"
    )
    env = make("MazeRandom-v0")
    env.reset(seed=3)
    env.step(0)
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.strip() == f"{env.unwrapped.state} set()"


def test_copies_continue_identically_and_independently(env_id):
    env = make(env_id, reward="shaped", render_mode="ansi")
    env.reset(seed=1)
    play(env, 7)
    copies = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    expected = play(env)
    assert all(data_equivalence(play(each), expected, exact=True) for each in copies)


@pytest.mark.parametrize("action", [-1, 5, 1.5, 1.0, "1", None, True, np.array([1])])
def test_a_bad_action_is_refused_before_anything_changes(env_id, action):
    env = make(env_id)
    env.reset(seed=0)
    state = env.unwrapped.state
    with pytest.raises(
        CylinderError, match=f"action must be .* from 0 to {env.action_space.n - 1}, not"
    ):
        env.step(action)
    assert env.unwrapped.state == state


def test_python_ints_numpy_ints_and_scalar_arrays_are_one_action():
    env = make("LadderClassic-v0")
    states = set()
    for action in (2, np.uint8(2), np.array(2)):
        env.reset()
        env.step(action)
        states.add(env.unwrapped.state)
    assert states == {((2, 0, 3, 3), (4, 2, 5, 5), 1)}


def test_the_limit_truncates_and_a_win_on_the_last_move_is_a_win():
    env = make("LadderClassic-v0")
    env.reset()
    assert [env.step(2)[2:4] for _ in range(100)][-2:] == [(False, False), (False, True)]
    env = make("LadderClassic-v0", max_episode_steps=6)
    env.reset()
    assert [env.step(key)[2] for key in (4, 1, 4, 2, 3, 1)] == [False] * 5 + [True]
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)


def test_infos_keep_their_keys_and_types(env_id):
    env = make(env_id)
    for *_, info in [env.reset(seed=0), *play(env, 20)]:
        assert {key: type(value) for key, value in info.items()} == {
            "action_mask": np.ndarray,
            "is_success": bool,
        }
        assert info["action_mask"][env.action_space.sample(mask=info["action_mask"])]
    assert env.unwrapped.action_masks().dtype == bool


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"observation": "voxels"}, "'voxels'.*Valid: features, raw, index"),
        ({"reward": "spars"}, "'spars'. Did you mean 'sparse'"),
        ({"rewards": "sparse"}, "option 'rewards'. Did you mean 'reward'"),
    ],
)
def test_a_bad_option_is_named_with_the_valid_ones(env_id, options, message):
    for create in (gymnasium.make, gymnasium.make_vec):
        with pytest.raises(CylinderError, match=message):
            create(f"Cylinder/{env_id}", **options)


def test_an_unknown_option_is_also_pythons_own_error_for_a_keyword():
    for create in (gymnasium.make, gymnasium.make_vec):
        with pytest.raises(TypeError, match="unexpected keyword argument 'frameskip'"):
            create("Cylinder/Maze-v0", frameskip=1)


def test_envs_share_no_metadata_and_no_spaces(env_id):
    for create in (gymnasium.make, gymnasium.make_vec):
        one = create(f"Cylinder/{env_id}")
        one.metadata["render_fps"] = 60
        one.metadata["render_modes"].clear()
        other = create(f"Cylinder/{env_id}")
        assert (other.metadata["render_fps"], len(other.metadata["render_modes"])) == (4, 3)
    for observation in ("features", "raw", "index"):
        one, other = (make(env_id, observation=observation) for _ in range(2))
        assert one.observation_space is not other.observation_space


def test_a_render_mode_set_later_is_obeyed(capsys):
    late, early = make("Maze-v0"), make("Maze-v0", render_mode="ansi")
    late.reset(seed=0), early.reset(seed=0)
    late.unwrapped.render_mode = "ansi"
    late.step(1), early.step(1)
    assert late.render() == early.render()
    late.unwrapped.render_mode = "rgb_array"
    assert late.unwrapped.render().shape == (496, 720, 3)
    late.unwrapped.render_mode = "human"
    late.step(3), early.step(3)
    assert capsys.readouterr().out == early.render() + "\n\n"
    late.unwrapped.render_mode = None
    late.step(3)
    assert (late.unwrapped.render(), capsys.readouterr().out) == (None, "")
    with pytest.raises(CylinderError, match="render_mode 'rgb'"):
        late.unwrapped.render_mode = "rgb"


def test_a_render_mode_set_after_a_win_draws_it(env_id):
    from cylinder_agents import solve

    env = make(env_id).unwrapped
    env.reset(seed=0)
    for action in solve(env_id, env.game.write_start(env.state)).actions:
        env.step(action)
    for mode, kind in (("ansi", str), ("rgb_array", np.ndarray)):
        env.render_mode = mode
        assert isinstance(env.render(), kind)


def test_human_mode_keeps_the_pace_of_its_own_metadata(monkeypatch):
    pauses = []
    monkeypatch.setattr("time.sleep", pauses.append)
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    env = make("Maze-v0", render_mode="human")
    env.metadata["render_fps"] = 50
    env.reset()
    assert pauses == [0.02]


def test_there_is_no_state_before_a_reset():
    env = make("Maze-v0")
    assert not hasattr(env.unwrapped, "state")
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.unwrapped.action_masks()


def test_a_bad_reset_option_is_named():
    with pytest.raises(CylinderError, match=r"'strat'\. Did you mean 'start'"):
        make("Maze-v0").reset(options={"strat": 45})
